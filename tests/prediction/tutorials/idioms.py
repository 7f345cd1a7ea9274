"""What scripts do besides launching. Every assertion holds on a GPU."""

import io

import torch
import triton
import triton.language as tl
import triton.profiler as proton


@triton.jit
def increment_kernel(table_ptr, BLOCK: tl.constexpr):
    values = tl.load(table_ptr + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, BLOCK)
    tl.store(values, tl.load(values) + 1)


@triton.autotune([triton.Config({"BLOCK": block}) for block in (128, 256)], ["n"], reset_to_zero=["out_ptr"])
@triton.jit
def sum_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out_ptr, tl.sum(tl.load(x_ptr + offsets, offsets < n, 0.0)))


@torch.library.custom_op("idioms::total", mutates_args=(), device_types="cuda")
def total(x: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda
    out = torch.zeros(1, device="cuda")
    sum_kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x))
    return out


torch.set_default_device("cuda")
parts = [torch.zeros(128) for _ in range(3)]
increment_kernel[(3,)](torch.tensor([part.data_ptr() for part in parts]), 128)
assert [part.sum().item() for part in parts] == [128] * 3

with torch.cuda.stream(torch.cuda.Stream()), torch.cuda.nvtx.range("total"):
    assert torch.compile(lambda x: total(x) + 1)(torch.ones(1000).to(0)).cpu().numpy() == 1001
assert sum_kernel.best_config in sum_kernel.configs

with torch.autocast("cuda"):
    assert torch.nn.Linear(4, 4).cuda()(torch.ones(4)).dtype == torch.float16
with torch.inference_mode():
    large = torch.randn(4096, 4096, dtype=torch.float16)
    assert torch.nn.functional.linear(large, large).shape == large.shape

with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    ones = torch.cuda.FloatTensor([1, 1]).type("torch.cuda.HalfTensor")
    profile.step()
print(profile.key_averages().table(row_limit=5), torch.cuda.memory_summary())
proton.start("idioms")
with proton.scope("saving", {"bytes": 4}), torch.cuda.profiler.profile():
    torch.save(ones, saved := io.BytesIO())
proton.finalize()
assert torch.load(io.BytesIO(saved.getvalue()), map_location="cuda").tolist() == [1, 1]

state, drawn = torch.cuda.get_rng_state(), torch.rand(4)
torch.cuda.set_rng_state(state)
with torch.random.fork_rng():
    torch.rand(4)
assert torch.rand(4).tolist() == drawn.tolist()
assert 500 < triton.testing.get_dram_gbps() < 9000
torch.accelerator.synchronize()
print("finished")
