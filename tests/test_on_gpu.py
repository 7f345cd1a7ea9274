"""What only a real GPU can show. Run these alone: other work on the GPU makes `measure` refuse."""

import json
import time

import pytest
import torch
import triton
import triton.language as tl
from pytest import approx

import powerstudy

pytestmark = pytest.mark.gpu

WORKLOADS = """
import powerstudy, torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": block}) for block in (32, 256, 2048)], key=["n"])
@triton.jit
def doubling(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, 2 * tl.load(x + offsets))

@triton.jit
def wild(x):
    tl.store(x + 2**40, 1.0)

@powerstudy.workload(n=[2**26])
def tuned(device, n):
    x, y = torch.randn(2, n, device=device)
    return lambda: doubling[lambda meta: (n // meta["BLOCK"],)](x, y, n)

@powerstudy.workload
def training(device):
    x = torch.randn(2**22, device=device, requires_grad=True)
    ones = torch.ones_like(x)
    return lambda: torch.autograd.grad(x.sigmoid(), x, ones)

@powerstudy.workload
def corrupting(device):
    x = torch.zeros(1, device=device)
    return lambda: wild[(1,)](x)
"""


@triton.jit
def doubling(x, y, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + offsets, 2 * tl.load(x + offsets, offsets < n), offsets < n)


def test_measures_a_streaming_kernel():
    x = torch.randn(2**26, device="cuda")
    result = powerstudy.measure(x.neg_)
    assert result.graph
    assert result.idle_power_w * 1.2 < result.power_w <= result.power_limit_w * 1.02
    assert 1e11 < 2 * x.nbytes / result.time_s < 1e13


def test_work_that_cannot_be_captured_leaves_torch_working():
    x = torch.randn(2**20, device="cuda")
    result = powerstudy.measure(lambda: (x.sum().item(), time.sleep(0.001)))
    assert (result.graph, result.gpu_idle_share > 0.5) == (False, True)
    assert torch.randn(999, device="cuda").std().item() == approx(1, abs=0.2)
    assert powerstudy.measure(x.neg_).graph


def test_a_phase_waits_for_its_kernels():
    x = torch.randn(2**28, device="cuda")
    with powerstudy.record(devices=0) as recording:
        with recording.phase("work"):
            for _ in range(800):
                x.neg_()
        assert torch.cuda.current_stream().query()
        with recording.phase("rest"):
            time.sleep(0.5)
    assert recording.phases["work"].mean_power_w > 1.3 * recording.phases["rest"].mean_power_w


def test_devices_finds_a_sensor_and_the_idle_power(cli):
    device = json.loads(cli("devices", "--json").out)[0]
    assert any(sensor["rate_hz"] for sensor in device["sensors"])
    assert 0 < device["idle_power_with_context_w"] < device["power_limit_w"] / 2


def test_counters_cover_exactly_one_call(tmp_path):
    (tmp_path / "mine.py").write_text(WORKLOADS)
    summary = powerstudy.collect([tmp_path / "mine.py"], out=tmp_path / "study", simulate=False)
    assert list(summary.failed) == ["corrupting"]
    study = powerstudy.load(tmp_path / "study")
    counters, cases = (
        study.tables["counters"].groupby("case")["kernel"].agg(list),
        study.cases.set_index("family"),
    )
    assert counters[f"tuned[n={2**26}]"] == ["doubling"]
    assert cases.loc["tuned", "global_load_sectors"] == 4 * 2**26 / 32
    # Each warp exits once, so ncu saw the config that torch.profiler saw.
    assert cases.loc["tuned", "opcode_exit"] == cases.loc["tuned", "thread_count"] / 32
    assert len(counters["training"]) == cases.loc["training", "launch_count"] == 2


def test_simulating_cuda_tensors_leaves_them_and_triton_as_they_were():
    x, y = torch.randn(2**20, device="cuda"), torch.zeros(2**20, device="cuda")

    def launch():
        doubling[(2**10,)](x, y, len(x), 2**10)

    assert powerstudy.simulate(launch)["global_load_sectors"].item() == x.nbytes / 32
    assert not y.any()
    launch()
    assert torch.equal(y, 2 * x)


def test_autotune_measures_few_configs_and_runs_the_winner():
    x, y = torch.randn(2, 2**25, device="cuda")
    configs = [triton.Config({"BLOCK": 2**k}, num_warps=warps) for k in range(7, 13) for warps in (2, 8)]
    kernel = powerstudy.autotune(configs, ["n"], cache_results=False)(doubling)
    kernel[lambda meta: (len(x) // meta["BLOCK"],)](x, y, len(x))
    sweep = kernel.sweep
    assert torch.equal(y, 2 * x)
    assert 1 <= sweep["power_w"].count() <= 3
    assert sweep.loc[sweep["chosen"], "energy_j"].item() == sweep["energy_j"].min()
