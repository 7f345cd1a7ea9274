from dataclasses import replace

import pytest
import torch
import triton
import triton.language as tl

from powerstudy.simulator.session import profile_launches
from powerstudy.simulator.timing.estimate import estimate
from powerstudy.simulator.timing.fitting import Timed, fit_constants
from tests.simulator.kernels import HOPPER, MB, chain, copy, matmul, meta, only_row


def cycles(row):
    return row["time_s"] * HOPPER.sm_clock_hz


def test_a_stream_runs_at_the_pace_of_dram_whatever_the_clock():
    launch = copy(meta(128 * MB), meta(128 * MB))

    fast, slow = only_row(launch), only_row(launch, clock_hz=1.6e9)

    assert fast["bottleneck"] == "DRAM"
    assert 0.8 < 1024 * MB / fast["time_s"] / HOPPER.dram_bytes_per_s < 0.95
    assert slow["time_s"] == pytest.approx(fast["time_s"], rel=0.03)


def test_one_chain_takes_four_cycles_a_step():
    row = only_row(chain(1, 4000, warps=1))

    assert 4 < cycles(row) / 64_000 < 5
    assert row["bottleneck"] == "dependency latency"
    assert row["stall_dependency_pct"] > 70


def test_many_chains_fill_the_schedulers_and_follow_the_clock():
    launch = chain(132 * 16, 500, per_thread=4)

    row, slow = only_row(launch), only_row(launch, clock_hz=1e9)

    assert cycles(row) == pytest.approx(row["warp_instructions"] / (132 * 4), rel=0.03)
    assert row["bottleneck"] == "issue"
    assert slow["time_s"] == pytest.approx(2 * row["time_s"], rel=0.01)


def test_one_block_more_than_sms_costs_a_second_round():
    # With four chains one warp fills its scheduler, so it does not matter which ends last.
    full, over = (only_row(chain(blocks, 500, warps=16, per_thread=4)) for blocks in (132, 133))

    assert over["time_s"] == pytest.approx(2 * full["time_s"] - HOPPER.constants["launch_s"], rel=0.05)


def test_the_longest_block_sets_the_time_of_one_wave():
    uneven, longest = only_row(chain(100, 10, growth=10)), only_row(chain(1, 1000))

    assert uneven["time_s"] == pytest.approx(longest["time_s"], rel=0.03)


def test_a_large_product_keeps_the_tensor_cores_busy():
    row = only_row(matmul(*(meta(2048, 2048, dtype=torch.float16) for _ in range(3))))

    assert row["tensor_active_pct"] == pytest.approx(100 * 2 * 2048**3 / 4096 / row["sm_elapsed_cycles"])
    assert 25 < row["tensor_active_pct"] < 100


@pytest.mark.parametrize(("asked_hz", "real_hz"), [(2e9, 0.92 * 2e9), (1.5e9, 1.5e9)])
def test_tensor_cores_cap_the_clock(asked_hz, real_hz):
    row = only_row(matmul(*(meta(512, 512, dtype=torch.float16) for _ in range(3))), clock_hz=asked_hz)

    assert row["sm_elapsed_cycles"] / 132 / row["time_s"] == pytest.approx(real_hz)


def test_a_tiny_kernel_costs_a_launch():
    row = only_row(copy(meta(32), meta(32)))

    assert row["bottleneck"] == "launch"
    assert row["time_s"] < 2 * HOPPER.constants["launch_s"]


@triton.jit
def count_kernel(counters, spacing):
    tl.atomic_add(counters + tl.program_id(0) * spacing + tl.zeros((128,), tl.int32), 1.0, sem="relaxed")


def test_lanes_that_update_one_address_ask_for_its_sector_one_by_one():
    counters = meta(MB)

    assert only_row(lambda: count_kernel[(10,)](counters, 64))["global_reduction_sectors"] == 10 * 128


@triton.jit
def spread_kernel(counters, STRIDE: tl.constexpr):
    places = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.atomic_add(counters + places * STRIDE % 2**20, 1.0, sem="relaxed")


def test_l2_updates_a_whole_sector_more_slowly_than_one_word_of_it():
    counters = meta(MB)

    whole, word = (only_row(lambda: spread_kernel[(2**16,)](counters, stride)) for stride in (1, 33))  # noqa: B023

    c = HOPPER.constants
    assert 32 * whole["global_reduction_sectors"] / cycles(whole) == pytest.approx(
        c["l2_atomic_bytes_per_cycle"], rel=0.05
    )
    assert word["global_reduction_sectors"] / cycles(word) == pytest.approx(
        c["l2_atomic_sectors_per_cycle"], rel=0.05
    )


def test_atomics_on_one_address_queue():
    counters = meta(MB)

    together, apart = (only_row(lambda: count_kernel[(8192,)](counters, spacing)) for spacing in (0, 64))  # noqa: B023

    assert together["bottleneck"] == "atomics"
    assert together["time_s"] > 4 * apart["time_s"]


