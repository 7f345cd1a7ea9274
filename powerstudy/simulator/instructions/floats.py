"""Single- and double-precision arithmetic."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from powerstudy.simulator.arrays import F32, F64, U32, ZERO, Array, join, split
from powerstudy.simulator.formats import ROUNDINGS, decode, encode, flush_subnormals
from powerstudy.simulator.instructions.comparisons import (
    combination,
    comparison,
    float_choice,
    predicate_pair,
)
from powerstudy.simulator.instructions.decoder import Decoder, opcode, signed, then
from powerstudy.simulator.instructions.operation import Compute

_SCALES = {"D8": 0.125, "D4": 0.25, "D2": 0.5, "M2": 2.0, "M4": 4.0, "M8": 8.0}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "RCP": np.reciprocal,
    "RSQ": lambda x: 1 / np.sqrt(x),
    "SQRT": np.sqrt,
    "EX2": np.exp2,
    "LG2": np.log2,
    "TANH": np.tanh,
    # Their argument is in turns.
    "SIN": lambda x: np.sin(x.astype(F64) * (2 * np.pi)),
    "COS": lambda x: np.cos(x.astype(F64) * (2 * np.pi)),
}


@intrinsic
def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, values: builder.fma(*values)


# Without the signatures, fp32 values would take the fp64 loop once that is compiled.
@numba.vectorize(["f4(f4, f4, f4)", "f8(f8, f8, f8)"], cache=True)
def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    return _fused(a, b, c)


def _sources(d: Decoder, count: int, flushes: bool = False) -> None:
    for _ in range(count):
        d.real(2 if d.opcode.startswith("D") else 1)
        if flushes:
            d.use(then(d.operation.inputs.pop(), flush_subnormals))


def saturate(values: Array) -> Array:
    clamped: Array = np.fmin(np.fmax(values, 0), 1)
    return clamped


@opcode("FADD", "FMUL", "FFMA", "DADD", "DMUL", "DFMA")
def arithmetic(d: Decoder) -> Compute:
    double, kind = d.opcode.startswith("D"), d.opcode[1:]
    flushes, saturates, rounding = d.has("FTZ"), d.has("SAT"), d.pick(ROUNDINGS, "RN")
    scale = _SCALES.get(d.pick(_SCALES, ""))
    d.output(2 if double else 1)
    _sources(d, 3 if kind == "FMA" else 2, flushes)
    function: Compute = {"ADD": np.add, "MUL": np.multiply, "FMA": _fused_multiply_add}[kind]

    def compute(*values: Array) -> Any:
        if scale:
            values = (values[0] * scale, *values[1:])
        if rounding == "RN":
            result = function(*values)
        else:
            a, *rest = (value.astype(np.longdouble) for value in values)
            exact = a * rest[0] + rest[1] if kind == "FMA" else function(a, *rest)
            name = "F64" if double else "F32"
            result = decode(encode(exact, name, rounding), name)
        if double:
            return split(result)
        result = flush_subnormals(result) if flushes else result
        return (saturate(result) if saturates else result).view(U32)

    return compute


@opcode("FMNMX")
def float_extreme(d: Decoder) -> Compute:
    choose = float_choice(d)
    d.output()
    _sources(d, 2, d.has("FTZ"))
    d.predicate()
    return lambda a, b, smaller: choose(a, b, smaller).view(U32)


@opcode("FSETP", "DSETP")
def compare_floats(d: Decoder) -> Compute:
    if choice := d.pick(("MIN", "MAX"), None):
        return _choose_double(d, choice)
    compare, finish = comparison(d), predicate_pair(d)
    _sources(d, 2, d.has("FTZ"))
    d.predicate()
    return lambda a, b, other: finish(compare(a, b), other)


def _choose_double(d: Decoder, choice: str) -> Compute:
    """Whether the first operand is the extreme, and whether the result is NaN."""
    combine, better = combination(d), np.less if choice == "MIN" else np.greater
    d.output_predicate()
    d.output_predicate()
    _sources(d, 2)
    d.predicate()
    return lambda a, b, other: (
        combine(better(a, b) | (np.isnan(b) & ~np.isnan(a)), other),
        combine(np.isnan(a) & np.isnan(b), other),
    )


@opcode("FSET")
def compare_to_float(d: Decoder) -> Compute:
    compare, combine, true = comparison(d), combination(d), U32(0x3F800000 if d.has("BF") else 0xFFFFFFFF)
    d.output()
    _sources(d, 2, d.has("FTZ"))
    d.predicate()
    return lambda a, b, other: combine(compare(a, b), other) * true


@opcode("FCHK")
def check_division(d: Decoder) -> Compute:
    """Whether a quotient needs the slow path. The bounds are those at which that path scales its operands."""
    d.output_predicate()
    _sources(d, 2)

    def compute(a: Array, b: Array) -> Array:
        top, bottom = ((value.view(U32) >> 23 & 0xFF).astype(int) - 127 for value in (a, b))
        unsafe: Array = (top <= -103) | (top > 127) | (np.abs(bottom) >= 125) | (np.abs(top - bottom) >= 125)
        return unsafe

    return compute


@opcode("MUFU")
def special_function(d: Decoder) -> Compute:
    d.output()
    read, prefix, suffix = d.source()
    if upper := d.pick(("RCP64H", "RSQ64H"), None):
        d.use(signed(then(read, lambda word: join(ZERO, word).view(F64)), prefix))
        return lambda value: split(_FUNCTIONS[upper[:3]](value))[1]
    function, name = _FUNCTIONS[d.pick(_FUNCTIONS, "")], d.pick(("F16", "BF16"), "F32")
    shift = {"": 0, ".H0": 0, ".H1": 16}[suffix]
    d.use(signed(then(read, lambda word: decode(word >> shift if shift else word, name)), prefix))
    if name != "F32":
        return lambda value: encode(function(value), name)
    return lambda value: flush_subnormals(function(flush_subnormals(value)).astype(F32, copy=False)).view(U32)
