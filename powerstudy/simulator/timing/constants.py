"""The timing model's constants, with the values from which a fit starts. Cycles are the SM's."""

from collections.abc import Mapping

_COMMON = {
    "launch_s": 8.9e-07,
    # What a launch that loads from global memory pays once, beside the latencies, if it uses every SM.
    "first_load_cycles": 520.0,
    # From a block's exit to the first instruction of the next in its place; and between two starts on one SM.
    "block_turnaround_cycles": 220.0,
    "block_interval_cycles": 155.0,
    "warp_interval_cycles": 7.0,
    # The part of the wait for its stores' answers during which a block keeps its place.
    "store_retirement_share": 0.53,
    # The first time that an SM meets an instruction.
    "fetch_cycles": 3.0,
    # A jump to code that the scheduler's own cache has lost. Code in a straight line is fetched ahead.
    "jump_miss_cycles": 25.0,
    # Between two warp instructions on one scheduler's pipe.
    "alu_cycles": 2.0,
    "fp32_cycles": 2.0,
    "integer_multiply_cycles": 2.0,
    "fp16_cycles": 2.0,
    "fp64_cycles": 2.0,
    "xu_cycles": 8.0,
    "uniform_cycles": 2.0,
    "lsu_cycles": 4.0,
    "branch_cycles": 6.7,
    # How far reads of the register file may lag behind the issue.
    "bank_lag_cycles": 1.8,
    # A barrier's latency, and the time that the SM's one barrier unit takes for each warp.
    "barrier_cycles": 4.6,
    "barrier_warp_cycles": 2.0,
    # A fence within the block, once the warp's earlier accesses have passed L1.
    "block_fence_cycles": 60.0,
    "xu_latency_cycles": 17.0,
    "fp64_latency_cycles": 10.0,
    "control_latency_cycles": 25.0,
    "shuffle_latency_cycles": 25.0,
    "shared_latency_cycles": 22.0,
    "l1_latency_cycles": 30.0,
    "l2_latency_cycles": 260.0,
    # Beyond L2's.
    "dram_latency_cycles": 350.0,
    # What other SMs' requests add to that, at full load.
    "dram_queueing_cycles": 450.0,
    "atomic_latency_cycles": 70.0,
    "tma_latency_cycles": 170.0,
    # The mean of the random part of a miss's latency, as a share of the fixed part.
    "latency_spread": 0.15,
    # Of the data path that shared memory and L1 have in common.
    "shared_pass_cycles": 1.0,
    "shuffle_pass_cycles": 1.0,
    "l1_pass_cycles": 1.0,
    "barrier_pass_cycles": 1.0,
    # One SM's link to L2.
    "sm_read_bytes_per_cycle": 64.0,
    "sm_write_bytes_per_cycle": 32.0,
    # What each request for a line adds there, in sectors.
    "link_request_sectors": 0.5,
    # The share of a write's time in L2 for which it also holds up reads.
    "l2_duplex_share": 0.8,
    # What a sector adds that L2 must first get from its other half, as a share of a hit.
    "l2_crossing_share": 0.6,
    "same_address_atomic_cycles": 1.4,
    # SMs start in step and drift apart as a random walk, with this variance for each cycle. For as long as
    # they are apart, one may leave its share of DRAM to others, and get it back.
    "drift_cycles": 40.0,
    # How far stores may run ahead of L2 and DRAM.
    "store_queue_cycles": 500.0,
    # Extra time, at an even mix of reads and writes.
    "dram_turnaround_share": 0.05,
    # How sharply hits turn into misses around L2's capacity, in octaves of reuse distance.
    "l2_capacity_octaves": 0.11,
    # The share of the usual clock that is left while the tensor cores run, in any format but fp64.
    "tensor_clock_share": 0.92,
    "mma_latency_cycles": 18.0,
    "wgmma_latency_cycles": 60.0,
    "wgmma_least_cycles": 16.0,
}

