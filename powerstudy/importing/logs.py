"""Power logs without kernels: each one's energy, mean, peak and plot."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from powerstudy.importing.sources import Options, Source, choose_device
from powerstudy.kernel_names import make_unique
from powerstudy.readers.content import notify
from powerstudy.traces import summarize, write_plot

_PLOT_SUFFIX = ".power.html"
_GAP_INTERVALS = 20
_GAP_SHARE = 0.02


def plot_logs(logs: Sequence[Source], out: Path | None, options: Options) -> pd.DataFrame:
    """A row per log and device, with `file` and `plot`. `out` is a folder, or one log's `.html` file."""
    folder = out or Path()
    # These names are ours to choose, so a second import of a log, say with --interval, gets a free one.
    taken = (path.name.removesuffix(_PLOT_SUFFIX) for path in folder.glob("*" + _PLOT_SUFFIX))
    stems = make_unique((log.path.stem for log in logs), taken, "-")
    plots = [folder / (stem + _PLOT_SUFFIX) for stem in stems]
    if out and out.suffix.lower() == ".html" and len(logs) == 1:
        plots = [out]
    summaries = []
    for log, plot in zip(logs, plots, strict=True):
        samples = log.table
        if options.device is not None:
            samples = samples[samples["device"] == choose_device(log, options.device)]
        _check_times(samples, log.path)
        plot.parent.mkdir(parents=True, exist_ok=True)
        write_plot(samples, plot, f"Power in {log.path.name}")
        summaries.append(summarize(samples).assign(file=str(log.path), plot=str(plot)))
    return pd.concat(summaries, ignore_index=True)


def _check_times(samples: pd.DataFrame, path: Path) -> None:
    if samples["elapsed_s"].isna().all():
        notify(
            f"{path} has no times, so its energy is unknown. Give the seconds between samples with "
            "--interval."
        )
        return
    known = samples[["elapsed_s", "device", "power_w"]].dropna()
    steps_s = known.groupby("device")["elapsed_s"].diff()
    span_s = known["elapsed_s"].max() - known["elapsed_s"].min()
    if steps_s.max() > max(_GAP_INTERVALS * steps_s[steps_s > 0].median(), _GAP_SHARE * span_s):
        notify(
            f"{path} has no reading for {steps_s.max():g} s before "
            f"{known['elapsed_s'].iloc[int(steps_s.argmax())]:g} s. "
            "The energy assumes a straight line across that gap."
        )
