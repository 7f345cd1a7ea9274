"""Writes imported cases into a study, all or none."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from powerstudy.derivation import derive_metrics
from powerstudy.errors import PowerstudyError
from powerstudy.importing.averaging import metric_columns
from powerstudy.importing.sources import Source
from powerstudy.kernel_names import case_name, family_name, make_unique
from powerstudy.metrics import COUNTER_METRICS, INSTANCE_SEPARATOR, LAUNCH_METRICS, find_metric
from powerstudy.readers.content import notify
from powerstudy.studies.store import TABLES, Rows, StudyWriter, read_tables

METHOD = (
    "Imported from other tools' files. How power and counters were measured is up to those who made them."
)
POWER_COLUMNS = ("power_w", "time_s", "temperature_c", "sm_clock_hz", "sample_count")

# A study gives these names a meaning of its own.
_RESERVED = ("case", "family", "role", "axes", "status", "reason", "source", "origin", "repeats", "reserved")
_GPU_COLUMNS = {
    "name": ("device__attribute_display_name",),
    "sm_count": ("device__attribute_multiprocessor_count", "launch__sm_count"),
}
_LOG_COLUMNS = {"name": ("name",), "power_limit_w": ("enforced.power.limit", "power.limit")}


def describe_gpu(sources: Iterable[Source]) -> dict[str, Any]:
    """What the files tell of the GPU, as far as each tells one thing."""
    gpu: dict[str, Any] = {}
    for path, table in sources:
        found = dict(table.attrs.get("gpu", {}))
        for key, columns in (_LOG_COLUMNS if table.attrs["format"] == "nvidia-smi" else _GPU_COLUMNS).items():
            for column in table.columns.intersection(list(columns)):
                if len(values := table[column].dropna().unique().tolist()) == 1:
                    found[key] = int(values[0]) if key == "sm_count" else values[0]
        if _differ(gpu, found):
            notify(f"{path} is of the GPU {found['name']}, and another file is of the {gpu['name']}.")
        else:
            gpu = {**found, **gpu}
    return gpu


def _differ(gpu: dict[str, Any], other: dict[str, Any]) -> bool:
    names = {re.sub(r"nvidia|\W", "", str(each["name"]).lower()) for each in (gpu, other) if "name" in each}
    return len(names) > 1


def store_cases(
    out: Path, cases: pd.DataFrame, power: pd.DataFrame, counters: pd.DataFrame, gpu: dict[str, Any]
) -> tuple[list[str], int]:
    """The cases' names, and how many of an earlier import of the same files they replace.

    The three tables are indexed by the case's number; `power` may have several rows for one.
    """
    # What the vocabulary has no name for would not show in the study's table otherwise.
    unknown = [name for name in counters.columns if not find_metric(name) and INSTANCE_SEPARATOR not in name]
    numbers = metric_columns(cases.join(counters[unknown].drop(columns=cases.columns, errors="ignore")))
    numbers = numbers.drop(columns=[*_RESERVED, *(set(POWER_COLUMNS) - {"time_s"})], errors="ignore")
    launch_columns = numbers.columns.intersection(["time_s", *(metric.name for metric in LAUNCH_METRICS)])
    functions = cases["kernel"].map(cache(family_name))
    families = cases["family"].astype("string").fillna(functions) if "family" in cases else functions
    facts = cases[["kernel", "origin"]].assign(family=families, role="application", axes="{}", status="ok")
    tables = {
        "cases": facts.join(numbers.drop(columns=launch_columns)),
        "power": power.reindex(columns=list(POWER_COLUMNS)),
        "launches": cases[["kernel"]].join(numbers[launch_columns]),
        "counters": _as_observed(counters),
    }
    rows = {name: _rows_by_number(table) for name, table in tables.items()}

    with StudyWriter(out) as writer:
        _check_compatible(writer, gpu)
        stored = read_tables(out)["cases"].reindex(columns=["case", "origin"])
        is_replaced = stored["origin"].isin(set(cases["origin"]))
        names = make_unique(map(cache(case_name), cases["kernel"]), taken=stored["case"][~is_replaced])
        changes: dict[str, dict[str, Rows]] = {
            case: dict.fromkeys(TABLES, ()) for case in stored["case"][is_replaced]
        }
        for number, name in zip(cases.index, names, strict=True):
            changes[name] = {table: rows.get(table, {}).get(number, ()) for table in TABLES}
        info = {"gpu": {**gpu, **writer.info.get("gpu", {})}, "method": METHOD, "imported": True}
        if not writer.info:
            writer.update_info(**info)
        writer.put_all(changes)
        writer.update_info(**info)
    return names, int(is_replaced.sum())


def _as_observed(counters: pd.DataFrame) -> pd.DataFrame:
    """Without what a study derives on load, or keeps with the launches."""
    counters = counters.drop(columns=["case", *(metric.name for metric in LAUNCH_METRICS)], errors="ignore")
    raw = counters[[name for name in counters.columns if name == "time_s" or not find_metric(name)]]
    derived = derive_metrics(raw).drop(columns=raw.columns)
    # Another tool's file may give one of these directly.
    given = [metric.name for metric in COUNTER_METRICS if metric.name in derived and metric.name in counters]
    is_own = (derived[given].isna() & counters[given].notna()).any()
    return counters.drop(columns=derived.columns.difference(is_own.index[is_own]), errors="ignore")


def _rows_by_number(table: pd.DataFrame) -> dict[Any, list[dict[str, Any]]]:
    rows: dict[Any, list[dict[str, Any]]] = {}
    columns = list(table.columns)
    for number, values, known in zip(
        table.index, table.to_numpy(object), table.notna().to_numpy(), strict=True
    ):
        row = {
            column: value for column, value, is_known in zip(columns, values, known, strict=True) if is_known
        }
        rows.setdefault(number, []).append(row)
    return rows


def _check_compatible(writer: StudyWriter, gpu: dict[str, Any]) -> None:
    if writer.info and not writer.info.get("imported"):
        raise PowerstudyError(
            f"{writer.folder} is a study that `collect` measured, and was left as it is.\n"
            "Import into another folder: the two kinds of measurement do not mix."
        )
    if _differ(stored := writer.info.get("gpu", {}), gpu):
        raise PowerstudyError(
            f"{writer.folder} is a study of the {stored['name']}, and these files are of the {gpu['name']}.\n"
            "Import them into another folder."
        )
