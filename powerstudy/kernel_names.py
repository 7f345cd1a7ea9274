"""Kernels' names, which each tool and each person spells in another way."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

_MAX_LENGTH = 4096
_MAX_CASE_LENGTH = 80
_MAX_NESTING = 12
_LAMBDA = re.compile(r"\{lambda[^#]{0,400}#(\d+)\}|\[lambda.{0,400}?\(instance (\d+)\)\]")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_QUALIFIER = re.compile(r"(\b\w+|\(anonymous namespace\)|<unnamed>)::")
_PARENTHESES = re.compile(r"\([^()]*\)")
_RESPELLINGS = (
    (re.compile(r"\b(void|const)\b"), ""),
    (re.compile(r"\b(\d+)[uUlL]+\b"), r"\1"),
    (re.compile(r"\btrue\b"), "1"),
    (re.compile(r"\bfalse\b"), "0"),
)


def _unmangled(name: str) -> str:
    """The function's own name in a mangled one such as `_ZN2at9vectorAddEPf`."""
    start = re.match(r"_Z(N?)L?", name)
    function, position = name, start.end() if start else 0
    while start and (length := re.compile(r"\d{1,4}").match(name, position)):
        position = length.end() + int(length[0])
        function = name[length.end() : position]
        if not start[1]:
            break
    return function or name


def instance_name(kernel: str) -> str:
    """The function and its template arguments, without what ncu and CUPTI print differently."""
    name = unicodedata.normalize("NFC", _TERMINAL_COLOUR.sub("", kernel[:_MAX_LENGTH]))
    name = _LAMBDA.sub(r"lambda\1\2 ", _unmangled(name))
    name = _QUALIFIER.sub("", name)
    # People write `softmax (fp16)`, and no compiler puts a space there.
    if not re.fullmatch(r"[^<(]* \([^*]*\)", name):
        for _ in range(_MAX_NESTING):
            name = _PARENTHESES.sub("", name)
    for pattern, spelling in _RESPELLINGS:
        name = pattern.sub(spelling, name)
    return re.sub(r" ?([^\w ]) ?", r"\1", " ".join(name.split())) or kernel


def function_name(kernel: str) -> str:
    """The function alone: `void at::add<float>(float*)` is `add`."""
    name = instance_name(kernel)
    # CUTLASS wraps all its kernels in one function.
    wrapped = re.fullmatch(r"Kernel\d?<(\w+)>", name)
    return wrapped[1] if wrapped else re.split(r"[<(\[]", name)[0] or name


def family_name(kernel: str) -> str:
    """What is held out whole. `add<float>`, `add[n=8]` and `add#2` are one kernel, whose cases are alike."""
    return function_name(re.sub(r"(?<=\S)#\d+\s*$", "", kernel))


def case_name(kernel: str) -> str:
    name = instance_name(kernel)
    return name if len(name) <= _MAX_CASE_LENGTH else function_name(kernel)


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


# Strictest first.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda kernel: "".join(kernel.split()),
    instance_name,
    lambda kernel: _folded(instance_name(kernel)),
    lambda kernel: _folded(function_name(kernel)),
)


def match_names(wanted: Iterable[str], profiled: Iterable[str]) -> dict[str, list[str]]:
    """For each wanted name, the profiled names that fit it best. A name that fitted is not offered again."""
    wanted, profiled = list(wanted), list(profiled)
    matches: dict[str, list[str]] = {}
    for spelling in _SPELLINGS:
        offered = defaultdict(list)
        for name in profiled:
            offered[spelling(name)].append(name)
        for name in wanted:
            fitting = offered.get(spelling(name), [])
            if spelling is _SPELLINGS[-1] and _is_specific(name):
                # `add<float>` is not `add<double>`.
                fitting = [other for other in fitting if not _is_specific(other)]
            if fitting:
                matches[name] = fitting
        taken = {other for fitting in matches.values() for other in fitting}
        wanted = [name for name in wanted if name not in matches]
        profiled = [name for name in profiled if name not in taken]
    return matches


def _is_specific(kernel: str) -> bool:
    return instance_name(kernel) != function_name(kernel)


def make_unique(names: Iterable[str], taken: Iterable[str] = (), separator: str = "#") -> list[str]:
    """`add`, `add#2`, `add#3`, passing over those that are taken."""
    used, counts, unique = set(taken), Counter[str](), []
    for name in names:
        candidate = name
        while candidate in used:
            counts[name] += 1
            candidate = f"{name}{separator}{counts[name] + 1}"
        used.add(candidate)
        unique.append(candidate)
    return unique
