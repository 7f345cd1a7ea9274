"""Compiles a kernel's configs side by side. Triton's autotuner takes them one by one."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import triton

from powerstudy.simulator.cubin import Cubin
from powerstudy.simulator.sass import disassemble


def compile_all(warm_ups: Iterable[Callable[[], Any]], for_simulator: bool) -> None:
    """Only fills caches, so what fails here fails again in its turn, and is reported there."""
    pending = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        # Triton refuses if the caller is compiling in this way already.
        with suppress(RuntimeError), triton.AsyncCompileMode(threads, ignore_errors=True):
            for warm_up in warm_ups:
                with suppress(Exception):
                    pending.append(warm_up())
        for kernel in pending if for_simulator else ():
            threads.submit(_disassemble, kernel)


def _disassemble(kernel: Any) -> None:
    compiled = kernel.result() if hasattr(kernel, "result") else kernel
    disassemble(Cubin(compiled.name, compiled.asm["cubin"]))