@pytest.mark.parametrize(
    "launch",
    [
        chain(132 * 40, 30, per_thread=2),
        chain(132, 3000),
        copy(meta(64 * MB), meta(64 * MB)),
    ],
)
def test_extrapolating_agrees_with_replaying_everything(launch):
    (profile,) = profile_launches(launch, HOPPER)

    short, whole = (
        estimate(profile.replayable, profile.reuse, HOPPER, 2e9, budget).time_s for budget in (10**4, 10**8)
    )

    assert short == pytest.approx(whole, rel=0.03)


def test_shortened_loops_give_the_time_of_whole_ones_in_unequal_blocks():
    (profile,) = profile_launches(chain(132 * 9, 2000, growth=2), HOPPER)

    whole = estimate(profile.replayable, profile.reuse, HOPPER, 2e9, 10**8).time_s

    assert profile.row(HOPPER, 2e9)["time_s"] == pytest.approx(whole, rel=0.02)


def test_old_warps_finish_first_however_little_is_replayed():
    row = only_row(chain(132 * 16, 2000, per_thread=4))

    assert row["estimated_occupancy_pct"] == 100
    assert row["occupancy_pct"] < 70


@triton.jit
def sines_kernel(x, rounds, SINES: tl.constexpr):
    value = tl.load(x + tl.arange(0, 32))
    for _ in tl.range(rounds, loop_unroll_factor=1):
        for _ in tl.static_range(SINES):
            value = tl.sin(value)
    tl.store(x + tl.arange(0, 32), value)


@pytest.mark.parametrize(("sines", "cycles_a_sine"), [(1, 0), (16, 25)])
def test_a_jump_costs_more_only_in_a_loop_that_outgrows_the_code_cache(sines, cycles_a_sine):
    x = torch.rand(32)

    def launch():
        sines_kernel[(1,)](x, 200, sines, num_warps=1)

    free = replace(HOPPER, fitted={"jump_miss_cycles": 0.0})
    extra = cycles(only_row(launch)) - cycles(only_row(launch, free))
    assert extra / 200 / sines == pytest.approx(cycles_a_sine, abs=5)


@triton.jit
def summing_kernel(x, out, n):
    total = tl.zeros((32,), tl.float32)
    for start in tl.range(0, n, 32, loop_unroll_factor=1):
        total += tl.load(x + start + tl.arange(0, 32))
    tl.store(out + tl.program_id(0) * 32 + tl.arange(0, 32), total)


def test_blocks_that_read_the_same_data_all_wait_for_it():
    def time_s(blocks):
        x, out = meta(8192), meta(blocks * 32)
        return only_row(lambda: summing_kernel[(blocks,)](x, out, 8192, num_warps=1))["time_s"]

    # With sixteen on an SM, none gets the data sooner than a block that is alone there.
    assert time_s(blocks=16 * 132) == pytest.approx(time_s(blocks=132), rel=0.15)


@triton.jit
def lookup_kernel(letters, out, n, BLOCK: tl.constexpr):
    total = tl.zeros((BLOCK,), tl.float32)
    for turn in tl.range(n, loop_unroll_factor=1):
        total += tl.load(letters + turn)
        tl.debug_barrier()
    tl.store(out + tl.arange(0, BLOCK), total)


def test_the_warps_of_a_block_miss_l1_in_the_same_turns():
    def time_s(warps):
        letters, out = meta(2048), meta(32 * warps)
        row = only_row(lambda: lookup_kernel[(1,)](letters, out, 2048, 32 * warps, num_warps=warps))
        return row["time_s"]

    # One turn in eight starts a sector, however many warps meet at the barrier.
    assert time_s(warps=4) == pytest.approx(time_s(warps=1), rel=0.2)


def test_a_fit_recovers_the_constants_behind_the_times():
    truth = {"launch_s": 1.6e-6, "dram_read_bytes_per_s": 2e12, "dram_write_bytes_per_s": 2e12}
    other = replace(HOPPER, fitted=truth)
    sizes = (32, 4096, 32 * MB, 64 * MB)
    profiles = [profile_launches(copy(meta(n), meta(n)), HOPPER) for n in sizes]
    cases = [Timed(launches, launches[0].row(other, 2e9)["time_s"], 2e9) for launches in profiles]

    fitted = replace(HOPPER, fitted=fit_constants(HOPPER, cases))

    unseen = copy(meta(200 * MB), meta(200 * MB))
    assert only_row(unseen, fitted)["time_s"] == pytest.approx(only_row(unseen, other)["time_s"], rel=0.03)
    assert fitted.constants["launch_s"] == pytest.approx(1.6e-6, rel=0.15)
    assert fitted.constants["fp64_cycles"] == HOPPER.constants["fp64_cycles"]


def test_a_fit_tries_the_same_constants_whatever_the_last_bits_of_its_sums():
    launches = profile_launches(copy(meta(4096), meta(4096)), HOPPER)

    def tried(time_s):
        trials = []

        def map_cases(errors, cases, gpus, *rest):
            trials.extend(gpu.fitted for gpu in gpus[0])
            return map(errors, cases, gpus, *rest)

        fit_constants(HOPPER, [Timed(launches, time_s, 2e9)], map_cases)
        return trials

    assert tried(3e-6) == tried(3e-6 * (1 + 1e-13))
