"""Trains a small FLA DeltaNet at changing lengths, with the shim off and on, and compares the two runs."""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import torch
from fla.models import DeltaNetConfig, DeltaNetForCausalLM

import tilewright

VOCABULARY = 1024
TOKENS_PER_STEP = 8192
TARGETS = ["gated_mlp", "l2norm"]
LOSS_TOLERANCE = 0.02  # Relative. Rounding differences grow as the two runs' weights drift apart.


class Run(NamedTuple):
    losses: list[float]
    step_seconds: float
    peak_bytes: int


def batches(steps: int) -> Iterator[torch.Tensor]:
    """Counting with a random start and stride, and one token in four replaced by noise."""
    choice = random.Random(0)
    for step in range(steps):
        batch = 4 << step % 4
        length = (TOKENS_PER_STEP - choice.randrange(224)) // batch
        start, stride = torch.randint(VOCABULARY, (batch, 1)), torch.randint(1, 4, (batch, 1))
        counted = (start + stride * torch.arange(length)) % VOCABULARY
        yield torch.where(torch.rand(batch, length) < 0.25, torch.randint_like(counted, VOCABULARY), counted).cuda()


def train(steps: int) -> Run:
    torch.manual_seed(0)
    config = DeltaNetConfig(
        hidden_size=1024,
        num_hidden_layers=4,
        num_heads=8,
        vocab_size=VOCABULARY,
        use_short_conv=False,
        fuse_cross_entropy=False,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = DeltaNetForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, fused=True)
    losses, seconds, peaks = [], [], []
    for tokens in batches(steps):
        torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
        peaks.append(torch.cuda.max_memory_allocated())
    # The first steps compile and tune.
    return Run(losses, statistics.median(seconds[steps // 5 :]), max(peaks[steps // 5 :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    steps = parser.parse_args().steps
    off = train(steps)
    tilewright.accelerate_fla(TARGETS)
    on = train(steps)

    for name, run in ("off", off), ("on", on):
        loss = f"loss {run.losses[0]:.4f} to {run.losses[-1]:.4f}"
        print(f"shim {name:3}: {loss}, {run.step_seconds * 1e3:.1f} ms a step, peak {run.peak_bytes / 2**20:.0f} MiB")
    gap = max(abs(ours - theirs) / theirs for ours, theirs in zip(on.losses, off.losses, strict=True))
    paths = {target: tilewright.last_path(target) for target in TARGETS}
    print(f"The losses differ by at most {gap:.2%}. Last paths: {paths}")
    sys.exit(not gap <= LOSS_TOLERANCE or set(paths.values()) != {"tilewright"})


if __name__ == "__main__":
    main()
