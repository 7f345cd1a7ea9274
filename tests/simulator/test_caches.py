import pytest
import torch
import triton
import triton.language as tl

from powerstudy import simulate
from tests.simulator.kernels import AMPERE, HOPPER, MB, copy, gather_kernel, matmul, meta, only_row


def test_what_fits_in_l2_stays_there_from_call_to_call():
    row = only_row(copy(meta(MB), meta(MB)))

    assert row["dram_read_bytes"] + row["dram_write_bytes"] < 0.01 * MB
    assert row["working_set_bytes"] == pytest.approx(8 * MB, rel=0.01)
    assert row["reuse_distance_bytes"] == pytest.approx(8 * MB, rel=0.1)


def test_a_stream_far_beyond_l2_moves_every_byte_once():
    row = only_row(copy(meta(128 * MB), meta(128 * MB)))

    assert row["dram_read_bytes"] == pytest.approx(512 * MB, rel=0.01)
    assert row["dram_write_bytes"] == pytest.approx(512 * MB, rel=0.01)


@pytest.mark.parametrize(("stride", "read_bytes"), [(2, 8), (8, 32), (16, 64), (64, 64)])
def test_dram_reads_whole_bursts(stride, read_bytes):
    row = only_row(copy(meta(16 * MB * stride), meta(16 * MB), stride, block=128))

    assert row["dram_read_bytes"] == pytest.approx(16 * MB * read_bytes, rel=0.02)


@triton.jit
def fill_kernel(out, FIELDS: tl.constexpr):
    """Writes the first few of every eight words, one at a time."""
    for field in tl.static_range(FIELDS):
        tl.store(out + 8 * (tl.program_id(0) * 128 + tl.arange(0, 128)) + field, 1.0)


