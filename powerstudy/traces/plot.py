"""An offline page that plots a power trace. Its size does not grow with the trace's length."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from powerstudy.errors import require_new_file, require_room_to_draw
from powerstudy.traces.summary import ordered_samples, summarize

_MAX_POINTS = 12_000
_MAX_DEVICES = 64
_MAX_BINS = 1500
_MAX_PHASE_SPANS = 500
_TEMPLATE = Path(__file__).with_name("plot.html.j2")
_HEADINGS = {
    "device": "Device",
    "phase": "Phase",
    "samples": "Samples",
    "duration_s": "Duration (s)",
    "energy_j": "Energy (J)",
    "mean_power_w": "Mean (W)",
    "peak_power_w": "Peak (W)",
}


def thin(samples: pd.DataFrame) -> pd.DataFrame:
    """Each device's lowest and highest sample in each stretch of the trace, so that no peak is lost."""
    devices = samples.groupby("device", observed=True)
    bins = min(_MAX_BINS, _MAX_POINTS // (2 * max(devices.ngroups, 1)))
    if devices.size().max() <= 2 * bins:
        return samples
    stretch = devices.cumcount() * bins // devices["power_w"].transform("size")
    power_w = samples.groupby(["device", stretch], observed=True)["power_w"]
    ends = np.concatenate([devices.head(1).index, devices.tail(1).index])
    return samples.loc[np.unique(np.concatenate([power_w.idxmin(), power_w.idxmax(), ends]))]


def phase_spans(samples: pd.DataFrame) -> pd.DataFrame:
    """Each stretch of one phase, as the first device saw it. Of very many, the longest."""
    own = samples[samples["device"] == samples["device"].iloc[0]]
    starts = own[own["phase"] != own["phase"].shift()]
    ends_s = starts["elapsed_s"].shift(-1, fill_value=own["elapsed_s"].iloc[-1])
    spans = pd.DataFrame(
        {"phase": starts["phase"].astype(str), "start_s": starts["elapsed_s"], "end_s": ends_s}
    )
    spans = spans[spans["phase"] != ""]
    return spans.loc[(spans["end_s"] - spans["start_s"]).nlargest(_MAX_PHASE_SPANS).index.sort_values()]


def _chart_spec(points: pd.DataFrame, spans: pd.DataFrame, x_title: str) -> dict[str, Any]:
    x = {"field": "elapsed_s", "type": "quantitative", "title": x_title, "scale": {"nice": False}}
    y = {"field": "power_w", "type": "quantitative", "title": "Power (W)"}
    device = {"field": "device", "type": "nominal", "title": "Device", "sort": None}
    phase = {"field": "phase", "type": "nominal", "title": "Phase", "sort": None}
    shading = {
        "data": {"name": "phases"},
        "mark": {"type": "rect", "opacity": 0.45, "clip": True},
        "encoding": {
            "x": {**x, "field": "start_s"},
            "x2": {"field": "end_s"},
            "fill": {**phase, "scale": {"scheme": "pastel2"}},
            "tooltip": {"field": "phase"},
        },
    }
    line = {
        "mark": {"type": "line", "strokeWidth": 1.5, "clip": True},
        "encoding": {"x": x, "y": y, "color": device},
        "params": [{"name": "zoom", "select": {"type": "interval", "encodings": ["x"]}, "bind": "scales"}],
    }
    dots = {
        "mark": {"type": "circle", "size": 40, "opacity": float(len(points) < 100), "clip": True},
        "encoding": {
            "x": x,
            "y": y,
            "color": device,
            "tooltip": [{"field": each["field"], "title": each["title"]} for each in (device, x, y)],
        },
    }
    layers = [shading, line, dots] if len(spans) else [line, dots]
    spec = {"data": {"name": "samples"}, "layer": layers, "width": "container", "height": 380}
    tables = {"samples": points[["elapsed_s", "device", "power_w"]], "phases": spans}
    datasets = {
        name: json.loads(table.to_json(orient="records", double_precision=6))
        for name, table in tables.items()
    }
    return {**spec, "datasets": datasets}


def write_plot(samples: pd.DataFrame, path: Path, title: str = "Power trace") -> None:
    """Write a new HTML file with the plot and the summary. A trace without times is drawn by sample."""
    import jinja2
    import vl_convert

    require_new_file(path)
    require_room_to_draw()
    known = ordered_samples(samples)
    has_phases = bool((known["phase"] != "").any())
    summaries = [summarize(known), *([summarize(known, by_phase=True)] if has_phases else [])]
    is_timed = bool(known["elapsed_s"].notna().any())
    if not is_timed:
        known["elapsed_s"] = known.groupby("device", observed=True).cumcount()
    drawn = known[known["device"].isin(summaries[0]["device"].head(_MAX_DEVICES))]
    points = thin(drawn)
    spans = phase_spans(drawn) if has_phases else pd.DataFrame()
    note = f"Drawn from {len(points):,} of {len(known):,} samples, with each stretch's lowest and highest."
    page = jinja2.Template(_TEMPLATE.read_text(), autoescape=True).render(
        title=title,
        note=note if len(points) < len(known) else "",
        tables=[
            summary.head(_MAX_PHASE_SPANS)
            .rename(columns=_HEADINGS)
            .to_html(index=False, border=0, na_rep="unknown", float_format="{:,.2f}".format)
            for summary in summaries
        ],
        library=vl_convert.javascript_bundle(),  # type: ignore[call-arg]
        spec=_chart_spec(points, spans, "Time (s)" if is_timed else "Sample"),
    )
    path.write_text(page, encoding="utf-8")
