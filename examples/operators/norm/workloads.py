"""The L2Norm, LayerNorm and RMSNorm workloads."""

from collections.abc import Iterator
from random import Random
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import tilewright
from benchmark.case import NO_CLIFF, Case, Function, Inputs, compiled, imported, of_fla, randn, suffix, with_gradients
from benchmark.drawing import Goal, draw
from benchmark.models import MODELS

from . import references

RANDOM_GOALS = {"layernorm_*": Goal(worst=1.0), "l2norm_*": Goal(worst=1.0)}


def l2norm_cases(rows: int, width: int, target: float, dtype: torch.dtype = torch.bfloat16) -> Iterator[Case]:
    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        rstd = torch.rsqrt(x.float().square().sum(-1) + 1e-6)
        return (x.float() * rstd[:, None]).to(x.dtype), rstd

    def backward(y: Tensor, rstd: Tensor, dy: Tensor) -> Tensor:
        along = (dy.float() * y.float()).sum(-1, keepdim=True)
        return ((dy.float() - along * y.float()) * rstd[:, None]).to(y.dtype)

    def matrix() -> Tensor:
        return randn(rows, width, dtype=dtype)

    shape, size = f"{rows}x{width}{suffix(dtype)}", rows * width * 2
    yield Case(
        f"l2norm_fwd/{shape}",
        bytes_moved=2 * size + 4 * rows,
        flops=0,
        make_inputs=lambda: (matrix(),),
        peers={"fla": of_fla("{norms}.l2norm", "l2norm_fwd"), "torch.compile": compiled(forward)},
        target=target,
        kernel="l2norm_fwd",
        reference=references.l2norm_fwd,
    )
    yield Case(
        f"l2norm_bwd/{shape}",
        bytes_moved=3 * size + 4 * rows,
        flops=0,
        make_inputs=lambda: (*forward(matrix()), matrix()),
        peers={"fla": of_fla("{norms}.l2norm", "l2norm_bwd"), "torch.compile": compiled(backward)},
        target=target,
        kernel="l2norm_bwd",
        reference=references.l2norm_bwd,
    )


