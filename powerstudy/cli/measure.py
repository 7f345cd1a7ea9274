import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from powerstudy.errors import require_new_file, require_room_to_draw

if TYPE_CHECKING:
    from powerstudy.recording.recorder import Recording


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Any program, with its arguments.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A new CSV file for the trace, written as it grows.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="A new HTML file for a plot of the trace.")] = None,
    devices: Annotated[str | None, typer.Option(help="CUDA's numbers such as 0,2. Default: all.")] = None,
    meter: Annotated[str | None, typer.Option(metavar="PORT", help="A Watts Up meter's serial port.")] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as a last line of JSON on stdout.")
    ] = False,
) -> None:
    """Run a command, and report the energy that it took."""
    from powerstudy.recording.command import exit_like, run_command
    from powerstudy.recording.recorder import record

    if html:
        require_new_file(html)
        require_room_to_draw()
    with record(out, devices=devices, meter=meter) as recording:
        status = run_command(command)
    if as_json:
        print(json.dumps({**recording.as_dict(), "exit_status": status}), flush=True)
    else:
        # As `time` does, since stdout is the command's.
        print(_describe(recording), file=sys.stderr, flush=True)
    if html:
        recording.plot(html, shlex.join(command))
    exit_like(status)


def _describe(recording: "Recording") -> str:
    lines = [f"time  {recording.time_s:,.2f} s"]
    for label, device in recording.devices.items():
        parts = ["energy unknown"]
        if device.energy_j is not None:
            parts = [
                f"{device.energy_j:,.1f} J",
                f"mean {device.mean_power_w:.1f} W",
                f"peak {device.peak_power_w:.1f} W",
            ]
        if device.peak_temperature_c is not None:
            parts.append(f"up to {device.peak_temperature_c:.0f} C")
        caveat = "; the run was too short for it" * device.too_short
        lines.append(f"{label:5} {', '.join(parts)} ({device.sensor}{caveat})")
    if sum(label.startswith("gpu") for label in recording.devices) > 1 and recording.energy_j:
        lines.append(f"GPUs  {recording.energy_j:,.1f} J, mean {recording.mean_power_w:.1f} W")
    return "\n".join(lines)
