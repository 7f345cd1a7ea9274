import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from powerstudy.prediction.budgets import Budget
from powerstudy.prediction.pareto import pareto_front
from powerstudy.prediction.views.tables import with_unit
from tests.prediction.invented import invented_cases, write_study

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKLOADS = """
import powerstudy as ps
from tests.prediction.kernels import polynomial

@ps.workload({})
def horner(device, label, turns=10):
    print("noise")
    return polynomial(turns=int(turns))
"""


@pytest.fixture
def workloads(tmp_path):
    def write(axes="label=['a']"):
        (tmp_path / "mine.py").write_text(WORKLOADS.format(axes))
        return tmp_path / "mine.py"

    return write


def test_one_case_is_shown_in_full(cli, study, workloads):
    done = cli("predict", workloads(), "--gpu", study.path)
    assert done.status == 0
    assert done.out.startswith("horner[label=a] on invented. Predicted, not measured:")
    assert re.search(r"\n  total +1 +\d+ W +\d+ to \d+ W +[\d.]+ us +[\d.]+ mJ", done.out)
    assert re.search(r"kernels.py:\d+ +x = tl.load", done.out)
    assert "Nearest measured cases" in done.out


def test_gpus_are_compared_and_users_text_stays_text_on_the_page(cli, study, workloads, tmp_path):
    frugal = write_study(tmp_path / "frugal", invented_cases(gains=0.5))
    arguments = ["predict", workloads("label=['<script>x']"), "--gpu", study.path, "--gpu", frugal.path]
    done = cli(*arguments, "--html", tmp_path / "page.html")
    assert re.search(r"frugal .* -\d+\.\d%", done.out)
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page
    assert "horner[label=&lt;script&gt;x]" in page
    assert "total = total * x + x" in page
    again = cli(*arguments, "--html", tmp_path / "page.html")
    assert (again.status, again.out, (tmp_path / "page.html").read_text()) == (2, "", page)


def test_budgets_decide_the_exit_status(cli, study, workloads):
    command = ["predict", workloads(), "--gpu", study.path]
    (predicted,) = json.loads(cli(*command, "--json").out)
    for option, value in (("--max-energy", predicted["energy_j"]), ("--max-power", predicted["power_w"])):
        within, above = cli(*command, option, value * 1.01), cli(*command, option, value * 0.99)
        assert (within.status, above.status) == (0, 1)
        assert "over budget: horner[label=a]" in above.err


def test_a_failing_case_leaves_the_others_and_passes_no_budget(cli, study, workloads):
    done = cli("predict", workloads("label=['a'], turns=[1, 'x']"), "--gpu", study.path, "--max-power", 9999)
    assert done.status == 2
    assert "turns=1" in done.out
    assert "error: horner[label=a,turns=x] was not predicted: ValueError" in done.err


def test_a_workload_that_exits_passes_no_budget(cli, study, tmp_path):
    (tmp_path / "mine.py").write_text(WORKLOADS.format("label=['a']").replace('print("noise")', "exit(0)"))
    done = cli("predict", tmp_path / "mine.py", "--gpu", study.path, "--max-power", 9999)
    assert done.status == 2
    assert "SystemExit" in done.err


@pytest.mark.parametrize(
    ("text", "joules"), [("2", 2), ("20mJ", 0.02), (" 5 \u00b5J", 5e-6), ("1e-3j", 1e-3)]
)
def test_a_budget_may_have_a_unit(text, joules):
    assert Budget.parse(text, None).energy_j == pytest.approx(joules)


@pytest.mark.parametrize("text", ["nan", "0", "-1", "5W", "1,5", "5MJ", "1e999", ""])
def test_a_budget_that_is_no_energy_is_refused(cli, text):
    done = cli("predict", "absent.py", f"--max-energy={text}")
    assert (done.status, done.err.startswith("error: The budget")) == (2, True)


@pytest.mark.parametrize("target", ["absent.py", "absent.ncu-rep", "absent"])
def test_a_target_that_does_not_exist_is_named(cli, study, target):
    done = cli("predict", target, "--gpu", study.path)
    assert (done.status, target in done.err) == (2, True)


def test_quantities_keep_three_digits():
    assert [with_unit(value, "J") for value in (999.7e-6, 0.012345, 0, 2e-12)] == [
        "1 mJ",
        "12.3 mJ",
        "0 J",
        "0.002 nJ",
    ]


def test_the_sweep_example_marks_its_pareto_front(cli, study):
    cases = json.loads(
        cli("predict", EXAMPLES / "block_sweep.py", "--gpu", study.path, "--json", "--lines", 0).out
    )
    front = pareto_front([each["time_s"] for each in cases], [each["energy_j"] for each in cases])
    assert [each["pareto"] for each in cases] == front.tolist()
    assert 0 < front.sum() < len(cases) == 6


def test_the_script_example_claims_no_total_for_torch(cli, study):
    done = cli("predict", EXAMPLES / "vector_add.py", "--gpu", study.path)
    assert done.status == 0
    assert re.search(r"total of these Triton launches +4 ", done.out)
    assert re.search(r"Not covered, and in no total: .* add \(", done.out)


def test_the_tuning_example_is_predicted_with_one_config(cli, study):
    (predicted,) = json.loads(cli("predict", EXAMPLES / "tuned_matmul.py", "--gpu", study.path, "--json").out)
    assert predicted["not_predicted"] == {}
    assert [launch["block_count"] <= 256 for launch in predicted["launches"]] == [True]


def test_the_closure_example_finds_zeros_cheaper(study, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(study.path)])
    runpy.run_path(str(EXAMPLES / "predict_closure.py"))
    zeros_w, random_w = map(int, re.findall(r"(\d+) W", capsys.readouterr().out))
    assert zeros_w < random_w


def test_a_notebook_or_a_script_in_the_wrong_command_is_sent_the_right_way(cli, study, tmp_path):
    (tmp_path / "a.ipynb").write_text("{}")
    assert "is a notebook" in cli("predict", tmp_path / "a.ipynb").err
    (tmp_path / "script.py").write_text("raise RuntimeError('no CUDA')")
    refused = cli("simulate", tmp_path / "script.py", "--gpu", study.path)
    assert (refused.status, "no CUDA" in refused.err, "use `predict`" in refused.err) == (2, True, True)


def test_a_second_file_is_not_silently_dropped(cli, study, workloads):
    done = cli("predict", workloads(), "other.py", "--gpu", study.path)
    assert (done.status, "one file at a time" in done.err) == (2, True)
