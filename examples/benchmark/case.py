"""One workload, and each contender's way to compute it."""

import functools
import importlib
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tilewright.shims.fla_releases import release

Function = Callable[..., Any]
Inputs = tuple[Any, ...]
OURS = "tilewright"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # The tests run tiny cases in the simulator.
NO_CLIFF = 0.9  # The target away from the usual shapes.
PACKED_LENGTHS = (3000, 1, 777, 4096, 63, 1500, 2500, 129, 4318)  # 16,384 in all.


@dataclass
class Case:
    name: str
    bytes_moved: int  # Each input read once, and each output written once.
    flops: int  # Useful matrix work.
    make_inputs: Callable[[], Inputs]
    peers: dict[str, Function]  # A name in parentheses computes something else, and is shown for scale.
    target: float | None = None  # The best peer's time over ours.
    kernel: str | None = None
    exported: str | None = None  # For a kernel of the gallery, the flags that export its variant.
    call: Function = lambda kernel, *inputs: kernel(*inputs)
    function: Function | None = None  # What a user calls. It stands for `call`, unless a configuration is set.
    reference: Function | None = None  # The outputs in float64.
    checked_part: Function = lambda output: output  # The part of each output that the reference gives.
    tolerance: float | None = None  # Where the type of the first input does not give it.
    sweep: str | None = None  # A line of a cases file. `--random` tunes it, and takes the winner for a peer.


def kind_of(name: str) -> str:
    return name.partition("/")[0]


def with_gradients(forward: Function, count: int | None = None) -> Function:
    """A step that takes the output's gradient first, and gives those of the first `count` inputs, or of all."""

    def step(dout: torch.Tensor, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        leaves = [tensor.detach().requires_grad_() for tensor in inputs[:count]]
        return torch.autograd.grad(forward(*leaves, *inputs[len(leaves) :]), leaves, dout)

    return step


def randn(*shape: int, scale: float = 1.0, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return (torch.randn(*shape, device=DEVICE) * scale).to(dtype)


def offsets_of(lengths: Sequence[int] | None) -> torch.Tensor | None:
    return torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=DEVICE) if lengths else None


def suffix(dtype: torch.dtype) -> str:
    return "-f16" if dtype == torch.float16 else ""


# Importing a peer takes seconds, so each waits for its first call.
def imported(module: str, name: str) -> Function:
    return lambda *arguments, **named: operator.attrgetter(name)(importlib.import_module(module))(*arguments, **named)


def of_fla(module: str, name: str) -> Function:
    """Either name may hold fields of the installed `Release`, as in "{norms}.l2norm"."""

    def call(*arguments: Any) -> Any:
        places = release()._asdict()
        return imported(module.format_map(places), name.format_map(places))(*arguments)

    return call


def compiled(function: Function) -> Function:
    @functools.cache
    def build() -> Function:
        return torch.compile(function, dynamic=False)

    return lambda *arguments: build()(*arguments)
