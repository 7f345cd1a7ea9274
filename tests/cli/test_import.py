import json

import pytest

from powerstudy import load
from tests.readers import SAMPLES

TRACE, LOG = SAMPLES / "long_kernels.json", SAMPLES / "long_kernels_power.csv"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_writes_a_study_and_lists_what_did_not_match(cli):
    outcome = cli("import", TRACE, LOG, "--out", "study")
    assert (outcome.status, outcome.err) == (0, "")
    assert "Wrote 2 cases" in outcome.out
    assert "fill: it ran for 4.05e-05 s" in outcome.out
    assert list(load("study").cases["power_w"]) == [360, 200]


def test_json_for_scripts(cli):
    result = json.loads(cli("import", TRACE, LOG, "--out", "study", "--json").out)
    assert [case["power_w"] for case in result["cases"]] == [360, 200]
    assert [entry["kernel"] for entry in result["unmatched"]] == ["fill"]


def test_a_log_alone_gives_energy_mean_peak_and_a_plot(cli, tmp_path):
    outcome = cli("import", SAMPLES / "smi_dmon.txt")
    assert "gpu0: energy 345.0 J in 3 s, mean 115.00 W, peak 130.00 W" in outcome.out
    assert "gpu1: energy 945.0 J" in outcome.out
    assert "vegaEmbed" in (tmp_path / "smi_dmon.power.html").read_text()


@pytest.mark.parametrize(("out", "plot"), [("plots", "plots/smi_dmon.power.html"), ("a/b.html", "a/b.html")])
def test_out_places_the_plot(cli, tmp_path, out, plot):
    (log,) = json.loads(cli("import", SAMPLES / "smi_dmon.txt", "--out", out, "--device", 1, "--json").out)[
        "logs"
    ]
    assert (log["device"], log["plot"]) == ("gpu1", plot)
    assert (tmp_path / plot).is_file()


def test_an_existing_plot_is_left_alone(cli, tmp_path):
    (mine := tmp_path / "smi_dmon.power.html").write_text("mine")
    outcome = cli("import", SAMPLES / "smi_dmon.txt", "--out", mine)
    assert outcome.status == 2
    assert "smi_dmon.power.html exists" in outcome.err
    assert "plot: smi_dmon-2.power.html" in cli("import", SAMPLES / "smi_dmon.txt").out
    assert mine.read_text() == "mine"


def test_a_log_without_times_needs_its_interval_for_an_energy(cli, tmp_path):
    (tmp_path / "log").write_text("100.00 W\n200.00 W\n")
    outcome = cli("import", "log")
    assert "energy unknown, mean 150.00 W" in outcome.out
    assert "--interval" in outcome.err
    assert "energy 75.0 J" in cli("import", "log", "--interval", 0.5).out


def test_a_gap_in_a_log_is_mentioned(cli, tmp_path):
    (tmp_path / "log").write_text("time,power\n0,5\n1,5\n2,5\n500,5\n")
    assert "no reading for 498 s" in cli("import", "log").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv cannot be read"),
        ([TRACE, LOG], "--out"),
        ([TRACE, "--out", "study"], "no other file gives their power"),
        ([SAMPLES / "ncu_gui_transposed.csv", LOG, "--out", "study"], "does not tell when its kernels ran"),
        ([TRACE, LOG, "--out", SAMPLES], "something other than a study"),
        ([LOG, "--interval", "-1"], "--interval is -1"),
        ([TRACE, LOG, "--out", "study", "--offset", "nan"], "--offset is nan"),
    ],
)
def test_a_failure_names_its_cause_and_writes_nothing(cli, tmp_path, arguments, cause):
    outcome = cli("import", *arguments)
    assert outcome.status == 2
    assert cause in outcome.err
    assert not list(tmp_path.iterdir())
