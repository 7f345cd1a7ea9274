"""Figures as SVG and PDF, and tables as CSV and LaTeX."""

import json
from collections.abc import Sequence

import pandas as pd
import vl_convert

from powerstudy.analysis.findings import Findings
from powerstudy.analysis.report.chart_json import Columns, plain
from powerstudy.analysis.report.charts import CONFIG
from powerstudy.analysis.report.latex import latex_table
from powerstudy.analysis.report.parts import Figure, Table
from powerstudy.spreadsheets import csv_text

_WIDTH_PX, _SMALL_WIDTH_PX = 520, 300
_AT_TOP_LEVEL = ("scores", "predictions")


def figure_paths(figure: Figure) -> list[str]:
    return [f"figures/{figure.name}.{suffix}" for suffix in ("svg", "pdf")]


def figure_files(figure: Figure) -> dict[str, bytes]:
    svg = vl_convert.vegalite_to_svg(_standalone(figure), allowed_base_urls=[])
    return dict(zip(figure_paths(figure), (svg.encode(), vl_convert.svg_to_pdf(svg)), strict=True))


def table_files(findings: Findings, shown: Sequence[Table]) -> dict[str, bytes]:
    """Every table of the findings as CSV, and those of the page as LaTeX."""
    files = {csv_path(name): _csv(table) for name, table in findings.tables.items()}
    files |= {f"tables/{table.name}.tex": latex_table(table) for table in shown}
    return {name: text.encode() for name, text in files.items()}


def csv_path(name: str) -> str:
    return f"{name}.csv" if name in _AT_TOP_LEVEL else f"tables/{name}.csv"


def _standalone(figure: Figure) -> str:
    def inline(columns: Columns) -> object:
        return {
            "values": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        }

    width_px = _SMALL_WIDTH_PX if figure.small else _WIDTH_PX
    return json.dumps({"width": width_px, **plain(figure.spec, inline), "config": CONFIG})


def _csv(table: pd.DataFrame) -> str:
    return csv_text(table, "%.8g")
