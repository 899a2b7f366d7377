"""Modules over the functions. Their state dicts match those of the modules that they stand in for."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .functional import gated_mlp, l2norm, layer_norm
from .fusion import mlp_obstacle


class LayerNorm(nn.LayerNorm):
    """A drop-in for `torch.nn.LayerNorm`."""

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class L2Norm(nn.Module):
    def __init__(self, eps: float = 1e-6) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        return l2norm(x, self.eps)

    def extra_repr(self) -> str:
        return f"eps={self.eps}"


class GatedMLP(nn.Module):
    """A Llama-style MLP. It fuses its linears while they are plain, and calls them once one is wrapped or hooked."""

    def __init__(
        self,
        hidden_size: int,
        intermediate_size: int,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        for name, size in ("hidden_size", hidden_size), ("intermediate_size", intermediate_size):
            if size <= 0 or size % 8:
                raise ValueError(f"GatedMLP: {name} is {size}, but must be a positive multiple of 8")
        self.gate_proj = nn.Linear(hidden_size, intermediate_size, bias=False, device=device, dtype=dtype)
        self.up_proj = nn.Linear(hidden_size, intermediate_size, bias=False, device=device, dtype=dtype)
        self.down_proj = nn.Linear(intermediate_size, hidden_size, bias=False, device=device, dtype=dtype)

    def forward(self, x: Tensor) -> Tensor:
        if mlp_obstacle(self):
            out: Tensor = self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))
            return out
        return gated_mlp(x, self.gate_proj.weight, self.up_proj.weight, self.down_proj.weight)
