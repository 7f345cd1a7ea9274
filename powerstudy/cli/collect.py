import dataclasses
import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerstudy.errors import PowerstudyError

if TYPE_CHECKING:
    from powerstudy.collection.run import Summary

SHOWN_REASONS = 20


def run(
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FAMILY | FILE.py | FOLDER]...", help="What to measure. Default: the suite."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The study's folder. An unfinished one is resumed.")
    ] = None,
    list_only: Annotated[
        bool, typer.Option("--list", help="Show the families, and measure nothing.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Take 40 cases that span the families.")] = False,
    repeats: Annotated[int, typer.Option(help="How often to measure each case's power.")] = 1,
    counters: Annotated[bool, typer.Option(help="Take hardware counters from ncu.")] = True,
    simulate: Annotated[bool, typer.Option(help="Add the simulator's columns.")] = True,
    devices: Annotated[str, typer.Option(help="`all`, or CUDA's numbers such as 0,2.")] = "0",
    scheduler: Annotated[str | None, typer.Option(help="Run on the Dask cluster at this address.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds after which a case counts as hung.")] = 180.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Measure workloads on a GPU, into a study."""
    if list_only:
        _list_families(targets or [], quick, as_json)
        return
    if out is None:
        raise PowerstudyError("collect needs a folder for the study.\nPass --out STUDY.")
    from powerstudy.cli.progress import shown_progress
    from powerstudy.collection.run import collect

    with shown_progress() as show:
        summary = collect(
            targets or [],
            out=out,
            quick=quick,
            repeats=repeats,
            counters=counters,
            simulate=simulate,
            devices=devices,
            scheduler=scheduler,
            timeout_s=timeout,
            on_progress=show,
        )
    print(json.dumps(dataclasses.asdict(summary), indent=2) if as_json else _describe(summary))
    if not summary.measured:
        raise PowerstudyError("No case could be measured.\nMend the causes above, and run the command again.")


def _list_families(targets: list[str], quick: bool, as_json: bool) -> None:
    from powerstudy.collection.plan import choose_cases, list_families
    from powerstudy.workloads.discovery import find_workloads

    families = list_families(choose_cases(find_workloads(targets), quick))
    if as_json:
        print(json.dumps(families, indent=2))
        return
    width = max(len(family["family"]) for family in families)
    for family in families:
        role = family["role"] + ", reserved" * family["reserved"]
        print(f"{family['family']:{width}}  {role:21} {family['cases']:4}  {' '.join(family['workloads'])}")
    print(f"{len(families)} families, {sum(family['cases'] for family in families)} cases")


def _describe(summary: "Summary") -> str:
    lines = []
    for status in ("failed", "skipped", "incomplete"):
        reasons = list(getattr(summary, status).items())
        lines += [f"{status}: {case}: {reason}" for case, reason in reasons[:SHOWN_REASONS]]
        if len(reasons) > SHOWN_REASONS:
            lines.append(f"{status}: {len(reasons) - SHOWN_REASONS} more, which --json lists")
    for reason, count in Counter(summary.unsimulated.values()).most_common(SHOWN_REASONS):
        lines.append(f"not simulated, {count} of the cases: {reason.partition('. ')[0]}")
    lines.append(
        f"{summary.study} holds {summary.measured} of {summary.cases} cases, "
        f"{summary.counted} with counters. This run took {summary.wall_s:.0f} s."
    )
    return "\n".join(lines)
