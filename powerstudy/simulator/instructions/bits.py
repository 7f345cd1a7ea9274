"""Moves, selections, and logic on bits and predicates."""

import re
from collections.abc import Callable
from functools import cache, reduce

import numpy as np

from powerstudy.simulator.arrays import FALSE, I32, U32, ZERO, Array, join, set_bits, uniform
from powerstudy.simulator.instructions.decoder import Decoder, always, opcode, then
from powerstudy.simulator.instructions.operation import Compute
from powerstudy.simulator.machine import Machine

Logic = Callable[..., Array]

# The truth tables of a lookup's three inputs, with the distance between the entries that differ in each.
_INPUTS = ((0xF0, 4), (0xCC, 2), (0xAA, 1))
_INDEXED_CONSTANT = re.compile(r"c\[(0x\w+)\](\[.*\])")
_PREDICATES = 0x7F
# The four selectors that each of PRMT's modes chooses among.
_PERMUTATIONS = {
    "F4E": (0x3210, 0x4321, 0x5432, 0x6543),
    "B4E": (0x5670, 0x6701, 0x7012, 0x0123),
    "RC8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ECL": (0x3210, 0x3211, 0x3222, 0x3333),
    "ECR": (0x0000, 0x1110, 0x2210, 0x3210),
    "RC16": (0x1010, 0x3232, 0x1010, 0x3232),
}
_SIZES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8}


@cache
def _logic(table: int, position: int = 0) -> Logic:
    """A short expression for a truth table, by splitting it on one input after another."""
    if table in (0, 0xFF):
        return lambda *x: ~np.zeros((1, 1), x[0].dtype) if table else np.zeros((1, 1), x[0].dtype)
    mask, distance = _INPUTS[position]
    if table == mask:
        return lambda *x: x[position]
    on, off = table & mask | (table & mask) >> distance, table & ~mask | (table & ~mask) << distance
    when_on, when_off, change = (_logic(part, position + 1) for part in (on, off, on ^ off))
    if on == off:
        return when_on
    if off == 0:
        return lambda *x: x[position] & when_on(*x)
    if on == 0xFF:
        return lambda *x: x[position] | when_off(*x)
    if on ^ off == 0xFF:
        return lambda *x: x[position] ^ when_off(*x)
    return lambda *x: when_off(*x) ^ x[position] & change(*x)


@opcode("LOP3", "ULOP3")
def lookup(d: Decoder) -> Compute:
    d.has("LUT")
    combine = np.logical_and if d.has("PAND") else np.logical_or
    tests = d.output_carries()
    d.output()
    for _ in range(3):
        d.word()
    logic = _logic(d.integer())
    d.predicate()
    if not tests:
        return logic
    return lambda *x: (combine((result := logic(*x)) != 0, x[3]), result)


@opcode("PLOP3", "UPLOP3")
def predicate_lookup(d: Decoder) -> Compute:
    d.has("LUT")
    d.output_predicate()
    d.output_predicate()
    for _ in range(3):
        if d.operands[0].endswith(".SIGN"):
            d.use(then(d.source()[0], lambda word: word.view(I32) < 0))
        else:
            d.predicate()
    first, second = _logic(d.integer()), _logic(d.integer())
    return lambda *x: (first(*x), second(*x))


@opcode("MOV", "UMOV")
def move(d: Decoder) -> Compute:
    d.output()
    d.word()
    if d.operands and d.operands[0] == "0xf":
        d.integer()
    return lambda value: value


@opcode("SEL", "USEL", "FSEL")
def select(d: Decoder) -> Compute:
    d.has("FTZ")
    d.output()
    for _ in range(2):
        if d.opcode == "FSEL":
            d.real()
        else:
            d.word()
    d.predicate()
    return lambda a, b, first: np.asarray(np.where(first, a, b)).view(U32)


@opcode("S2R", "S2UR", "CS2R")
def special_register(d: Decoder) -> Compute:
    d.output(2 if d.opcode == "CS2R" and not d.has("32") else 1)
    name = d.operands.popleft()
    if name.startswith(("SR_CLOCK", "SR_GLOBALTIMER")):
        d.operation.takes_machine = True
        return lambda machine, _: (ZERO if name.endswith("HI") else uniform(machine.steps), ZERO)
    d.use(always(ZERO) if name == "SRZ" else d.named(name))
    return lambda value: (value, ZERO)


