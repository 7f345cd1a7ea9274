"""A program as the SM model reads it: a row of numbers for each instruction."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from powerstudy.derivation import tensor_work
from powerstudy.simulator.arrays import I32, Array
from powerstudy.simulator.formats import FLOAT_BYTES
from powerstudy.simulator.instructions.matrices import WARPS_PER_GROUP, matrix_shape
from powerstudy.simulator.instructions.operation import Operation
from powerstudy.simulator.pipes import pipe_of
from powerstudy.simulator.program import Program
from powerstudy.simulator.sass import NO_SCOREBOARD
from powerstudy.simulator.timing.banks import bank_reads

SCHEDULERS = 4
# fp32 has two pipes, of which one also multiplies integers.
UNITS = ("alu", "fma", "fp32", "fp64", "xu", "lsu", "tensor", "uniform", "control")
FMA, FP32, LSU, TENSOR = (UNITS.index(name) for name in ("fma", "fp32", "lsu", "tensor"))
# The columns of `Code.table`.
(
    UNIT,
    SPARE_UNIT,
    KIND,
    STALL,
    WRITES,
    READS,
    AWAITS,
    FIRST,
    SECOND,
    ROW,
    EVEN_READS,
    ODD_READS,
    ALL_EVEN_READS,
    ALL_ODD_READS,
) = range(14)
(
    PLAIN,
    SHUFFLE,
    SHARED,
    LOAD,
    STORE,
    ATOMIC,
    COPY,
    BULK_LOAD,
    BULK_STORE,
    COMMIT,
    DRAIN,
    GROUP_PRODUCT,
    BARRIER,
    ARRIVE,
    AWAIT_PHASE,
    FENCE,
    BLOCK_FENCE,
) = range(17)
# wgmma counts its groups on a scoreboard of its own.
GROUP_SCOREBOARD = 6

_UNIT_OF_PIPE = {"integer_multiply": "fma", "fp16": "fma", "fp16_tensor": "tensor", "uniform_move": "uniform"}
_KIND_OF_OPCODE = {
    **dict.fromkeys(("SHFL", "MOVM", "MATCH"), SHUFFLE),
    **dict.fromkeys(("LDGDEPBAR", "UTMACMDFLUSH"), COMMIT),
    **dict.fromkeys(("UTMASTG", "UTMAREDG"), BULK_STORE),
    **dict.fromkeys(("HGMMA", "IGMMA", "QGMMA"), GROUP_PRODUCT),
    "LDGSTS": COPY,
    "UTMALDG": BULK_LOAD,
    "BAR": BARRIER,
}
_KIND_OF_DIRECTION = {"load": LOAD, "store": STORE, "atomic": ATOMIC, "reduction": ATOMIC}


@dataclass(frozen=True, eq=False)
class Code:
    table: Array
    segment_starts: Array
    mnemonics: list[str]
    # For each instruction, its place among those.
    mnemonic_numbers: Array

    @property
    def uses_tensor_cores(self) -> bool:
        """In a format narrower than fp64."""
        return any((work := tensor_work(mnemonic)) and work[0] != "fp64" for mnemonic in self.mnemonics)

    def cycles(self, constants: Mapping[str, float]) -> Array:
        """How long each instruction holds its pipe, and the latency of one that a scoreboard tracks."""
        return np.array([_cycles(mnemonic, constants) for mnemonic in self.mnemonics])[self.mnemonic_numbers]


@lru_cache(maxsize=128)
def code_of(program: Program, arch: int) -> Code:
    mnemonics, numbers = np.unique(
        [each.instruction.mnemonic for each in program.operations], return_inverse=True
    )
    return Code(
        np.array([_row(program, operation, arch) for operation in program.operations], I32),
        np.array([segment.start for segment in program.segments] + [len(program.operations)], I32),
        mnemonics.tolist(),
        numbers,
    )


def operand_passes(operation: Operation) -> int:
    """Passes through shared memory in which one warp's part of a wgmma reads its operands."""
    rows, columns, _ = matrix_shape(operation.instruction.mnemonic)
    rows_in_shared = rows * operation.instruction.operands[1].startswith("gdesc")
    # Every format is 32 bytes deep.
    return (rows_in_shared + columns) * 32 // 128 // WARPS_PER_GROUP


