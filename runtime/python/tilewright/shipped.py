"""The shipped kernels, and the backward passes of those that have one.

The backward kernels cannot serve `create_graph=True`. There PyTorch's own ops take over.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import _native
from .custom_op import Gradient
from .kernel import Kernel, by_name
from .launch import Values
from .signature import Inputs

Gradients = Sequence[Tensor | None]
_ACTIVATIONS = ("gate", "up")


def _differentiable_gradients(function: Callable[..., Tensor], inputs: Sequence[Tensor], dy: Tensor) -> Gradients:
    inputs = [tensor.view_as(tensor) if tensor.requires_grad else tensor.detach().requires_grad_() for tensor in inputs]
    return torch.autograd.grad(function(*inputs), inputs, dy, create_graph=True)


def _save_l2norm(ctx: Any, _inputs: Inputs, _values: Values, outputs: Sequence[Tensor]) -> None:
    ctx.save_for_backward(*outputs)


def _l2norm_backward(ctx: Any, dy: Tensor | None, drstd: Tensor | None) -> Gradients:
    y, rstd = ctx.saved_tensors
    if dy is not None and drstd is None and not torch.is_grad_enabled():
        return kernels["l2norm_bwd"]._run((y, rstd, dy))
    # `x` is not kept, so higher derivatives reach it through both outputs.
    unit, scale = y.float(), rstd.unsqueeze(-1)
    dx = torch.zeros_like(unit) if dy is None else dy - unit * (unit * dy).sum(-1, keepdim=True)
    if drstd is not None:
        dx = dx - unit * scale * drstd.unsqueeze(-1)
    return [(dx * scale).to(y.dtype)]


def _save_layer_norm(ctx: Any, inputs: Inputs, values: Values, outputs: Sequence[Tensor]) -> None:
    ctx.mark_non_differentiable(*outputs[1:])
    ctx.save_for_backward(*inputs[:2], *outputs[1:])
    (ctx.eps,) = values


def _layer_norm_backward(ctx: Any, dy: Tensor | None, *_: None) -> Gradients:
    if dy is None:
        return [None] * 3
    x, weight, mean, rstd = ctx.saved_tensors
    if not torch.is_grad_enabled():
        return kernels["layernorm_bwd"]._run((dy, x, weight, mean, rstd))

    def plain(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.layer_norm(x.float(), weight.shape, weight.float(), bias.float(), ctx.eps).to(x.dtype)

    return _differentiable_gradients(plain, (x, weight, torch.zeros_like(weight)), dy)


def _save_gated_mlp(ctx: Any, inputs: Inputs, _values: Values, outputs: Sequence[Tensor]) -> None:
    ctx.mark_non_differentiable(*outputs[1:])
    ctx.save_for_backward(*inputs, *outputs[1:])


def _gated_mlp_backward(ctx: Any, dout: Tensor | None, *_: None) -> Gradients:
    if dout is None:
        return [None] * 4
    saved = ctx.saved_tensors
    inputs, activations = saved[:4], saved[4:]
    if not torch.is_grad_enabled():
        if len(activations) < len(_ACTIVATIONS):  # The graph was captured for inference.
            activations = kernels["gated_mlp_fwd"]._run(inputs, (), _ACTIVATIONS)[1:]
        return kernels["gated_mlp_bwd"]._run((dout, *inputs, *activations))

    def plain(x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor) -> Tensor:
        return F.linear(F.silu(F.linear(x, w_gate)) * F.linear(x, w_up), w_down)

    return _differentiable_gradients(plain, inputs, dout)


kernels: dict[str, Kernel] = by_name(
    _native.bundled(),
    {
        "l2norm_fwd": Gradient(_save_l2norm, _l2norm_backward),
        "layernorm_fwd": Gradient(_save_layer_norm, _layer_norm_backward),
        "gated_mlp_fwd": Gradient(_save_gated_mlp, _gated_mlp_backward, _ACTIVATIONS),
    },
)
