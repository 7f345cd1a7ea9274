"""Finds, for each row of power, the launches of a profile that it belongs to."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from powerstudy.importing.averaging import SAME_TIME_RATIO, SHAPE_COLUMNS
from powerstudy.importing.sources import Unmatched
from powerstudy.kernel_names import match_names

Positions = NDArray[np.intp]
_COLUMNS = ("kernel", "file", "time_s", "kernel_id", "launch_id", *SHAPE_COLUMNS)


class Matching(NamedTuple):
    # Rows and launches with the same number belong together; NaN for those without a partner.
    group_of_row: NDArray[np.float64]
    group_of_launch: NDArray[np.float64]
    unmatched_rows: list[Unmatched]


class _Side:
    """The columns that tell launches apart, as arrays: there may be thousands of kernels to go through."""

    def __init__(self, table: pd.DataFrame) -> None:
        known = table.reindex(columns=list(_COLUMNS))
        self.kernel, self.file = known["kernel"].to_numpy(object), known["file"].to_numpy(object)
        self.time_s = known["time_s"].to_numpy(float)
        ids = (
            pd.to_numeric(known[name], errors="coerce").to_numpy(float) for name in ("launch_id", "kernel_id")
        )
        self.id = np.fmax(*ids)
        self.shape = known[list(SHAPE_COLUMNS)].to_numpy(float)
        self.of_kernel: dict[Any, Any] = known.groupby("kernel", sort=False).indices

    def is_uniform(self, chosen: Positions) -> bool:
        """Whether these seem to be the same work. A first launch is often slow, so a few may stand out."""
        shapes, times_s = np.nan_to_num(self.shape[chosen]), self.time_s[chosen]
        times_s = np.sort(times_s[times_s > 0])
        spared = len(times_s) // 5
        return bool((shapes == shapes[0]).all()) and (
            not len(times_s) or times_s[-1 - spared] <= SAME_TIME_RATIO * times_s[spared]
        )


def match_launches(power: pd.DataFrame, profile: pd.DataFrame) -> Matching:
    """Both tables have `kernel` and `file`."""
    rows, launches = _Side(power), _Side(profile)
    matching = Matching(np.full(len(power), np.nan), np.full(len(profile), np.nan), [])
    fitting = match_names(rows.of_kernel, launches.of_kernel)
    rows_of_kernels = defaultdict(list)
    for name, own in rows.of_kernel.items():
        rows_of_kernels[tuple(fitting.get(name, ()))].extend(own)
    candidates = []
    for kernels, members in rows_of_kernels.items():
        if kernels:
            offered = np.concatenate([launches.of_kernel[kernel] for kernel in kernels])
            candidates.append((np.sort(members), np.sort(offered)))
        else:
            _give_up(matching, rows, np.sort(members), "no profile has a kernel of this name")
    # Otherwise the table just numbers its rows.
    has_ncus_ids = all(np.isin(rows.id[own], launches.id[offered]).all() for own, offered in candidates)
    for own, offered in candidates:
        for shaped_rows, shaped_launches in _split_by_shape(rows, own, launches, offered):
            pairs = _pair(rows, shaped_rows, launches, shaped_launches, has_ncus_ids)
            if isinstance(pairs, str):
                _give_up(matching, rows, shaped_rows, pairs)
                continue
            for paired_rows, paired_launches in pairs:
                matching.group_of_row[paired_rows] = matching.group_of_launch[paired_launches] = paired_rows[
                    0
                ]
    return matching


def _give_up(matching: Matching, rows: _Side, own: Positions, reason: str) -> None:
    named = dict.fromkeys(zip(rows.file[own], rows.kernel[own], strict=True))
    matching.unmatched_rows.extend(Unmatched(file, kernel, reason) for file, kernel in named)


def _split_by_shape(
    rows: _Side, own: Positions, launches: _Side, offered: Positions
) -> list[tuple[Positions, Positions]]:
    known = ~np.isnan(rows.shape[own]).any(axis=0) & ~np.isnan(launches.shape[offered]).any(axis=0)
    # A table's `Thread Count` is as often a block's as the launch's, so it decides only as a last resort.
    known[-1] &= not known[:-1].any()
    parts: dict[bytes, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, positions, index in ((rows, own, 0), (launches, offered, 1)):
        for position, shape in zip(positions.tolist(), side.shape[positions][:, known], strict=True):
            parts[shape.tobytes()][index].append(position)
    # A lone row's name decides, unless it gives the whole shape, as a trace does.
    may_ignore = known[-1] or (len(own) == 1 and not known[1])
    if may_ignore and not any(all(part) for part in parts.values()):
        return [(own, offered)]
    return [(np.array(part[0]), np.array(part[1], np.intp)) for part in parts.values() if part[0]]


def _pair(
    rows: _Side, own: Positions, launches: _Side, offered: Positions, has_ncus_ids: bool
) -> list[tuple[Positions, Positions]] | str:
    """Groups of rows, each with its launches; or why that cannot be told."""
    if not len(offered):
        return "the profile has it only with other numbers of blocks or threads"
    kernel_count = len(set(launches.kernel[offered]))
    if len(own) == 1 and kernel_count == 1:
        return [(own, offered)]
    files = [offered[launches.file[offered] == file] for file in dict.fromkeys(launches.file[offered])]
    ids = rows.id[own]
    has_ids = len(set(ids)) == len(ids) and not np.isnan(ids).any()
    if has_ids and has_ncus_ids and all(np.isin(ids, launches.id[file]).all() for file in files):
        by_id = pd.Series(offered).groupby(launches.id[offered]).indices
        return [(own[[index]], offered[by_id[number]]) for index, number in enumerate(ids)]
    if all(len(file) == len(own) for file in files):
        ordered = own[np.argsort(ids)] if has_ids else own
        return list(zip(ordered[:, None], np.column_stack(files), strict=True))
    if kernel_count > 1:
        return f"the name is ambiguous: it fits {kernel_count} kernels; write it with its template arguments"
    if launches.is_uniform(offered) and rows.is_uniform(own):
        return [(own, offered)]
    return (
        f"it is ambiguous which of its {len(own)} rows of power belongs to which of its "
        f"{len(offered)} launches; "
        "add a column Block Count, or Kernel ID with ncu's IDs"
    )