def _row(program: Program, operation: Operation, arch: int) -> list[int]:
    instruction, pipe = operation.instruction, pipe_of(operation.instruction.mnemonic)
    unit = spare = UNITS.index(_UNIT_OF_PIPE.get(pipe, pipe))
    if unit == FP32:
        # The A100 has only the one pipe.
        unit, spare = FP32 if arch > 80 else FMA, FMA
    kind, first, second = _kind(operation), 0, 0
    writes, awaits = instruction.write_scoreboard, instruction.awaited_scoreboards
    if kind == BARRIER:
        first, second = int(operation.barrier[0]), operation.barrier[1] // 32
    elif kind == GROUP_PRODUCT:
        first, writes = (
            operand_passes(operation),
            GROUP_SCOREBOARD if "gsb0" in instruction.operands else NO_SCOREBOARD,
        )
    elif kind == COMMIT and writes == NO_SCOREBOARD:
        writes = instruction.read_scoreboard
    elif "DEPBAR" in instruction.mnemonic.split("."):
        listed = "".join(text for text in instruction.operands if text.startswith("{"))
        awaits |= sum(1 << int(digit) for digit in re.findall(r"\d", listed))
        if instruction.mnemonic.endswith(".LE"):
            name, depth = instruction.operands[:2]
            kind, first, second = DRAIN, GROUP_SCOREBOARD if name == "gsb0" else int(name[2:]), int(depth, 16)
    row = program.first_access[operation.index] if operation.accesses else -1
    stall = max(instruction.stall_cycles, 1)
    reads = bank_reads(operation, program.operations[operation.index - 1])
    return [unit, spare, kind, stall, writes, instruction.read_scoreboard, awaits, first, second, row, *reads]


def _kind(operation: Operation) -> int:
    mnemonic = operation.instruction.mnemonic
    if operation.instruction.opcode in _KIND_OF_OPCODE:
        return _KIND_OF_OPCODE[operation.instruction.opcode]
    if operation.has_phase:
        return AWAIT_PHASE if operation.polls else ARRIVE
    if mnemonic.startswith("MEMBAR"):
        return BLOCK_FENCE if mnemonic.endswith("CTA") else FENCE
    if not operation.accesses:
        return PLAIN
    (access,) = operation.accesses
    return SHARED if access.space == "shared" else _KIND_OF_DIRECTION[access.direction]


def _cycles(mnemonic: str, constants: Mapping[str, float]) -> tuple[float, float]:
    pipe = pipe_of(mnemonic)
    if work := tensor_work(mnemonic):
        unit = "wgmma" if "GMMA" in mnemonic else "mma"
        cycles = SCHEDULERS * work[1] / constants[f"{unit}_{work[0].replace('bf16', 'fp16')}_flops_per_cycle"]
        if unit == "wgmma":
            return max(cycles, constants["wgmma_least_cycles"]), constants["wgmma_latency_cycles"]
        return cycles, cycles + constants["mma_latency_cycles"]
    # A conversion to or from 64 bits runs at the pace of fp64 where that is slower.
    wide = pipe == "xu" and any(FLOAT_BYTES.get(part) == 8 for part in mnemonic.split("."))
    cycles = constants.get(f"{pipe.removesuffix('_tensor').removesuffix('_move')}_cycles", 1.0)
    if mnemonic.startswith(("IMAD.WIDE", "IMAD.HI", "UIMAD.WIDE")):
        # A 64-bit product takes two turns.
        cycles *= 2
    latency = constants.get(f"{pipe}_latency_cycles", constants["control_latency_cycles"])
    return max(cycles, constants["fp64_cycles"]) if wide else cycles, latency
