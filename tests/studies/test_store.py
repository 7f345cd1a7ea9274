import json

import numpy as np
import pytest

import powerstudy
from powerstudy.errors import PowerstudyError
from powerstudy.studies import StudyWriter
from powerstudy.studies.store import read_tables


def put(writer, case, power_w):
    row = {"family": "f", "role": "application", "status": "ok"}
    writer.put(case, cases=[row], power=[{"power_w": power_w, "time_s": 0.5}])


def test_a_journal_cut_at_any_byte_keeps_every_whole_case(tmp_path):
    with StudyWriter(tmp_path) as writer:
        put(writer, "a", 100)
        put(writer, "b", 200)
        journal = (tmp_path / "journal.jsonl").read_bytes()
        for length in range(0, len(journal) + 1, 29):
            (tmp_path / "journal.jsonl").write_bytes(journal[:length])
            assert len(powerstudy.load(tmp_path).cases) == journal[:length].count(b"\n")


def test_half_a_line_left_by_a_full_disk_does_not_spoil_the_next(tmp_path):
    with StudyWriter(tmp_path) as writer:
        writer.put("a", cases=[{"family": "f"}])
        with (tmp_path / "journal.jsonl").open("a") as journal:
            journal.write('{"b": {"cas')
        writer.put("c", cases=[{"family": "f"}])
    assert read_tables(tmp_path)["cases"]["case"].tolist() == ["a", "c"]


def test_a_writer_goes_on_after_a_line_that_was_cut(tmp_path):
    with StudyWriter(tmp_path) as writer:
        put(writer, "a", 100)
    (tmp_path / "journal.jsonl").write_text('{"b": {"cases": [')
    with StudyWriter(tmp_path) as writer:
        put(writer, "a", 150)
        put(writer, "c", 300)
    assert powerstudy.load(tmp_path).cases[["case", "energy_j"]].to_numpy().tolist() == [
        ["a", 75],
        ["c", 150],
    ]


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("study.json", "{", "study.json is damaged"),
        ("study.json", json.dumps({"format_version": 99}), "Upgrade powerstudy"),
        ("power.parquet", "text", "power.parquet is damaged"),
        ("journal.jsonl", "{}\nnonsense\n", "line 2, is damaged"),
    ],
)
def test_a_damaged_study_names_the_file(tmp_path, file, content, words):
    with StudyWriter(tmp_path) as writer:
        put(writer, "a", 100)
    (tmp_path / file).write_text(content)
    with pytest.raises(PowerstudyError, match=words):
        powerstudy.load(tmp_path)


def test_another_board_is_corrected_below_the_limit_only(tmp_path):
    def row(board, power_w, **more):
        fixed = {"time_s": 1, "idle_power_w": 130, "power_limit_w": 700}
        return {"board": board, "power_w": power_w, "power_limited": power_w >= 700, **fixed, **more}

    with StudyWriter(tmp_path) as writer:
        writer.update_info(boards=["first", "second"])
        writer.put("first", references=[row("first", w, reference=str(w)) for w in (150, 300, 500)])
        writer.put(
            "second", references=[row("second", 1.1 * w + 20, reference=str(w)) for w in (150, 300, 500)]
        )
        for case, measured in {
            "a": row("first", 460),
            "b": row("second", 460),
            "c": row("second", 700),
        }.items():
            writer.put(case, cases=[{"family": "f", "role": "application"}], power=[measured])
    cases = powerstudy.load(tmp_path).cases
    assert cases["power_w"].tolist() == pytest.approx([460, 400, 700])
    assert cases["dynamic_power_w"].tolist() == pytest.approx([330, 300, 600])
    assert cases["power_limited"].tolist() == [False, False, True]


def test_a_thread_that_outlasts_its_writer_leaves_the_next_writers_journal_alone(tmp_path):
    with StudyWriter(tmp_path) as first:
        first.put("a", cases=[{"family": "a"}])
    with StudyWriter(tmp_path) as second:
        second.put("b", cases=[{"family": "b"}])
        with pytest.raises(PowerstudyError, match="no longer open"):
            first.put("late", cases=[{"family": "late"}])
    assert list(read_tables(tmp_path)["cases"]["case"]) == ["a", "b"]


def board_rows(board, powers_w, coolant_c):
    """It leaks 1.3 W for each degree of its coolant, and its die is 0.02 C a watt above that."""
    for number, (power_w, base_c) in enumerate(zip(powers_w, coolant_c, strict=True)):
        drawn_w = min(power_w + 1.3 * (base_c - 50), 700)
        fixed = {"board": board, "time_s": 1, "idle_power_w": 130, "power_limit_w": 700, "sequence": number}
        yield {
            **fixed,
            "power_w": drawn_w,
            "power_limited": drawn_w == 700,
            "temperature_c": base_c + drawn_w / 50,
        }


def test_power_is_stated_at_the_boards_usual_temperature(tmp_path):
    powers_w = np.random.default_rng(0).choice([150, 300, 450, 600, 800], 200)
    with StudyWriter(tmp_path) as writer:
        writer.update_info(boards=["first", "second"])
        # The boards are alike, but only the first was cold when its references ran.
        for board, start_c, coolant_c in (
            ("first", 35, np.linspace(44, 56, 200)),
            ("second", 50, [50] * 200),
        ):
            references = board_rows(board, (150, 300, 500), [start_c] * 3)
            writer.put(board, references=[{**row, "reference": row["sequence"]} for row in references])
            cases = [{"family": "f", "role": "application"}]
            rows = enumerate(board_rows(board, powers_w, coolant_c))
            writer.put_all({f"{board}{n:03}": {"cases": cases, "power": [row]} for n, row in rows})
    study = powerstudy.load(tmp_path)
    expected_w = np.tile(np.minimum(powers_w, 700), 2)
    assert study.cases["power_w"].to_numpy() == pytest.approx(expected_w, abs=1)
    assert np.abs(study.tables["power"]["power_w"] - expected_w).max() > 7
