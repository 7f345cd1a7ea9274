"""The benchmark runs from end to end on a fake board, since a fault in it would waste a GPU's time."""

import importlib
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch
from triton.runtime import driver

from powerstudy.simulator import capture
from powerstudy.tuning import device

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def test_it_scores_the_real_choice_on_a_sweep_of_its_own(fake_gpus, cuda, monkeypatch, tmp_path, capsys):
    fake_gpus({"name": "NVIDIA H100 80GB HBM3"})
    device.describe_device.cache_clear()
    monkeypatch.syspath_prepend(BENCHMARKS)
    benchmark, kernels = map(importlib.import_module, ("tuning_energy", "tuning_kernels"))
    density = kernels.TUNABLES["density"]
    monkeypatch.setattr(benchmark, "TUNABLES", {"density": replace(density, configs=density.configs[6:9])})
    on_cpu = density.arguments("cpu")
    monkeypatch.setattr(kernels.Tunable, "arguments", lambda *_: on_cpu)
    monkeypatch.setattr(benchmark, "Parallel", lambda *_, **__: lambda jobs: [f(*a) for f, a, _ in jobs])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (9, 0))
    # Watts and seconds by warps: the fastest, the cheapest, and neither.
    costs = {2: (600, 0.01), 4: (200, 0.02), 8: (400, 0.03)}
    board = capture._Driver(capture.find_target(90), 132, lambda launch: cuda.kernel(*costs[launch.warps]))
    board.get_benchmarker = lambda: lambda call, quantiles: [device.brief_time_s(call)] * 3
    monkeypatch.setattr(driver, "_active", board)
    monkeypatch.setattr("powerstudy.tuning.autotuner.is_capturing", lambda: driver.active is not board)
    monkeypatch.setattr(sys, "argv", ["tuning_energy.py", "collect", str(tmp_path / "out")])

    benchmark.main()
    device.describe_device.cache_clear()

    score = benchmark.scored(pd.read_csv(tmp_path / "out/density.csv"))
    assert score["above_least_pct"] == 0
    assert score["saved_against_triton_pct"] == pytest.approx(33, abs=8)
    assert score["slower_than_triton_pct"] == pytest.approx(100, abs=20)
    assert "1 of 1 kernels" in capsys.readouterr().out
