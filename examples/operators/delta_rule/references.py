"""What the kernels must compute, in float64 torch: fast enough on a GPU for the benchmark's sizes."""

import itertools
import math

import torch
from torch import Tensor

from benchmark.compare import Outputs


class _Chunks:
    """Regroups `[B, T, heads, width]` as `[chunks, heads, C, width]`, with zeros past each sequence's end."""

    def __init__(self, like: Tensor, size: int, cu_seqlens: Tensor | None) -> None:
        batch, tokens = self.shape = like.shape[:2]
        offsets = [b * tokens for b in range(batch + 1)] if cu_seqlens is None else cu_seqlens.tolist()
        spans = [(first, end) for start, end in itertools.pairwise(offsets) for first in range(start, end, size)]
        first, end = torch.tensor(spans, device=like.device).T[..., None]
        self.tokens = first + torch.arange(size, device=like.device)
        self.inside = self.tokens < end

    def split(self, tensor: Tensor, dtype: torch.dtype = torch.float64) -> Tensor:
        rows = tensor.reshape(self.shape.numel(), tensor.shape[2], -1)[self.tokens * self.inside]
        return rows.masked_fill(~self.inside[..., None, None], 0).transpose(1, 2).to(dtype)

    def join(self, chunks: Tensor) -> Tensor:
        return chunks.transpose(1, 2)[self.inside].reshape(*self.shape, chunks.shape[1], -1)


def _decays(g: Tensor) -> Tensor:
    return (g - g.mT).exp2().tril(-1)


def wy_fwd(k: Tensor, beta: Tensor, log_decay: Tensor, chunk: int, cu_seqlens: Tensor | None = None) -> Outputs:
    """The `A` and `g` that the forward pass leaves. They are only inputs, so float32 is enough."""
    chunks = _Chunks(k, chunk, cu_seqlens)
    keys = chunks.split(k, torch.float32).repeat_interleave(beta.shape[2] // k.shape[2], 1)
    g = chunks.split(log_decay, torch.float32).cumsum(2) / math.log(2)
    lower = chunks.split(beta, torch.float32) * _decays(g) * (keys @ keys.mT)
    identity = torch.eye(chunk, device=k.device)
    A = torch.linalg.solve_triangular(identity + lower, identity.expand_as(lower), upper=False)
    return chunks.join(A).to(k.dtype).contiguous(), chunks.join(g)[..., 0].contiguous()


def wy_bwd(
    k: Tensor,
    v: Tensor,
    beta: Tensor,
    A: Tensor,
    dw: Tensor,
    du: Tensor,
    g: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
) -> Outputs:
    chunks, heads = _Chunks(k, A.shape[-1], cu_seqlens), k.shape[2]
    k, v, beta, A, dw, du, g = map(chunks.split, (k, v, beta, A, dw, du, torch.zeros_like(beta) if g is None else g))
    k, e = k.repeat_interleave(v.shape[1] // heads, 1), g.exp2()
    P, Q = A.mT @ dw, A.mT @ du
    X = (dw @ (beta * e * k).mT + du @ (beta * v).mT).tril(-1)
    M = -_decays(g) * (A.mT @ X @ A.mT)
    through_k, Z = e * P + M @ k, beta * M * (k @ k.mT)
    dk = (beta * through_k + M.mT @ (beta * k)).unflatten(1, (heads, -1)).sum(2)
    dbeta = (through_k * k).sum(-1, keepdim=True) + (Q * v).sum(-1, keepdim=True)
    dg = (beta * e * P * k).sum(-1, keepdim=True) + (Z - Z.mT).sum(-1, keepdim=True)
    return chunks.join(dk), chunks.join(beta * Q), chunks.join(dbeta)[..., 0], chunks.join(dg)[..., 0]
