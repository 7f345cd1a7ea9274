"""Executes kernels in full and compares them with torch: the suite, the language, and random programs.

python -m benchmarks.simulator_semantics [--targets 90 80 86 89] [--seeds 200]
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
import triton

from powerstudy import PowerstudyError, Skip
from powerstudy.errors import describe_exception
from powerstudy.simulator.host import watched
from powerstudy.simulator.session import execute
from powerstudy.workloads import Case
from powerstudy.workloads.checking import expected_outputs, relative_error, worst_error
from powerstudy.workloads.discovery import suite
from tests.simulator.language import PROGRAMS, assert_computes
from tests.simulator.library_styles import STYLES
from tests.simulator.random_programs import random_program
from tests.simulator.strangers import TOLERANCE


def check_case(case: Case, arch: int) -> None:
    work = case.build("cpu")
    expected = expected_outputs(work)
    try:
        with watched(lambda tensor: tensor):
            output = execute(work.launch, arch)
    except PowerstudyError as error:
        raise Skip if "torch operation" in str(error) else error from None
    assert worst_error(output, expected) <= work.tolerance


def check_stranger(name: str, arch: int) -> None:
    launch, expected = STYLES[name](1)
    assert relative_error(execute(launch, arch), expected) < TOLERANCE


def check_random(seed: int, folder: Path, arch: int) -> None:
    launch, outputs, expected = random_program(seed, folder)
    execute(launch, arch)
    assert all(map(torch.equal, outputs, expected))


def checks(arch: int, seeds: int, folder: Path) -> Iterator[tuple[str, dict[str, Callable[[int], None]]]]:
    if arch == 90:
        yield "suite", {case.name: partial(check_case, case) for each in suite() for case in each.checks}
    yield (
        "language",
        {name: partial(assert_computes, name) for name, (_, oldest) in PROGRAMS.items() if oldest <= arch},
    )
    yield "other styles", {name: partial(check_stranger, name) for name in STYLES}
    yield "random", {f"seed {seed}": partial(check_random, seed, folder) for seed in range(seeds)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, nargs="+", default=[90, 80, 86, 89])
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for arch in options.targets:
            for group, members in checks(arch, options.seeds, Path(folder)):
                equal, failures = 0, []
                for name, check in members.items():
                    torch.manual_seed(0)
                    try:
                        check(arch)
                        equal += 1
                    except Skip:
                        pass
                    except (AssertionError, PowerstudyError) as error:
                        failures.append(f"  {name}: {describe_exception(error)}")
                total = equal + len(failures)
                print(
                    f"Triton {triton.__version__}, sm_{arch}, {group}: {equal} of {total} equal", flush=True
                )
                print(*failures, sep="\n", end="\n" * bool(failures))


if __name__ == "__main__":
    main()
