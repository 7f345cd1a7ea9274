"""The energy of a PyTorch training step: predicted from its ncu profile, against `record`.

python benchmarks/training_step.py collect OUT    on the GPU, offline
python benchmarks/training_step.py score OUT      anywhere
"""

import json
import sys
import time
from pathlib import Path

import torch
from full_profile import profile_script

import powerstudy

BATCH, WIDTH, CLASSES = 8192, 2048, 1000
WARM_UP_S, RECORDED_S = 1.0, 4.0


def training_step(device):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(WIDTH, 2 * WIDTH), torch.nn.GELU(), torch.nn.Linear(2 * WIDTH, CLASSES)]
    model = torch.nn.Sequential(*layers).to(device, torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    inputs = torch.randn(BATCH, WIDTH).to(device, torch.bfloat16)
    labels = torch.randint(CLASSES, (BATCH,)).to(device)

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()

    return step


def repeat(step, seconds):
    steps, end_s = 0, time.monotonic() + seconds
    while time.monotonic() < end_s:
        step()
        steps += 1
    return steps


def collect(out):
    out.mkdir(parents=True, exist_ok=True)
    step = training_step("cuda")
    step()
    repeat(step, WARM_UP_S)
    with powerstudy.record(devices=0) as recording:
        steps = repeat(step, RECORDED_S)
    totals = {"time_s": recording.time_s / steps, "energy_j": recording.energy_j / steps}
    (out / "recorded.json").write_text(json.dumps({**totals, "power_w": recording.mean_power_w}))
    # A profile has no gaps between launches, so this much of the time is beyond a prediction from one.
    print(f"The GPU idles for {powerstudy.measure(step, graph=False).gpu_idle_share:.0%} of a step")
    profile_script(out / "step", __file__, "launch", out)


def launch(out):
    """Runs under ncu."""
    step = training_step("cuda")
    step()
    torch.cuda.synchronize()
    torch.cuda.profiler.start()
    step()
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()


def score(out):
    recorded = json.loads((out / "recorded.json").read_text())
    for profile in sorted(out.glob("step.*")):
        prediction = powerstudy.predict(profile)
        print(f"{profile.name}: {len(prediction.launches)} launches")
        for name, value in recorded.items():
            predicted = getattr(prediction, name)
            print(f"  {name}: predicted {predicted:.4g}, recorded {value:.4g}, {predicted / value - 1:+.1%}")


if __name__ == "__main__":
    {"collect": collect, "launch": launch, "score": score}[sys.argv[1]](Path(sys.argv[2]))
