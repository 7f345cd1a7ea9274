"""Profiles a program as users do: with `--set full`, and ncu's default of cold caches."""

import os
import subprocess
import sys
from pathlib import Path

from powerstudy.profiler.ncu import find_ncu

OPTIONS = "--set full --clock-control none --profile-from-start off --nvtx --csv --page raw -f"


def profile_script(stem: Path, *script: object) -> None:
    """Writes STEM.ncu-rep and STEM.csv, of what follows `torch.cuda.profiler.start()`."""
    files = ["--export", stem.with_suffix(".ncu-rep"), "--log-file", stem.with_suffix(".csv")]
    command = [find_ncu(), *OPTIONS.split(), *files, sys.executable, *script]
    subprocess.run(list(map(str, command)), env={**os.environ, "LC_ALL": "C"}, check=True)
