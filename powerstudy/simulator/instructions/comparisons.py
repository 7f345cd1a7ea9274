"""The comparisons that integer, float and half-precision instructions share."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from powerstudy.simulator.arrays import Array
from powerstudy.simulator.instructions.decoder import Decoder

Binary = Callable[[Array, Array], Array]

COMPARISONS: dict[str, Binary] = {
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "EQ": np.equal,
    "NE": lambda a, b: (a < b) | (a > b),
    # Unordered: also true if either is NaN.
    "LTU": lambda a, b: ~(a >= b),
    "LEU": lambda a, b: ~(a > b),
    "GTU": lambda a, b: ~(a <= b),
    "GEU": lambda a, b: ~(a < b),
    "EQU": lambda a, b: ~((a < b) | (a > b)),
    "NEU": np.not_equal,
    "NAN": lambda a, b: np.isnan(a) | np.isnan(b),
    "NUM": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
}
_COMBINATIONS: dict[str, Binary] = {"AND": np.logical_and, "OR": np.logical_or, "XOR": np.logical_xor}


def comparison(d: Decoder) -> Binary:
    return COMPARISONS[d.pick(COMPARISONS, "")]


def combination(d: Decoder) -> Binary:
    """How a comparison's outcome is joined with the predicate that comes after the compared values."""
    return _COMBINATIONS[d.pick(_COMBINATIONS, "")]


def predicate_pair(d: Decoder) -> Callable[[Array, Array], tuple[Array, ...]]:
    """Takes two predicate outputs: the second is from the opposite outcome."""
    combine = combination(d)
    d.output_predicate()
    if d.output_predicate():
        return lambda outcome, other: (combine(outcome, other), combine(~outcome, other))
    return lambda outcome, other: (combine(outcome, other),)


def extreme(a: Array, b: Array, smaller: Array, keeps_nan: bool = False) -> Array:
    least, most = (np.minimum, np.maximum) if keeps_nan else (np.fmin, np.fmax)
    if smaller.size == 1:
        result: Array = (least if smaller.item() else most)(a, b)
        return result
    return np.where(smaller, least(a, b), most(a, b))


def float_choice(d: Decoder) -> Callable[[Array, Array, Array], Array]:
    """The smaller or larger of two floats. Call it before the operands are read."""
    choose = partial(extreme, keeps_nan=d.has("NAN"))
    if not d.has("XORSIGN"):
        return choose
    # The operands are printed as magnitudes, but their signs make the result's.
    d.operands = deque(text.replace("|", "") for text in d.operands)
    return lambda a, b, smaller: choose(abs(a), abs(b), smaller) * np.copysign(1, a) * np.copysign(1, b)
