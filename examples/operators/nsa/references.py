"""What the kernels must compute, in float64 torch: fast enough on a GPU for the benchmark's sizes."""

import math

import torch
from torch import Tensor

from benchmark.compare import Outputs


def nsa_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    block_indices: Tensor,
    block_counts: Tensor | None,
    block_size: int,
    scale: float,
    cu_seqlens: Tensor | None = None,
    queries: Tensor | None = None,
) -> Outputs:
    """`o` and `lse` for the tokens in `queries`, or for all."""
    (batch, query_count, heads, slots), device = block_indices.shape, q.device
    queries = torch.arange(query_count, device=device) if queries is None else queries.to(device)
    batches = torch.arange(batch, device=device)[:, None, None, None]
    key_heads, within_block = torch.arange(heads, device=device)[:, None], torch.arange(block_size, device=device)
    outputs, logs = [], []
    for tokens in queries.split(max(1, 2**27 // (batch * heads * slots * block_size * k.shape[-1]))):
        start = torch.zeros_like(tokens)
        if cu_seqlens is not None:
            start = cu_seqlens.long()[torch.searchsorted(cu_seqlens.long(), tokens, right=True) - 1]
        keys = block_indices[:, tokens, :, :, None].long() * block_size + within_block
        seen = (keys >= 0) & (keys <= (tokens + k.shape[1] - query_count - start)[:, None, None, None])
        if block_counts is not None:
            seen &= torch.arange(slots, device=device)[:, None] < block_counts[:, tokens, :, None, None]
        rows = (keys + start[:, None, None, None]).masked_fill(~seen, 0).flatten(3)
        scores = q[:, tokens].unflatten(2, (heads, -1)).double() @ k[batches, rows, key_heads].double().mT * scale
        scores = scores.masked_fill(~seen.flatten(3)[:, :, :, None], -math.inf)
        outputs.append((scores.softmax(-1).nan_to_num() @ v[batches, rows, key_heads].double()).flatten(2, 3))
        logs.append(scores.logsumexp(-1).flatten(2, 3))
    return torch.cat(outputs, 1), torch.cat(logs, 1)
