"""Reads of the register file. Even and odd registers lie in two banks, and each gives one a cycle."""

import re

from powerstudy.simulator.instructions.operation import Operation
from powerstudy.simulator.pipes import pipe_of

_REGISTER = re.compile(r"(?<![A-Z])R(\d+)")
# The others take their operands at leisure.
_PROMPT_PIPES = ("alu", "fp32", "integer_multiply", "fp16", "fp16_tensor", "fp64")


def bank_reads(operation: Operation, before: Operation | None) -> list[int]:
    """Of the even and the odd bank, without the operands that the instruction before it left for reuse."""
    if (pipe := pipe_of(operation.instruction.mnemonic)) not in _PROMPT_PIPES:
        read = [int(name[1:]) for name in operation.reads if _REGISTER.fullmatch(name) and pipe != "tensor"]
        return [sum(number % 2 == bank for number in read) for bank in (0, 1)]
    kept = set()
    if before:
        kept = {each for each in _sources(before) if before.instruction.reused_slots >> each[0] & 1}
    numbers = {number for slot, number in _sources(operation) if (slot, number) not in kept}
    named = {number for _, number in _sources(operation)}
    # The upper half of a 64-bit operand is read, but not named.
    numbers |= {number + 1 for number in numbers if f"R{number + 1}" in operation.reads} - named
    return [sum(number % 2 == bank for number in numbers) for bank in (0, 1)]


def _sources(operation: Operation) -> list[tuple[int, int]]:
    """The slot and number of each source register."""
    values = [text for text in operation.instruction.operands if not re.fullmatch(r"!?U?P\w", text)]
    sources = values[not operation.instruction.opcode.endswith(("SETP", "SETP2")) :]
    # An addition of two values has its second in the third slot.
    slots = (0, 2) if operation.instruction.opcode in ("FADD", "DADD", "HADD2") else (0, 1, 2)
    found = zip(slots, map(_REGISTER.search, sources), strict=False)
    return [(slot, int(match[1])) for slot, match in found if match]
