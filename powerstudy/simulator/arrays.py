"""Values of many threads at once.

A value has a row per block and a column per thread. An axis along which it is the same has length 1, so
what a block or the whole grid shares costs next to nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

U8, U16, U32, U64 = np.uint8, np.uint16, np.uint32, np.uint64
I32, I64 = np.int32, np.int64
F16, F32, F64 = np.float16, np.float32, np.float64

# Its multiples spread evenly between whole numbers, so a few draws already have the right mean.
GOLDEN_STEP = 0.6180339887498949


def uniform(value: int) -> Array:
    return np.full((1, 1), value & 0xFFFFFFFF, U32)


ZERO = uniform(0)
TRUE, FALSE = np.ones((1, 1), bool), np.zeros((1, 1), bool)


def join(low: Array, high: Array) -> Array:
    wide: Array = high.astype(U64) << 32 | low
    return wide


def split(wide: Array) -> tuple[Array, Array]:
    bits = wide.view(U64)
    return bits.astype(U32), (bits >> 32).astype(U32)


def spread(value: Array, shape: tuple[int, ...]) -> Array:
    """As `np.broadcast_to`, but contiguous, and quicker on small arrays."""
    if value.shape == shape:
        return np.ascontiguousarray(value)
    full = np.empty(shape, value.dtype)
    full[...] = value
    return full


def set_bits(mask: int) -> list[int]:
    positions = []
    while mask:
        positions.append(mask.bit_length() - 1)
        mask ^= 1 << positions[-1]
    return positions
