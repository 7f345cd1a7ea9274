"""Stands in for a script's benchmarking. Each timed call runs once, and takes its simulated time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import torch
import triton.testing

from powerstudy.prediction.scripts.launches import Launches

_REPORT_OPTIONS = ("show_plots", "print_data", "save_path", "diff_col", "save_precision", "return_df")


def install(launches: Launches, stopped: Callable[[BaseException], None]) -> None:
    def do_bench(
        fn: Callable[[], object],
        *positional: Any,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        **_: object,
    ) -> Any:
        quantiles = quantiles or next((each for each in positional if _lists_numbers(each)), None)
        started_s, launches.is_timed = launches.elapsed_s, True
        try:
            fn()
        finally:
            launches.is_timed = False
        time_ms = _milliseconds(launches.elapsed_s - started_s)
        if quantiles and len(quantiles) > 1:
            return [time_ms] * len(quantiles)
        return [time_ms] if return_mode == "all" and not quantiles else time_ms

    class Event:
        def __init__(self, *_: object, **__: object) -> None:
            self.record()

        def record(self, stream: object = None) -> None:
            self.time_s = launches.elapsed_s

        def elapsed_time(self, later: "Event") -> float:
            return _milliseconds(later.time_s - self.time_s)

        def synchronize(self, stream: object = None) -> bool:
            return True

        query = wait = synchronize

    def sweep(mark: Any, *_: object, **options: Any) -> Any:
        """Draws and saves nothing, so that simulated figures never replace measured ones."""
        return_df = options.get("return_df")
        options = {name: value for name, value in options.items() if name not in _REPORT_OPTIONS}
        is_single = isinstance(mark.benchmarks, triton.testing.Benchmark)
        tables = [
            _sweep(mark.fn, each, options, stopped)
            for each in ([mark.benchmarks] if is_single else mark.benchmarks)
        ]
        return (tables[0] if is_single else tables) if return_df else None

    triton.testing.do_bench = triton.testing.do_bench_cudagraph = do_bench
    triton.testing.Mark.run = sweep
    torch.cuda.Event = torch.Event = Event  # type: ignore[misc,assignment]


def _lists_numbers(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, float) for each in value)


def _milliseconds(time_s: float) -> float:
    """What launched no Triton kernel has no known time."""
    return 1e3 * time_s if time_s > 0 else math.nan


def _sweep(
    function: Any, bench: Any, options: dict[str, Any], stopped: Callable[[BaseException], None]
) -> pd.DataFrame:
    rows = []
    for values in bench.x_vals:
        spread = values if isinstance(values, list | tuple) else [values] * len(bench.x_names)
        point = dict(zip(bench.x_names, spread, strict=True))
        rows.append(dict(point))
        for line, name in zip(bench.line_vals, bench.line_names, strict=True):
            try:
                result = function(**point, **{bench.line_arg: line}, **bench.args, **options)
            except Exception as error:
                stopped(error)
            else:
                rows[-1][f"{name} ({bench.ylabel})"] = (
                    result[0] if isinstance(result, list | tuple) else result
                )
    return pd.DataFrame(rows)
