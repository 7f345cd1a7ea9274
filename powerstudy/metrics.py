"""The vocabulary: each metric's name, unit, meaning and ncu source.

Counters, the simulator and imported profiles fill the same columns. In a study's table the simulator's
carry the prefix `sim_`.
"""

from dataclasses import dataclass
from typing import Literal

FeatureSet = Literal["launch", "counters", "simulator"]

SIMULATED_PREFIX = "sim_"
# Warp instructions of one SASS opcode, such as `opcode_ffma`. Zero where the others are known.
OPCODE_PREFIX = "opcode_"
# Readers name an instance of an ncu metric `<metric>:<instance>`: `sass__inst_executed_per_opcode:FFMA`.
INSTANCE_SEPARATOR = ":"


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    meaning: str
    # Over a case's launches a total adds up, and a level is averaged by time.
    kind: Literal["total", "level"] = "total"
    # ncu's names for it, best first. They differ between architectures.
    ncu: tuple[str, ...] = ()


def _level(name: str, unit: str, meaning: str, *ncu: str) -> Metric:
    return Metric(name, unit, meaning, "level", ncu)


def _total(name: str, unit: str, meaning: str, *ncu: str) -> Metric:
    return Metric(name, unit, meaning, "total", ncu)


def _pipe(name: str, pipes: str, work: str) -> Metric:
    meaning = f"Warp instructions on the pipe for {work}"
    return _total(
        f"{name}_instructions",
        "instructions",
        meaning,
        *(f"sm__inst_executed_pipe_{pipe}.sum" for pipe in pipes.split()),
    )


def _l1_sectors(name: str, operation: str, meaning: str) -> Metric:
    return _total(name, "sectors", meaning, f"l1tex__t_sectors_pipe_lsu_mem_{operation}.sum")


LAUNCH_METRICS = (
    _total("launch_count", "launches", "Kernels that one call launches"),
    _total("kernel_time_s", "s", "Time in kernels, as torch.profiler saw it"),
    _total("block_count", "blocks", "Thread blocks launched", "launch__grid_size"),
    _total("thread_count", "threads", "Threads launched", "launch__thread_count"),
    _level("threads_per_block", "threads", "Threads in a block", "launch__block_size"),
    _level("registers_per_thread", "registers", "Registers of a thread", "launch__registers_per_thread"),
    _level("shared_bytes_per_block", "B", "Static and dynamic shared memory of a block"),
    _level("estimated_occupancy_pct", "%", "Occupancy that the launch's shape allows"),
    _total("host_copy_bytes", "B", "Bytes copied between the host and the GPU"),
    _total("device_copy_bytes", "B", "Bytes that copies and memsets move within the GPU"),
)

TENSOR_FORMATS = ("fp64", "tf32", "fp16", "bf16", "fp8", "int8")