# Widths of the hardware, as NVIDIA's papers give them. A fit needs far more evidence to move one.
PUBLISHED = frozenset(
    (
        *(
            f"{pipe}_cycles"
            for pipe in ("alu", "fp32", "integer_multiply", "fp16", "fp64", "xu", "uniform", "lsu")
        ),
        *(f"{path}_pass_cycles" for path in ("shared", "shuffle", "l1")),
        *(f"wgmma_{name}_flops_per_cycle" for name in ("tf32", "fp16", "int8", "fp8")),
        *(f"sm_{way}_bytes_per_cycle" for way in ("read", "write")),
    )
)
# By target: what ncu's counts of the calibration cases gave. Times tell less, so a fit leaves these alone.
COUNTED = {90: ("l2_capacity_bytes", "l2_capacity_octaves")}

# Operations per cycle of one SM's tensor cores, from NVIDIA's white papers. Hopper's mma is as measured.
_TENSOR_RATES = {
    80: {"mma_fp64": 128, "mma_tf32": 1024, "mma_fp16": 2048, "mma_int8": 4096},
    86: {"mma_fp64": 4, "mma_tf32": 256, "mma_fp16": 512, "mma_int8": 2048},
    89: {"mma_fp64": 4, "mma_tf32": 256, "mma_fp16": 512, "mma_int8": 2048, "mma_fp8": 1024},
    90: {
        **{"mma_fp64": 256, "mma_tf32": 1340, "mma_fp16": 2680, "mma_int8": 5360, "mma_fp8": 2680},
        **{"wgmma_tf32": 2048, "wgmma_fp16": 4096, "wgmma_int8": 8192, "wgmma_fp8": 8192},
    },
}
# What all of L2 serves in a cycle, for each SM of the GPU.
_L2_BYTES_PER_SM = {80: 28.0, 86: 15.0, 89: 16.0, 90: 31.0}
_FP64_CYCLES = {80: 4.0, 86: 64.0, 89: 64.0, 90: 2.0}


def starting_constants(arch: int, sm_count: int, l2_bytes: int, dram_bytes_per_s: float) -> dict[str, float]:
    l2_bytes_per_cycle = _L2_BYTES_PER_SM[arch] * sm_count
    return {
        **_COMMON,
        "l2_read_bytes_per_cycle": l2_bytes_per_cycle,
        "l2_write_bytes_per_cycle": 0.5 * l2_bytes_per_cycle,
        "l2_atomic_bytes_per_cycle": 0.3 * l2_bytes_per_cycle,
        # However few of their bytes are updated.
        "l2_atomic_sectors_per_cycle": 0.011 * l2_bytes_per_cycle,
        **{f"{name}_flops_per_cycle": float(rate) for name, rate in _TENSOR_RATES[arch].items()},
        "fp64_cycles": _FP64_CYCLES[arch],
        "dram_read_bytes_per_s": 0.93 * dram_bytes_per_s,
        "dram_write_bytes_per_s": 0.93 * dram_bytes_per_s,
        # Opening a page takes as long as moving about 100 bytes.
        "dram_pages_per_s": 0.93 * dram_bytes_per_s / 100,
        # The reuse distance at which half of the reads miss. L2 keeps part of a loop that is too big.
        "l2_capacity_bytes": 1.1 * l2_bytes,
    }


def at_clock(constants: Mapping[str, float], ratio: float) -> dict[str, float]:
    """For an SM clock of `ratio` times the usual. DRAM keeps its pace, and L2 follows halfway."""
    scaled = dict(constants)
    for name in constants:
        if name.startswith(("dram_", "l2_")) and name.endswith("_cycles"):
            scaled[name] *= ratio if name.startswith("dram_") else ratio**0.5
        elif name.startswith("l2_") and name.endswith("_per_cycle"):
            scaled[name] /= ratio**0.5
    return scaled
