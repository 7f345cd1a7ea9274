"""`analyze`: models, findings and a report, from studies or from any table."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from powerstudy.errors import require_room_to_draw


def run(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="[STUDY... | FILE]",
            help="A study's folder or shipped name, several to compare, or a CSV, Parquet or xlsx table. "
            "Default: h100.",
            show_default=False,
        ),
    ] = None,
    out: Annotated[Path, Option(help="The report's folder: new, empty, or an earlier report.")] = Path(
        "report"
    ),
    target: Annotated[
        str | None, Option(help="The column to predict. For a study: power_w (default) or energy_j.")
    ] = None,
    group: Annotated[str | None, Option(help="The column whose values are held out whole.")] = None,
    ignore: Annotated[list[str] | None, Option(help="A column to keep from the models; repeatable.")] = None,
    folds: Annotated[
        int | None, Option(help="How many folds. Default: 10, or one per group if fewer.")
    ] = None,
    all_figures: Annotated[
        bool, Option("--all-figures", help="Write SVG and PDF for every metric, not only the leading ones.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the findings and scores as JSON.")] = False,
) -> None:
    """Compare power models on a study or a table, and write a report. Needs no GPU."""
    from powerstudy.analysis.report_folder import check_report_folder

    check_report_folder(out)
    require_room_to_draw()
    from powerstudy.analysis import analyze

    def progress(stage: str) -> None:
        print(stage, file=sys.stderr)

    findings = analyze(sources or "h100", target, group, ignore, folds=folds, progress=progress)
    for note in findings.problem.notes:
        progress(note)
    for column, reason in findings.problem.excluded.itertuples(index=False):
        progress(f"Left out {column!r}: {reason}")
    progress("Writing the report")
    page = findings.write_report(out, all_figures=all_figures)
    if as_json:
        tables: dict[str, object] = {
            name: json.loads(findings[name].to_json(orient="records")) if name in findings else []
            for name in ("scores", "excluded")
        }
        print(json.dumps({"report": str(page), "findings": findings.summary, **tables}, indent=2))
    else:
        print(*findings.summary, f"Report: {page}", sep="\n")
