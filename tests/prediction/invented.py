"""Studies of an invented GPU whose power follows a known law, with counters and the simulator's columns."""

import numpy as np
import pandas as pd
import triton

from powerstudy.studies import StudyWriter, load

STATIC_W = 110.0
CLOCK_HZ = 1.98e9
GPU = {
    "name": "Invented GPU",
    "compute_capability": [9, 0],
    "sm_count": 132,
    "l2_bytes": 50 << 20,
    "sm_clock_hz": CLOCK_HZ,
    "memory_clock_hz": 2.6e9,
    "memory_bytes": 80 << 30,
}
# For each event: its peak rate, its joules on still data, and its joules with every bit toggling.
LAW = {
    "opcode_ffma": (1e12, 2e-10, 4e-10),
    "opcode_iadd3": (5e11, 1e-10, 0.0),
    "tensor_fp16_flops": (8e14, 4e-13, 8e-13),
    "shared_wavefronts": (2e11, 3e-10, 0.0),
    "l2_sectors": (2.5e11, 3e-10, 3e-10),
    "dram_read_bytes": (3e12, 5e-11, 8e-11),
    "dram_write_bytes": (2e12, 5e-11, 8e-11),
}
FMA_PER_CYCLE, FLOPS_PER_CYCLE, NCU_OVERHEAD_S = 4, 4096, 2e-6
_TOGGLING = [f"sim_{name}_toggle_share" for name in ("load", "store", "float", "integer", "tensor")]


def lawful_power_w(rates, toggling, gains=1.0):
    """Without a limit. `rates` has an entry for each event of the law."""
    _, still_j, toggling_j = np.array(list(LAW.values())).T
    return STATIC_W + np.asarray(rates) @ (gains * (still_j + toggling_j * toggling))


def invented_cases(families=16, sizes=8, seed=0, limit_w=700.0, gains=1.0, noise=0.005):
    generator, rows = np.random.default_rng(seed), []
    peaks = np.array([peak for peak, _, _ in LAW.values()])
    for number in range(families):
        mix = generator.dirichlet(np.full(len(LAW), 0.5)) * 2.5
        for size in range(sizes):
            rates = peaks * (mix * generator.uniform(0.02, 1) * generator.uniform(0.6, 1.4, len(LAW))).clip(
                0, 1
            )
            toggling, time_s = generator.uniform(0, 0.5), 10 ** generator.uniform(-5.5, -3)
            demand_w = lawful_power_w(rates, toggling, gains) * (1 + noise * generator.standard_normal())
            counts = dict(zip(LAW, rates * time_s, strict=True))
            counts["warp_instructions"] = counts["opcode_ffma"] + counts["opcode_iadd3"]
            clock_ratio = min((limit_w - STATIC_W) / (demand_w - STATIC_W), 1) ** 0.5
            cycles = GPU["sm_count"] * CLOCK_HZ * time_s
            rows.append(
                {
                    "case": f"kernel{number}[size={size}]",
                    "family": f"kernel{number}",
                    "role": "application",
                    "power_w": min(demand_w, limit_w),
                    "time_s": time_s / clock_ratio,
                    "power_limit_w": limit_w,
                    "power_limited": demand_w > limit_w,
                    "sm_clock_hz": CLOCK_HZ * clock_ratio,
                    **{f"sim_{name}": count for name, count in counts.items()},
                    **dict.fromkeys([*_TOGGLING, "data_toggle_share"], toggling),
                    "sim_time_s": time_s,
                    **counts,
                    "fma_instructions": counts["opcode_ffma"],
                    "alu_instructions": counts["opcode_iadd3"],
                    "sm_elapsed_cycles": cycles,
                    "tensor_active_pct": 100 * counts["tensor_fp16_flops"] / FLOPS_PER_CYCLE / cycles,
                }
            )
    return pd.DataFrame(rows)


def write_study(folder, cases, counters=True, **gpu):
    power = ["power_w", "time_s", "power_limit_w", "power_limited", "sm_clock_hz"]

    def tables(row):
        kept = {name: value for name, value in row.items() if name not in power}
        if not counters:
            kept = {
                name: value
                for name, value in kept.items()
                if name.startswith(("sim_", "case", "family", "role"))
            }
        cycles = row["sm_elapsed_cycles"]
        counted = {
            "time_s": row["time_s"] + NCU_OVERHEAD_S,
            "sm__cycles_active.sum": cycles,
            "sm__inst_executed_pipe_fma.sum": row["opcode_ffma"],
            "sm__inst_executed_pipe_fma.avg.pct_of_peak_sustained_active": 100
            * row["opcode_ffma"]
            / FMA_PER_CYCLE
            / cycles,
        }
        return {
            "power": [{name: row[name] for name in power}],
            "cases": [kept | {"status": "ok"}],
            "counters": [counted] * counters,
        }

    with StudyWriter(folder) as writer:
        writer.update_info(
            gpu={**GPU, "power_limit_w": float(cases["power_limit_w"].iloc[0]), **gpu},
            software={"triton": triton.__version__},
            simulator={"constants": {"launch_s": 1.5e-6}},
            method="Invented for a test.",
        )
        writer.put_all({row["case"]: tables(row) for row in cases.to_dict("records")})
    return load(folder)


def ship_only(monkeypatch, folder):
    folder.mkdir()
    monkeypatch.setattr("powerstudy.studies.study._SHIPPED_FOLDER", folder)
    return folder
