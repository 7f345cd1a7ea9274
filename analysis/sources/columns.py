"""What the names of an outside table's columns say about them."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from powerstudy.errors import PowerstudyError, suggest_nearest
from powerstudy.readers import find_column
from powerstudy.readers.tables.columns import describe_columns
from powerstudy.readers.tables.headings import words_of
from powerstudy.readers.units import Unit, find_unit

_POWER_WORDS = {"power", "pwr", "watt", "watts", "wattage", "mw", "kw"}
_ENERGY_WORDS = {"energy", "joule", "joules", "mj", "uj", "kj", "kwh", "edp"}
# With one of these, a column that names power is a setting and not a reading.
_SETTING_WORDS = {"limit", "cap", "tdp", "budget"}
SPREAD_WORDS = {
    "min",
    "max",
    "minimum",
    "maximum",
    "peak",
    "std",
    "st",
    "dev",
    "stdev",
    "stddev",
    "sd",
    "var",
}
SPREAD_WORDS |= {"variance", "median", "samples", "uncertainty", "error", "p50", "p90", "p95", "p99"}

_PART_WORDS = {
    "idle",
    "static",
    "dynamic",
    "memory",
    "mem",
    "cpu",
    "predicted",
    "estimated",
    "per",
    "warming",
}
# Best first: an application holds kernels, so it is the safer group.
_GROUP_NAMES = (
    "family",
    "group",
    "benchmark",
    "bench",
    "application",
    "app",
    "program",
    "workload",
    "kernel",
    "",
)
_LISTED_COLUMNS = 12
_SYMBOL_OF_UNIT: dict[Unit | None, str] = {
    unit: symbol
    for symbol in ("W", "mW", "kW", "J", "mJ", "uJ", "kJ", "Wh", "mWh", "kWh")
    if (unit := find_unit(symbol))
}


def words(column: str) -> list[str]:
    """`avgPower_mW` gives avg, power, mw."""
    return words_of(column).split()


def units_of(table: pd.DataFrame) -> dict[str, str]:
    """Each column's unit of power or energy, from its heading or its cells; empty for any other."""
    headings = describe_columns(table.columns, table.attrs.get("units", {}))
    units = {column: _SYMBOL_OF_UNIT.get(heading.unit, "") for column, heading in headings.items()}
    spelled = {tuple(words(column)) for column in headings}
    for column in units:
        # Beside `tile_h`, `tile_w` is a width, and `L1_WH` counts write hits.
        if (*words(column)[:-1], "h") in spelled or column.endswith("WH"):
            units[column] = ""
    return units


def reads_power(column: str, unit: str) -> bool:
    return _reads(column, _POWER_WORDS, unit.endswith("W"))


def reads_energy(column: str, unit: str) -> bool:
    return _reads(column, _ENERGY_WORDS, unit.endswith(("J", "Wh")))


def _reads(column: str, telling_words: set[str], has_unit: bool) -> bool:
    named = set(words(column))
    return (has_unit or bool(telling_words & named)) and not _SETTING_WORDS & named


def require_column(table: pd.DataFrame, name: str, option: str) -> str:
    if (found := find_column(table, name)) is None:
        columns = [str(column) for column in table.columns]
        raise PowerstudyError(
            f"There is no column {name!r} for {option}.{suggest_nearest(name, columns)}\n"
            f"The columns are {list_columns(columns)}."
        )
    return found


def ignored_columns(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The columns that `--ignore` names. One value may list several, with commas or semicolons."""
    listed = (
        part for name in names for part in ([name] if find_column(table, name) else re.split("[,;]", name))
    )
    return list(dict.fromkeys(require_column(table, name, "--ignore") for name in listed if name.strip()))


def guess_target(numeric: Sequence[str], units: Mapping[str, str]) -> str:
    power = [column for column in numeric if reads_power(column, units[column])]
    plain = [column for column in power if not (SPREAD_WORDS | _PART_WORDS) & set(words(column))]
    energy = [column for column in numeric if reads_energy(column, units[column])]
    candidates = ["power_w"] if "power_w" in power else plain or power or energy
    if len(candidates) == 1:
        return candidates[0]
    if not numeric:
        raise PowerstudyError(
            "There is no numeric column to use as the target.\n"
            "Give a table with a row per case and its power."
        )
    cause = "Several columns could be the target" if candidates else "No numeric column is named like power"
    raise PowerstudyError(f"{cause}.\nName one with --target: {list_columns(candidates or numeric)}.")


def _bare(column: str) -> str:
    return "".join(words(column)).removesuffix("name")


def names_families(column: str) -> bool:
    """Whether its author has already said what belongs together."""
    return _bare(column) in ("family", "group")


def guess_group(table: pd.DataFrame, text: Sequence[str]) -> str:
    named = [column for name in _GROUP_NAMES for column in table.columns if column and _bare(column) == name]
    repeating = [column for column in text if 1 < table[column].nunique() < len(table)]
    if named or len(repeating) == 1:
        return (named or repeating)[0]
    raise PowerstudyError(
        "It is not clear which column groups the rows of one kernel or application.\n"
        f"Name one with --group: {list_columns(repeating or list(table.columns))}."
    )


def list_columns(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - _LISTED_COLUMNS} more" if len(columns) > _LISTED_COLUMNS else ""
    return ", ".join(map(repr, columns[:_LISTED_COLUMNS])) + more
