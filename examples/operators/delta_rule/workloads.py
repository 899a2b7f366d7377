"""The workloads of the gated delta rule."""

import math
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F

from benchmark.case import NO_CLIFF, PACKED_LENGTHS, Case, Inputs, imported, offsets_of, randn, suffix

from . import references

CHUNK = 64


def wy_case(
    batch: int,
    tokens: int,
    heads: int,
    value_heads: int,
    width: int,
    target: float,
    *,
    dtype: torch.dtype = torch.bfloat16,
    lengths: Sequence[int] | None = None,
) -> Case:
    def make_inputs() -> Inputs:
        per_head, offsets = (batch, tokens, value_heads), offsets_of(lengths)
        k = F.normalize(randn(batch, tokens, heads, width, dtype=dtype), dim=-1)
        v, dw, du = (randn(*per_head, width, dtype=dtype) for _ in range(3))
        beta, log_decay = randn(*per_head, dtype=dtype).sigmoid(), F.logsigmoid(randn(*per_head).float()) / 16
        A, g = references.wy_fwd(k, beta, log_decay, CHUNK, offsets)
        chunks = [(n, c) for n, length in enumerate(lengths or ()) for c in range(math.ceil(length / CHUNK))]
        chunk_indices = torch.tensor(chunks, dtype=torch.int32, device="cuda") if lengths else None
        return k, v, beta, A, dw, du, g, offsets, chunk_indices

    rows = batch * tokens * value_heads
    return Case(
        f"wy_bwd/{batch}x{tokens}x{heads}x{value_heads}x{width}{suffix(dtype)}{'-packed' if lengths else ''}",
        bytes_moved=4 * batch * tokens * heads * width + rows * (8 * width + 2 * CHUNK + 12),
        flops=rows * 2 * CHUNK * (7 * width + 2 * CHUNK),
        make_inputs=make_inputs,
        peers={"fla": imported("fla.ops.gated_delta_rule.wy_fast", "prepare_wy_repr_bwd")},
        target=target,
        kernel="wy_bwd",
        call=lambda kernel, *inputs: kernel(*inputs[:6], g=inputs[6], cu_seqlens=inputs[7]),
        reference=lambda *inputs: references.wy_bwd(*inputs[:8]),
    )


def usual_cases() -> Iterator[Case]:
    yield wy_case(4, 8192, 16, 16, 128, 1.4)
    yield wy_case(1, 32768, 16, 32, 128, 2.15)
    yield wy_case(8, 2048, 16, 16, 64, 1.5)


def edge_cases() -> Iterator[Case]:
    yield wy_case(2, 8192, 16, 16, 96, NO_CLIFF)
    yield wy_case(1, 1, 16, 16, 128, NO_CLIFF)
    yield wy_case(1, 64, 16, 16, 128, NO_CLIFF)
    yield wy_case(2, 8192, 16, 16, 128, NO_CLIFF, dtype=torch.float16)
    yield wy_case(1, sum(PACKED_LENGTHS), 16, 16, 128, NO_CLIFF, lengths=PACKED_LENGTHS)
