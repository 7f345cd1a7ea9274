"""CPU time and memory of `simulate` on every Triton case of the suite, and on growing grids.

python -m benchmarks.simulator_speed [FAMILY...]

Compiling and disassembling are done beforehand. Linux only, for the peak of memory.
"""

import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch

from powerstudy import PowerstudyError, Skip, simulate
from powerstudy.simulator.capture import capture
from powerstudy.simulator.host import watched
from powerstudy.simulator.sass import disassemble
from powerstudy.workloads.discovery import find_workloads
from tests.simulator.kernels import HOPPER, chain, copy, matmul, meta

half = partial(meta, dtype=torch.float16)
GRIDS = {
    "copy": lambda blocks: copy(meta(1024 * blocks), meta(1024 * blocks)),
    "arithmetic": lambda blocks: chain(blocks, 50, x=meta(128 * blocks)),
    "long loops": lambda blocks: chain(blocks, 1000, x=meta(128 * blocks)),
    "matmul": lambda blocks: matmul(half(16 * blocks, 1024), half(1024, 1024), half(16 * blocks, 1024)),
}
SIZES = (120, 1_200, 12_000, 120_000)


def resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def cost(launch: Callable[[], object]) -> dict[str, float]:
    with capture() as launches, watched(lambda tensor: tensor):
        launch()
    for each in launches:
        disassemble(each.cubin)
    Path("/proc/self/clear_refs").write_text("5")
    before, started_s = resident_bytes("VmRSS"), time.process_time()
    count = len(simulate(launch, HOPPER))
    spent_s = time.process_time() - started_s
    return {
        "s a launch": spent_s / count,
        "s a case": spent_s,
        "MB": (resident_bytes("VmHWM") - before) / 1e6,
    }


def main() -> None:
    torch.set_num_threads(1)
    for name, build in GRIDS.items():
        times_s = {blocks: min(cost(build(blocks))["s a case"] for _ in range(5)) for blocks in SIZES}
        print(name, *(f"{blocks:,} blocks {time_s:.3f} s" for blocks, time_s in times_s.items()), sep="; ")
    costs = {}
    for case in (case for each in find_workloads(sys.argv[1:]) for case in each.cases):
        try:
            costs[case.name] = cost(case.build("cpu").launch)
        except Skip:
            pass
        except PowerstudyError as error:
            if "torch operation" not in str(error):
                raise
    table = pd.DataFrame(costs).T
    print(table.describe(percentiles=[0.5, 0.9]).round(2).to_string())
    for column in table:
        print(table.nlargest(5, column).round(2).to_string())


if __name__ == "__main__":
    main()
