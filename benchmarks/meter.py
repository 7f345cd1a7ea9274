"""`measure` beside Zeus and Kernel Tuner against sustained runs, and `record` against the energy counter.

python benchmarks/meter.py OUT.json [STUDY]

It needs a GPU, `zeus` and `kernel_tuner`, and takes five minutes.
The study only says which of the suite's cases reach the power limit.
"""

import json
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from meter_peers import KernelTuner, Zeus

import powerstudy
from powerstudy.measurement.loads import GraphLoad, prepare_load
from powerstudy.measurement.polling import Poller
from powerstudy.sensors.sources import SampleBuffer
from powerstudy.sensors.visibility import select_devices
from powerstudy.traces import summarize
from powerstudy.workloads.discovery import suite

SEED = 3
FREE_KERNELS, LIMITED_KERNELS, REPEATED_KERNELS = 16, 4, 10
WARM_UP_S, SUSTAINED_S = 2.0, 4.0
PEER_WINDOWS_S = (0.25, 1.0)
HOST_BOUND_PAIRS, HOST_BOUND_CALLS = 16, 60_000

GPU = select_devices(0)[0][1]


class Kernel:
    def __init__(self, case: Any) -> None:
        self.name, self.launch = case.name, case.build("cuda").launch
        load = prepare_load(self.launch)
        assert isinstance(load, GraphLoad)
        self.load, self.graph = load, torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            for _ in range(load.calls_per_batch):
                self.launch()
        self.replay_s = min(
            timed(lambda: (self.graph.replay(), torch.cuda.synchronize()))[1] for _ in range(3)
        )


def timed(function: Callable[[], Any]) -> tuple[Any, float]:
    started_s = time.perf_counter()
    return function(), time.perf_counter() - started_s


def choose_kernels(study: str) -> list[Kernel]:
    """At random, and no two of one family."""
    cases = (
        powerstudy.load(study)
        .cases.query("role == 'application' and graph")
        .sample(frac=1, random_state=SEED)
    )
    # Well past the limit, so that they reach it on any board.
    slowed = cases["power_limited"] & (cases["sm_clock_hz"] < 0.97 * cases["sm_clock_hz"].max())
    limited = cases[slowed].drop_duplicates("family").head(LIMITED_KERNELS)
    others = cases[~cases["power_limited"] & ~cases["family"].isin(limited["family"])]
    names = [*limited["case"], *others.drop_duplicates("family").head(FREE_KERNELS)["case"]]
    by_name = {case.name: case for each in suite() for case in each.cases}
    return [Kernel(by_name[name]) for name in names]


def sustained(kernel: Kernel) -> dict[str, Any]:
    """From the energy counter, between two of its steps, so that it shares no sensor path with `measure`."""
    steps: list[tuple[float, float]] = []
    # Saved only, so that an error can be traced to the sensor or to the load's settling.
    source = SampleBuffer(GPU)
    samples = source.read()

    def poll() -> None:
        energy_j = GPU.energy_counter_j() or math.nan
        if not steps or energy_j != steps[-1][1]:
            steps.append((time.monotonic(), energy_j))
            samples.extend(source.read())
            temperatures_c.extend([GPU.temperature_c()] * (steps[-1][0] > started_s + WARM_UP_S))

    started_s, ends_s, temperatures_c = time.monotonic(), [], []
    with Poller(poll, 0.002):
        for end_s in kernel.load.batch_ends_s():
            ends_s += [end_s] * (end_s > WARM_UP_S)
            if end_s > WARM_UP_S + SUSTAINED_S:
                break
    kernel.load.drain()
    (first_s, first_j), *_, (last_s, last_j) = [step for step in steps if step[0] > started_s + WARM_UP_S]
    time_s = (ends_s[-1] - ends_s[0]) / (len(ends_s) - 1) / kernel.load.calls_per_batch
    return {
        "power_w": (last_j - first_j) / (last_s - first_s),
        "time_s": time_s,
        "temperature_c": statistics.fmean(temperatures_c),
        "samples": [(at_s - started_s, power_w) for at_s, power_w in samples],
        "counter_steps": [(at_s - started_s, energy_j) for at_s, energy_j in steps],
    }


def ours(kernel: Kernel) -> dict[str, Any]:
    """From the bare closure: unlike the peers, it also pays for capturing the graph."""
    return vars(powerstudy.measure(kernel.launch))


def trial(kernel: Kernel, method: str, read: Callable[[Kernel], dict[str, Any]]) -> dict[str, Any]:
    result, wall_s = timed(partial(read, kernel))
    return {**result, "case": kernel.name, "method": method, "wall_s": wall_s}


