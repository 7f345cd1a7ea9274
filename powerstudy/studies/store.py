"""A study on disk: `study.json`, a Parquet file per table, and a journal of what is not merged into them yet.

Every row of every table belongs to a case. A journal line replaces one case's rows in the tables that it
names, so replaying a line twice does no harm, and a crash at any point loses only the line being written.
"""

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import filelock
import pandas as pd

from powerstudy.errors import PowerstudyError

FORMAT_VERSION = 1
INFO_FILE = "study.json"
TABLES = ("cases", "power", "references", "tensors", "launches", "counters", "simulated")

_JOURNAL_FILE = "journal.jsonl"
_LOCK_FILE = ".lock"
_PARTIAL_SUFFIX = ".partial"

Rows = Sequence[Mapping[str, Any]]


def read_info(folder: Path) -> dict[str, Any]:
    path = folder / INFO_FILE
    try:
        info: dict[str, Any] = json.loads(path.read_bytes())
        version = int(info["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(path, error) from error
    if version > FORMAT_VERSION:
        raise PowerstudyError(
            f"{folder} has format version {version}, and this powerstudy reads up to {FORMAT_VERSION}.\n"
            "Upgrade powerstudy."
        )
    return info


def read_tables(folder: Path) -> dict[str, pd.DataFrame]:
    # The journal first: a writer removes it only after the Parquet files hold its rows.
    journal = _read_journal(folder / _JOURNAL_FILE)
    return {name: _merge(_read_parquet(folder / f"{name}.parquet"), journal[name]) for name in TABLES}


def check_study_folder(folder: Path) -> None:
    """Refuse a path that is neither a study nor free to become one."""
    own = (_LOCK_FILE, INFO_FILE + _PARTIAL_SUFFIX)
    if (folder / INFO_FILE).is_file():
        read_info(folder)
    elif folder.exists() and (folder.is_file() or any(entry.name not in own for entry in folder.iterdir())):
        raise PowerstudyError(
            f"{folder} holds something other than a study, and was left as it is.\n"
            "Choose a new or empty folder."
        )


class StudyWriter:
    """The only writer of a study while its `with` block lasts. `info` is empty for a new study."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info: dict[str, Any] = {}
        self._lock = filelock.FileLock(folder / _LOCK_FILE, timeout=0)
        self._appending = threading.Lock()
        self._journal_bytes = 0
        self._closed = False

    def __enter__(self) -> Self:
        check_study_folder(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise PowerstudyError(
                f"Another process is writing to {self.folder}.\nWait for it to end, or choose another folder."
            ) from None
        try:
            if (self.folder / INFO_FILE).exists():
                self.info = read_info(self.folder)
                self._compact()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            # The journal keeps the rows if there is no room to merge them.
            with self._appending, suppress(OSError):
                self._closed = True
                self._compact()
        finally:
            self._lock.release()

    def update_info(self, **fields: Any) -> None:
        self.info = {**self.info, **fields, "format_version": FORMAT_VERSION}
        text = json.dumps(self.info, indent=2, sort_keys=True) + "\n"
        _replace(self.folder / INFO_FILE, lambda path: path.write_text(text))

    def put(self, case: str, **tables: Rows) -> None:
        """Replace the case's rows in the named tables, all or nothing. They are on disk when this returns."""
        self.put_all({case: tables})

    def put_all(self, tables_by_case: Mapping[str, Mapping[str, Rows]]) -> None:
        """As `put`, for many cases at once."""
        if not self.info:
            self.update_info()
        line = json.dumps(tables_by_case, default=lambda numpy_value: numpy_value.tolist())
        with self._appending:
            # A thread may outlast an interrupt, and by then the journal may be another writer's.
            if self._closed:
                raise PowerstudyError(f"{self.folder} is no longer open for writing.")
            self._append(line.encode() + b"\n")

    def _append(self, line: bytes) -> None:
        with (self.folder / _JOURNAL_FILE).open("ab") as journal:
            # A write that met a full disk has left half a line, which would spoil this one.
            journal.truncate(self._journal_bytes)
            journal.write(line)
            journal.flush()
            os.fsync(journal.fileno())
        self._journal_bytes += len(line)

    def _compact(self) -> None:
        journal = self.folder / _JOURNAL_FILE
        if not journal.exists():
            return
        for name, table in read_tables(self.folder).items():
            path = self.folder / f"{name}.parquet"
            if len(table) or path.exists():
                _replace(path, lambda partial: table.to_parquet(partial, compression="zstd", index=False))  # noqa: B023
        journal.unlink()
        self._journal_bytes = 0


def _replace(path: Path, write: Callable[[Path], object]) -> None:
    partial = path.with_name(path.name + _PARTIAL_SUFFIX)
    try:
        write(partial)
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read_journal(path: Path) -> dict[str, dict[str, Rows]]:
    rows: dict[str, dict[str, Rows]] = {name: {} for name in TABLES}
    try:
        # What follows the last newline is a write that never finished.
        lines = path.read_bytes().split(b"\n")[:-1]
    except FileNotFoundError:
        return rows
    for number, line in enumerate(lines, 1):
        try:
            for case, tables in json.loads(line).items():
                for name, table in tables.items():
                    rows[name][case] = table
        except (ValueError, KeyError, AttributeError) as error:
            raise _damaged(f"{path}, line {number},", error) from error
    return rows


def _read_parquet(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame({"case": pd.Series(dtype=str)})
    try:
        return pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise _damaged(path, error) from error


def _merge(stored: pd.DataFrame, rows_by_case: Mapping[str, Rows]) -> pd.DataFrame:
    if not rows_by_case:
        return stored
    kept = stored[~stored["case"].isin(list(rows_by_case))]
    added = pd.DataFrame([{"case": case, **row} for case, rows in rows_by_case.items() for row in rows])
    parts = [part.dropna(axis=1, how="all") for part in (kept, added) if len(part)]
    merged = pd.concat(parts, ignore_index=True) if parts else kept
    return merged.sort_values("case", kind="stable", ignore_index=True)


def _damaged(where: Path | str, error: Exception) -> PowerstudyError:
    return PowerstudyError(
        f"{where} is damaged ({error}).\nRestore it from a copy, or collect into a new folder."
    )
