import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest

from powerstudy import PowerstudyError
from powerstudy.analysis.report.latex import latex_table
from powerstudy.analysis.report.parts import Table, format_number
from powerstudy.analysis.report_folder import check_report_folder, replace_report
from tests.analysis.synthetic import outside_table


def test_scores_and_predictions_are_beside_the_page(report, findings):
    for name in ("scores", "predictions"):
        written = pd.read_csv(report.with_name(f"{name}.csv"))
        pd.testing.assert_frame_equal(written, findings[name], check_dtype=False, rtol=1e-5)


def test_every_link_leads_somewhere_and_nowhere_outside(report):
    page = report.read_text().partition("<script")[0]
    anchors = re.findall(r' id="([^"]+)"', page)
    assert len(anchors) == len(set(anchors))
    for link in re.findall(r'(?:href|src)="(?!data:)([^"]+)"', page):
        assert link[1:] in anchors if link.startswith("#") else (report.parent / link).exists()


def test_figures_are_written_as_svg_and_pdf(report):
    drawings = list(report.parent.glob("figures/*.svg"))
    assert {"tree", "proximity", "components", "roofline", "correlation_map"} <= {
        path.stem for path in drawings
    }
    for path in drawings:
        marks = [g for g in ElementTree.parse(path).iter() if "role-mark" in g.get("class", "")]
        assert marks and all(len(mark) for mark in marks), path.name
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_latex_takes_names_as_text():
    frame = pd.DataFrame({"name": [r"[a_b] & 5% \input{x} ^~#$"], "mape_pct": 4.56, "mape_low_pct": 4.0})
    table = Table(
        "t", "50% of x_y", frame.assign(mape_high_pct=5.0), {"name": "Name", "mape_pct": "Error (%)"}
    )
    lines = latex_table(table).splitlines()
    assert lines[1:3] == [r"\begin{longtable}{lr}", r"\caption{50\% of x\_y}\label{tab:t}\\"]
    assert lines[7] == (
        r"{[}a\_b{]} \& 5\% \textbackslash{}input\{x\} "
        r"\textasciicircum{}\textasciitilde{}\#\$ & 4.6 (4.0 to 5.0) \\"
    )


def test_an_earlier_report_is_replaced_and_the_users_files_stay(tmp_path):
    replace_report(tmp_path, {"index.html": b"old", "figures/old.svg": b""})
    (tmp_path / "figures/mine.svg").write_text("mine")
    check_report_folder(tmp_path)
    replace_report(tmp_path, {"index.html": b"new"})
    assert (tmp_path / "index.html").read_text() == "new"
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]
    with pytest.raises(PowerstudyError, match="not part of the earlier report"):
        replace_report(tmp_path, {"index.html": b"newer", "figures/mine.svg": b""})
    assert (tmp_path / "figures/mine.svg").read_text() == "mine"
    assert (tmp_path / "index.html").read_text() == "new"


def test_the_command_reports_on_a_table(cli, tmp_path):
    table = outside_table().assign(energy=lambda t: t["power"] * t["noise"]).rename(columns={"power": "y"})
    table.to_csv(tmp_path / "mine.csv", index=False)
    options = ["--target", "y", "--ignore", "noise", "--folds", 2, "--out", tmp_path / "out", "--json"]
    outcome = cli("analyze", tmp_path / "mine.csv", *options)
    printed = json.loads(outcome.out)
    assert outcome.status == 0 and printed["report"] == str(tmp_path / "out/index.html")
    assert {row["features"] for row in printed["scores"]} == {"table"}
    assert [row["column"] for row in printed["excluded"]] == ["noise", "energy"]
    assert "Left out 'energy'" in outcome.err
    sections = re.findall(r'<section id="(\w+)"', (tmp_path / "out/index.html").read_text())
    assert "forest" in sections and not {"components", "efficiency", "classic", "comparison"} & set(sections)


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("notes.txt", ".", "holds something other than a report"),
        ("notes.txt", "notes.txt/out", "is a file"),
        ("absent.csv", "out", "does not exist"),
        ("absent", "out", "does not exist"),
        (".", "out", "is not a study"),
    ],
)
def test_the_command_refuses_with_a_cause_and_changes_nothing(cli, tmp_path, source, out, message):
    (tmp_path / "notes.txt").write_text("mine")
    outcome = cli("analyze", tmp_path / source, "--out", tmp_path / out)
    assert outcome.status == 2 and message in outcome.err and not outcome.out
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("value", "column", "text"),
    [
        (4.46e10, "", "44.6G"),
        (9.999e8, "", "1G"),
        (1.6, "", "1.60"),
        (99.97, "", "100"),
        (1e-18, "p_value", "<0.001"),
    ],
)
def test_numbers_read_as_in_the_charts(value, column, text):
    assert format_number(value, column) == text
