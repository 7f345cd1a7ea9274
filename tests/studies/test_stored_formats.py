"""A real `collect --quick` of an H200 in each format that was ever stored. Never rewrite these folders."""

import shutil
from pathlib import Path

import pandas as pd
from pytest import approx

import powerstudy
from powerstudy.studies import StudyWriter

FORMAT_1 = Path(__file__).with_name("format_1")


def test_format_1_opens_whole():
    study = powerstudy.load(FORMAT_1)
    for path in FORMAT_1.glob("*.parquet"):
        pd.testing.assert_frame_equal(study.tables[path.stem], pd.read_parquet(path))
    assert (study.info["gpu"]["name"], len(study.cases)) == ("NVIDIA H200", 40)
    case = study.cases.set_index("case").loc["btree_find[block=128,order=16,queries=2097152,size=16777216]"]
    # One from each table that the cases are derived from.
    values = {
        "power_w": 682.52,
        "dram_read_bytes": 332478976,
        "block_count": 16384,
        "sim_time_s": 8.5165e-5,
        "data_toggle_share": 0.21078,
    }
    assert case[list(values)].to_dict() == approx(values, rel=1e-4)


def test_format_1_takes_more_rows_and_keeps_its_own(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "study")
    with StudyWriter(folder) as writer:
        writer.put("later", cases=[{"family": "later", "status": "failed", "reason": "it raised"}])
    study = powerstudy.load(folder)
    assert study.failures["case"].tolist() == ["later"]
    pd.testing.assert_frame_equal(study.cases, powerstudy.load(FORMAT_1).cases, check_dtype=False)