COUNTER_METRICS = (
    _total(
        "warp_instructions", "instructions", "Instructions executed, one per warp", "smsp__inst_executed.sum"
    ),
    _total(
        "thread_instructions",
        "instructions",
        "Instructions executed, one per thread whose predicate is true",
        "sass__thread_inst_executed_true_per_opcode",
        "thread_inst_executed_true",
    ),
    _pipe("alu", "alu", "integer, logic and comparisons"),
    _pipe("fma", "fma", "fp32 arithmetic and integer multiplies"),
    _pipe("fp16", "fma_type_fp16 fp16", "packed half-precision arithmetic"),
    _pipe("fp64", "fp64", "fp64 arithmetic"),
    _pipe("xu", "xu", "transcendentals and conversions"),
    _pipe("lsu", "lsu", "loads, stores, atomics and shuffles"),
    _pipe("uniform", "uniform", "values that a whole warp shares"),
    _total("tensor_flops", "FLOP", "Operations on the tensor cores, two per multiply-add"),
    *(_total(f"tensor_{name}_flops", "FLOP", f"Tensor-core operations on {name}") for name in TENSOR_FORMATS),
    _level(
        "tensor_active_pct",
        "%",
        "Share of cycles in which the tensor cores work",
        "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    ),
    _l1_sectors("global_load_sectors", "global_op_ld", "32-byte sectors that global loads ask of L1"),
    _l1_sectors("global_store_sectors", "global_op_st", "32-byte sectors that global stores send to L1"),
    _l1_sectors("global_atomic_sectors", "global_op_atom", "Sectors of atomics that return a value"),
    _l1_sectors("global_reduction_sectors", "global_op_red", "Sectors of atomics that return nothing"),
    _total(
        "shared_wavefronts",
        "wavefronts",
        "Passes through shared memory; a bank conflict adds one",
        "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    ),
    _total(
        "shared_bank_conflicts",
        "conflicts",
        "Extra passes through shared memory",
        "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    ),
    _total("l2_to_l1_bytes", "B", "Bytes that the SMs read from L2", "l1tex__m_xbar2l1tex_read_bytes.sum"),
    _total("l1_to_l2_bytes", "B", "Bytes that the SMs write to L2", "l1tex__m_l1tex2xbar_write_bytes.sum"),
    _total("l2_sectors", "sectors", "32-byte sectors that L2 serves", "lts__t_sectors.sum"),
    _total("dram_read_bytes", "B", "Bytes read from DRAM", "dram__bytes_read.sum", "dram__bytes_op_read.sum"),
    _total(
        "dram_write_bytes", "B", "Bytes written to DRAM", "dram__bytes_write.sum", "dram__bytes_op_write.sum"
    ),
    _total(
        "sm_active_cycles", "cycles", "Cycles with a warp resident, summed over SMs", "sm__cycles_active.sum"
    ),
    _total("sm_elapsed_cycles", "cycles", "Cycles of the launch, summed over SMs", "sm__cycles_elapsed.sum"),
    _level(
        "occupancy_pct",
        "%",
        "Resident warps on a busy SM, as a share of the most that it holds",
        "sm__warps_active.avg.pct_of_peak_sustained_active",
    ),
)

# Finer counters. The simulator has a twin only for `l2_requests`, without those between the halves of L2.
DETAIL_METRICS = (
    _total(
        "l1_bank_reads", "accesses", "Reads of L1's and shared memory's banks", "l1tex__data_bank_reads.sum"
    ),
    _total(
        "l1_bank_writes",
        "accesses",
        "Writes to L1's and shared memory's banks",
        "l1tex__data_bank_writes.sum",
    ),
    _total("l2_requests", "requests", "Requests to L2, of up to four sectors each", "lts__t_requests.sum"),
    _total(
        "l2_fabric_sectors",
        "sectors",
        "Sectors that cross between the two halves of L2",
        "lts__t_sectors_srcunit_ltcfabric.sum",
    ),
)

# Read from the tensors that a case holds, since no counter sees values.
DATA_METRICS = (
    _level(
        "data_toggle_share", "share", "Bits that differ between neighbouring 32-byte sectors of the tensors"
    ),
    _level("data_input_toggle_share", "share", "Toggling of the tensors that a call leaves unchanged"),
    _level("data_output_toggle_share", "share", "Toggling of the tensors that a call writes"),
    _level("data_element_toggle_share", "share", "Bits that differ between neighbouring elements"),
    _level("data_ones_share", "share", "Bits of the tensors that are set"),
    _level("data_zero_share", "share", "Bytes of the tensors that are zero"),
    _total("memory_bytes", "B", "Size of the tensors"),
)

# What no counter sees.
SIMULATOR_METRICS = (
    _total("time_s", "s", "Run time"),
    _total("local_sectors", "sectors", "Sectors of local memory, which holds spilled registers"),
    _level("float_toggle_share", "share", "Operand bits that flip between floating-point instructions"),
    _level("float_zero_share", "share", "Operands of floating-point instructions that are zero"),
    _level("integer_toggle_share", "share", "Operand bits that flip between integer and logic instructions"),
    _level("integer_zero_share", "share", "Operands of integer and logic instructions that are zero"),
    _level("access_toggle_share", "share", "Bits of addresses and values that flip between memory accesses"),
    _level("tensor_toggle_share", "share", "Bits that differ between neighbouring tensor-core operands"),
    _level("load_toggle_share", "share", "Loaded bits that differ from one sector to the next"),
    _level("store_toggle_share", "share", "Stored bits that differ from one sector to the next"),
    _total("arithmetic_toggled_bits", "bits", "Operand bits that flip at the arithmetic pipes"),
    _total("bus_toggled_bits", "bits", "Bits that flip between the SMs and L2"),
    _level("working_set_bytes", "B", "Distinct global memory that a launch touches"),
    _level("reuse_distance_bytes", "B", "Distinct memory touched between two uses of a sector at L2, median"),
    _level("dependency_depth", "instructions", "Longest chain of dependent instructions in a warp"),
    _level("instruction_parallelism", "ratio", "A warp's instructions over its longest chain"),
    _level("block_imbalance", "ratio", "Instructions of the longest block over the mean block's"),
    *(
        _level(f"stall_{name}_pct", "%", f"Warps' cycles spent waiting for {cause}")
        for name, cause in (
            ("dependency", "an arithmetic result or a branch"),
            ("global_memory", "global memory"),
            ("shared_memory", "shared memory or a shuffle"),
            ("tensor", "a warp group's matrix product"),
            ("barrier", "other warps"),
            ("busy_pipe", "a busy pipe"),
            ("busy_memory", "room in the queue to memory"),
            ("not_selected", "their turn at the scheduler"),
        )
    ),
)

METRICS = {
    metric.name: metric
    for metric in (*LAUNCH_METRICS, *COUNTER_METRICS, *DETAIL_METRICS, *DATA_METRICS, *SIMULATOR_METRICS)
}


def find_metric(column: str) -> Metric | None:
    """The metric behind a column of a study, with or without the simulator's prefix."""
    name = column.removeprefix(SIMULATED_PREFIX)
    if name.startswith(OPCODE_PREFIX):
        opcode = name.removeprefix(OPCODE_PREFIX).upper()
        return _total(name, "instructions", f"Warp instructions with the opcode {opcode}")
    return METRICS.get(name)


def feature_set_of(column: str) -> FeatureSet | None:
    """Which models may read a column. None for what is not a metric, such as power and temperature."""
    metric = find_metric(column)
    if metric is None or column == "time_s":
        return None
    if column.startswith(SIMULATED_PREFIX):
        return "simulator"
    return "launch" if metric in LAUNCH_METRICS else "counters"