@opcode("LDC", "ULDC")
def load_constant(d: Decoder) -> Compute:
    size = d.pick(_SIZES, "")
    width = _SIZES.get(size, 4)
    d.output(-(-width // 4))
    if width >= 4 and not re.search(r"R\d", d.operands[0]):
        d.words(width // 4)
        return lambda *words: words
    bank, d.operands[0] = _INDEXED_CONSTANT.findall(d.operands[0])[0]
    d.use(d.address()[0])
    d.operation.takes_machine = True

    def compute(machine: Machine, active: Array, offsets: Array) -> list[Array]:
        offsets, active = np.broadcast_arrays(offsets, active)
        wanted = np.unique(offsets[active])
        places = np.minimum(np.searchsorted(wanted, offsets), len(wanted) - 1)
        words = [
            np.array(
                [machine.registers.constant(int(bank, 16), (at & ~3) + step) for at in wanted.tolist()], U32
            )
            for step in range(0, width, 4)
        ]
        if width < 4:
            kind = np.dtype(f"{'i' if size[0] == 'S' else 'u'}{width}")
            words = [(words[0] >> 8 * (wanted & 3)).astype(kind).astype(U32)]
        return [word[places] for word in words]

    return compute


@opcode("PRMT", "UPRMT")
def permute_bytes(d: Decoder) -> Compute:
    mode = d.pick(_PERMUTATIONS, None)
    d.output()
    for _ in range(3):
        d.word()

    def compute(a: Array, selector: Array, b: Array) -> Array:
        selector = np.array(_PERMUTATIONS[mode], U32)[selector & 3] if mode else selector
        both, result = None if selector.size == 1 else join(a, b), ZERO
        for position in range(4):
            if both is None:
                choice = selector.item() >> 4 * position
                byte = (b if choice & 4 else a) >> 8 * (choice & 3) & 0xFF
                byte = (byte >> 7) * 0xFF if choice & 8 else byte
            else:
                choices = selector >> 4 * position
                byte = (both >> 8 * (choices & 7)).astype(U32) & 0xFF
                byte = np.where(choices & 8, (byte >> 7) * 0xFF, byte)
            result = result | byte << 8 * position
        return result

    return compute


@opcode("SGXT", "USGXT")
def extend(d: Decoder) -> Compute:
    kind, wraps = U32 if d.has("U32") else I32, d.has("W")
    d.output()
    d.word()
    d.word()

    def compute(value: Array, bits: Array) -> Array:
        spare = 32 - (bits & 31 if wraps else np.minimum(bits, 32))
        return ((value << spare).view(kind) >> spare.view(kind)).view(U32)

    return compute


@opcode("BMSK", "UBMSK")
def bit_mask(d: Decoder) -> Compute:
    limit = 31 if d.has("W") else 0xFFFFFFFF
    d.output()
    d.word()
    d.word()
    return lambda start, bits: (uniform(1) << (bits & limit)) - 1 << (start & limit)


@opcode("POPC", "UPOPC")
def count_bits(d: Decoder) -> Compute:
    d.output()
    d.word()
    return lambda value: np.bitwise_count(value).astype(U32)


@opcode("BREV", "UBREV")
def reverse_bits(d: Decoder) -> Compute:
    d.output()
    d.word()

    def compute(value: Array) -> Array:
        for shift, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F)):
            value = value >> shift & mask | (value & mask) << shift
        return value.byteswap()

    return compute


@opcode("FLO", "UFLO")
def find_leading_one(d: Decoder) -> Compute:
    unsigned, as_shift = d.has("U32"), d.has("SH")
    d.output()
    d.word()

    def compute(value: Array) -> Array:
        value = value if unsigned else value ^ (value.view(I32) >> 31).view(U32)
        position = np.frexp(value)[1] - 1
        return np.where(as_shift & (position >= 0), 31 - position, position).astype(U32)

    return compute


@opcode("P2R", "UP2UR")
def predicates_to_register(d: Decoder) -> Compute:
    shift = 8 * int(d.pick(("B0", "B1", "B2", "B3"), "B0")[1])
    d.output()
    file = d.operands.popleft().removesuffix("R")
    d.word()
    mask = d.integer() & _PREDICATES
    for bit in set_bits(mask):
        d.use(then(d.named(f"{file}{bit}"), lambda flag, bit=bit: flag.astype(U32) << bit + shift))  # type: ignore[misc]
    return lambda rest, *flags: reduce(np.bitwise_or, flags, rest & uniform(~(mask << shift)))


@opcode("R2P", "UR2UP")
def register_to_predicates(d: Decoder) -> Compute:
    file = d.operands.popleft().removesuffix("R")
    read, _, suffix = d.source()
    shift = 8 * int(suffix.removeprefix(".B") or 0)
    d.use(read)
    bits = set_bits(d.integer() & _PREDICATES)
    d.operation.outputs += [f"{file}{bit}" for bit in bits]
    return lambda word: [word >> bit + shift & 1 != 0 for bit in bits]


@opcode("USETMAXREG")
def resize_registers(d: Decoder) -> Compute:
    d.has("TRY_ALLOC", "DEALLOC", "CTAPOOL")
    d.output_carries()
    d.integer()
    return lambda: ~FALSE
