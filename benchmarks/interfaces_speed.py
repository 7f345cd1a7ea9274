"""Wall time of each command and public function that needs no GPU, on a small and a large input.

    python benchmarks/interfaces_speed.py [NAME ...]

A command's time is that of a new process, with the compilers' caches warm. A function's is that of its second
call in one process. `analyze` and `read` of large inputs have benchmarks of their own.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import readers_speed

import powerstudy
from powerstudy.workloads.discovery import find_workloads

ROOT = Path(__file__).parents[1]
QUICK_STUDY = ROOT / "tests/studies/format_1"
RECORDINGS = ROOT / "tests/recordings"
SMALL_PROFILE, LARGE_PROFILE = RECORDINGS / "ncu_full.csv", "launches.csv"
PROFILE_COPIES = 100


def write_large_inputs(folder: Path) -> None:
    header, units, *launches = (ROOT / "benchmarks/h100_prediction/operators.csv").read_text().splitlines()
    rows = (f'"{number}",{line.partition(",")[2]}' for number, line in enumerate(launches * PROFILE_COPIES))
    (folder / LARGE_PROFILE).write_text("\n".join([header, units, *rows, ""]))
    readers_speed.generate(readers_speed.KINDS["smi-query"], 1.0, folder / "long.log")


def jobs(folder: Path) -> dict[str, tuple[Callable[[], object], ...]]:
    def command(*words: object) -> Callable[[], object]:
        line = [sys.executable, "-m", "powerstudy", *map(str, words)]
        return partial(subprocess.run, line, cwd=folder, check=True, capture_output=True)

    def launch_of(family: str, choose: Callable[..., object]) -> Callable[[], object]:
        return choose((case.build("cpu") for case in find_workloads([family])[0].cases), key=flops).launch

    def flops(work: powerstudy.Work) -> float:
        return work.flops

    launches = [launch_of("softmax", min), launch_of("flash_attention", max)]
    joined = [RECORDINGS / "overlap_trace.json.gz", RECORDINGS / "overlap_smi.csv"]
    profiles = [SMALL_PROFILE, folder / LARGE_PROFILE]
    return {
        "--help": (command("--help"),),
        "collect --list": (command("collect", "--list"),),
        "export": tuple(command("export", study) for study in (QUICK_STUDY, "h200")),
        "import LOG": tuple(command("import", log, "--out", "out") for log in (joined[1], "long.log")),
        "import TRACE LOG": (command("import", *joined, "--out", "out"),),
        "simulate FAMILY": tuple(command("simulate", family) for family in ("relu", "flash_attention")),
        "predict FILE.py": tuple(
            command("predict", ROOT / file)
            for file in ("examples/vector_add.py", "benchmarks/prediction_kernels.py")
        ),
        "predict PROFILE": tuple(command("predict", profile) for profile in profiles),
        "analyze": tuple(command("analyze", study, "--out", "out") for study in (QUICK_STUDY, "h200")),
        "load()": tuple(lambda study=study: powerstudy.load(study).cases for study in (QUICK_STUDY, "h200")),
        "read()": tuple(partial(powerstudy.read, profile) for profile in profiles),
        "simulate()": tuple(partial(powerstudy.simulate, launch) for launch in launches),
        "predict(launch)": tuple(partial(powerstudy.predict, launch) for launch in launches),
        "predict(path)": tuple(partial(powerstudy.predict, profile) for profile in profiles),
        "analyze()": tuple(partial(powerstudy.analyze, study) for study in (QUICK_STUDY, "h200")),
    }


def second_time_s(job: Callable[[], object], folder: Path) -> float:
    for _ in range(2):
        shutil.rmtree(folder / "out", ignore_errors=True)
        started_s = time.perf_counter()
        job()
    return time.perf_counter() - started_s


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        write_large_inputs(folder := Path(scratch))
        times_s = {
            name: dict(
                zip(("small_s", "large_s"), (second_time_s(job, folder) for job in sizes), strict=False)
            )
            for name, sizes in jobs(folder).items()
            if name in names or not names
        }
    print(pd.DataFrame.from_dict(times_s, orient="index").round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main(sys.argv[1:])
