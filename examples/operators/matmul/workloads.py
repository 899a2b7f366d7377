"""The GEMM and gated MLP workloads."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import tilewright
from benchmark.case import Case, Function, Inputs, compiled, imported, randn

from . import references


def gemm_case(m: int, n: int, k: int, target: float) -> Case:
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


def _with_gradients(forward: Function) -> Function:
    def step(dout: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        leaves = [tensor.detach().requires_grad_() for tensor in inputs]
        return torch.autograd.grad(forward(*leaves), leaves, dout)

    return step


def _our_step(backward: tilewright.Kernel, dout: Tensor, *inputs: Tensor) -> Any:
    """What `tilewright.gated_mlp` launches under autograd, with the backward kernel open to `--set`."""
    _, gate, up = tilewright.kernels["gated_mlp_fwd"](*inputs, outputs=("gate", "up"))
    return backward(dout, *inputs, gate, up)


def mlp_cases(tokens: int, hidden: int, inner: int, target: float) -> Iterator[Case]:
    swiglu_linear = imported("fla.modules.activations", "swiglu_linear")

    def plain(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
        return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)

    def fla(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Any:
        return swiglu_linear(F.linear(x, gate), F.linear(x, up), down, None)

    def make_inputs() -> Inputs:
        gate, up = (randn(inner, hidden, scale=hidden**-0.5) for _ in range(2))
        return randn(tokens, hidden), gate, up, randn(hidden, inner, scale=inner**-0.5)

    peers: dict[str, Function] = {"torch": plain, "torch.compile": compiled(plain), "fla": fla}
    shape, size = f"{tokens}x{hidden}x{inner}", 6 * hidden * inner + 4 * tokens * hidden
    flops = 6 * tokens * hidden * inner
    yield Case(
        f"mlp_fwd/{shape}",
        bytes_moved=size,
        flops=flops,
        make_inputs=make_inputs,
        peers=peers,
        target=target,
        kernel="gated_mlp_fwd",
        reference=references.gated_mlp_fwd,
    )
    if tokens >= 1024:
        yield Case(
            f"mlp_fwd_bwd/{shape}",
            bytes_moved=2 * size,
            flops=3 * flops,
            make_inputs=lambda: (randn(tokens, hidden), *make_inputs()),
            peers={name: _with_gradients(forward) for name, forward in peers.items()},
            target=target,
            kernel="gated_mlp_bwd",
            call=_our_step,
            reference=references.gated_mlp_bwd,
        )


def usual_cases() -> Iterator[Case]:
    yield from mlp_cases(8192, 5120, 17408, 1.0)
    yield from mlp_cases(4096, 2048, 5632, 1.05)
    yield from mlp_cases(128, 5120, 17408, 1.0)
    yield gemm_case(4096, 4096, 4096, 0.97)
    yield gemm_case(8192, 8192, 8192, 0.97)
