import time

import pytest
from pytest import approx

import powerstudy
from powerstudy import PowerstudyError
from powerstudy.sensors.gpu import Gpu, GpuState

SOURCES = {
    "samples": "sample_buffer",
    "energy": "energy_counter",
    "instant": "instant_power",
    "average": "averaged_power",
}


def test_reports_power_time_and_energy_of_one_call(fake_gpus, cuda):
    fake_gpus({})
    result = powerstudy.measure(lambda: (cuda.kernel(300, 1e-4), cuda.kernel(500, 3e-4)))
    assert result.power_w == approx(450, rel=0.015)
    assert result.time_s == approx(4e-4, rel=0.01)
    assert result.energy_j == approx(0.18, rel=0.02)
    assert result.idle_power_w == approx(120, rel=0.01)
    assert result.dynamic_power_w == approx(330, rel=0.03)
    assert 0.01 * result.power_w < result.power_uncertainty_w < 10
    assert (result.source, result.graph, result.steady, result.power_limited) == (
        "sample_buffer",
        True,
        True,
        False,
    )
    assert (result.temperature_c, result.sm_clock_hz, result.throttle_reasons) == (45, 1980e6, ())


def test_only_a_long_run_gives_memory_power(fake_gpus, cuda):
    fake_gpus({})
    short = powerstudy.measure(lambda: cuda.kernel(400))
    assert (short.memory_power_w is None) == (short.window_end_s < 1.15)
    assert powerstudy.measure(lambda: cuda.kernel(400), shortest_s=1.3).memory_power_w == approx(
        100, rel=0.02
    )


def test_no_memory_sensor_gives_none(fake_gpus, cuda):
    fake_gpus({"missing": ["memory"]})
    assert powerstudy.measure(lambda: cuda.kernel(400), shortest_s=1.3).memory_power_w is None


def test_does_not_depend_on_a_load_at_the_limit_before(fake_gpus, cuda):
    fake_gpus({})
    limited = powerstudy.measure(lambda: cuda.kernel(900))
    assert (limited.power_limited, limited.throttle_reasons, limited.sm_clock_hz) == (
        True,
        ("power_cap",),
        1400e6,
    )
    assert limited.power_w == approx(700, rel=0.005)
    assert limited.window_end_s - limited.window_start_s == approx(1, abs=0.02)
    # The fake die is never hot, so what is left is the correction for a real one's cooling.
    assert powerstudy.measure(lambda: cuda.kernel(200)).power_w == approx(200, rel=0.03)


def test_waits_for_a_clock_that_is_capped_by_a_single_step(fake_gpus, cuda, monkeypatch):
    fake_gpus({})
    monkeypatch.setattr(Gpu, "state", lambda gpu: GpuState(45, 1965e6, ("power_cap",)))
    result = powerstudy.measure(lambda: cuda.kernel(400))
    assert result.window_start_s >= 0.45
    assert (result.power_w, result.power_limited) == (approx(400, rel=0.015), False)


@pytest.mark.parametrize("lacking", [1, 2, 3])
def test_uses_the_best_source_that_the_gpu_has(fake_gpus, cuda, lacking):
    fake_gpus({"missing": list(SOURCES)[:lacking]})
    result = powerstudy.measure(lambda: cuda.kernel(350))
    assert result.source == list(SOURCES.values())[lacking]
    assert result.power_w == approx(350, rel=0.04)


def test_a_consumer_card_at_its_limit_with_averaged_power_alone(fake_gpus, cuda):
    fake_gpus({"missing": ["samples", "energy", "instant", "memory"], "limit_w": 170, "idle_w": 20})
    result = powerstudy.measure(lambda: cuda.kernel(260))
    assert (result.source, result.power_limited) == ("averaged_power", True)
    assert result.power_w == approx(170, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        ({"missing": ["energy"]}, "sample_buffer"),
        ({"factors": {"energy": 10}}, "sample_buffer"),
        ({"sample_clock_offset_s": 0}, "sample_buffer"),
        ({"sample_clock_offset_s": 4e9}, "sample_buffer"),
        ({"missing": ["samples"], "factors": {"energy": 2}}, "instant_power"),
        ({"missing": ["energy"], "factors": {"samples": 1000}}, "instant_power"),
        ({"missing": ["energy"], "factors": {"samples": 0}}, "instant_power"),
        ({"missing": ["energy"], "factors": {"samples": 0.5}}, "instant_power"),
    ],
    ids=str,
)
def test_a_faulty_source_does_not_reach_the_result(fake_gpus, cuda, settings, source):
    fake_gpus(settings)
    result = powerstudy.measure(lambda: cuda.kernel(350))
    assert (result.source, result.power_w) == (source, approx(350, rel=0.02))


def test_a_buffer_that_goes_stale_is_replaced(fake_gpus, cuda):
    (board,) = fake_gpus({"missing": ["energy"]})
    powerstudy.measure(lambda: cuda.kernel(200))
    board.stops_s["samples"] = time.monotonic()
    result = powerstudy.measure(lambda: cuda.kernel(350))
    assert (result.source, result.power_w) == ("instant_power", approx(350, rel=0.02))


def test_no_sensor_is_an_error_and_never_zero(fake_gpus, cuda):
    fake_gpus({"missing": list(SOURCES)})
    with pytest.raises(PowerstudyError, match="no working power sensor"):
        powerstudy.measure(lambda: cuda.kernel(350))


def test_work_that_cannot_be_captured_is_called_and_its_idle_share_reported(fake_gpus, cuda):
    fake_gpus({})

    def launch():
        cuda.kernel(520, 0.005)
        cuda.synchronize()
        time.sleep(0.005)

    result = powerstudy.measure(launch)
    assert not result.graph
    assert result.energy_j == approx(400 * 0.005 + 120 * result.time_s, rel=0.1)
    assert 0.3 < result.gpu_idle_share < 0.95


def test_an_error_in_the_closure_is_the_callers(fake_gpus, cuda):
    fake_gpus({})
    with pytest.raises(ZeroDivisionError):
        powerstudy.measure(lambda: 1 / 0)


@pytest.mark.parametrize("lists_processes", [True, False])
def test_another_busy_process_is_refused(fake_gpus, cuda, lists_processes):
    fake_gpus({"others": {"77": 0.6}, "lists_processes": lists_processes})
    with pytest.raises(PowerstudyError, match="Another process is working on gpu0"):
        powerstudy.measure(lambda: cuda.kernel(350))


def test_a_process_that_starts_later_is_named(fake_gpus, cuda):
    (board,) = fake_gpus({})
    powerstudy.measure(lambda: cuda.kernel(350))
    board.others["77"] = 0.5
    with pytest.raises(PowerstudyError, match="process 77"):
        powerstudy.measure(lambda: cuda.kernel(350))


def test_an_idle_desktop_does_not_stop_it(fake_gpus, cuda):
    fake_gpus({"others": {"77": 0.02}})
    assert powerstudy.measure(lambda: cuda.kernel(350)).power_w == approx(350, rel=0.015)


def test_reads_the_board_that_cuda_uses(fake_gpus, cuda, monkeypatch):
    boards = fake_gpus({}, {"idle_w": 60})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", boards[1].uuid)
    result = powerstudy.measure(lambda: cuda.kernel(350))
    assert (result.idle_power_w, result.power_w) == approx((60, 350), rel=0.02)


def test_without_a_driver_it_says_what_works(fake_gpus):
    fake_gpus()
    with pytest.raises(PowerstudyError, match=r"No NVIDIA driver(.|\n)*powerstudy analyze"):
        powerstudy.measure(lambda: None)
