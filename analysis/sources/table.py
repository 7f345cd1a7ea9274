"""Someone else's table as a problem."""

from collections.abc import Sequence
from functools import cache

import pandas as pd

from powerstudy.analysis.features import Features
from powerstudy.analysis.problem import FEWEST_FAMILIES, MOST_COLUMNS, MOST_ROWS, Problem, check_size
from powerstudy.analysis.sources.columns import (
    guess_group,
    guess_target,
    ignored_columns,
    list_columns,
    names_families,
    require_column,
    units_of,
)
from powerstudy.analysis.sources.screening import screen
from powerstudy.errors import PowerstudyError
from powerstudy.kernel_names import family_name

# Text with more values than this names rows, and does not describe them.
_MOST_CATEGORIES = 12
# Anything larger stands for "no value", and its square would overflow.
_LARGEST_NUMBER = 1e100


def table_problem(
    name: str, table: pd.DataFrame, target: str | None, group: str | None, ignore: Sequence[str]
) -> Problem:
    named_levels = [level for level in table.index.names if level is not None and level not in table]
    table = table.reset_index(named_levels).reset_index(drop=True).rename(columns=str)
    _check_shape(name, table)
    reasons = dict.fromkeys(ignored_columns(table, ignore), "named in --ignore")
    numbers, units = _numeric_columns(table), units_of(table)
    text = [column for column in table.columns if column not in numbers and column not in reasons]
    table[text] = table[text].astype(str).where(table[text].notna())
    if target:
        target = require_column(table, target, "--target")
    else:
        target = guess_target([column for column in numbers.columns if column not in reasons], units)
    if target not in numbers or numbers[target].isna().all():
        raise PowerstudyError(
            f"The target {target!r} is not numeric.\n"
            "Name a column of numbers with --target: "
            f"{list_columns(list(numbers.columns)) or 'there is none'}."
        )
    by_function = False
    if group:
        group = require_column(table, group, "--group")
    else:
        group = guess_group(table.drop(columns=[target, *reasons]), text)
        by_function = group in text and not names_families(group)
    if group == target:
        raise PowerstudyError(
            f"{target!r} is both the target and the group.\nName another column with --group."
        )

    rows = _rows(table, numbers[target], group)
    notes = [f"The target is “{target}”, and rows with the same “{group}” form a family."]
    if by_function:
        notes += _merge_by_function(name, rows, group)
    check_size(name, rows, target, group)
    if len(rows) < len(table):
        notes.append(f"Rows left out for lack of a positive target or a group: {len(table) - len(rows)}.")
    reasons = {column: reason for column, reason in reasons.items() if column not in (target, group)}

    values = numbers.loc[rows.index].drop(columns=[target, group, *reasons], errors="ignore")
    reasons |= screen(values, rows["measured"], units)
    parts = [values.drop(columns=list(reasons), errors="ignore")]
    for column in (column for column in text if column != group):
        parts.append(_indicators(table.loc[rows.index, column], rows["family"]))
        if parts[-1].empty:
            reasons[column] = "constant" if table[column].nunique() < 2 else "identifier or free text"
    values = pd.concat(parts, axis=1)
    values = values.loc[:, ~values.columns.duplicated()]
    if values.empty:
        raise PowerstudyError(
            f"{name} has no column left to predict from"
            + "".join(f"; {column!r}: {reason}" for column, reason in list(reasons.items())[:5])
            + ".\nAdd numeric metrics of each row."
        )
    if gaps := int(values.isna().to_numpy().sum()):
        notes.append(f"Cells without a number, for which the models take the training median: {gaps}.")
    features = Features(values, pd.DataFrame({"unit": "", "meaning": ""}, values.columns))
    excluded = pd.DataFrame({"column": list(reasons), "reason": list(reasons.values())})
    return Problem(name, target, units[target], rows, {"table": features}, excluded, notes)


def _rows(table: pd.DataFrame, measured: "pd.Series[float]", group: str) -> pd.DataFrame:
    families = table[group].astype(str).str.strip().where(table[group].notna(), "")
    labels = families + ", row " + (table.index + 1).astype(str)
    if "case" in table:
        labels = table["case"].astype(str).where(table["case"].notna(), labels)
    rows = pd.DataFrame({"case": labels, "family": families, "measured": measured, "scored": True})
    return rows[(measured > 0) & (families != "")].copy()


def _merge_by_function(name: str, rows: pd.DataFrame, group: str) -> list[str]:
    """Joins the families of `rows` that `import` would join, and says so."""
    families = rows["family"].map(cache(family_name))
    spelled, merged = rows["family"].nunique(), families.nunique()
    if merged == spelled:
        return []
    rows["family"] = families
    fact = f"The {spelled} names in “{group}” are variants of {merged} function{'s' * (merged > 1)}"
    if merged < FEWEST_FAMILIES <= spelled:
        raise PowerstudyError(
            f"{fact}, and {name} needs {FEWEST_FAMILIES} to hold out.\n"
            "Add other kernels, or name that column with --group, which holds each name out apart."
        )
    return [f"{fact}, each of which is held out whole. With --group, names count as they are written."]


def _check_shape(name: str, table: pd.DataFrame) -> None:
    if len(table) > MOST_ROWS or len(table.columns) > MOST_COLUMNS:
        raise PowerstudyError(
            f"{name} has {len(table):,} rows and {len(table.columns):,} columns; the limits are "
            f"{MOST_ROWS:,} and {MOST_COLUMNS:,}.\n"
            "Average repeated measurements, or analyze a part."
        )
    if table.empty:
        raise PowerstudyError(f"{name} has no rows.\nGive a table with a row per case.")
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise PowerstudyError(f"{name} has several columns named {repeated!r}.\nRename all but one.")


def _numeric_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The columns with numbers in most of their filled cells. Other cells count as missing."""
    numbers = {}
    for column, cells in table.select_dtypes(exclude=["datetime", "datetimetz", "timedelta"]).items():
        is_number = pd.api.types.is_numeric_dtype(cells)
        values = (cells if is_number else pd.to_numeric(cells.astype(str), errors="coerce")).astype(float)
        if is_number or values.count() > cells.count() / 2:
            numbers[column] = values.where(values.abs() < _LARGEST_NUMBER)
    return pd.DataFrame(numbers, table.index)


def _indicators(cells: "pd.Series[str]", families: "pd.Series[str]") -> pd.DataFrame:
    """A 0/1 column for each category, such as a data type, that several families share."""
    cells = cells.astype(str).str.strip()
    sharing = families.groupby(cells).nunique()
    shared = list(sharing.index[sharing > 1]) if 1 < len(sharing) <= _MOST_CATEGORIES else []
    if len(shared) == len(sharing):
        shared = shared[1:]
    return pd.DataFrame({f"{cells.name} = {value}": (cells == value).astype(float) for value in shared})