def compare_meters(kernels: list[Kernel]) -> list[dict[str, Any]]:
    def peer_method(peer: Any, window_s: float, kernel: Kernel) -> dict[str, float]:
        return {"power_w": peer.power_w(kernel.graph, kernel.replay_s, window_s)}

    methods: dict[str, Callable[[Kernel], dict[str, Any]]] = {"sustained": sustained, "powerstudy": ours}
    for name, peer in {"Zeus": Zeus(), "Kernel Tuner": KernelTuner(GPU.index)}.items():
        methods |= {
            f"{name}, {window_s:g} s": partial(peer_method, peer, window_s) for window_s in PEER_WINDOWS_S
        }
    # Like the peers' construction, reading the idle power happens once in a process.
    ours(kernels[0])
    trials = [(kernel, method) for kernel in kernels for method in methods]
    rows = []
    for kernel, method in random.Random(SEED).sample(trials, len(trials)):
        # A board's cooling drifts over minutes. One more reading, just before the truth, is free of that.
        if method == "sustained":
            rows.append(trial(kernel, "powerstudy, just before", ours))
        rows.append(trial(kernel, method, methods[method]))
    return rows


def record_mixed_load(kernels: list[Kernel]) -> tuple[list[dict[str, Any]], dict[str, float]]:
    """The sustained runs once more, inside `record`."""
    rows, before_j = [], GPU.energy_counter_j() or math.nan
    with powerstudy.record(devices=0) as recording:
        for kernel in kernels:
            with recording.phase(kernel.name):
                rows.append(trial(kernel, "sustained again", sustained))
    counter_j = (GPU.energy_counter_j() or math.nan) - before_j
    trace_j = float(summarize(recording.trace).set_index("device")["energy_j"][GPU.label])
    return rows, {
        "time_s": recording.time_s,
        "counter_j": counter_j,
        "trace_j": trace_j,
        "total_j": recording.energy_j,
    }


def host_bound_slowdowns() -> list[float]:
    """The sampler's worst case: a program that needs the interpreter all the time."""
    values = torch.zeros(1024, device="cuda")

    def program_s(recorded: bool) -> float:
        with powerstudy.record(devices=0) if recorded else nullcontext():
            return timed(lambda: all(values.neg_() is values for _ in range(HOST_BOUND_CALLS)))[1]

    pairs = [{flag: program_s(flag) for flag in (n % 2 == 0, n % 2 == 1)} for n in range(HOST_BOUND_PAIRS)]
    return [pair[True] / pair[False] - 1 for pair in pairs]


def report(results: dict[str, Any]) -> None:
    rows = pd.DataFrame(results["rows"])
    truth = rows[rows["method"] == "sustained"].set_index("case")
    rows["error_pct"] = 100 * (rows["power_w"] / rows["case"].map(truth["power_w"]) - 1).abs()
    rows["at_limit"] = rows["case"].map(truth["power_w"]) > 0.98 * results["gpu"]["power_limit_w"]
    rows = rows[rows["method"] != "sustained"]
    for title, part in {
        "all": rows,
        "at the limit": rows[rows["at_limit"]],
        "below": rows[~rows["at_limit"]],
    }.items():
        table = part.groupby("method").agg(
            kernels=("case", "size"),
            mean_error_pct=("error_pct", "mean"),
            worst_error_pct=("error_pct", "max"),
            median_wall_s=("wall_s", "median"),
        )
        print(f"\n{title}\n{table.round(2).to_string()}")
    again, mixed = rows[rows["method"] == "sustained again"], results["record"]
    free = again[~again["at_limit"]]
    warmer_c = free["temperature_c"] - free["case"].map(truth["temperature_c"])
    higher_pct = 100 * (free["power_w"] / free["case"].map(truth["power_w"]) - 1)
    print(
        f"\nThe second sustained runs were {warmer_c.min():+.1f} to {warmer_c.max():+.1f} C warmer, and drew "
        f"{higher_pct.cov(warmer_c) / warmer_c.var():.2f}% more for each degree "
        f"(correlation {higher_pct.corr(warmer_c):.2f})"
    )
    slowdown = (again["time_s"] / again["case"].map(truth["time_s"])).mean() - 1
    print(
        f"\nrecord, over {mixed['time_s']:.0f} s: "
        f"its trace is {mixed['trace_j'] / mixed['counter_j'] - 1:+.2%} off the counter"
    )
    print(f"slowdown: mixed load {slowdown:+.2%}, host-bound {statistics.median(results['host_bound']):+.2%}")


def main(out: str, study: str = "h100") -> None:
    kernels = choose_kernels(study)
    results: dict[str, Any] = {"gpu": GPU.properties(), "rows": compare_meters(kernels)}
    Path(out).write_text(json.dumps(results))
    repeated, results["record"] = record_mixed_load(random.Random(SEED).sample(kernels, REPEATED_KERNELS))
    results["rows"] += repeated
    results["host_bound"] = host_bound_slowdowns()
    Path(out).write_text(json.dumps(results))
    report(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
