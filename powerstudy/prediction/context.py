"""The study that launches are being captured for, by which `autotune` chooses meanwhile."""

from contextvars import ContextVar
from pathlib import Path

from powerstudy.studies import Study

PREDICTING_FOR: ContextVar[Path | Study | None] = ContextVar("PREDICTING_FOR", default=None)