def layernorm_cases(
    rows: int, width: int, forward_target: float, backward_target: float, dtype: torch.dtype = torch.bfloat16
) -> Iterator[Case]:
    def forward(x: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return torch.native_layer_norm(x, (width,), gamma, beta, 1e-5)

    def backward(dy: Tensor, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, rstd: Tensor) -> Any:
        return torch.ops.aten.native_layer_norm_backward(
            dy, x, (width,), mean[:, None], rstd[:, None], gamma, beta, [True] * 3
        )

    def forward_inputs() -> Inputs:
        return randn(rows, width, dtype=dtype), randn(width, dtype=dtype), randn(width, dtype=dtype)

    def backward_inputs() -> Inputs:
        inputs = forward_inputs()
        _, mean, rstd = forward(*inputs)
        return randn(rows, width, dtype=dtype), *inputs, mean.flatten(), rstd.flatten()

    liger_forward = imported("liger_kernel.ops.layer_norm", "layer_norm_forward")
    shape, size = f"{rows}x{width}{suffix(dtype)}", rows * width * 2
    yield Case(
        f"layernorm_fwd/{shape}",
        bytes_moved=2 * size + 8 * rows,
        flops=0,
        make_inputs=forward_inputs,
        peers={
            "torch": forward,
            "torch.compile": compiled(forward),
            "fla": of_fla("{norms}.layernorm", "layer_norm_fwd"),
            "liger": lambda *inputs: liger_forward(*inputs, 1e-5),
        },
        target=forward_target,
        kernel="layernorm_fwd",
        reference=references.layernorm_fwd,
    )
    yield Case(
        f"layernorm_bwd/{shape}",
        bytes_moved=3 * size + 8 * rows,
        flops=0,
        make_inputs=backward_inputs,
        peers={
            "torch": backward,
            "torch.compile": compiled(backward),
            "fla": of_fla("{norms}.layernorm", "layer_norm_bwd"),
            "liger": imported("liger_kernel.ops.layer_norm", "layer_norm_backward"),
        },
        target=backward_target,
        kernel="layernorm_bwd",
        call=lambda kernel, dy, x, gamma, _, mean, rstd: kernel(dy, x, gamma, mean, rstd),
        reference=lambda dy, x, gamma, _, mean, rstd: references.layernorm_bwd(dy, x, gamma, mean, rstd),
    )


def rmsnorm_cases(rows: int, width: int, target: float, extra: str = "") -> Iterator[Case]:
    """`extra` is "gate", "residual" or nothing."""
    is_gated, has_residual = extra == "gate", extra == "residual"
    module, stem = ("fused_norm_gate", "layer_norm_gated") if is_gated else ("layernorm", "layer_norm")
    fla_fwd, fla_bwd = (of_fla("{norms}." + module, f"{stem}_{name}") for name in ("fwd", "bwd"))

    def fla_forward(x: Tensor, gamma: Tensor, gate: Tensor | None, residual: Tensor | None) -> Any:
        leading = (x, gate, gamma, None, "swish") if is_gated else (x, gamma, None)
        return fla_fwd(*leading, 1e-6, residual, None, None, True)

    def fla_backward(dy: Tensor, h: Tensor, gamma: Tensor, rstd: Tensor, gate: Tensor | None, dh: Tensor | None) -> Any:
        leading = (dy, h, gate, gamma, None, "swish", 1e-6) if is_gated else (dy, h, gamma, None)
        return fla_bwd(*leading, None, rstd, dh, has_residual, True, h.dtype)

    def forward(x: Tensor, gamma: Tensor, gate: Tensor | None, residual: Tensor | None) -> Any:
        h = x if residual is None else x + residual
        y = F.rms_norm(h, (width,), gamma, 1e-6)
        return y if gate is None else y * F.silu(gate), h

    def extras() -> Inputs:
        return randn(rows, width) if is_gated else None, randn(rows, width) if has_residual else None

    def backward_inputs() -> Inputs:
        h = randn(rows, width)
        return randn(rows, width), h, randn(width), (h.float().square().mean(-1) + 1e-6).rsqrt(), *extras()

    shape, size = f"{rows}x{width}{f'-{extra}' if extra else ''}", rows * width * 2
    yield Case(
        f"rmsnorm_fwd/{shape}",
        bytes_moved=(2 + is_gated + 2 * has_residual) * size + 4 * rows,
        flops=0,
        make_inputs=lambda: (randn(rows, width), randn(width), *extras()),
        peers={"torch.compile": compiled(forward), "fla": fla_forward},
        target=target,
        kernel="rmsnorm_fwd",
        reference=references.rmsnorm_fwd,
    )
    yield Case(
        f"rmsnorm_bwd/{shape}",
        bytes_moved=(3 + 2 * is_gated + has_residual) * size + 4 * rows,
        flops=0,
        make_inputs=backward_inputs,
        peers={"fla": fla_backward},
        target=target,
        kernel="rmsnorm_bwd",
        reference=references.rmsnorm_bwd,
    )


def usual_cases() -> Iterator[Case]:
    for rows, width in (524288, 128), (65536, 128), (16384, 2048):
        yield from l2norm_cases(rows, width, 0.98)
    for rows, width, backward_target in (4096, 8192, 1.25), (8192, 5120, 1.35), (32768, 768, 1.4):
        yield from layernorm_cases(rows, width, 1.0, backward_target)
    for rows, width, extra in (16384, 4096, ""), (16384, 5120, "residual"), (524288, 128, "gate"):
        yield from rmsnorm_cases(rows, width, 0.98, extra)


def edge_cases() -> Iterator[Case]:
    shapes = [(262144, 96), (16384, 1000), (16384, 1023), (2048, 16384), (1, 2048), (64, 2048)]
    for rows, width, dtype in [*((*shape, torch.bfloat16) for shape in shapes), (16384, 2048, torch.float16)]:
        yield from l2norm_cases(rows, width, NO_CLIFF, dtype)
        yield from layernorm_cases(rows, width, NO_CLIFF, NO_CLIFF, dtype)


def _of_last_axis(layer_norm: Function) -> Function:
    return lambda x, gamma, beta: layer_norm(x, x.shape[-1:], gamma, beta)


def layer_norm_function_case(rows: int, width: int) -> Case:
    liger = imported("liger_kernel.ops.layer_norm", "LigerLayerNormFunction.apply")
    return Case(
        f"layernorm_fwd/{rows}x{width}",
        bytes_moved=4 * rows * width,
        flops=0,
        make_inputs=lambda: (randn(rows, width), randn(width), randn(width)),
        peers={"torch": _of_last_axis(F.layer_norm), "liger": lambda *inputs: liger(*inputs, 1e-5)},
        kernel="layernorm_fwd",
        function=_of_last_axis(tilewright.layer_norm),
        reference=lambda *inputs: references.layernorm_fwd(*inputs)[:1],
    )


def layer_norm_training_case(rows: int, width: int) -> Case:
    def reference(dy: Tensor, x: Tensor, gamma: Tensor, beta: Tensor) -> Any:
        return references.layernorm_bwd(dy, x, gamma, *references.layernorm_fwd(x, gamma, beta)[1:])

    forward = layer_norm_function_case(rows, width)
    return Case(
        f"layernorm_fwd_bwd/{rows}x{width}",
        bytes_moved=2 * forward.bytes_moved,
        flops=0,
        make_inputs=lambda: (randn(rows, width), *forward.make_inputs()),
        peers={name: with_gradients(peer) for name, peer in forward.peers.items()},
        kernel="layernorm_bwd",
        function=with_gradients(_of_last_axis(tilewright.layer_norm)),
        reference=reference,
    )


def l2norm_function_case(rows: int, width: int) -> Case:
    return Case(
        f"l2norm_fwd/{rows}x{width}",
        bytes_moved=4 * rows * width,
        flops=0,
        make_inputs=lambda: (randn(rows, width),),
        peers={"torch": lambda x: F.normalize(x, dim=-1)},
        kernel="l2norm_fwd",
        function=tilewright.l2norm,
        reference=lambda x: references.l2norm_fwd(x)[:1],
    )


def random_cases(rng: Random) -> Iterator[Case]:
    hidden = [{"D": it.hidden} for it in MODELS.values()]
    for make_case in layer_norm_function_case, layer_norm_training_case:
        for tokens, widths in draw(rng, "layernorm_fwd", [hidden]):
            yield make_case(tokens, widths["D"])
    heads = {it.head_width: it.heads for it in MODELS.values()}  # There each head of a token is a row.
    for tokens, widths in draw(rng, "l2norm_fwd", [[{"D": width} for width in heads], hidden, hidden, hidden]):
        yield l2norm_function_case(tokens * heads.get(widths["D"], 1), widths["D"])
