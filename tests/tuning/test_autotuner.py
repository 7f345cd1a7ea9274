"""Triton really compiles each config. Its launches go to a fake board, at a cost that the test sets."""

import pytest
import torch
import triton
import triton.language as tl
from triton.runtime import driver

import powerstudy
from powerstudy import PowerstudyError
from powerstudy.errors import PowerstudyWarning
from powerstudy.simulator import capture
from powerstudy.tuning import device
from tests.prediction.invented import invented_cases, ship_only, write_study
from tests.prediction.kernels import polynomial_kernel

N = 2**18
# Watts and seconds by block size: the fastest, the cheapest, and one that the simulator finds hopeless.
COSTS = {1024: (600, 0.01), 512: (200, 0.02), 4: (300, 0.09)}
CONFIGS = [triton.Config({"BLOCK": block}) for block in COSTS]


@pytest.fixture
def launched(fake_gpus, cuda, monkeypatch, tmp_path):
    """The block size of every launch on the board."""
    fake_gpus({"name": "Invented GPU"})
    device.describe_device.cache_clear()
    write_study(ship_only(monkeypatch, tmp_path / "shipped") / "h100", invented_cases(families=6))
    monkeypatch.setattr("powerstudy.tuning.saved.get_cache_manager", lambda key: Folder(tmp_path / key))
    blocks = []

    def run(launch):
        blocks.append(N // launch.block_count)
        cuda.kernel(*COSTS[blocks[-1]])

    monkeypatch.setattr(driver, "_active", capture._Driver(capture.find_target(90), 132, run))
    board = driver.active
    monkeypatch.setattr("powerstudy.tuning.autotuner.is_capturing", lambda: driver.active is not board)
    yield blocks
    device.describe_device.cache_clear()


class Folder:
    """A cache of sweeps apart from that of compiled kernels, which the tests share."""

    def __init__(self, path):
        self.path = path

    def get_file(self, name):
        return self.path if self.path.exists() else None

    def put(self, text, name, binary):
        self.path.write_text(text)


def tuned(out=None, configs=CONFIGS, **options):
    kernel = powerstudy.autotune(configs, ["turns"], **options)(polynomial_kernel)
    x = torch.rand(N)
    kernel[lambda meta: (N // meta["BLOCK"],)](x, x.clone() if out is None else out, 8)
    return kernel


def test_it_chooses_by_energy_without_running_what_prediction_rules_out(launched):
    sweep = tuned().sweep
    assert launched[-1] == 512
    assert 4 not in launched
    assert sweep["pareto"].tolist() == [True, True, False]
    assert sweep["energy_j"][:2].tolist() == pytest.approx([6, 4], rel=0.2)


def test_choices_are_saved_by_objective_and_gpu(launched, fake_gpus, tmp_path):
    first = tuned(objective="time")
    assert launched[-1] == 1024
    launched.clear()
    assert tuned(objective="time").sweep.equals(first.sweep)
    assert launched == [1024]
    for change in (
        lambda: {"objective": "edp", "max_slowdown": 0},
        lambda: fake_gpus({"limit_w": 600}) and {"objective": "time"},
    ):
        launched.clear()
        device.describe_device.cache_clear()
        tuned(**change())
        assert len(launched) > 1


def test_a_damaged_cache_is_measured_again(launched, tmp_path):
    tuned(objective="time")
    (saved,) = (path for path in tmp_path.iterdir() if path.is_file())
    saved.write_text(saved.read_text()[:40])
    assert tuned(objective="time").best_config is CONFIGS[0]


def test_it_takes_tritons_options_and_skips_a_config_that_cannot_run(launched):
    out, asked = torch.ones(N), []
    too_wide = triton.Config({"BLOCK": 1024}, num_warps=64)
    kernel = tuned(
        out,
        [*CONFIGS, too_wide],
        objective="time",
        reset_to_zero=["out_ptr"],
        prune_configs_by={"early_config_prune": lambda configs, *_, **__: configs[1:]},
        do_bench=lambda call, quantiles: (call(), asked.append(launched[-1]), [launched[-1]] * 3)[-1],
    )
    assert (asked, kernel.best_config.kwargs["BLOCK"], out.any()) == ([512, 4], 4, False)
    assert kernel.sweep["brief_time_s"].tolist() == [0.512, 0.004, float("inf")]


def test_a_gpu_without_a_study_is_tuned_with_a_warning(launched, fake_gpus):
    fake_gpus({"name": "Unknown GPU"})
    with pytest.warns(PowerstudyWarning, match="No study covers the Unknown GPU"):
        assert tuned().best_config is CONFIGS[1]
    with pytest.raises(PowerstudyError, match="not the Unknown GPU"):
        tuned(gpu="h100", cache_results=False)


def test_mistakes_are_named(monkeypatch):
    with pytest.raises(PowerstudyError, match="no option objetive"):
        powerstudy.autotune(CONFIGS, ["turns"], objetive="edp")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(PowerstudyError, match="torch sees none"):
        tuned()


def test_a_config_that_does_not_compile_is_passed_over(launched):
    @triton.jit
    def small_blocks_only(x_ptr, BLOCK: tl.constexpr):
        tl.static_assert(BLOCK < 1024)
        tl.store(x_ptr + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 0.0)

    kernel = powerstudy.autotune(CONFIGS[:2], [], objective="time")(small_blocks_only)
    kernel[lambda meta: (N // meta["BLOCK"],)](torch.ones(N))
    assert set(launched) == {512}
