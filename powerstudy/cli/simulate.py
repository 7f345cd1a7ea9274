import json
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerstudy.errors import WORKLOAD_FAULTS, PowerstudyError, describe_exception, require_new_file

if TYPE_CHECKING:
    import pandas as pd

# Heading, factor and format of what the table on the screen shows.
_SHOWN = {
    "time_s": ("time (us)", 1e6, ",.2f"),
    "warp_instructions": ("warp instructions", 1, ",.0f"),
    "l2_sectors": ("L2 (MB)", 32e-6, ",.2f"),
    "dram_bytes": ("DRAM (MB)", 1e-6, ",.2f"),
}


def run(
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE.py | FAMILY | STUDY",
            help="Workloads to simulate, or one study whose simulator columns are to be refreshed.",
        ),
    ],
    gpu: Annotated[str | None, typer.Option(help="A GPU's name or a study's folder. Default: h100.")] = None,
    out: Annotated[Path | None, typer.Option(help="A new CSV file for every metric of every launch.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Processes for a study. Default: one a core.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every metric as JSON.")] = False,
) -> None:
    """Give the time and counters of Triton kernels, without a GPU."""
    from powerstudy.studies import shipped_names
    from powerstudy.studies.store import INFO_FILE

    if not any(
        (Path(target) / INFO_FILE).is_file() or target.lower() in shipped_names() for target in targets
    ):
        _simulate_workloads(targets, gpu or "h100", out, as_json)
    elif len(targets) > 1 or gpu or out:
        raise PowerstudyError(
            "A study is simulated alone, on its own GPU and into its own folder.\n"
            "Name only the study; or name workloads, and the study after --gpu."
        )
    else:
        _refresh(Path(targets[0]), jobs, as_json)


def _refresh(folder: Path, jobs: int | None, as_json: bool) -> None:
    from powerstudy.cli.progress import shown_progress
    from powerstudy.collection.progress import Status
    from powerstudy.simulation import simulate_study
    from powerstudy.studies import load

    total, done, started_s = len(load(folder).cases), 0.0, time.monotonic()
    with shown_progress() as show:

        def advance(cases: float) -> None:
            nonlocal done
            done += cases
            remaining_s = (time.monotonic() - started_s) * max(total / done - 1, 0)
            show(Status("simulating", round(done), total, done / total, remaining_s))

        reasons = simulate_study(folder, jobs=jobs, advance=advance)
    study = load(folder)
    simulated = study.tables["simulated"]["case"].nunique()
    if as_json:
        print(json.dumps({"study": str(study.path), "simulated": simulated, "not_simulated": reasons}))
    else:
        _report(reasons)
        print(f"Simulated {simulated} of {total} cases into {study.path}")


def _simulate_workloads(targets: list[str], gpu_name: str, out: Path | None, as_json: bool) -> None:
    from powerstudy.simulation.gpus import find_gpu
    from powerstudy.simulation.launches import profile_case, table_of
    from powerstudy.spreadsheets import csv_text
    from powerstudy.workloads.discovery import find_workloads

    if out:
        require_new_file(out)
    gpu, rows, reasons = find_gpu(gpu_name), [], {}
    for case in (case for workload in find_workloads(targets) for case in workload.cases):
        try:
            rows += [
                {"case": case.name, **each.row(gpu, gpu.sm_clock_hz)} for each in profile_case(case, gpu)
            ]
        except WORKLOAD_FAULTS as error:
            reasons[case.name] = describe_exception(error)
    if rows:
        table = table_of(rows)
        print(table.to_json(orient="records", double_precision=15) if as_json else _summary(table))
        if out:
            out.write_bytes(csv_text(table).encode())
    if reasons:
        _report(dict(list(reasons.items())[:-1]))
        raise PowerstudyError("{}: {}".format(*reasons.popitem()))


def _report(reasons: dict[str, str]) -> None:
    """A line for each reason, since a workload's cases mostly fail alike."""
    for reason in dict.fromkeys(reasons.values()):
        first, *others = (case for case in reasons if reasons[case] == reason)
        print(f"not simulated: {first}{f' and {len(others)} more' * bool(others)}: {reason}", file=sys.stderr)


def _summary(table: "pd.DataFrame") -> str:
    """A line for each kernel of each case."""
    table = table.assign(dram_bytes=table["dram_read_bytes"] + table["dram_write_bytes"])
    kernels = table.groupby(["case", "kernel"], sort=False)
    shown = kernels.size().to_frame("launches")
    for name, (heading, factor, style) in _SHOWN.items():
        shown[heading] = (kernels[name].sum() * factor).map(f"{{:{style}}}".format)
    shown["limited by"] = table.loc[kernels["time_s"].idxmax(), "bottleneck"].to_numpy()
    return f"Simulated, not measured:\n{shown.reset_index().to_string(index=False)}"
