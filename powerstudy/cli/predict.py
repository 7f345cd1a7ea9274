import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerstudy.errors import WORKLOAD_FAULTS, PowerstudyError, describe_exception, require_new_file

if TYPE_CHECKING:
    from powerstudy.prediction import Prediction


def run(
    target: Annotated[
        str,
        typer.Argument(
            metavar="FILE.py | PROFILE | FAMILY",
            help="A Triton script, a file of workloads, an ncu profile, or a family of the suite.",
        ),
    ],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGUMENTS]", help="A script's own arguments.")
    ] = None,
    gpu: Annotated[
        list[str] | None,
        typer.Option(
            help="A study's name or folder; several are compared. Default: h100, or a profile's own."
        ),
    ] = None,
    html: Annotated[Path | None, typer.Option(help="A new HTML file for the prediction.")] = None,
    max_energy: Annotated[
        str | None, typer.Option(metavar="JOULES", help="Exit with 1 if a total is above this, such as 20mJ.")
    ] = None,
    max_power: Annotated[
        str | None, typer.Option(metavar="WATTS", help="Exit with 1 if a launch draws more than this.")
    ] = None,
    lines: Annotated[int, typer.Option(min=0, help="How many source lines to show for each kernel.")] = 6,
    details: Annotated[bool, typer.Option("--details", help="Show each of many cases in full.")] = False,
    timeout: Annotated[float, typer.Option(help="Seconds after which a script is stopped.")] = 900.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the predictions as JSON.")] = False,
) -> None:
    """Predict power, time and energy, without running on a GPU."""
    from powerstudy.prediction.budgets import Budget
    from powerstudy.prediction.views import page, tables, text

    budget = Budget.parse(max_energy, max_power)
    if html:
        require_new_file(html)
    # What users' code prints is not the result.
    with redirect_stdout(sys.stderr):
        predictions, reasons = _predict_all(target, gpu or (None,), arguments or [], timeout)
    if html and predictions:
        page.write_page(predictions, html)
        print(f"Page: {html}", file=sys.stderr)
    if as_json and predictions:
        fronts = tables.overview(predictions)["pareto"]
        described = [
            each.to_dict(lines=lines > 0) | {"pareto": front}
            for each, front in zip(predictions, fronts, strict=True)
        ]
        print(json.dumps(described))
    elif predictions:
        print(text.as_text(predictions, lines, details))
    excesses = budget.excesses(predictions)
    for message in (*reasons[: None if excesses else -1], *(f"over budget: {each}" for each in excesses)):
        print(message, file=sys.stderr)
    if excesses:
        raise typer.Exit(1)
    if reasons:
        raise PowerstudyError(reasons[-1])
    if budget != Budget() and any(each.not_predicted for each in predictions):
        raise PowerstudyError(
            "The budget is unchecked, since some launches were not predicted.\nFix the causes above."
        )


def _predict_all(
    target: str, gpus: Sequence[str | None], arguments: list[str], timeout_s: float
) -> tuple[list["Prediction"], list[str]]:
    """Each case on each GPU, and the reason for each that failed."""
    from dataclasses import replace

    from powerstudy.prediction import predict_each

    by_gpu = {gpu: predict_each(target, gpu, arguments=arguments, timeout_s=timeout_s) for gpu in gpus}
    names = list(next(iter(by_gpu.values())))
    predictions, reasons = [], dict[str, str]()
    for name in names:
        for gpu, jobs in by_gpu.items():
            try:
                # As the user named it, since two folders may end alike.
                predictions.append(replace(jobs[name](), gpu=str(gpu)) if len(by_gpu) > 1 else jobs[name]())
            except WORKLOAD_FAULTS as error:
                reason = str(error) if isinstance(error, PowerstudyError) else describe_exception(error)
                reasons.setdefault(
                    reason, reason if len(names) == 1 else f"{name} was not predicted: {reason}"
                )
    return predictions, list(reasons.values())
