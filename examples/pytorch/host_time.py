"""What a call costs the host: the first one from an empty cache, and later ones beside PyTorch's and FLA's."""

import importlib
import os
import statistics
import tempfile
import time
from collections.abc import Callable

import torch

import tilewright
from tilewright.shims.fla_releases import release

CALLS = 200  # Few enough that the launch queue never fills.


def seconds(function: Callable[[], object], calls: int = 1) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


def main() -> None:
    x, w = (torch.randn(shape, device="cuda").bfloat16() for shape in ((8, 16, 128), (128, 128)))
    leaf = x.clone().requires_grad_()
    heads, gates = x.view(1, 64, 2, 128), x.view(1, 64, 256)[..., :2].sigmoid()
    values = heads.clone().requires_grad_()

    def delta_rule() -> torch.Tensor:
        return tilewright.chunk_gated_delta_rule(heads, heads, values, -gates, gates, use_qk_l2norm_in_kernel=True)[0]

    torch.autograd.grad(values.neg(), values, heads)  # Autograd starts its threads.
    first_calls: dict[str, Callable[[], object]] = {
        "l2norm": lambda: tilewright.l2norm(x),
        "layer_norm": lambda: tilewright.layer_norm(x, 128, w[0], w[1]),
        "gated_mlp": lambda: tilewright.gated_mlp(x, w, w, w),
        "chunk_gated_delta_rule": delta_rule,
        "backward pass of that": lambda: torch.autograd.grad(delta_rule(), values, heads),
        "l2norm at a new length": lambda: tilewright.l2norm(x[:3]),
    }
    for name, function in first_calls.items():
        print(f"first {name}: {seconds(function) * 1e3:.1f} ms")

    fla_l2norm = importlib.import_module(f"{release().norms}.l2norm").l2norm

    later_calls: dict[str, Callable[[], object]] = {
        "torch.neg": lambda: torch.neg(x),
        "l2norm": lambda: tilewright.l2norm(x),
        "FLA's l2norm": lambda: fla_l2norm(x),
        "l2norm and its backward": lambda: torch.autograd.grad(tilewright.l2norm(leaf), leaf, x),
        "FLA's l2norm and its backward": lambda: torch.autograd.grad(fla_l2norm(leaf), leaf, x),
    }
    rounds = [{name: seconds(function, CALLS) for name, function in later_calls.items()} for _ in range(15)]
    for name in later_calls:
        print(f"{name}: {statistics.median(times[name] for times in rounds) * 1e6:.1f} us")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(TILEWRIGHT_CACHE_DIR=scratch, CUDA_CACHE_DISABLE="1")
        main()
