"""Compares an output with its float64 reference."""

import torch
from torch import Tensor

Outputs = tuple[Tensor, ...]
TOLERANCES = {torch.bfloat16: 8e-3, torch.float16: 1.5e-3, torch.float32: 1e-5}
GRADIENT_TOLERANCE = 2e-2  # Through a whole operator in bf16.
ELEMENT_SLACK = 8  # How many times the tolerance one element may be off, relative to its neighbourhood.


def mismatch(actual: Tensor, expected: Tensor, tolerance: float) -> str | None:
    """Why `actual` is wrong, if it is: by its relative L2 error, or by one element."""
    if actual.shape != expected.shape:
        return f"its shape is {list(actual.shape)}, not {list(expected.shape)}"
    actual, expected = actual.detach().double(), expected.detach().double()
    infinite = expected.isinf()
    if not torch.equal(actual[infinite], expected[infinite]):
        return "its infinities differ"
    error, expected = (actual - expected).masked_fill(infinite, 0).abs(), expected.masked_fill(infinite, 0)
    if not error.isfinite().all():
        return f"{int((~error.isfinite()).sum())} elements are not finite"
    if error.norm() > tolerance * expected.norm():
        return f"its relative L2 error is {float(error.norm() / expected.norm()):.2e}, over {tolerance}"
    row_power = expected.square().mean(-1, keepdim=True)
    wrong = error > ELEMENT_SLACK * tolerance * (expected.abs() + row_power.clamp(min=row_power.mean()).sqrt())
    return f"{int(wrong.sum())} elements are off, the first at {wrong.nonzero()[0].tolist()}" if wrong.any() else None
