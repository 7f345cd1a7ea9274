import resource
import subprocess
import sys
from pathlib import Path

import pytest

LOG = Path(__file__).parent / "recordings" / "overlap_smi.csv"


def run_within(address_gib, words, folder):
    return subprocess.run(
        [sys.executable, "-m", "powerstudy", *words],
        cwd=folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, [address_gib * 2**30] * 2),
    )


@pytest.mark.parametrize(
    "words",
    [["analyze"], ["import", LOG], ["measure", "--html", "plot.html", "--", "touch", "ran"]],
    ids=lambda words: words[0],
)
def test_too_little_address_space_for_charts_is_refused_before_any_work(words, tmp_path):
    done = run_within(32, words, tmp_path)
    assert (done.returncode, "`ulimit -v` allows 32" in done.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_limit_that_leaves_room_for_one_chart_leaves_room_for_many(tmp_path):
    (tmp_path / "shorter.csv").write_text("".join(LOG.read_text().splitlines(keepends=True)[:100]))
    assert run_within(80, ["import", LOG, "shorter.csv"], tmp_path).returncode == 0
    assert len(list(tmp_path.glob("*.html"))) == 2
