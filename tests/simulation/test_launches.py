import json

import pandas as pd
import pytest

from powerstudy import PowerstudyError, simulate
from powerstudy.errors import PowerstudyWarning
from tests.simulator.kernels import MB, copy, meta

WORKLOADS = """
import torch, powerstudy
from tests.simulator.kernels import copy

@powerstudy.workload(n=[1024, 2**20])
def copied(device, n):
    return copy(torch.randn(n).to(device), torch.empty(n, device=device))

@powerstudy.workload
def exits(device):
    raise SystemExit(0)

@powerstudy.workload
def added(device):
    x = torch.randn(8).to(device)
    return lambda: x + x
"""

pytestmark = pytest.mark.filterwarnings("ignore::powerstudy.errors.PowerstudyWarning")


def test_a_gpu_without_a_study_is_simulated_from_its_data_sheet_with_a_warning():
    launch = copy(meta(256 * MB), meta(256 * MB))

    with pytest.warns(PowerstudyWarning, match="published figures"):
        table = simulate(launch, "RTX4090")

    assert 0.8e12 < 2048 * MB / table["time_s"].sum() < 1.008e12


@pytest.mark.parametrize(
    ("options", "message"), [({"gpu": "h101"}, "Did you mean h100"), ({"clock_hz": 0}, "in hertz")]
)
def test_bad_options_are_named(options, message):
    with pytest.raises(PowerstudyError, match=message):
        simulate(copy(meta(8), meta(8)), **options)


def test_the_command_shows_a_familys_cases(cli):
    done = cli("simulate", "saxpy")

    assert done.status == 0
    assert "Simulated, not measured" in done.out
    assert "saxpy[n=16384]" in done.out
    assert {"launch", "DRAM"} <= {line.split()[-1] for line in done.out.splitlines()}


def test_the_command_gives_what_it_can_and_fails_for_the_rest(cli, tmp_path):
    (tmp_path / "mine.py").write_text(WORKLOADS)

    done = cli("simulate", tmp_path / "mine.py", "--json", "--out", tmp_path / "out.csv")

    assert done.status == 2
    assert "exits: SystemExit" in done.err
    assert "error: added: The closure calls the torch operation add" in done.err
    assert [row["global_load_sectors"] for row in json.loads(done.out)] == [128, 2**17]
    assert pd.read_csv(tmp_path / "out.csv")["case"].tolist() == ["copied[n=1024]", "copied[n=1048576]"]


def test_the_command_overwrites_nothing(cli, tmp_path):
    (tmp_path / "out.csv").write_text("mine")

    assert cli("simulate", "saxpy", "--out", tmp_path / "out.csv").status == 2
    assert (tmp_path / "out.csv").read_text() == "mine"