@pytest.mark.parametrize(("fields", "read_mb"), [(1, 256), (8, 0)])
def test_partly_written_sectors_are_filled_from_dram(fields, read_mb):
    out = meta(64 * MB)

    row = only_row(lambda: fill_kernel[(8 * MB // 128,)](out, fields))

    assert row["dram_write_bytes"] == pytest.approx(256 * MB, rel=0.02)
    assert row["dram_read_bytes"] == pytest.approx(read_mb * MB, abs=5 * MB)


def test_counts_stay_exact_when_the_caches_see_only_the_first_requests(monkeypatch):
    launch = matmul(*(meta(2048, 2048, dtype=torch.float16) for _ in range(3)))
    whole = only_row(launch)
    monkeypatch.setattr("powerstudy.simulator.tracing.recorder.MOST_SECTORS", 10_000)

    cut = only_row(launch)

    assert cut["working_set_bytes"] < whole["working_set_bytes"]
    assert [cut[name] for name in ("global_load_sectors", "l2_to_l1_bytes")] == [2**23, 2**28]


def test_launches_evict_each_others_data():
    steps = [copy(meta(MB), meta(MB)) for _ in range(24)]

    table = simulate(lambda: [step() for step in steps], HOPPER)

    assert table["dram_read_bytes"].to_numpy() == pytest.approx(4 * MB, rel=0.02)


def test_a_launch_finds_what_the_one_before_wrote():
    x, middle, out, flush = meta(MB), meta(MB), meta(MB), copy(meta(64 * MB), meta(64 * MB))

    table = simulate(lambda: (copy(x, middle)(), copy(middle, out)(), flush()), HOPPER)

    assert table["dram_read_bytes"][:2].to_numpy() == pytest.approx([4 * MB, 0], abs=0.05 * MB)


@triton.jit
def stencil_kernel(x, out, width):
    index = (tl.program_id(1) + 1) * width + tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + index, tl.load(x + index - width) + tl.load(x + index) + tl.load(x + index + width))


def test_blocks_share_their_neighbours_rows_through_l2():
    x, out = meta(8194, 8192), meta(8194, 8192)

    row = only_row(lambda: stencil_kernel[(32, 8192)](x, out, 8192))

    assert row["l2_to_l1_bytes"] == pytest.approx(3 * 256 * MB, rel=0.02)
    assert row["dram_read_bytes"] == pytest.approx(256 * MB, rel=0.02)


def test_a_product_reads_dram_far_less_than_l2():
    row = only_row(matmul(*(meta(4096, 4096, dtype=torch.float16) for _ in range(3))))

    assert row["l2_to_l1_bytes"] == pytest.approx(2048 * MB)
    assert 64 * MB <= row["dram_read_bytes"] <= 300 * MB


@triton.jit
def shuffled_tiles_kernel(x, out, SIDE: tl.constexpr):
    tile = tl.program_id(0) * 1237 % tl.num_programs(0)
    corner = [tile // (SIDE // 64) * 64, tile % (SIDE // 64) * 64]
    source = tl.make_tensor_descriptor(x, [SIDE, SIDE], [SIDE, 1], [64, 64])
    tl.make_tensor_descriptor(out, [SIDE, SIDE], [SIDE, 1], [64, 64]).store(corner, source.load(corner))


def test_tma_boxes_are_placed_whatever_the_order_of_blocks():
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))
    x, out = meta(4096, 4096), meta(4096, 4096)

    row = only_row(lambda: shuffled_tiles_kernel[(4096,)](x, out, 4096))

    assert row["dram_read_bytes"] == pytest.approx(64 * MB, rel=0.03)


@triton.jit
def weigh_kernel(x, weights, CACHE: tl.constexpr):
    index = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(x + index, tl.load(x + index) * tl.load(weights + tl.arange(0, 1024), cache_modifier=CACHE))


@pytest.mark.parametrize(("cache", "times"), [("", 1), (".cg", 2)])
def test_l1_serves_what_every_block_reads_unless_it_is_bypassed(cache, times):
    x, weights = meta(16 * MB), meta(1024)

    row = only_row(lambda: weigh_kernel[(16 * 1024,)](x, weights, cache))

    assert row["l2_to_l1_bytes"] == pytest.approx(times * 64 * MB, rel=0.02)


@triton.jit
def table_kernel(table, out, n):
    total = tl.zeros((128,), tl.float32)
    for start in tl.range(0, n, 128, loop_unroll_factor=1):
        total += tl.load(table + start + tl.arange(0, 128))
    tl.store(out + tl.program_id(0), tl.sum(total))


@pytest.mark.parametrize(("table_kb", "fetches"), [(32, 1), (512, 4)])
def test_an_sm_fetches_a_common_table_once_if_l1_holds_it_and_else_for_each_wave(table_kb, fetches):
    # An SM holds 32 blocks of one warp.
    blocks = 4 * 32 * 132
    table, out = meta(table_kb * 256), meta(blocks)

    row = only_row(lambda: table_kernel[(blocks,)](table, out, len(table), num_warps=1))

    assert row["l2_to_l1_bytes"] == pytest.approx(132 * fetches * table.nbytes, rel=0.05)


@triton.jit
def shared_read_kernel(x, out, readers):
    tile = tl.load(x + tl.program_id(0) // readers * 4096 + tl.arange(0, 4096), cache_modifier=".cg")
    tl.store(out + tl.program_id(0), tl.sum(tile))


@pytest.mark.parametrize(("readers", "fits"), [(1, True), (8, False)])
def test_what_many_blocks_read_takes_room_in_both_halves_of_l2(readers, fits):
    x, out, tiles = meta(31 * MB // 4), meta(MB), 31 * 64

    row = only_row(lambda: shared_read_kernel[(tiles * readers,)](x, out, readers))

    assert (row["dram_read_bytes"] < 0.25 * 31 * MB) == fits


def test_blocks_that_run_in_step_have_their_reads_merged_on_hopper_alone():
    launch = matmul(*(meta(1024, 1024, dtype=torch.float16) for _ in range(3)))

    hopper, ampere = only_row(launch), only_row(launch, AMPERE)

    assert 32 * hopper["l2_sectors"] < hopper["l2_to_l1_bytes"]
    assert 32 * ampere["l2_sectors"] > ampere["l2_to_l1_bytes"]


@pytest.mark.parametrize(
    ("draw", "bytes_each"),
    [
        pytest.param(lambda n: torch.randint(256 * MB, (n,)), 64, id="anywhere"),
        pytest.param(lambda n: torch.randint(MB, (n,)), 0, id="in a corner"),
        pytest.param(lambda n: torch.randint(256 * MB, (n,)) * torch.randint(2, (n,)), 32, id="half on one"),
        pytest.param(lambda n: 2 * torch.arange(n) + torch.randint(4096, (n,)), 8, id="along a band"),
    ],
)
def test_gathers_reach_dram_as_their_indices_are_spread(draw, bytes_each):
    torch.manual_seed(0)
    n = 8 * MB
    x, places, out = meta(256 * MB), draw(n).int(), meta(n)

    row = only_row(lambda: gather_kernel[(n // 128,)](x, places, out))

    assert row["dram_read_bytes"] / n - 4 == pytest.approx(bytes_each, rel=0.1, abs=1)


@triton.jit
def search_kernel(x, targets, out, LEVELS: tl.constexpr):
    """Walks down a heap of 128-byte nodes with 16 children each, by the digits of the target."""
    index = tl.program_id(0) * 128 + tl.arange(0, 128)
    target, node, total = tl.load(targets + index), index * 0, tl.zeros((128,), tl.float32)
    for level in tl.range(LEVELS, loop_unroll_factor=1):
        total += tl.load(x + node * 32)
        node = 16 * node + 1 + (target >> 4 * level & 15)
    tl.store(out + index, total)


def test_a_search_finds_the_top_of_its_tree_in_l2_and_the_leaves_in_dram():
    torch.manual_seed(0)
    n = 4 * MB
    x, targets, out = meta(640 * MB), torch.randint(2**24, (n,), dtype=torch.int32), meta(n)

    row = only_row(lambda: search_kernel[(n // 128,)](x, targets, out, 7))

    # The last levels take 8 MB, 128 MB and 2 GB.
    assert 1.7 < (row["dram_read_bytes"] / n - 4) / 64 < 2.5


@triton.jit
def pages_kernel(x, table, out, pages):
    total = tl.zeros((1024,), tl.float32)
    for step in range(pages):
        total += tl.load(x + tl.load(table + tl.program_id(0) * pages + step) * 1024 + tl.arange(0, 1024))
    tl.store(out + tl.program_id(0), tl.sum(total))


def test_pages_that_belong_to_one_block_each_are_read_once():
    torch.manual_seed(0)
    x, table, out = meta(32 * MB), torch.randperm(32 * 1024).int(), meta(2048)

    row = only_row(lambda: pages_kernel[(2048,)](x, table, out, 16))

    assert row["dram_read_bytes"] == pytest.approx(128 * MB, rel=0.03)
    assert row["working_set_bytes"] == pytest.approx(128 * MB, rel=0.03)


def test_the_working_set_includes_blocks_that_were_not_followed():
    row = only_row(copy(meta(1024 * MB), meta(1024 * MB)))

    assert row["working_set_bytes"] == pytest.approx(8192 * MB, rel=0.02)
