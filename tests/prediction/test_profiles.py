import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from powerstudy import PowerstudyError, predict, read
from powerstudy.prediction.ncu.completion import completed
from powerstudy.prediction.ncu.conditions import back_to_back, dram_rate_per_s
from tests.prediction import invented
from tests.prediction.invented import (
    CLOCK_HZ,
    LAW,
    NCU_OVERHEAD_S,
    invented_cases,
    lawful_power_w,
    write_study,
)

SAMPLES = Path(__file__).parents[1] / "readers" / "samples"
ELAPSED, ACTIVE = ".avg.pct_of_peak_sustained_elapsed", ".avg.pct_of_peak_sustained_active"
DRAM_PEAK = 2 * 2.6e9 * 640


def launch(time_s=1e-3, clock_hz=CLOCK_HZ, opcodes=False, **loads):
    """What `--set full` records of a launch that loads each event of the law to a share of its peak."""
    count = {name: round(loads.get(name, 0) * peak * time_s) for name, (peak, _, _) in LAW.items()}
    cycles, instructions = 132 * clock_hz * time_s, count["opcode_ffma"]
    return {
        "Kernel Name": "gemm<float, 4>",
        "device__attribute_display_name": "Invented GPU",
        "gpu__time_duration.sum": round((time_s + NCU_OVERHEAD_S) * 1e9),
        "sm__cycles_elapsed.avg.per_second": round(clock_hz),
        "sm__cycles_active.sum": round(cycles),
        "sm__cycles_elapsed.sum": round(cycles),
        "smsp__inst_executed.sum": instructions,
        "sass__inst_executed_per_opcode": f"{instructions} (FFMA: {instructions})"
        if opcodes
        else instructions,
        "sm__inst_executed_pipe_fma" + ACTIVE: f"{100 * instructions / invented.FMA_PER_CYCLE / cycles:.2f}",
        "sm__pipe_tensor_cycles_active"
        + ELAPSED: f"{100 * count['tensor_fp16_flops'] / invented.FLOPS_PER_CYCLE / cycles:.2f}",
        "gpu__dram_throughput"
        + ELAPSED: f"{100 * (count['dram_read_bytes'] + count['dram_write_bytes']) / time_s / DRAM_PEAK:.2f}",
        "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum": count["shared_wavefronts"],
        "lts__t_sectors.sum": count["l2_sectors"],
        "dram__bytes_read.sum": count["dram_read_bytes"],
        "dram__bytes_write.sum": count["dram_write_bytes"],
    }


@pytest.fixture
def profile(tmp_path):
    def write(*launches, without=()):
        names = [name for name in launches[0] if not name.startswith(tuple(without))]
        with (tmp_path / "profile.csv").open("w") as file:
            table = csv.writer(file, quoting=csv.QUOTE_ALL)
            table.writerow(["ID", "Process ID", "Process Name", "Host Name", *names])
            table.writerow([""] * 4 + ["ns" * ("duration" in name) for name in names])
            table.writerows(
                [n, 1, "app", "host", *(each[name] for name in names)] for n, each in enumerate(launches)
            )
        return tmp_path / "profile.csv"

    return write


@pytest.mark.parametrize("opcodes", [True, False])
@pytest.mark.parametrize(
    "loads",
    [
        {"opcode_ffma": 0.6, "l2_sectors": 0.1},
        {"tensor_fp16_flops": 0.5},
        {"dram_read_bytes": 0.7, "l2_sectors": 0.4},
    ],
)
def test_a_full_profile_gives_the_law_on_typical_data(study, profile, loads, opcodes):
    rates = [loads.get(name, 0) * peak for name, (peak, _, _) in LAW.items()]
    prediction = predict(profile(launch(opcodes=opcodes, **loads)), study)
    assert prediction.power_w == pytest.approx(
        lawful_power_w(rates, study.cases["data_toggle_share"].median()), rel=0.04
    )
    assert prediction.time_s == pytest.approx(1e-3, rel=1e-4)
    assert (
        prediction.power_low_w
        < lawful_power_w(rates, 0.15)
        < lawful_power_w(rates, 0.35)
        < prediction.power_high_w
    )
    assert prediction.launches["kernel"].tolist() == ["gemm<float, 4>"]
    assert prediction.lines.empty


def test_a_locked_clock_is_restated_except_for_dram(study, profile):
    compute, stream = (
        launch(1.2e-3, CLOCK_HZ / 1.2, opcode_ffma=0.5),
        launch(1.2e-3, CLOCK_HZ / 1.2, dram_read_bytes=2),
    )
    prediction = predict(profile(compute, stream), study)
    assert prediction.launches["time_s"][0] == pytest.approx(1e-3, rel=0.01)
    assert prediction.launches["time_s"][1] == pytest.approx(1.2e-3, rel=0.01)
    assert any("1650 MHz" in note and "unverified" in note for note in prediction.notes)
    free = predict(profile(launch(opcode_ffma=0.6)), study)
    assert prediction.launches["power_w"][0] == pytest.approx(free.power_w, rel=0.01)


def test_data_that_fits_in_l2_costs_no_dram_however_cold_the_profile(study, profile):
    small, large = (predict(profile(launch(time_s, dram_read_bytes=0.7)), study) for time_s in (8e-6, 8e-4))
    assert small.breakdown["DRAM"] == 0
    assert small.time_s < 8e-6
    assert large.breakdown["DRAM"] > 100
    assert large.bottleneck == "DRAM"


