"""Conversions between number formats."""

from collections.abc import Callable
from typing import Any

import numpy as np

from powerstudy.simulator.arrays import F64, I64, U32, U64, Array, split
from powerstudy.simulator.formats import (
    FLOAT_BYTES,
    INTEGERS,
    ROUNDINGS,
    decode,
    encode,
    flush_subnormals,
    size_of,
)
from powerstudy.simulator.instructions.decoder import Decoder, opcode, signed, then
from powerstudy.simulator.instructions.operation import Compute

_TO_INTEGRAL: dict[str, Callable[[Array], Array]] = {
    "": np.rint,
    "TRUNC": np.trunc,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
}
_LARGEST = {"F16": 65504.0, "BF16": 255 * 2.0**120}
_PARTS = {
    "": 0,
    ".H0": 0,
    ".H1": 16,
    ".H0_H0": 0,
    ".H1_H1": 16,
    **{f".B{byte}": 8 * byte for byte in range(4)},
}


def _number(d: Decoder, name: str, flushes: bool = False) -> None:
    read, prefix, suffix = d.source(_words(name))
    shift = _PARTS[suffix]
    read = signed(then(read, lambda bits: decode(bits >> shift if shift else bits, name)), prefix)
    d.use(then(read, flush_subnormals) if flushes and name == "F32" else read)


def _words(name: str) -> int:
    return -(-size_of(name) // 4)


def _result(d: Decoder, name: str) -> Callable[[Array], Any]:
    d.output(_words(name))
    return split if _words(name) == 2 else lambda bits: bits.astype(U32, copy=False)


@opcode("I2F", "I2FP")
def integer_to_float(d: Decoder) -> Compute:
    target, source, rounding = d.pick(FLOAT_BYTES, "F32"), d.pick(INTEGERS, "S32"), d.pick(ROUNDINGS, "RN")
    finish, exact = _result(d, target), np.longdouble if size_of(source) == 8 else F64
    _number(d, source)
    return lambda value: finish(encode(value.astype(exact), target, rounding))


@opcode("F2I")
def float_to_integer(d: Decoder) -> Compute:
    target, source = d.pick(INTEGERS, "S32"), d.pick(FLOAT_BYTES, "F32")
    integral, limits = _TO_INTEGRAL[d.pick(_TO_INTEGRAL, "")], np.iinfo(INTEGERS[target])
    nan = 0 if d.has("NTZ") else 1 << limits.bits - 1
    finish = _result(d, target)
    _number(d, source, d.has("FTZ"))

    def compute(value: Array) -> Any:
        whole = integral(value).astype(F64)
        bits = np.maximum(whole, limits.min).astype(U64 if limits.min == 0 else I64).view(U64)
        return finish(
            np.where(np.isnan(whole), U64(nan), np.where(whole >= limits.max, U64(limits.max), bits))
        )

    return compute


@opcode("F2F")
def float_to_float(d: Decoder) -> Compute:
    target, source, rounding = d.pick(FLOAT_BYTES, ""), d.pick(FLOAT_BYTES, ""), d.pick(ROUNDINGS, "RN")
    finish = _result(d, target)
    _number(d, source, d.has("FTZ"))
    return lambda value: finish(encode(value, target, rounding))


@opcode("FRND")
def round_to_integral(d: Decoder) -> Compute:
    name, integral = d.pick(FLOAT_BYTES, "F32"), _TO_INTEGRAL[d.pick(_TO_INTEGRAL, "")]
    finish = _result(d, name)
    _number(d, name, d.has("FTZ"))
    return lambda value: finish(encode(integral(value), name))


@opcode("F2FP")
def convert_and_pack(d: Decoder) -> Compute:
    target, source, rounding = d.pick(FLOAT_BYTES, "F16"), d.pick(FLOAT_BYTES, "F32"), d.pick(ROUNDINGS, "RN")
    layout = d.pick(("PACK_AB", "PACK_B", "PACK_AB_MERGE_C", "UNPACK_B", "UNPACK_B_MERGE_C"), "")
    rectifies, bits = d.has("RELU"), 8 * size_of(target)
    # fp8 always saturates.
    largest = _LARGEST[target] if d.has("SATFINITE") and bits > 8 else None
    d.output()
    if layout.startswith("UNPACK"):
        read, _, suffix = d.source()
        for shift in (_PARTS[suffix] + 8 * size_of(source), _PARTS[suffix]):
            d.use(then(read, lambda word, shift=shift: decode(word >> shift, source)))  # type: ignore[misc]
    else:
        for _ in range({"PACK_B": 1, "PACK_AB": 2, "PACK_AB_MERGE_C": 2}[layout]):
            _number(d, source)
    if layout.endswith("MERGE_C"):
        _number(d, "U16")

    def narrow(value: Array) -> Array:
        value = np.clip(value, -largest, largest) if largest else value
        return encode(np.maximum(value, 0) if rectifies else value, target, rounding)

    if layout == "PACK_B":
        return narrow
    if layout.endswith("MERGE_C"):
        return lambda high, low, rest: rest.astype(U32) << 16 | narrow(high) << bits | narrow(low)
    return lambda high, low: narrow(high) << bits | narrow(low)


@opcode("I2I", "I2IP")
def saturate_integers(d: Decoder) -> Compute:
    target, source = d.pick(INTEGERS, ""), d.pick(INTEGERS, "")
    d.has("SAT")
    if d.opcode == "I2IP":
        return _pack_saturated(d, source, target, np.asarray)
    limits = np.iinfo(INTEGERS[target])
    d.output()
    _number(d, source)
    return lambda value: np.clip(value, limits.min, limits.max).astype(U32)


@opcode("F2IP")
def floats_to_integers(d: Decoder) -> Compute:
    target, source = d.pick(INTEGERS, ""), d.pick(FLOAT_BYTES, "")
    integral = _TO_INTEGRAL[d.pick(_TO_INTEGRAL, "")]
    d.modifiers.remove("NTZ")
    return _pack_saturated(d, source, target, lambda value: np.nan_to_num(integral(value)))


def _pack_saturated(d: Decoder, source: str, target: str, whole: Callable[[Array], Array]) -> Compute:
    """Two numbers, narrowed and shifted into a third operand."""
    limits = np.iinfo(INTEGERS[target])
    d.output()
    _number(d, source)
    _number(d, source)
    d.word()

    def narrow(value: Array) -> Array:
        return np.clip(whole(value), limits.min, limits.max).astype(I64).astype(U32) & (1 << limits.bits) - 1

    return lambda high, low, rest: rest << 2 * limits.bits | narrow(high) << limits.bits | narrow(low)
