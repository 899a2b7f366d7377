"""Where a model that release 0.1.0 pickled looks for its modules."""

from ._exports import GatedMLP, L2Norm, LayerNorm

__all__ = ["GatedMLP", "L2Norm", "LayerNorm"]
