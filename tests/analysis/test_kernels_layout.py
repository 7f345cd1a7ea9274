import numpy as np
import pandas as pd
import pytest

import powerstudy
from powerstudy.analysis.sources import open_problem
from powerstudy.errors import PowerstudyError


def test_an_exported_kernel_table_holds_a_workloads_cases_out_together(cli, tmp_path):
    cli("export", "h100", "--layout", "kernels", "--out", tmp_path / "kernels.csv")
    families = open_problem(tmp_path / "kernels.csv", None, None, ()).rows["family"]
    assert families.tolist() == powerstudy.load("h100").cases["workload"].tolist()


SPELLINGS = ["void ns::{}<float>(float*)", "{}<double, 4>", "{}[n=8]", "{}#2"]


def spelled_table(functions):
    names = [spelling.format(function) for function in functions for spelling in SPELLINGS] * 2
    sizes, power_w = np.random.default_rng(0).uniform(100, 300, (2, len(names)))
    return pd.DataFrame({"Kernel Name": names, "Power (W)": power_w, "Size": sizes})


def test_a_bare_table_has_the_families_that_import_gives_it(tmp_path):
    table = spelled_table(["add", "scan", "sort"])
    table.to_csv(tmp_path / "power.csv", index=False)
    imported = powerstudy.load(powerstudy.import_files([tmp_path / "power.csv"], tmp_path / "study").path)
    problem = open_problem(table, None, None, ())
    assert set(problem.rows["family"]) == set(imported.cases["family"]) == {"add", "scan", "sort"}
    assert problem.rows["case"][1] == "add<double, 4>, row 2"
    assert "12 names" in problem.notes[1]


def test_a_stated_group_counts_as_it_is_written():
    table = spelled_table(["add", "scan"])
    with pytest.raises(PowerstudyError, match=r"variants of 2 functions(.|\n)*--group"):
        open_problem(table, None, None, ())
    assert open_problem(table, None, "Kernel Name", ()).rows["family"].nunique() == 8
    renamed = table.rename(columns={"Kernel Name": "Family"})
    assert open_problem(renamed, None, None, ()).rows["family"].nunique() == 8
