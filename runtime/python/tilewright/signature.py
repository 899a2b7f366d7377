"""What a kernel takes and gives, and what a call's tensors make of its types and extents."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from . import _native
from .errors import UnsupportedType, UnsupportedValue

DTYPES = {
    "bool": torch.bool,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
}
Shape = tuple[int, ...]
Inputs = Sequence[torch.Tensor | None]


class Extent(NamedTuple):
    name: str
    dynamic: bool
    example: int


class TensorSlot(NamedTuple):
    name: str
    is_read: bool
    is_written: bool
    optional: bool
    axes: list[tuple[str, int]]  # An extent and a constant to add to it.
    follows: str  # If not empty: the optional tensor that this one comes and goes with.


class TypeChoice(NamedTuple):
    dtype: str
    weight_dtype: str
    tensors: list[str]


@dataclass
class Problem:
    given: Collection[str]
    types: TypeChoice
    extents: dict[str, int]
    leading: dict[str, Shape]  # The dimensions that were folded into an extent.
    guessed: set[str]  # The dynamic extents that nothing gives, so that they hold their examples.


class Signature:
    def __init__(self, description: _native.Description) -> None:
        self.handle, self.name, extents, tensors, scalars, self.parameters, types = description
        self.extents = {name: Extent(name, *rest) for name, *rest in extents}  # type: ignore[arg-type]
        self.tensors = [TensorSlot(*fields) for fields in tensors]
        self.types = [TypeChoice(*fields) for fields in types]
        self.inputs = [slot for slot in self.tensors if slot.is_read]
        self.outputs = [slot for slot in self.tensors if not slot.is_read]
        self.optional_outputs = [slot.name for slot in self.outputs if slot.optional and not slot.follows]
        self.scalars = dict(scalars)
        always_known = {name for slot in self.inputs if not slot.optional for name, _ in slot.axes}
        of_optional_inputs = {name for slot in self.inputs for name, _ in slot.axes} - always_known
        of_outputs = {name for slot in self.outputs for name, _ in slot.axes}
        self.options = self.extents.keys() - always_known - of_optional_inputs - of_outputs
        # What a caller gives by name: scalars, options, and extents that only an output has.
        unknown = self.extents.keys() - always_known - (of_optional_inputs - of_outputs)
        self.values = [*self.scalars, *(name for name in self.extents if name in unknown)]

    def solve(self, inputs: Inputs, values: Mapping[str, float]) -> Problem:
        """Works on symbolic shapes too. Raises TypeError or ValueError, naming the argument."""
        given = {}
        for slot, tensor in zip(self.inputs, inputs, strict=True):
            if tensor is not None:
                given[slot.name] = tensor
            elif not slot.optional:
                raise UnsupportedType(f"{self.name}: the tensor {slot.name} is missing")
        for slot in self.inputs:
            if slot.follows in (it.name for it in self.inputs) and (slot.name in given) != (slot.follows in given):
                raise UnsupportedType(f"{self.name}: give both {slot.follows} and {slot.name}, or neither")
        stated = {name: int(value) for name, value in values.items() if name in self.extents}
        problem = Problem(given.keys(), self._choose_types(given), stated, {}, set())
        sources = {name: f"{name}={value}" for name, value in stated.items()}
        for slot in self.inputs:
            if slot.name in given:
                self._bind_extents(slot, tuple(given[slot.name].shape), problem, sources)
        for extent in self.extents.values():
            if given and extent.dynamic and extent.name not in problem.extents:
                problem.guessed.add(extent.name)
            value = problem.extents.setdefault(extent.name, extent.example)
            if extent.name not in self.options and value < (0 if extent.dynamic else 1):
                raise UnsupportedValue(
                    f"{self.name}: {extent.name} cannot be {value}, as {sources[extent.name]} makes it"
                )
        return problem

    def dtype_of(self, slot: TensorSlot, problem: Problem) -> torch.dtype:
        return DTYPES[problem.types.tensors[self.tensors.index(slot)]]

    def kernel_shape(self, slot: TensorSlot, problem: Problem) -> Shape:
        return tuple(problem.extents[name] + plus for name, plus in slot.axes)

    def outputs_of(self, problem: Problem, wanted: Collection[str]) -> list[tuple[TensorSlot, Shape, torch.dtype]]:
        """The outputs as the caller sees them, with the inputs' leading dimensions."""
        result = []
        for slot in self.outputs:
            if not slot.optional or (slot.follows or slot.name) in (*wanted, *problem.given):
                for name, _ in slot.axes:
                    if name in problem.guessed:
                        raise UnsupportedType(
                            f"{self.name}: no input gives {name}, which sizes the output {slot.name}: pass {name}="
                        )
                shape = self.kernel_shape(slot, problem)
                if self._folds(slot):
                    shape = problem.leading.get(slot.axes[0][0], shape[:1]) + shape[1:]
                result.append((slot, shape, self.dtype_of(slot, problem)))
        return result

    def _folds(self, slot: TensorSlot) -> bool:
        """Any number of leading dimensions may stand for the dynamic first axis of a vector or a matrix."""
        return len(slot.axes) in (1, 2) and self.extents[slot.axes[0][0]].dynamic and slot.axes[0][1] == 0

    def _choose_types(self, given: Mapping[str, torch.Tensor]) -> TypeChoice:
        choices = self.types
        for index, slot in enumerate(self.tensors):
            if slot.name not in given:
                continue
            dtype = given[slot.name].dtype
            allowed = list(dict.fromkeys(DTYPES[choice.tensors[index]] for choice in choices))
            if dtype == torch.int64 and allowed == [torch.int32] and not slot.is_written:
                continue
            if dtype not in allowed:
                raise UnsupportedType(
                    f"{self.name}: {slot.name} is {dtype}, but must be {' or '.join(map(str, allowed))}"
                )
            choices = [choice for choice in choices if DTYPES[choice.tensors[index]] == dtype]
        return choices[0]

    def _bind_extents(self, slot: TensorSlot, shape: Shape, problem: Problem, sources: dict[str, str]) -> None:
        def refusal(reason: str = "") -> UnsupportedValue:
            axes = ", ".join(f"{name} + {plus}" if plus else name for name, plus in slot.axes)
            return UnsupportedValue(f"{self.name}: {slot.name} has shape {list(shape)}, but must be [{axes}]{reason}")

        folded = shape
        split = len(shape) - len(slot.axes) + 1
        if self._folds(slot) and split >= 0:
            first = problem.leading.setdefault(slot.axes[0][0], shape[:split])
            ours, theirs = ([length for length in it if length != 1] for it in (shape[:split], first))
            if len(ours) > 1 and len(theirs) > 1 and ours != theirs:
                raise refusal(f", and the tensors before it have the leading dimensions {list(first)}")
            folded = (math.prod(shape[:split]), *shape[split:])
        if len(folded) != len(slot.axes):
            raise refusal()
        for (name, plus), length in zip(slot.axes, folded, strict=True):
            if name not in problem.extents:
                problem.extents[name] = length - plus
                sources[name] = slot.name
            elif problem.extents[name] != length - plus:
                raise refusal(f", and {sources[name]} makes {name} {problem.extents[name]}")
