"""Kernels in the manner of the libraries that train and serve language models, and of generated code.

Each function is as those of `strangers`.
"""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests.simulator.strangers import STRANGERS

# These and those of `strangers`.
STYLES = dict(STRANGERS)


def stranger(build):
    STYLES[build.__name__] = build
    return build


@triton.jit
def _capped_loss(logits, stride, labels, losses, classes, cap, SMOOTHING: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    logits += row * stride
    label = tl.load(labels + row)
    if label == -100:
        tl.store(losses + row, 0.0)
        return
    peak, total, plain = float("-inf"), 0.0, 0.0
    for start in range(0, classes, BLOCK):
        column = start + tl.arange(0, BLOCK)
        x = cap * libdevice.tanh(tl.load(logits + column, column < classes, 0.0).cast(tl.float32) / cap)
        plain += tl.sum(x)
        x = tl.where(column < classes, x, float("-inf"))
        higher = tl.maximum(peak, tl.max(x))
        total, peak = total * tl.exp(peak - higher) + tl.sum(tl.exp(x - higher)), higher
    tl.debug_barrier()
    own = cap * libdevice.tanh(tl.load(logits + label).cast(tl.float32) / cap)
    tl.store(losses + row, peak + tl.log(total) - (1 - SMOOTHING) * own - SMOOTHING * plain / classes)


@stranger
def loss_with_ignored_rows(scale):
    logits, labels = torch.randn(6 * scale, 3001).bfloat16(), torch.randint(3001, (6 * scale,))
    labels[::3] = -100

    def launch():
        losses = torch.empty(len(labels))
        _capped_loss[(len(labels),)](logits, 3001, labels, losses, 3001, 5.0, 0.1, 2048, num_warps=32)
        return losses

    return launch, F.cross_entropy(
        5 * (logits.float() / 5).tanh(), labels, reduction="none", label_smoothing=0.1
    )


@triton.jit
def _routed(x, weights, out, order, experts, padded, gates, pairs, K, N, TOP: tl.constexpr):
    tile = tl.program_id(0)
    if tile * 16 >= tl.load(padded):
        return
    pair = tl.load(order + tile * 16 + tl.arange(0, 16)).to(tl.int64)
    real, expert = pair < pairs, tl.load(experts + tile).to(tl.int64)
    column, depth = tl.program_id(1) * 64 + tl.arange(0, 64), tl.arange(0, 32)
    left = x + pair[:, None] // TOP * K + depth[None, :]
    right = weights + expert * N * K + column[None, :] % N * K + depth[:, None]
    total = tl.zeros((16, 64), tl.float32)
    for step in range(tl.cdiv(K, 32)):
        a = tl.load(left, real[:, None] & (depth[None, :] < K - 32 * step), 0.0)
        total += tl.dot(a, tl.load(right, depth[:, None] < K - 32 * step, 0.0))
        left, right = left + 32, right + 32
    total *= tl.load(gates + pair, real, 0.0)[:, None]
    tl.store(out + pair[:, None] * N + column[None, :], total, real[:, None] & (column[None, :] < N))


@stranger
def mixture_of_experts(scale):
    x, weights = torch.randn(24 * scale, 112).half(), torch.randn(4, 96, 112).half()
    gates, chosen = torch.rand(len(x), 4).topk(2)
    gates, chosen = gates.flatten(), chosen.flatten()
    groups = [(chosen == expert).nonzero()[:, 0] for expert in range(4)]
    groups = [F.pad(each, (0, -len(each) % 16), value=len(chosen)) for each in groups]
    order, padded = torch.cat(groups).int(), torch.tensor([sum(map(len, groups))], dtype=torch.int32)
    experts = torch.arange(4).repeat_interleave(torch.tensor([len(each) // 16 for each in groups])).int()

    def launch():
        out = torch.empty(len(chosen), 96)
        _routed[len(experts) + 3, 2](x, weights, out, order, experts, padded, gates, len(chosen), 112, 96, 2)
        return out

    products = torch.einsum("tk,enk->ten", x.float(), weights.float())
    return launch, products[torch.arange(len(chosen)) // 2, chosen] * gates[:, None]


@triton.jit
def _owner(starts, position, count):
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if tl.load(starts + middle + 1) <= position:
            low = middle + 1
        else:
            high = middle
    return low


@triton.jit
def _windowed(q, cache, slots, starts, out, count, slope, WINDOW: tl.constexpr, D: tl.constexpr):
    token, feature = tl.program_id(0), tl.arange(0, D)
    first = tl.maximum(tl.load(starts + _owner(starts, token, count)), token + 1 - WINDOW)
    query, peak, total, mixed = tl.load(q + token * D + feature), -1e30, 0.0, tl.zeros((D,), tl.float32)
    for start in tl.range(first, token + 1, 16, num_stages=2):
        key = start + tl.arange(0, 16)
        slot = tl.load(slots + key, key <= token, 0)
        held = (
            tl.load(cache + slot[:, None] * D + feature[None, :]).to(tl.float8e5, bitcast=True).to(tl.float32)
        )
        score = tl.where(key <= token, tl.sum(held * query[None, :], 1) + slope * (key - token), -1e30)
        higher = tl.maximum(peak, tl.max(score))
        weight, decay = tl.exp2(score - higher), tl.exp2(peak - higher)
        mixed, total, peak = (
            mixed * decay + tl.sum(weight[:, None] * held, 0),
            total * decay + tl.sum(weight),
            higher,
        )
    tl.store(out + token * D + feature, mixed / total)


@stranger
def ragged_window_attention(scale):
    lengths = torch.randint(1, 50, (3 * scale,))
    starts, n = F.pad(lengths.cumsum(0), (1, 0)).int(), int(lengths.sum())
    q, cache, slots = torch.randn(n, 64) / 8, torch.randn(n, 64).to(torch.float8_e5m2), torch.randperm(n)

    def launch():
        out = torch.empty_like(q)
        _windowed[(n,)](q, cache.view(torch.uint8), slots, starts, out, len(lengths), 0.1, 24, 64)
        return out

    held, ages = cache.float()[slots], torch.arange(n)[:, None] - torch.arange(n)
    owners = torch.arange(len(lengths)).repeat_interleave(lengths)
    hidden = (ages < 0) | (ages >= 24) | (owners[:, None] != owners)
    return launch, ((q @ held.T - 0.1 * ages) * 0.6931472).masked_fill(hidden, -torch.inf).softmax(1) @ held


@triton.jit
def _nibbles(packed, codebook, scales, out, n, BLOCK: tl.constexpr):
    index = tl.max_contiguous(tl.multiple_of(tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), BLOCK), BLOCK)
    byte = tl.load(packed + index, index < n, 0, eviction_policy="evict_first")
    scale = tl.load(scales + (index >> 5), index < n, 0.0, cache_modifier=".ca")
    values = tl.interleave(tl.load(codebook + (byte >> 4)) * scale, tl.load(codebook + (byte & 15)) * scale)
    place = 2 * tl.program_id(0) * BLOCK + tl.arange(0, 2 * BLOCK)
    tl.store(
        out + place, values.to(tl.bfloat16, fp_downcast_rounding="rtne"), place < 2 * n, cache_modifier=".cs"
    )


@stranger
def codebook_dequantization(scale):
    n = 1504 * scale
    packed, codebook, scales = (
        torch.randint(256, (n,), dtype=torch.uint8),
        torch.randn(16),
        torch.rand(n // 32),
    )

    def launch():
        out = torch.empty(2 * n, dtype=torch.bfloat16)
        _nibbles[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](packed, codebook, scales, out, n, BLOCK=512)
        return out

    codes = torch.stack([packed >> 4, packed & 15], 1).long().view(-1, 64)
    return launch, (codebook[codes] * scales[:, None]).flatten().bfloat16()


@triton.jit
def _larger(value_a, index_a, value_b, index_b):
    a_nan, b_nan = value_a != value_a, value_b != value_b
    wins = (
        (value_a > value_b)
        | (a_nan & ~b_nan)
        | (((value_a == value_b) | (a_nan & b_nan)) & (index_a < index_b))
    )
    return tl.where(wins, value_a, value_b), tl.where(wins, index_a, index_b)


@triton.jit(debug=True)
def _fused(in_ptr0, in_ptr1, out_ptr0, ks0, xnumel, XBLOCK: tl.constexpr):
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:, None]
    rindex, xmask = tl.arange(0, 64)[None, :], xindex < xnumel
    tmp0 = tl.load(in_ptr0 + xindex, xmask, eviction_policy="evict_last")
    tmp1 = tl.where(tmp0 < 0, tmp0 + tl.full([XBLOCK, 64], 0, tl.int32) + ks0, tmp0)
    tl.device_assert(((tmp1 >= 0) & (tmp1 < ks0)) | ~xmask, "index out of bounds")
    tmp2 = tl.load(in_ptr1 + rindex + 50 * tmp1, (rindex < 50) & xmask, other=0.0)
    tmp3 = 0.5 * tmp2 * (1 + libdevice.erf(tmp2 * 0.7071067811865476)) + libdevice.log1p(tl.abs(tmp2))
    tmp4 = tl.where(rindex < 50, tl.broadcast_to(tmp3, [XBLOCK, 64]), float("-inf"))
    _, tmp5 = tl.reduce((tmp4, tl.broadcast_to(rindex, tmp4.shape)), 1, _larger)
    tl.store(out_ptr0 + xindex, tmp5[:, None].to(tl.int64), xmask)


@stranger
def generated_checked_argmax(scale):
    table, picks = torch.randn(37, 50), torch.randint(-37, 37, (45 * scale,))

    def launch():
        out = torch.empty_like(picks)
        _fused[(triton.cdiv(len(picks), 8),)](picks, table, out, 37, len(picks), 8, num_warps=2, num_stages=1)
        return out

    return launch, (F.gelu(table) + table.abs().log1p())[picks].argmax(1)


@triton.jit
def _chunked(q, k, v, decays, out, T, D: tl.constexpr):
    head, step = tl.program_id(0), tl.arange(0, 32)
    state = tl.zeros((D, D), tl.float32)
    for start in range(0, T, 32):
        tile, inside = (head * T + start + step)[:, None] * D + tl.arange(0, D), (start + step < T)[:, None]
        b_q, b_v = tl.load(q + tile, inside, 0.0), tl.load(v + tile, inside, 0.0)
        b_k = tl.trans(tl.load(k + tile, inside, 0.0))
        logs = tl.load(decays + head * T + start + step, start + step < T, 0.0)
        g, last = tl.cumsum(logs, 0), tl.sum(logs)
        scores = tl.where(
            step[:, None] >= step[None, :], tl.dot(b_q, b_k) * tl.exp(g[:, None] - g[None, :]), 0
        )
        b_o = tl.dot(b_q, state.to(b_q.dtype)) * tl.exp(g)[:, None] + tl.dot(scores.to(b_v.dtype), b_v)
        state = state * tl.exp(last) + tl.dot((b_k * tl.exp(last - g)[None, :]).to(b_v.dtype), b_v)
        tl.store(out + tile, b_o, inside)


@stranger
def chunked_linear_attention(scale):
    (q, k, v), decays = torch.randn(3, scale, 75, 64).half(), -torch.rand(scale, 75) / 10

    def launch():
        out = torch.empty(q.shape)
        _chunked[(scale,)](q, k, v, decays, out, 75, 64)
        return out

    g = decays.cumsum(1)
    return launch, ((q.float() @ k.float().mT) * (g[:, :, None] - g[:, None, :]).exp()).tril() @ v.float()


@triton.jit
def _zero(out, n):
    index = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + index, 0, index < n)


@triton.heuristics({"EVEN": lambda arguments: arguments["K"] % 128 == 0})
@triton.jit
def _split(a, b, scales, bias, c, K, EVEN: tl.constexpr):
    tl.assume(K > 0)
    rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.int32)
    for start in range(64 * tl.program_id(1), K, 64 * tl.num_programs(1)):
        depth = start + tl.arange(0, 64)
        inside = tl.full((64,), True, tl.int1) if EVEN else depth < K
        left = tl.load(a + rows[:, None] * K + depth[None, :], inside[None, :], 0)
        total = tl.dot(
            left,
            tl.load(b + depth[:, None] * 64 + columns[None, :], inside[:, None], 0),
            total,
            out_dtype=tl.int32,
        )
    scaled = total.to(tl.float32) * tl.load(scales + rows)[:, None]
    if bias is not None:
        scaled += tl.load(bias + columns)[None, :]
    tl.atomic_add(c + rows[:, None] * 64 + columns[None, :], scaled.to(tl.float16))


@stranger
def split_int8_matmul(scale):
    a, b = (torch.randint(-9, 9, shape, dtype=torch.int8) for shape in ((64 * scale, 208), (208, 64)))
    scales = torch.rand(len(a)) / 100

    def launch():
        c = torch.empty(len(a), 64, dtype=torch.float16)
        _zero[(triton.cdiv(c.numel(), 256),)](c, c.numel())
        _split[scale, 2](a, b, scales, None, c, 208)
        return c

    return launch, a.float() @ b.float() * scales[:, None]


@triton.jit
def _strided_remainder(x, y, out, shape, x_strides, y_strides, n, BLOCK: tl.constexpr):
    for tile in range(tl.program_id(0), tl.cdiv(n, BLOCK), tl.num_programs(0)):
        index = tile.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
        rest, left, right = index, index * 0, index * 0
        for axis in tl.static_range(len(shape) - 1, -1, -1):
            left += rest % shape[axis] * x_strides[axis]
            right += rest % shape[axis] * y_strides[axis]
            rest //= shape[axis]
        a, b = tl.load(x + left, index < n, 1.0).to(tl.float64), tl.load(y + right, index < n, 1.0)
        remainder = libdevice.fmod(libdevice.pow(tl.abs(a), tl.full((), 1.5, tl.float64)), b.to(tl.float64))
        tl.store(out + index, tl.where((remainder != 0) & (b < 0), remainder + b, remainder), index < n)


@stranger
def broadcast_operator(scale):
    x, y = torch.broadcast_tensors(torch.randn(7, 5 * scale, 33).permute(2, 1, 0), torch.randn(5 * scale, 1))

    def launch():
        out = torch.empty(x.shape, dtype=torch.float64)
        _strided_remainder[(3,)](x, y, out, tuple(x.shape), x.stride(), y.stride(), x.numel(), 128)
        return out

    return launch, x.double().abs() ** 1.5 % y.double()


@triton.jit
def _nucleus(logits, allowed, out, mass, V: tl.constexpr):
    token = tl.arange(0, V)
    word = tl.load(allowed + tl.program_id(0) * (V // 32) + tl.arange(0, V // 32))
    bits = tl.reshape(word[:, None] >> tl.arange(0, 32)[None, :] & 1, (V,))
    chances = tl.softmax(tl.where(bits == 1, tl.load(logits + tl.program_id(0) * V + token), float("-inf")))
    keys = tl.sort(chances.to(tl.int32, bitcast=True).to(tl.int64) << 32 | token, descending=True)
    ordered = (keys >> 32).to(tl.int32).to(tl.float32, bitcast=True)
    kept = tl.where(tl.cumsum(ordered) - ordered < mass, ordered, 0.0)
    tl.store(out + tl.program_id(0) * V + (keys & 0xFFFF), kept / tl.sum(kept))


@stranger
def masked_nucleus(scale):
    logits, allowed = torch.randn(2 * scale, 256), torch.randint(-(2**31), 2**31, (2 * scale, 8)).int()

    def launch():
        out = torch.empty_like(logits)
        _nucleus[(len(logits),)](logits, allowed, out, 0.8, 256)
        return out

    banned = (allowed[:, :, None] >> torch.arange(32) & 1).flatten(1) == 0
    ordered, order = logits.masked_fill(banned, -torch.inf).softmax(1).sort(descending=True)
    kept = ordered * (ordered.cumsum(1) - ordered < 0.8)
    return launch, torch.empty_like(logits).scatter(1, order, kept / kept.sum(1, keepdim=True))


@triton.jit
def _update_all(addresses, sizes, out, rate, BLOCK: tl.constexpr):
    number, index = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    size = tl.load(sizes + number)
    if tl.program_id(0) * BLOCK < size:
        value = tl.load(
            tl.load(addresses + number).to(tl.pointer_type(tl.bfloat16)) + index, index < size, 0.0
        )
        norm = tl.inline_asm_elementwise(
            "sqrt.approx.f32 $0, $1;", "=r,r", [tl.abs(value).to(tl.float32)], tl.float32, True, 1
        )
        tl.atomic_max(out + number, tl.max(tl.clamp(rate * norm, 0.0, 100.0)))


@stranger
def many_tensor_maximum(scale):
    tensors = [torch.randn(size * scale).bfloat16() for size in (5, 700, 1301)]
    addresses, sizes = torch.tensor([[each.data_ptr(), len(each)] for each in tensors]).T.contiguous()

    def launch():
        out = torch.empty(len(tensors))
        _zero[(1,)](out, len(out))
        _update_all[triton.cdiv(max(map(len, tensors)), 256), len(tensors)](addresses, sizes, out, 0.5, 256)
        return out

    return launch, torch.stack([0.5 * each.float().abs().sqrt().max() for each in tensors])
