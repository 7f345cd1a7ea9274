"""Stands in for the profilers that a script starts. They would find no GPU, so they record nothing."""

import sys
from types import SimpleNamespace

import torch
import triton

from powerstudy.prediction.scripts.idle import Idle


def install() -> None:
    for module, names in {
        torch.profiler: ("profile",),
        torch.autograd.profiler: ("profile", "emit_nvtx"),
        torch.cuda: ("cudart",),
        torch.cuda.profiler: ("start", "stop", "profile"),
        torch.cuda.nvtx: ("range", "range_push", "range_pop", "range_start", "range_end", "mark"),
    }.items():
        vars(module).update(dict.fromkeys(names, Idle))
    viewer = SimpleNamespace(parse=lambda *_, **__: (Idle(), Idle()), print_tree=Idle)
    proton = Idle()
    vars(proton).update(viewer=viewer)
    vars(triton)["profiler"] = proton
    sys.modules.update({"triton.profiler": proton, "triton.profiler.viewer": viewer})  # type: ignore[dict-item]
