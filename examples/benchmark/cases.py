"""Gathers every workload.

An operator's `workloads.py` has `usual_cases()`, and may have `edge_cases()`: odd widths, few tokens, f16, packed
sequences, small groups and decoding.
"""

import fnmatch
import importlib
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

import torch

import tilewright

from . import gallery
from .case import Case, randn

OPERATORS = Path(__file__).parents[1] / "operators"


def copy_case(megabytes: int) -> Case:
    """A plain copy that moves this many bytes: the floor for a memory-bound kernel of that size."""
    size = megabytes << 20
    return Case(
        f"copy/{megabytes}MB", size, 0, lambda: (randn(size // 4),), {"memcpy": torch.clone, "torch": torch.neg}
    )


def _workloads() -> list[ModuleType]:
    """In the order of the kernels."""
    folders = dict.fromkeys(path.parent for kernel in tilewright.kernels for path in OPERATORS.glob(f"*/{kernel}"))
    names = [f"operators.{folder.name}.workloads" for folder in folders if (folder / "workloads.py").exists()]
    return [*map(importlib.import_module, names), gallery]


def select(patterns: Sequence[str] = ("*",), edges: bool = True) -> list[Case]:
    cases = [*map(copy_case, (32, 128, 256, 1024))]
    for group in ["usual_cases", "edge_cases"] if edges else ["usual_cases"]:
        cases += [case for module in _workloads() for case in getattr(module, group, list)()]
    return [case for case in cases if any(fnmatch.fnmatchcase(case.name, pattern) for pattern in patterns)]
