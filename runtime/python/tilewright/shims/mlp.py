"""Decides whether a module's three linears can be fused, which reads their weights and never calls them."""

from typing import Any

from torch import Tensor, nn
from torch.nn.utils import parametrize

from ..errors import Unsupported
from ..functional import gated_mlp
from .patching import require_plain

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def require_unhooked(name: str, module: nn.Module) -> None:
    if any(getattr(module, hooks) for hooks in HOOKS):
        raise Unsupported(f"{name} has a hook")
    if "forward" in vars(module):
        raise Unsupported(f"{name} has its forward replaced")


def _weight(name: str, linear: Any) -> Tensor:
    if type(linear) is not nn.Linear:
        kind = f"{type(linear).__module__}.{type(linear).__name__}"
        raise Unsupported(f"{name} is {'parametrized' if parametrize.is_parametrized(linear) else f'a {kind}'}")
    require_plain(**{f"{name}.weight": linear.weight})
    require_unhooked(name, linear)
    if linear.bias is not None:
        raise Unsupported(f"{name} has a bias")
    return linear.weight


def fused_forward(mlp: Any, x: Tensor) -> Tensor:
    if any(getattr(nn.modules.module, f"_global{hooks}") for hooks in HOOKS):
        raise Unsupported("a global module hook is set")
    weights = [_weight(name, getattr(mlp, name)) for name in ("gate_proj", "up_proj", "down_proj")]
    require_plain(x=x)
    return gated_mlp(x, *weights)
