"""Tilewright's kernels for PyTorch."""

from ._native import version as __version__
from .functional import gated_mlp, l2norm, layer_norm, nsa_fwd, wy_bwd
from .kernel import Kernel, load
from .launch import use_simulator
from .modules import GatedMLP, L2Norm, LayerNorm
from .shims import (
    accelerate_fla,
    accelerate_transformers,
    is_accelerated,
    last_path,
    restore_fla,
    restore_transformers,
)
from .shipped import kernels

__all__ = [
    "GatedMLP",
    "Kernel",
    "L2Norm",
    "LayerNorm",
    "__version__",
    "accelerate_fla",
    "accelerate_transformers",
    "gated_mlp",
    "is_accelerated",
    "kernels",
    "l2norm",
    "last_path",
    "layer_norm",
    "load",
    "nsa_fwd",
    "restore_fla",
    "restore_transformers",
    "use_simulator",
    "wy_bwd",
]
