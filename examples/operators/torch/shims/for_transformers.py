"""The targets in `transformers`, and our gated MLP behind its Llama and Qwen MLPs."""

import functools
from typing import Any

import torch
from torch import Tensor

from ..errors import Unsupported
from ..fusion import member
from . import transformers_attention, transformers_delta, transformers_norms
from .mlp import fused_forward, require_unhooked
from .patching import Finder, Site, require
from .transformers_models import changed, installed

CLASSES = {
    "llama": "LlamaMLP",
    "qwen2": "Qwen2MLP",
    "qwen2_moe": "Qwen2MoeMLP",
    "qwen3": "Qwen3MLP",
    "qwen3_moe": "Qwen3MoeMLP",
    "qwen3_next": "Qwen3NextMLP",
    "qwen3_5": "Qwen3_5MLP",
    "qwen3_5_moe": "Qwen3_5MoeMLP",
}
SILU = ("torch.nn.modules.activation.SiLU", "transformers.activations.SiLUActivation")


def _expected_forward(self: Any, x: Tensor) -> Any:
    result = self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x))
    return result


def _is_expected(forward: Any) -> bool:
    """`transformers` is released too often for a list of versions, so the bytecode vouches for the meaning."""
    code, expected = getattr(forward, "__code__", None), _expected_forward.__code__
    return code is not None and (code.co_code, code.co_names) == (expected.co_code, expected.co_names)


def _mlp_sites() -> list[Site]:
    found = []
    for model, module in installed(CLASSES):
        owner = getattr(module, CLASSES[model], None)
        if owner is None or not _is_expected(vars(owner).get("forward")):
            raise changed(CLASSES[model])
        found.append(Site(owner, "forward", mlp_forward))
    return found


TARGETS: dict[str, Finder] = {
    "gated_mlp": _mlp_sites,
    "attention": transformers_attention.sites,
    "rmsnorm": transformers_norms.sites,
    "causal_conv1d": transformers_delta.convolution_sites,
    "gated_delta_rule": transformers_delta.delta_rule_sites,
}
# What a call that names no target switches on. Programs rely on it, so it never grows.
DEFAULTS = ("gated_mlp",)


@functools.cache
def _require_silu(activation: type) -> None:
    require(f"{activation.__module__}.{activation.__name__}" in SILU, f"the activation is {activation.__name__}")


def _is_bound_by_the_host(mlp: Any, x: Tensor) -> bool:
    """At these sizes our products are split, and their further launches cost the host more than they save the GPU."""
    up = member(mlp, "up_proj")
    if type(x) is not Tensor or not x.is_cuda or type(up) is not torch.nn.Linear:  # The later checks judge these.
        return False
    elements, width = x.numel(), up.in_features
    is_short = 65 * width <= elements < 1024 * width and elements * up.out_features < 6e10
    return is_short and not torch.cuda.is_current_stream_capturing()


def mlp_forward(self: Any, x: Tensor) -> Tensor:
    if _is_bound_by_the_host(self, x):
        raise Unsupported("at this size, outside a CUDA graph, PyTorch takes the host less time")
    activation = member(self, "act_fn")
    kind: type = type(activation)
    _require_silu(kind)
    require_unhooked("act_fn", activation)
    return fused_forward(self, x)
