"""Python's binder, on the calls with which the library's and exported C's are tested."""

import re
from pathlib import Path
from unittest import mock

import pytest
import torch

import tilewright
from tilewright import _native
from tilewright.errors import UnsupportedValue

OTHER_TYPES = {"mean": torch.float32, "rstd": torch.float32, "block_indices": torch.int32, "cu_seqlens": torch.int32}


def read_table():
    call = None
    for line in (Path(__file__).parents[1] / "binders/calls.txt").read_text().splitlines():
        cells = [cell.strip() for cell in line.partition("#")[0].split("|")]
        if len(cells) == 3 and cells[2] != "-":
            yield pytest.param(call, *cells, id=f"{call}: {cells[0]}")
        elif len(cells) == 1 and cells[0]:
            call = cells[0]


def input_types(signature, stated, optional):
    return {
        slot.name: (
            [stated[extent] + (slot.name == "cu_seqlens") for extent in slot.extents],
            OTHER_TYPES.get(slot.name, torch.bfloat16),
        )
        for slot in signature.inputs
        if not slot.optional or slot.name in optional
    }


@pytest.mark.parametrize(("call", "change", "refusal", "verdict"), list(read_table()))
def test_a_call_is_read_in_place_copied_or_refused(sim, call, change, refusal, verdict):
    name, *words = call.split()
    stated = {key: int(value) for key, _, value in (word.partition("=") for word in words if "=" in word)}
    signature = tilewright.kernels[name]._signature
    kernel = tilewright.kernels[name].configured(**{key: stated[key] for key in signature.parameters if key in stated})
    options = {key: stated[key] for key in signature.values if key in stated}
    subject, kind, *numbers = [*change.split(), ""] if change == "none" else change.split()
    numbers = list(map(int, numbers))

    inputs = {}
    for tensor, (shape, dtype) in input_types(
        signature, stated, [word[1:] for word in words if word[0] == "+"]
    ).items():
        memory = (torch.rand(1 << 16) * 2).to(dtype)
        how = kind if tensor == subject else ""
        shape = torch.Size(numbers if how == "shape" else shape)
        start = numbers[0] // dtype.itemsize if how == "offset" else 0
        dense = memory[start : start + shape.numel()].view(shape)
        inputs[tensor] = memory.as_strided(shape, [*numbers, 1]) if how == "strides" else dense

    if verdict == "refuses":
        with pytest.raises(UnsupportedValue, match=re.escape(refusal)):
            kernel(**inputs, **options)
        return
    with mock.patch.object(_native, "launch", wraps=_native.launch) as launch:
        outputs = kernel(**inputs, **options)
    addresses = dict(zip((slot.name for slot in signature.tensors), launch.call_args.args[1], strict=True))
    copied = [key for key, tensor in inputs.items() if addresses[key] != tensor.data_ptr()]
    assert copied == {"in place": [], "copies": [subject]}[verdict]
    copies = {key: tensor.clone(memory_format=torch.contiguous_format) for key, tensor in inputs.items()}
    torch.testing.assert_close(outputs, kernel(**copies, **options), rtol=0, atol=0)
