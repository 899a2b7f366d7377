"""The GEMM and gated MLP workloads."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import tilewright
from benchmark.case import Case, Function, Inputs, compiled, imported, randn, with_gradients
from benchmark.drawing import Goal, Widths, draw
from benchmark.models import MODELS

from . import references

RANDOM_GOALS = {"gemm": Goal(mean=1.0, worst=0.85), "mlp_*": Goal(mean=1.1, worst=0.97)}
CHECKED_ROWS = 384  # Of a drawn product, whose whole float64 reference might not fit the GPU.
MOST_OUTPUTS = 2**30  # Elements of a drawn product.
MOST_ACTIVATIONS = 2**28  # Tokens times the inner width, in a drawn MLP.


def gemm_case(m: int, n: int, k: int, target: float | None = None) -> Case:
    return Case(
        f"gemm/{m}x{n}x{k}",
        bytes_moved=2 * (m * k + n * k + m * n),
        flops=2 * m * n * k,
        make_inputs=lambda: (randn(m, k), randn(n, k)),
        peers={"cublas": F.linear},
        target=target,
        kernel="gemm",
        reference=lambda a, b: (a.double() @ b.double().T,),
    )


def _our_step(backward: tilewright.Kernel, dout: Tensor, *inputs: Tensor) -> Any:
    """The two kernels by themselves, so that the backward one is open to `--set`."""
    _, gate, up = tilewright.kernels["gated_mlp_fwd"](*inputs, outputs=("gate", "up"))
    return backward(dout, *inputs, gate, up)


def _plain_mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)


def _fla_mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Any:
    return imported("fla.modules.activations", "swiglu_linear")(F.linear(x, gate), F.linear(x, up), down, None)


def _liger_mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    swiglu = imported("liger_kernel.ops.swiglu", "LigerSiLUMulFunction.apply")
    return F.linear(swiglu(F.linear(x, gate), F.linear(x, up)), down)


def mlp_forward_case(
    tokens: int, hidden: int, inner: int, peers: dict[str, Function], target: float | None = None
) -> Case:
    def make_inputs() -> Inputs:
        gate, up = (randn(inner, hidden, scale=hidden**-0.5) for _ in range(2))
        return randn(tokens, hidden), gate, up, randn(hidden, inner, scale=inner**-0.5)

    return Case(
        f"mlp_fwd/{tokens}x{hidden}x{inner}",
        bytes_moved=6 * hidden * inner + 4 * tokens * hidden,
        flops=6 * tokens * hidden * inner,
        make_inputs=make_inputs,
        peers=peers,
        target=target,
        kernel="gated_mlp_fwd",
        function=tilewright.gated_mlp,
        reference=references.gated_mlp_fwd,
    )


def mlp_training_case(
    tokens: int, hidden: int, inner: int, peers: dict[str, Function], target: float | None = None
) -> Case:
    forward = mlp_forward_case(tokens, hidden, inner, peers)
    return Case(
        f"mlp_fwd_bwd/{tokens}x{hidden}x{inner}",
        bytes_moved=2 * forward.bytes_moved,
        flops=3 * forward.flops,
        make_inputs=lambda: (randn(tokens, hidden), *forward.make_inputs()),
        peers={name: with_gradients(peer) for name, peer in peers.items()},
        target=target,
        kernel="gated_mlp_bwd",
        call=_our_step,
        function=with_gradients(tilewright.gated_mlp),
        reference=references.gated_mlp_bwd,
    )


def mlp_frozen_case(tokens: int, hidden: int, inner: int, peers: dict[str, Function]) -> Case:
    """Only `x` needs a gradient."""
    return replace(
        mlp_training_case(tokens, hidden, inner, peers),
        name=f"mlp_frozen/{tokens}x{hidden}x{inner}",
        bytes_moved=6 * hidden * inner + 8 * tokens * hidden,
        flops=12 * tokens * hidden * inner,
        peers={name: with_gradients(peer, 1) for name, peer in peers.items()},
        function=with_gradients(tilewright.gated_mlp, 1),
        reference=lambda *inputs: references.gated_mlp_bwd(*inputs)[:1],
    )


def mlp_cases(
    tokens: int, hidden: int, inner: int, target: float, training_target: float | None = None
) -> Iterator[Case]:
    peers: dict[str, Function] = {"torch": _plain_mlp, "torch.compile": compiled(_plain_mlp), "fla": _fla_mlp}
    yield mlp_forward_case(tokens, hidden, inner, peers, target)
    if training_target:
        yield mlp_training_case(tokens, hidden, inner, peers, training_target)


def usual_cases() -> Iterator[Case]:
    yield from mlp_cases(8192, 5120, 17408, 1.0, 1.09)
    yield from mlp_cases(4096, 2048, 5632, 1.05, 1.17)
    yield from mlp_cases(128, 5120, 17408, 1.0)
    yield gemm_case(4096, 4096, 4096, 0.97)
    yield gemm_case(8192, 8192, 8192, 0.97)


def sampled_gemm_case(m: int, n: int, k: int) -> Case:
    rows = torch.linspace(0, m - 1, min(m, CHECKED_ROWS)).round().long()
    return replace(
        gemm_case(m, n, k), reference=lambda a, b: (a[rows].double() @ b.double().T,), checked_part=lambda c: c[rows]
    )


def _projections() -> list[list[Widths]]:
    """To q, k and v together; to one of them; from the heads; up; down; and to the vocabulary."""
    models = MODELS.values()
    attention = [(it.heads, it.key_heads, it.head_width, it.hidden) for it in models if it.key_heads]
    return [
        [{"N": (heads + 2 * key_heads) * width, "K": hidden} for heads, key_heads, width, hidden in attention],
        [{"N": count * width, "K": hidden} for *counts, width, hidden in attention for count in counts],
        [{"N": it.hidden, "K": it.heads * it.head_width} for it in models],
        [{"N": it.inner, "K": it.hidden} for it in models],
        [{"N": it.hidden, "K": it.inner} for it in models],
        [{"N": it.vocabulary, "K": it.hidden} for it in models],
    ]


def random_cases(rng: Random) -> Iterator[Case]:
    for rows, widths in draw(rng, "gemm", _projections(), lambda rows, it: rows * it["N"] <= MOST_OUTPUTS):
        yield sampled_gemm_case(rows, widths["N"], widths["K"])
    mlps = [{"H": it.hidden, "I": it.inner} for it in MODELS.values()]
    for make_case in mlp_forward_case, mlp_training_case, mlp_frozen_case:
        for rows, widths in draw(rng, "gated_mlp_fwd", [mlps], lambda rows, it: rows * it["I"] <= MOST_ACTIVATIONS):
            yield make_case(rows, widths["H"], widths["I"], {"torch": _plain_mlp, "liger": _liger_mlp})
