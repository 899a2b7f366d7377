"""The workloads of the causal convolution."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from benchmark.case import DEVICE, NO_CLIFF, PACKED_LENGTHS, Case, Inputs, of_fla, offsets_of, randn

from . import references

TAPS, FLA_CHUNK = 4, 64
FLA = "{conv_update_module}"


def conv_cases(
    batch: int, tokens: int, channels: int, target: float, lengths: Sequence[int] | None = None
) -> Iterator[Case]:
    def make_inputs() -> Inputs:
        chunks = [(n, first // FLA_CHUNK) for n, it in enumerate(lengths or ()) for first in range(0, it, FLA_CHUNK)]
        chunk_indices = torch.tensor(chunks, dtype=torch.int32, device=DEVICE) if lengths else None
        return randn(batch, tokens, channels), randn(channels, TAPS, scale=0.5), offsets_of(lengths), chunk_indices

    def fla_forward(x: Tensor, weight: Tensor, offsets: Tensor | None, chunks: Tensor | None) -> Any:
        return of_fla(FLA, "causal_conv1d_fwd")(x, weight, None, None, None, False, "silu", offsets, None, chunks)[0]

    def fla_backward(dy: Tensor, x: Tensor, weight: Tensor, offsets: Tensor | None, chunks: Tensor | None) -> Any:
        backward = of_fla(FLA, "causal_conv1d_bwd")
        return backward(x, dy, None, weight, None, None, None, "silu", offsets, None, chunks)[:2]

    shape, size = f"{batch}x{tokens}x{channels}{'-packed' if lengths else ''}", batch * tokens * channels * 2
    yield Case(
        f"causal_conv1d_fwd/{shape}",
        bytes_moved=2 * size,
        flops=0,
        make_inputs=make_inputs,
        peers={"fla": fla_forward},
        target=target,
        kernel="causal_conv1d_fwd",
        call=lambda kernel, x, weight, offsets, _: kernel(x, weight, cu_seqlens=offsets),
        reference=lambda x, weight, offsets, _: references.causal_conv1d(x, weight, cu_seqlens=offsets)[:1],
    )
    yield Case(
        f"causal_conv1d_bwd/{shape}",
        bytes_moved=3 * size,
        flops=0,
        make_inputs=lambda: (randn(batch, tokens, channels), *make_inputs()),
        peers={"fla": fla_backward},
        target=target,
        kernel="causal_conv1d_bwd",
        call=lambda kernel, dy, x, weight, offsets, _: kernel(dy, x, weight, cu_seqlens=offsets),
        reference=lambda *inputs: references.causal_conv1d_bwd(*inputs[:4]),
    )


def update_case(sequences: int, channels: int, target: float) -> Case:
    def make_inputs() -> Inputs:
        """The state is full of `x` already, so that every call finds the same."""
        x = randn(sequences, channels)
        return x, x[..., None].repeat(1, 1, TAPS), randn(channels, TAPS, scale=0.5)

    fla = of_fla(FLA, "causal_conv1d_update")
    return Case(
        f"causal_conv1d_update/{sequences}x{channels}",
        bytes_moved=4 * sequences * channels * (1 + TAPS),
        flops=0,
        make_inputs=make_inputs,
        peers={"fla": lambda x, state, weight: fla(x, state, None, weight, None, "silu")[0]},
        target=target,
        kernel="causal_conv1d_update",
        reference=lambda x, state, weight: (references.causal_conv1d(x[:, None], weight, None, state)[0][:, 0],),
    )


def usual_cases() -> Iterator[Case]:
    yield from conv_cases(2, 8192, 8192, 1.0)
    yield from conv_cases(8, 4096, 2048, 1.0)
    yield update_case(64, 8192, 1.0)


def edge_cases() -> Iterator[Case]:
    yield from conv_cases(1, sum(PACKED_LENGTHS), 8192, NO_CLIFF, PACKED_LENGTHS)
    yield from conv_cases(1, 64, 8192, NO_CLIFF)
    yield update_case(1, 8192, NO_CLIFF)