def test_a_streaming_launch_pays_for_the_writes_that_it_left_in_l2(study, profile):
    peak_per_s = dram_rate_per_s(study)
    cold = launch(1e-4) | {f"dram__bytes_{way}.sum": round(peak_per_s * 5e-5) for way in ("read", "write")}
    cold["l1tex__m_l1tex2xbar_write_bytes.sum"] = cold["dram__bytes_write.sum"] + 20_000_000
    assert predict(profile(cold), study).time_s == pytest.approx(1e-4 + 2e7 / peak_per_s, rel=0.01)


def test_a_cold_profile_loses_the_traffic_between_the_halves_of_l2(study):
    cold = {"time_s": 1e-5, "dram_read_bytes": 3.2e6, "dram_write_bytes": 0.0, "l2_sectors": 1.5e5}
    cold |= {"l2_fabric_sectors": 5e4, "l2_requests": 5e4, "sm_active_cycles": 1.0, "sm_elapsed_cycles": 1.0}
    metrics = pd.DataFrame([cold])
    warm, _ = back_to_back(metrics, metrics[["time_s"]], np.array([CLOCK_HZ]), invented.GPU, study)
    assert warm.loc[0, ["l2_sectors", "l2_fabric_sectors", "l2_requests"]].tolist() == [1e5, 0, 2.5e4]


def test_tensor_work_keeps_the_lower_clock_that_the_study_shows(tmp_path, profile):
    cases = invented_cases().assign(tensor_flops=lambda cases: cases["tensor_fp16_flops"])
    slower = write_study(
        tmp_path / "slower", cases.assign(sm_elapsed_cycles=0.9 * cases["sm_elapsed_cycles"])
    )
    free, locked = (
        predict(profile(launch(1e-3, share * CLOCK_HZ, tensor_fp16_flops=0.3)), slower)
        for share in (0.9, 0.72)
    )
    assert free.time_s == pytest.approx(1e-3, rel=1e-4)
    assert free.launches["sm_clock_hz"][0] == pytest.approx(0.9 * CLOCK_HZ)
    assert not any("restated" in note for note in free.notes)
    assert locked.time_s == pytest.approx(0.8e-3, rel=0.01)


def test_a_printout_without_opcodes_still_tells_the_tensor_format(study, profile):
    sources = ["fp64", "tf32_dst_fp32", "fp16", "bf16_dst_fp32", "int8"]
    counted = {f"sm__ops_path_tensor_src_{name}.sum": 7000 * (name == "int8") for name in sources}
    metrics = completed(read(profile(launch(tensor_fp16_flops=0.3) | counted)), invented.GPU, study)
    assert metrics.loc[0, ["tensor_flops", "tensor_int8_flops", "tensor_fp16_flops"]].tolist() == [
        7000,
        7000,
        0,
    ]


def test_fewer_metrics_widen_the_interval_and_name_the_command(study, profile):
    stream = launch(dram_read_bytes=0.5, dram_write_bytes=0.4)
    full = predict(profile(stream), study)
    basic = predict(
        profile(stream, without=["smsp", "sass", "sm__inst", "sm__pipe", "l1tex", "lts", "dram"]), study
    )
    assert basic.power_high_w - basic.power_low_w > 1.5 * (full.power_high_w - full.power_low_w)
    assert basic.breakdown["DRAM"] > 100
    assert any("does without instruction counts" in note and "ncu --set full" in note for note in basic.notes)
    assert not any("does without" in note for note in full.notes)


@pytest.mark.parametrize("without", [["gpu__time"], ["smsp", "sass", "dram", "gpu__dram"]])
def test_too_few_metrics_give_the_command_to_run(study, profile, without):
    with pytest.raises(PowerstudyError, match=r"too few metrics.*\n.*ncu --set full --clock-control none"):
        predict(profile(launch(opcode_ffma=0.5), without=without), study)


def test_a_launch_without_counters_is_named_and_left_out(study, profile):
    failed = {**launch(), "Kernel Name": "failed", "gpu__time_duration.sum": "n/a"}
    prediction = predict(profile(launch(opcode_ffma=0.5), failed), study)
    assert list(prediction.not_predicted) == ["failed"]
    assert len(prediction.launches) == 1


def test_the_profile_chooses_the_study(shipped, study, profile):
    write_study(shipped / "h100", invented_cases(), name="Another GPU")
    path = profile(launch(opcode_ffma=0.5))
    with pytest.raises(PowerstudyError, match="Invented GPU, which no study covers"):
        predict(path)
    with pytest.raises(PowerstudyError, match="h100 is a study of the Another GPU"):
        predict(path, "h100")
    write_study(shipped / "h200", invented_cases())
    assert predict(str(path)).gpu == "h200"


def test_a_profile_without_a_name_is_matched_by_its_traits(shipped, profile):
    write_study(shipped / "h100", invented_cases())
    write_study(shipped / "h200", invented_cases(), memory_clock_hz=3.2e9)
    traits = {"launch__sm_count": 132, "dram__cycles_elapsed.avg.per_second": 3190000000}
    traits |= {
        "device__attribute_compute_capability_major": 9,
        "device__attribute_compute_capability_minor": 0,
    }
    assert predict(profile(launch(opcode_ffma=0.5) | traits, without=["device__attribute_d"])).gpu == "h200"
    with pytest.raises(PowerstudyError, match="114 SMs"):
        predict(
            profile(
                launch(opcode_ffma=0.5) | traits | {"launch__sm_count": 114}, without=["device__attribute_d"]
            )
        )
    with pytest.raises(PowerstudyError, match="does not say which GPU"):
        predict(profile(launch(opcode_ffma=0.5), without=["device"]))


@pytest.mark.parametrize(
    ("name", "cause"), [("smi_query.csv", "power log"), ("long_kernels.json", "too few metrics")]
)
def test_other_files_are_refused_by_what_they_are(study, name, cause):
    with pytest.raises(PowerstudyError, match=cause):
        predict(SAMPLES / name, study)
