"""Arithmetic on two 16-bit floats in one register."""

from functools import reduce

import numpy as np

from powerstudy.simulator.arrays import F64, U32, Array
from powerstudy.simulator.formats import decode, encode
from powerstudy.simulator.instructions.comparisons import combination, comparison, float_choice
from powerstudy.simulator.instructions.decoder import Decoder, opcode, signed, then
from powerstudy.simulator.instructions.floats import saturate
from powerstudy.simulator.instructions.operation import Compute

# The shifts that bring each lane's half down.
_SWIZZLES = {"": (0, 16), ".H1_H0": (0, 16), ".H0_H0": (0, 0), ".H1_H1": (16, 16), ".H0_H1": (16, 0)}


def _format(d: Decoder) -> str:
    d.has("MMA", "FTZ")
    return "BF16" if d.has("BF16_V2") else "F16"


def _pairs(d: Decoder, count: int, name: str) -> None:
    """Each source has its two halves along a first axis."""
    for _ in range(count):
        if d.next_is_literal():
            # Both halves are printed, and the encoding has them in one word.
            d.operands.popleft()
        read, prefix, suffix = d.source()
        kind = "F32" if suffix == ".F32" else name
        shifts = np.array((0, 0) if kind == "F32" else _SWIZZLES[suffix], U32)[:, None, None]
        d.use(signed(then(read, lambda word, s=shifts, k=kind: decode(word >> s, k)), prefix))  # type: ignore[misc]


def _pack(halves: Array) -> Array:
    word: Array = halves[0] | halves[1] << 16
    return word


@opcode("HADD2", "HMUL2", "HFMA2")
def half_arithmetic(d: Decoder) -> Compute:
    name, kind = _format(d), d.opcode[1:4]
    widens, saturates, rectifies = d.has("F32"), d.has("SAT"), d.has("RELU")
    d.output()
    _pairs(d, 3 if kind == "FMA" else 2, name)
    if d.next_is_predicate():
        d.operands.popleft()

    def compute(a: Array, b: Array, c: Array | None = None) -> Array:
        result = a + b if kind == "ADD" else a * b if c is None else a.astype(F64) * b + c
        result = saturate(result) if saturates else np.maximum(result, 0) if rectifies else result
        return encode(result[0], "F32") if widens else _pack(encode(result, name))

    return compute


@opcode("HMNMX2", "VHMNMX")
def half_extreme(d: Decoder) -> Compute:
    name, choose = _format(d), float_choice(d)
    d.output()
    _pairs(d, 3 if d.opcode == "VHMNMX" else 2, name)
    d.predicate()
    return lambda *x: _pack(encode(reduce(lambda a, b: choose(a, b, x[-1]), x[:-1]), name))


@opcode("HSETP2", "HSET2")
def compare_halves(d: Decoder) -> Compute:
    name, both = _format(d), d.has("H_AND")
    compare, combine = comparison(d), combination(d)
    true = U32((0x3F80 if name == "BF16" else 0x3C00) if d.has("BF") else 0xFFFF)
    if d.opcode == "HSET2":
        d.output()
    else:
        d.output_predicate()
        d.output_predicate()
    _pairs(d, 2, name)
    d.predicate()
    if d.opcode == "HSET2":
        return lambda a, b, other: _pack(combine(compare(a, b), other) * true)
    if both:
        return lambda a, b, other: (
            combine(outcome := np.all(compare(a, b), axis=0), other),
            combine(~outcome, other),
        )
    return lambda a, b, other: tuple(combine(compare(a, b), other))
