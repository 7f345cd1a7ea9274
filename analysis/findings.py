"""The result of `analyze`."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from powerstudy.analysis.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """Tables, each also an attribute (`findings.scores`), and the sentences that sum them up.

    A table whose data is absent is left out. docs/analysing.md lists them.
    """

    problem: Problem
    folds: int
    tables: dict[str, pd.DataFrame]
    # The sentences under each heading.
    topics: dict[str, list[str]]

    @property
    def summary(self) -> list[str]:
        return [sentence for sentences in self.topics.values() for sentence in sentences]

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tables

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables: dict[str, pd.DataFrame] = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"These findings have no table {name!r}, only {', '.join(tables)}.")
        return tables[name]

    def __repr__(self) -> str:
        return "\n".join([*self.summary, f"Tables: {', '.join(self.tables)}."])

    def write_report(self, folder: str | Path, *, all_figures: bool = False) -> Path:
        """Write into a new folder or over an earlier report, and give the page's path."""
        from powerstudy.analysis.report import write_report

        return write_report(self, Path(folder), all_figures=all_figures)
