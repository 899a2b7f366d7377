"""Registers a kernel as a custom op, the form in which torch.compile, torch.export and dispatch modes see it."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .launch import Launcher, Values
from .signature import Inputs

_library = torch.library.Library("tilewright", "FRAGMENT")


class Gradient(NamedTuple):
    """How autograd passes through a kernel."""

    # Of autograd's context, the inputs, the values and the outputs.
    save: Callable[[Any, Inputs, Values, Sequence[torch.Tensor]], None]
    # From the context and each output's gradient, to each input's. None stands for zeros.
    backward: Callable[..., Sequence[torch.Tensor | None]]
    wanted: tuple[str, ...] = ()  # The optional outputs that `backward` can use.


def register(launcher: Launcher, gradient: Gradient | None) -> Callable[..., Any]:
    """The op takes the inputs, then the values, then a flag for each optional output. It returns a list."""
    signature = launcher.signature
    stem = _in_schema(signature.name)
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    name = next(name for name in names if not hasattr(torch.ops.tilewright, name))
    input_count, value_count = len(signature.inputs), len(signature.values)

    def split(arguments: tuple[Any, ...]) -> tuple[Inputs, Values, tuple[str, ...]]:
        wanted = itertools.compress(signature.optional_outputs, arguments[input_count + value_count :])
        return arguments[:input_count], arguments[input_count : input_count + value_count], tuple(wanted)

    def run(*arguments: Any) -> list[torch.Tensor] | None:
        return launcher.launch(*split(arguments)) or None

    def allocate(*arguments: Any) -> list[torch.Tensor] | None:
        inputs, values, wanted = split(arguments)
        named = {name: value for name, value in zip(signature.values, values, strict=True) if value is not None}
        device = next((tensor.device for tensor in inputs if tensor is not None), "cuda")
        outputs = signature.solve(inputs, named, wanted).outputs.values()
        return [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in outputs] or None

    # A kernel's own names might be keywords of the schema language, so each gets a prefix.
    parameters = [
        f"Tensor{f'(a{place}!)' if slot.is_written else ''}{'?' if slot.optional else ''} in_{_in_schema(slot.name)}"
        for place, slot in enumerate(signature.inputs)
    ]
    parameters += [
        f"{'float' if signature.scalars.get(name) else 'SymInt'}? set_{_in_schema(name)}" for name in signature.values
    ]
    parameters += [f"bool with_{_in_schema(name)}" for name in signature.optional_outputs]
    _library.define(f"{name}({', '.join(parameters)}) -> {'Tensor[]' if signature.outputs else '()'}")
    _library.impl(name, run, "CompositeExplicitAutograd")
    if gradient is None:
        _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    else:

        def save(ctx: Any, inputs: tuple[Any, ...], output: list[torch.Tensor]) -> None:
            ctx.set_materialize_grads(False)
            gradient.save(ctx, *split(inputs)[:2], output)

        def backward(ctx: Any, gradients: list[torch.Tensor | None]) -> tuple[torch.Tensor | None, ...]:
            return *gradient.backward(ctx, *gradients), *[None] * (len(parameters) - input_count)

        torch.library.register_autograd(f"tilewright::{name}", backward, setup_context=save, lib=_library)
    torch.library.register_fake(f"tilewright::{name}", allocate, lib=_library)
    op: Callable[..., Any] = getattr(torch.ops.tilewright, name).default
    return op


def _in_schema(name: str) -> str:
    """Torch's schemas take only ASCII identifiers, so any other character is spelled as its code point."""
    return re.sub(r"^\d|\W", lambda match: f"u{ord(match[0]):04x}", name, flags=re.ASCII)
