import json
import re

import numpy as np
import pandas as pd
import pytest
import vl_convert

from powerstudy.errors import PowerstudyError
from powerstudy.traces import summarize, write_plot


def chart_of(path):
    return json.loads(
        re.search(r'vegaEmbed\(\s*"#chart",\s*(\{.*\}),\s*\{renderer', path.read_text()[-(10**6) :])[1]
    )


def test_energy_weighs_each_sample_by_its_time():
    samples = pd.DataFrame({"elapsed_s": [4, 0, 1, 2], "power_w": [200, 100, 200, np.nan]})
    (summary,) = summarize(samples).to_dict("records")
    assert summary == {
        "device": "power",
        "samples": 3,
        "duration_s": 4,
        "energy_j": 150 + 600,
        "mean_power_w": 187.5,
        "peak_power_w": 200,
    }


def test_devices_stay_apart_and_phases_add_up():
    samples = pd.DataFrame(
        {
            "elapsed_s": [0, 0, 1, 1, 2, 2],
            "device": ["gpu0", "cpu"] * 3,
            "power_w": [100, 10, 300, 10, 300, 10],
            "phase": ["load"] * 2 + ["train"] * 4,
        }
    )
    assert list(summarize(samples)["energy_j"]) == [500, 20]
    assert list(summarize(samples, by_phase=True)["energy_j"]) == [50, 450, 5, 15]


def test_without_times_the_energy_is_unknown():
    summary = summarize(pd.DataFrame({"elapsed_s": np.nan, "power_w": [10, 30]})).iloc[0]
    assert np.isnan(summary["energy_j"])
    assert summary["mean_power_w"] == 20


def test_a_long_trace_is_thinned_and_keeps_its_peak(tmp_path):
    power_w = np.full(200_000, 100.0)
    power_w[123_457] = 700
    write_plot(
        pd.DataFrame({"elapsed_s": np.arange(len(power_w)) / 50, "power_w": power_w}), tmp_path / "p.html"
    )
    points = chart_of(tmp_path / "p.html")["datasets"]["samples"]
    assert len(points) < 4000
    assert max(point["power_w"] for point in points) == 700


@pytest.mark.parametrize("phases", [{}, {"phase": ["load", "train", "train"]}])
def test_the_chart_draws_and_users_text_stays_text(tmp_path, phases):
    markup = "</script><b id=x>"
    samples = pd.DataFrame({"elapsed_s": [0, 1, 2], "power_w": [1, 2, 3], "device": markup, **phases})
    write_plot(samples, tmp_path / "p.html", title=markup)
    assert markup not in (tmp_path / "p.html").read_text()
    drawing = vl_convert.vegalite_to_svg({**chart_of(tmp_path / "p.html"), "width": 500})
    assert "mark-line" in drawing
    assert ("train" in drawing) == bool(phases)


def test_a_plot_replaces_no_file(tmp_path):
    (mine := tmp_path / "p.html").write_text("mine")
    with pytest.raises(PowerstudyError, match="exists"):
        write_plot(pd.DataFrame({"elapsed_s": [0, 1], "power_w": [1, 2]}), mine)
    assert mine.read_text() == "mine"
