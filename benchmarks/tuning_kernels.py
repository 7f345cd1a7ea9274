"""Five kernels with 20 or more configs each, for `tuning_energy.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import torch
import triton
import triton.language as tl

from powerstudy.simulator.capture import capture
from powerstudy.triton_kernels.inputs import Inputs


@triton.jit
def gated_product_kernel(a, b, out, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    inner, total = tl.arange(0, 64), tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, n, 64):
        left = tl.load(a + rows * n + start + inner[None, :])
        total = tl.dot(left, tl.load(b + (start + inner[:, None]) * n + columns), total)
    tl.store(out + rows * n + columns, total * tl.sigmoid(total))


@triton.jit
def relu_attention_kernel(q, k, v, out, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    head, axes = tl.program_id(1) * n * 64, tl.arange(0, 64)[None, :]
    mine = head + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * 64 + axes
    queries, total = tl.load(q + mine), tl.zeros((ROWS, 64), tl.float32)
    for start in range(0, n, COLUMNS):
        theirs = head + (start + tl.arange(0, COLUMNS))[:, None] * 64 + axes
        weights = tl.maximum(tl.dot(queries, tl.load(k + theirs).T), 0) / n
        total = tl.dot(weights.to(tl.float16), tl.load(v + theirs), total)
    tl.store(out + mine, total)


@triton.jit
def column_norms_kernel(x, out, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, n, ROWS):
        tile = tl.load(x + (start + tl.arange(0, ROWS))[:, None] * n + columns[None, :])
        total += tile * tile
    tl.store(out + columns, tl.sqrt(tl.sum(total, 0)))


@triton.jit
def box_blur_kernel(image, out, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    columns = (tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for tap in tl.static_range(25):
        total += tl.load(image + (rows + tap // 5) * (n + 16) + columns + tap % 5)
    tl.store(out + rows * n + columns, total / 25)


@triton.jit
def density_kernel(points, out, n, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    mine, total = tl.load(points + rows)[:, None], tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, n, COLUMNS):
        apart = mine - tl.load(points + start + tl.arange(0, COLUMNS))[None, :]
        total += tl.exp2(-apart * apart)
    tl.store(out + rows, tl.sum(total, 1))


@dataclass(frozen=True)
class Tunable:
    kernel: object
    configs: list
    n: int
    # From a source of normal values and n; and from n and a config's rows and columns.
    tensors: Callable
    grid: Callable

    def arguments(self, device):
        return *self.tensors(Inputs(device).normal, self.n), self.n

    def launch(self, kernel, arguments, **config):
        return kernel[lambda meta: self.grid(self.n, meta["ROWS"], meta["COLUMNS"])](*arguments, **config)

    def launches(self, arguments):
        return [partial(self.launch, self.kernel, arguments, **each.all_kwargs()) for each in self.configs]


def _configs(tiles, warps, stages=(3,)):
    return [
        triton.Config({"ROWS": rows, "COLUMNS": columns}, num_warps=count, num_stages=depth)
        for (rows, columns), count, depth in product(tiles, warps, stages)
    ]


TUNABLES = {
    "gated_product": Tunable(
        gated_product_kernel,
        _configs([(64, 64), (64, 128), (128, 64), (128, 128), (64, 256)], (4, 8), (3, 4)),
        2048,
        lambda normal, n: [normal(n, n, dtype=torch.float16, std=0.2) for _ in range(3)],
        lambda n, rows, columns: (n // rows, n // columns),
    ),
    "relu_attention": Tunable(
        relu_attention_kernel,
        _configs([(64, 32), (64, 64), (64, 128), (128, 32), (128, 64)], (4, 8), (2, 3)),
        2048,
        lambda normal, n: [normal(16, n, 64, dtype=torch.float16) for _ in range(4)],
        lambda n, rows, columns: (n // rows, 16),
    ),
    "column_norms": Tunable(
        column_norms_kernel,
        _configs(list(product((32, 128), (8, 16, 32, 64))), (2, 4, 8)),
        8192,
        lambda normal, n: [normal(n, n), normal(n)],
        lambda n, rows, columns: (n // columns,),
    ),
    "box_blur": Tunable(
        box_blur_kernel,
        _configs([(1, 256), (1, 1024), (4, 64), (4, 256), (16, 32), (16, 128), (32, 32)], (2, 4, 8)),
        4096,
        lambda normal, n: [normal(n + 4, n + 16), normal(n, n)],
        lambda n, rows, columns: (n // rows, n // columns),
    ),
    "density": Tunable(
        density_kernel,
        _configs([(16, 32), (16, 128), (32, 32), (32, 128), (64, 16), (64, 64), (128, 16)], (2, 4, 8)),
        2**15,
        lambda normal, n: [normal(n), normal(n)],
        lambda n, rows, columns: (n // rows,),
    ),
}


def compile_ahead(name, number, arch):
    tunable = TUNABLES[name]
    with capture(arch):
        tunable.launches(tunable.arguments("meta"))[number]()
