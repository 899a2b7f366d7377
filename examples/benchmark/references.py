"""The kernels' contracts in float64 torch, fast enough on a GPU for the benchmark's sizes."""

import itertools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

Outputs = tuple[Tensor, ...]
TOLERANCES = {torch.bfloat16: 8e-3, torch.float16: 1.5e-3, torch.float32: 1e-5}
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


def l2norm_fwd(x: Tensor, eps: float = 1e-6) -> Outputs:
    rstd = (x.double().square().sum(-1) + eps).rsqrt()
    return x * rstd[..., None], rstd


def l2norm_bwd(y: Tensor, rstd: Tensor, dy: Tensor) -> Outputs:
    y = y.double()
    return (rstd[..., None] * (dy - y * (dy * y).sum(-1, keepdim=True)),)


def layernorm_fwd(x: Tensor, gamma: Tensor, beta: Tensor, eps: float = 1e-5) -> Outputs:
    variance, mean = torch.var_mean(x.double(), -1, correction=0)
    rstd = (variance + eps).rsqrt()
    return (x - mean[:, None]) * rstd[:, None] * gamma + beta, mean, rstd


def layernorm_bwd(dy: Tensor, x: Tensor, gamma: Tensor, mean: Tensor, rstd: Tensor) -> Outputs:
    dy = dy.double()
    u, a = (x.double() - mean[:, None]) * rstd[:, None], dy * gamma
    dx = rstd[:, None] * (a - a.mean(-1, keepdim=True) - u * (a * u).mean(-1, keepdim=True))
    return dx, (dy * u).sum(0), dy.sum(0)


def _projection(x: Tensor, weight: Tensor) -> Tensor:
    return (x.double() @ weight.double().T).to(x.dtype).double()


def gated_mlp_fwd(x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor) -> Outputs:
    return ((F.silu(_projection(x, w_gate)) * _projection(x, w_up)) @ w_down.double().T,)


def gated_mlp_bwd(dout: Tensor, x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor) -> Outputs:
    gate, up, dout, x = _projection(x, w_gate), _projection(x, w_up), dout.double(), x.double()
    dhidden, sigmoid = dout @ w_down.double(), gate.sigmoid()
    dgate, dup = dhidden * up * sigmoid * (1 + gate * (1 - sigmoid)), dhidden * gate * sigmoid
    return dgate @ w_gate.double() + dup @ w_up.double(), dgate.T @ x, dup.T @ x, dout.T @ (gate * sigmoid * up)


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
