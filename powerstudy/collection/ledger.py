"""What a study already holds of the chosen cases, and the saving of each new result."""

import itertools
import json
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from powerstudy.collection.plan import Ticket, describe_case
from powerstudy.collection.worker import Failure
from powerstudy.studies.store import TABLES, Rows, StudyWriter, read_tables
from powerstudy.workloads import Case


class Ledger:
    """A case whose code has changed counts as new. Its old rows stay until it has been measured again."""

    def __init__(self, writer: StudyWriter, cases: Sequence[Case]) -> None:
        self._writer = writer
        self._lock = threading.Lock()
        stored = read_tables(writer.folder)
        stored_cases, stored_power = _rows_by_case(stored["cases"]), _rows_by_case(stored["power"])
        self.referenced_boards = set(stored["references"]["case"])
        last = stored["power"].reindex(columns=["sequence"])["sequence"].fillna(0).to_numpy().max(initial=0)
        self._sequence = itertools.count(int(last) + 1)
        self.rows = {case.name: describe_case(case) for case in cases}
        self.slow_to_start = {case.name for case in cases if not case.workload.quick}
        self._power: dict[str, list[dict[str, Any]]] = {}
        for name, row in self.rows.items():
            before = stored_cases.get(name, [{}])[0]
            # A failure is tried again: its cause may have passed.
            if before.get("fingerprint") == row["fingerprint"] and before.get("status") != "failed":
                self.rows[name] = {**before, **row}
                self._power[name] = stored_power.get(name, [])
        self.counted = set(stored["counters"]["case"]) & set(self._power)
        self._simulated = set(stored["simulated"]["case"]) & set(self._power)

    def ticket(self, name: str) -> Ticket:
        return Ticket(name, self.rows[name]["source"], json.loads(self.rows[name].get("winners", "{}")))

    def measurements(self, name: str) -> int:
        return len(self._power.get(name, ()))

    def is_open(self, name: str) -> bool:
        return self.rows[name].get("status") in (None, "ok")

    def lacks_launches(self, name: str) -> bool:
        return self.is_open(name) and "launch_count" not in self.rows[name]

    def lacks_counters(self, name: str) -> bool:
        return self.is_open(name) and name not in self.counted and self.rows[name].get("launch_count") != 0

    def lacks_simulation(self, name: str) -> bool:
        return self.is_open(name) and name not in self._simulated and self.rows[name].get("launch_count") != 0

    def reasons(self, status: str) -> dict[str, str]:
        return {name: row["reason"] for name, row in self.rows.items() if row.get("status") == status}

    def save_references(self, board: str, rows: Rows) -> None:
        with self._lock:
            if board not in self.referenced_boards:
                self._writer.put(board, references=rows)
                self.referenced_boards.add(board)

    def save_power(
        self, name: str, measurement: dict[str, Any], facts: dict[str, Any], tensors: Rows
    ) -> None:
        outdated: dict[str, Rows] = {} if self.measurements(name) else dict.fromkeys(TABLES, ())
        numbered = {**measurement, "sequence": next(self._sequence)}
        power = self._power[name] = [*self._power.get(name, ()), numbered]
        facts = {**facts, "winners": json.dumps(facts["winners"]), "status": "ok"}
        self._save(name, facts, {**outdated, "power": power, "tensors": tensors})

    def save_failure(self, name: str, failure: Failure) -> None:
        self._save(name, {"status": failure.status, "reason": failure.reason}, dict.fromkeys(TABLES, ()))

    def save_launches(self, name: str, launches: Rows, totals: Mapping[str, float]) -> None:
        self._save(name, totals, {"launches": launches})

    def save_counters(self, counters: Mapping[str, Rows]) -> None:
        with self._lock:
            self._writer.put_all({name: {"counters": rows} for name, rows in counters.items()})
            self.counted.update(counters)

    def _save(self, name: str, facts: Mapping[str, Any], tables: Mapping[str, Rows]) -> None:
        with self._lock:
            row = {**self.rows[name], **facts}
            self._writer.put(name, **{**tables, "cases": [row]})
            self.rows[name] = row


def _rows_by_case(table: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = {}
    for row in table.to_dict("records"):
        known = {str(column): value for column, value in row.items() if pd.isna(value) is not True}
        rows.setdefault(known.pop("case"), []).append(known)
    return rows
