"""Instructions that only inline PTX, or a rare pattern of Triton's, brings about."""

import math

import pytest
import torch
import triton
import triton.language as tl

from powerstudy import simulate
from powerstudy.simulator.session import execute
from tests.simulator.kernels import HOPPER
from tests.simulator.language import N, draw

CONSTRAINTS = {torch.int32: "r", torch.float32: "f"}
# The byte of the eight that becomes byte `k` of the result.
PERMUTATIONS = {
    "f4e": lambda start, k: start + k,
    "b4e": lambda start, k: (start - k) % 8,
    "rc8": lambda start, k: start,
    "ecl": lambda start, k: start.clamp(min=k),
    "ecr": lambda start, k: start.clamp(max=k),
    "rc16": lambda start, k: start % 2 * 2 + k % 2,
}


@triton.jit
def assembly_kernel(a, b, c, out, TEXT: tl.constexpr, KINDS: tl.constexpr, N: tl.constexpr):
    index = tl.arange(0, N)
    operands = [tl.load(a + index), tl.load(b + index), tl.load(c + index)]
    tl.store(out + index, tl.inline_asm_elementwise(TEXT, KINDS, operands, tl.int32, True, 1))


def assembled(text, a, b, c, arch=90):
    out, kinds = torch.zeros(N, dtype=torch.int32), ",".join(["=r", *[CONSTRAINTS[a.dtype]] * 3])
    execute(lambda: assembly_kernel[(1,)](a, b, c, out, text, kinds, N), arch)
    return out


def extremes(scale):
    values = draw(2, N) * scale
    values[0, :3] = values[1, -3:] = torch.tensor([math.inf, -math.inf, math.nan])
    return values


@pytest.mark.parametrize("mode", PERMUTATIONS)
def test_prmts_modes(mode):
    a, b, selectors = draw(3, N, dtype=torch.int32)
    pool = torch.stack([a, b], 1).view(torch.uint8)
    chosen = torch.stack([PERMUTATIONS[mode](selectors.long() % 4, k) for k in range(4)], 1)

    result = assembled(f"prmt.b32.{mode} $0, $1, $2, $3;", a, b, selectors)

    assert torch.equal(result.view(torch.uint8).view(N, 4), pool.gather(1, chosen))


@pytest.mark.parametrize("arch", [80, 90])
@pytest.mark.parametrize(("name", "dtype"), [("f16", torch.float16), ("bf16", torch.bfloat16)])
def test_satfinite_stops_at_the_largest_number(name, dtype, arch):
    (high, low), largest = extremes(5e4), torch.finfo(dtype).max

    result = assembled(f"cvt.rn.satfinite.{name}x2.f32 $0, $1, $2;", high, low, low, arch)

    expected = torch.stack([low, high], 1).clamp(-largest, largest).to(dtype).flatten()
    torch.testing.assert_close(result.view(dtype), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(("name", "dtype"), [("s8", torch.int8), ("u8", torch.uint8)])
@pytest.mark.parametrize(("rounding", "whole"), [("rni", torch.round), ("rzi", torch.trunc)])
def test_floats_are_packed_into_saturated_bytes(name, dtype, rounding, whole):
    (high, low), limits = extremes(150), torch.iinfo(dtype)
    text = (
        f"{{.reg .s32 a, b; cvt.{rounding}.s32.f32 a, $1; cvt.{rounding}.s32.f32 b, $2; "
        f"cvt.pack.sat.{name}.s32.b32 $0, a, b, 0x0708;}}"
    )

    result = assembled(text, high, low, low).view(dtype).view(N, 4)

    expected = whole(torch.stack([low, high], 1)).nan_to_num().clamp(limits.min, limits.max)
    assert torch.equal(result[:, :2], expected.to(dtype))
    assert result[:, 2:].unique(dim=0).tolist() == [[8, 7]]


@triton.jit
def symmetric_clamp_kernel(x, bounds, out, N: tl.constexpr):
    index = tl.arange(0, N)
    bound = tl.load(bounds + index)
    tl.store(out + index, tl.clamp(tl.load(x + index), -bound, bound))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_symmetric_clamp_keeps_the_sign(dtype):
    x, bounds, out = draw(N, dtype=dtype), draw(N, dtype=dtype).abs(), torch.zeros(N, dtype=dtype)

    execute(lambda: symmetric_clamp_kernel[(1,)](x, bounds, out, N))

    assert torch.equal(out, x.clamp(-bounds, bounds))


@pytest.mark.parametrize("arch", [86, 90])
def test_xorsign_on_pairs_of_halves(arch):
    a, b = draw(2, 2 * N, dtype=torch.bfloat16)
    words = [each.view(torch.int32) for each in (a, b, b)]

    result = assembled("max.xorsign.abs.bf16x2 $0, $1, $2;", *words, arch)

    assert torch.equal(result.view(torch.bfloat16), a.abs().maximum(b.abs()) * a.sign() * b.sign())


@triton.jit
def scalar_xorsign_kernel(x, out, bound, N: tl.constexpr):
    index = tl.arange(0, N)
    text: tl.constexpr = "min.xorsign.abs.f32 $0, $1, $2;"
    operands = [tl.load(x + index), bound]
    tl.store(out + index, tl.inline_asm_elementwise(text, "=f,f,f", operands, tl.float32, True, 1))


@pytest.mark.parametrize("arch", [86, 90])
def test_xorsign_takes_the_sign_of_a_parameter(arch):
    x, out = draw(2, N)

    execute(lambda: scalar_xorsign_kernel[(1,)](x, out, -0.5, N), arch)

    assert torch.equal(out, -x.clamp(-0.5, 0.5))


@triton.jit
def blocks_per_sm_kernel(counts, sm_count):
    tl.atomic_add(counts + tl.extra.cuda.smid(), 1)
    tl.store(sm_count, tl.inline_asm_elementwise("mov.u32 $0, %nsmid;", "=r", [], tl.int32, True, 1))


@pytest.mark.parametrize(("arch", "sms"), [(80, 108), (90, 132)])
def test_blocks_spread_over_the_sms(arch, sms):
    counts, sm_count = torch.zeros(sms, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)

    def launch():
        blocks_per_sm_kernel[(3 * sms,)](counts, sm_count)

    execute(launch, arch)

    assert (counts.unique().tolist(), sm_count.item()) == ([3], sms)
    if arch == 90:
        assert simulate(launch, HOPPER)["global_store_sectors"].item() == 3 * sms
