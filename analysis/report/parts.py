"""What a report is made of. The page, the SVG and PDF files and the LaTeX tables are all drawn from these."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

# Vega-Lite, with a DataFrame wherever data goes.
Spec = dict[str, Any]

_LEAST_P = 0.001


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    caption: str
    spec: Spec
    # Shares a row of the page with its neighbours.
    small: bool = False
    # One of hundreds: drawn last, and written to files on request.
    minor: bool = False


@dataclass(frozen=True)
class Cell:
    text: str
    # What it sorts by, if it is a number.
    value: float | None = None
    interval: str = ""
    link: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """Shows those of `columns` that the frame has, under their headings and with their intervals."""

    name: str
    caption: str
    frame: pd.DataFrame
    columns: Mapping[str, str]
    # The findings' table behind it, if that has another name.
    source: str = ""

    @property
    def shown(self) -> list[str]:
        return [
            column for column in self.columns if column in self.frame and self.frame[column].notna().any()
        ]

    @property
    def headings(self) -> list[tuple[str, bool]]:
        """Each column's heading, and whether it holds numbers."""
        return [(self.columns[column], self.frame[column].dtype.kind in "iuf") for column in self.shown]

    @property
    def rows(self) -> list[list[Cell]]:
        shown = self.shown
        return [
            [cell_of(row, column, row.get("link", "") if column == "metric" else "") for column in shown]
            for row in self.frame.to_dict("records")
        ]


@dataclass(frozen=True, eq=False)
class Facts:
    """Labelled values."""

    items: Mapping[str, Cell]


@dataclass(frozen=True, eq=False)
class Section:
    name: str
    title: str
    # A string is a paragraph.
    parts: list["Part"] = field(default_factory=list)
    # A compact section that stands in a grid of its like.
    card: bool = False

    def walk(self) -> Iterator["Part"]:
        for part in self.parts:
            yield from part.walk() if isinstance(part, Section) else [part]


Part = str | Figure | Table | Facts | Section


def cell_of(row: Mapping[Any, Any], column: str, link: str = "") -> Cell:
    value = row.get(column)
    if pd.isna(value):
        return Cell("")
    if isinstance(value, bool):
        return Cell("yes" if value else "")
    if not isinstance(value, int | float):
        return Cell(str(value), link=link)
    low, high = (row.get(end, np.nan) for end in interval_columns(column))
    interval = "" if pd.isna(low) else f"{format_number(low, column)} to {format_number(high, column)}"
    return Cell(format_number(value, column), value, interval)


def interval_columns(column: str) -> tuple[str, str]:
    stem = column.removesuffix("_pct")
    unit = column.removeprefix(stem)
    return f"{stem}_low{unit}", f"{stem}_high{unit}"


def format_number(value: float, column: str = "") -> str:
    """Three significant digits, but fixed decimals for percentages and correlations, so that they line up."""
    if isinstance(value, int):
        return f"{value:,}"
    if column == "p_value" and value < _LEAST_P:
        return f"<{_LEAST_P}"
    if 1e6 <= abs(value) < 1e18:
        thousands = int(np.log10(abs(float(f"{value:.3g}"))) // 3)
        return f"{value / 1000**thousands:.3g}{' kMGTPE'[thousands]}"
    if abs(value) >= 1e18:
        return f"{value:.3g}"
    if column in ("pearson", "spearman", "partial", "r2", "h", "importance_pct") or column.endswith("_ratio"):
        return f"{value:z.2f}"
    if column.endswith("_pct"):
        return f"{value:z,.1f}"
    return f"{value:z,.0f}" if abs(value) >= 99.95 or not value else f"{value:#.3g}"
