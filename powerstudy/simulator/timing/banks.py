"""Reads of the register file. Even and odd registers lie in two banks, and each gives one a cycle."""

import re
from collections.abc import Collection

from powerstudy.simulator.instructions.operation import Operation
from powerstudy.simulator.pipes import pipe_of

_REGISTER = re.compile(r"(?<![A-Z])R(\d+)")
_PREDICATE = re.compile(r"!?U?P\w")
# The others take their operands at leisure.
_PROMPT_PIPES = ("alu", "fp32", "integer_multiply", "fp16", "fp16_tensor", "fp64")


def bank_reads(operation: Operation, before: Operation) -> list[int]:
    """Of the even and the odd bank: without the operands that `before` left for reuse, and then with them."""
    if (pipe := pipe_of(operation.instruction.mnemonic)) not in _PROMPT_PIPES:
        read = [int(name[1:]) for name in operation.reads if _REGISTER.fullmatch(name) and pipe != "tensor"]
        return _by_bank(read) * 2
    sources, reused = _sources(operation), before.instruction.reused_slots
    kept = {each for each in _sources(before) if reused >> each[0] & 1} if reused else set()
    named = {number for _, number in sources}

    def reads(numbers: set[int]) -> list[int]:
        # The upper half of a 64-bit operand is read, but not named.
        return _by_bank(numbers | {each + 1 for each in numbers if f"R{each + 1}" in operation.reads} - named)

    return reads({number for slot, number in sources if (slot, number) not in kept}) + reads(named)


def _by_bank(numbers: Collection[int]) -> list[int]:
    odd = sum(number & 1 for number in numbers)
    return [len(numbers) - odd, odd]


def _sources(operation: Operation) -> list[tuple[int, int]]:
    """The slot and number of each source register."""
    values = [text for text in operation.instruction.operands if not _PREDICATE.fullmatch(text)]
    sources = values[not operation.instruction.opcode.endswith(("SETP", "SETP2")) :]
    # An addition of two values has its second in the third slot.
    slots = (0, 2) if operation.instruction.opcode in ("FADD", "DADD", "HADD2") else (0, 1, 2)
    found = zip(slots, map(_REGISTER.search, sources), strict=False)
    return [(slot, int(match[1])) for slot, match in found if match]
