"""Predictions as one HTML file, which needs no network and runs no script."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2
import pandas as pd

from powerstudy.errors import require_new_file, require_room_to_draw
from powerstudy.prediction.result import Prediction
from powerstudy.prediction.views import tables

_TEMPLATE = Path(__file__).with_name("page.html.j2")
_MOST_LAUNCHES, _MOST_LINES = 500, 200


def write_page(predictions: Sequence[Prediction], path: Path) -> None:
    several = len(predictions) > 1
    page = jinja2.Template(_TEMPLATE.read_text(), autoescape=True).render(
        comparison=tables.comparison(predictions) if several else None,
        chart=_chart(tables.overview(predictions)) if several else None,
        sections=[
            {
                "prediction": each,
                "remarks": tables.remarks(each),
                "tables": {
                    "Launches": tables.launches(each, _MOST_LAUNCHES),
                    "Power by component": tables.components(each),
                    "Energy by source line": tables.lines(each, _MOST_LINES),
                    "Nearest measured cases": tables.nearest(each),
                },
            }
            for each in predictions
        ],
    )
    require_new_file(path)
    path.write_text(page, encoding="utf-8")


def _chart(overview: pd.DataFrame) -> str:
    """Energy against time as an SVG in base 64, with a line along each Pareto front."""
    import vl_convert

    require_room_to_draw()
    points = overview.assign(
        front=overview["pareto"].eq(True), sweep=overview["gpu"] + overview["work"].fillna("")
    )
    axes = {
        channel: {
            "field": field,
            "type": "quantitative",
            "title": title,
            "scale": {
                "type": "log" if points[field].max() > 10 * points[field].min() else "linear",
                "zero": False,
                "padding": 12,
                "nice": False,
            },
            "axis": {"format": "~s", "tickCount": 6},
        }
        for channel, field, title in (("x", "time_s", "Time (s)"), ("y", "energy_j", "Energy (J)"))
    }
    front = {"transform": [{"filter": "datum.front"}], "mark": {"type": "line", "point": {"size": 70}}}
    spec = {
        "data": {"values": points[["time_s", "energy_j", "gpu", "front", "sweep"]].to_dict("records")},
        "encoding": {**axes, "color": {"field": "gpu", "title": "GPU"}},
        "layer": [
            {"mark": {"type": "point", "size": 60}},
            {**front, "encoding": {"detail": {"field": "sweep"}}},
        ],
        "width": 560,
        "height": 320,
    }
    return base64.b64encode(vl_convert.vegalite_to_svg(spec).encode()).decode()
