"""Vega-Lite charts. Users' names reach them only as data and as titles, never as fields or expressions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from powerstudy.analysis.insight.probing import at_most
from powerstudy.analysis.report.parts import Spec, interval_columns

# Okabe and Ito's colours, which readers with a colour deficiency can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555f6d", "#c9b800"]
GREY, INK = "#8a93a0", "#1c2330"
MOST_POINTS = 1200
CONFIG = {
    # Descriptions for screen readers would put titles into expressions. Captions describe the figures.
    "aria": False,
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "range": {"category": COLOURS},
    "mark": {"color": COLOURS[0]},
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelColor": "#39424e",
        "gridColor": "#e8ebef",
        "domainColor": GREY,
        "tickColor": GREY,
        "labelLimit": 330,
    },
    "axisQuantitative": {"tickCount": 6, "labelSeparation": 6},
    "legend": {"orient": "top", "labelFontSize": 11, "titleFontWeight": "normal", "symbolOpacity": 1},
}
_ROW_PX = 17


def quantity(
    field: str, title: str | None, *, log: bool = False, zero: bool = False, si: bool = False
) -> Spec:
    scale = {"type": "log", "nice": False, "padding": 8} if log else {"zero": zero}
    axis: Spec = {}
    if log:
        # On a log scale, `format` also chooses which ticks get a label.
        axis = {"format": "~s"} if si else {"tickCount": 4, "format": ",~r"}
    elif si:
        axis = {"labelExpr": "datum.value ? format(datum.value, '~s') : '0'"}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": axis}


def spread(frame: pd.DataFrame, field: str, title: str | None, log: bool = False) -> Spec:
    """A quantity whose size is not known ahead, with SI prefixes if it is very large or small."""
    sizes = frame[field].abs()
    return quantity(field, title, log=log, si=not 0.01 < sizes.max() < 1e4 or (log and sizes.min() < 1e-3))


def category(field: str, **options: Any) -> Spec:
    """In the order of the data."""
    return {"field": field, "type": "nominal", "sort": None, "title": None, **options}


def tooltip(frame: pd.DataFrame) -> list[Spec]:
    return [
        {"field": name, "type": "quantitative", "format": ",.4~r"}
        if column.dtype.kind == "f"
        else {"field": name, "type": "nominal"}
        for name, column in frame.items()
    ]


def thinned(frame: pd.DataFrame, most: int = MOST_POINTS) -> pd.DataFrame:
    return frame.iloc[at_most(most, np.arange(len(frame)))]


def layer(frame: pd.DataFrame, mark: str, encoding: Spec, *, hover: bool = True, **style: Any) -> Spec:
    hints = {"tooltip": tooltip(frame)} if hover else {}
    return {"data": frame, "mark": {"type": mark, **style}, "encoding": encoding | hints}


def chart(*layers: Spec, height: int = 260, **options: Any) -> Spec:
    return {"layer": list(layers), "height": height, **options}


def points(frame: pd.DataFrame, x: Spec, y: Spec, color: Spec | None = None, size: int = 26) -> Spec:
    encoding = {"x": x, "y": y} | ({"color": color} if color else {})
    # With `opacity`, each point would be a group of its own in a PDF, at ten times the size.
    return layer(thinned(frame), "circle", encoding, size=size, opacity=1, fillOpacity=0.6)


def guide(x: Spec, y: Spec, xs: Sequence[float], ys: Sequence[float], dash: bool = False) -> Spec:
    frame = pd.DataFrame({x["field"]: xs, y["field"]: ys})
    style = {"color": GREY, "strokeWidth": 1, "strokeDash": [4, 3] if dash else []}
    return layer(frame, "line", {"x": x, "y": y}, hover=False, clip=True, **style)


def against_diagonal(frame: pd.DataFrame, x: Spec, y: Spec, color: Spec | None = None) -> Spec:
    """Points around the line of equality, with dashes 10% off it."""
    values = frame[[x["field"], y["field"]]].to_numpy()
    ends = np.array([values.min() / 1.04, values.max() * 1.04])
    x, y = (axis | {"scale": axis["scale"] | {"domain": ends.tolist(), "nice": False}} for axis in (x, y))
    lines = [guide(x, y, ends.tolist(), (ends * factor).tolist(), factor != 1) for factor in (1, 0.9, 1.1)]
    return chart(*lines, points(frame, x, y, color), height=290)


def lines(frame: pd.DataFrame, x: Spec, y: Spec, series: str) -> Spec:
    """A line per series, in a band if `y` has an interval."""
    encoding = {"x": x, "y": y, "color": category(series)}
    low, high = interval_columns(y["field"])
    band = encoding | {"y": y | {"field": low}, "y2": {"field": high}}
    bands = [layer(frame, "area", band, hover=False, opacity=0.12)] if low in frame else []
    return chart(
        *bands, layer(frame, "line", encoding, hover=False), layer(frame, "circle", encoding, opacity=1)
    )


def ranking(
    frame: pd.DataFrame,
    label: str,
    x: Spec,
    series: str | None = None,
    mark: str = "circle",
    apart: bool = False,
) -> Spec:
    """A row per label, with a dot or a bar for each series, and whiskers if `x` has an interval.

    With `apart`, each series has a height of its own within the row, so that no dot hides another.
    """
    encoding = {
        "y": category(label, axis={"ticks": False, "grid": mark == "circle", "labelPadding": 6}),
        "x": x,
    }
    if series:
        encoding |= dict.fromkeys(["color", "yOffset"] if apart else ["color"], category(series))
    if apart:
        encoding["y"]["scale"] = {"paddingInner": 0.45}
    low, high = interval_columns(x["field"])
    whiskers = encoding | {"x": x | {"field": low}, "x2": {"field": high}}
    if mark == "bar":
        # Stacked in the order of the data, as the legend is.
        order = {"order": {"field": "order"}} if "order" in frame else {}
        marks = layer(frame, mark, encoding | order)
    else:
        marks = layer(frame, mark, encoding, size=40 if apart else 60, opacity=0.9)
    intervals = [layer(frame, "rule", whiskers, hover=False, strokeWidth=1.5)] if low in frame else []
    return chart(*intervals, marks, height=(_ROW_PX + 8 * apart) * frame[label].nunique() + 8)


def heat_map(frame: pd.DataFrame, x: Spec, y: Spec, color: Mapping[str, Any], **size: Any) -> Spec:
    legend = {"orient": "top", "gradientLength": 160, "gradientThickness": 10}
    return chart(layer(frame, "rect", {"x": x, "y": y, "color": {**color, "legend": legend}}), **size)
