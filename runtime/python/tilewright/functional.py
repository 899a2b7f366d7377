"""The shipped kernels as PyTorch functions. All take any leading dimensions and any strides."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .errors import UnsupportedType, UnsupportedValue
from .shipped import kernels


def _require_tensors(function: str, **arguments: object) -> None:
    for name, argument in arguments.items():
        if not isinstance(argument, Tensor):
            raise UnsupportedType(f"{function}: {name} must be a tensor, not {type(argument).__name__}")


def _autocast_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which a matrix product would take the tensor."""
    device = tensor.device.type
    is_eligible = device in ("cuda", "cpu") and tensor.is_floating_point() and tensor.dtype != torch.float64
    return torch.get_autocast_dtype(device) if is_eligible and torch.is_autocast_enabled(device) else tensor.dtype


def l2norm(x: Tensor, eps: float = 1e-6) -> Tensor:
    """`x / sqrt(sum(x²) + eps)` along the last dimension, in the type of `x`."""
    return kernels["l2norm_fwd"]._differentiate((x,), (eps,))


def complete_affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """The kernels need both a weight and a bias."""
    if weight is None:
        weight = (x if bias is None else bias).new_ones(x.shape[-1])
    return weight, torch.zeros_like(weight) if bias is None else bias


def layer_norm(
    input: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """A drop-in for `torch.nn.functional.layer_norm`. Like it, it runs in float32 under CUDA autocast."""
    affine = {name: tensor for name, tensor in (("weight", weight), ("bias", bias)) if tensor is not None}
    _require_tensors("layer_norm", input=input, **affine)
    shape = tuple(normalized_shape) if isinstance(normalized_shape, Sequence) else (normalized_shape,)
    if not shape or input.shape[-len(shape) :] != shape:
        raise UnsupportedValue(
            f"layer_norm: input has shape {list(input.shape)}, but normalized_shape is {list(shape)}"
        )
    if input.dtype not in (torch.bfloat16, torch.float16, torch.float32):
        raise UnsupportedType(f"layer_norm: input is {input.dtype}, but must be bfloat16, float16 or float32")
    x = input
    if x.is_cuda and torch.is_autocast_enabled("cuda"):
        x, affine = x.float(), {name: tensor.float() for name, tensor in affine.items()}
    allowed = [x.dtype] if x.dtype == torch.float32 else [x.dtype, torch.float32]
    for name, tensor in affine.items():
        if tensor.shape != shape:
            raise UnsupportedValue(f"layer_norm: {name} has shape {list(tensor.shape)}, but must have {list(shape)}")
        if tensor.dtype not in allowed:
            raise UnsupportedType(f"layer_norm: {name} is {tensor.dtype}, but must be {' or '.join(map(str, allowed))}")
        if tensor.device != x.device:
            raise UnsupportedValue(f"layer_norm: {name} is on {tensor.device}, but input is on {x.device}")
        allowed = [tensor.dtype]
    if len(shape) > 1:
        x, affine = x.flatten(-len(shape)), {name: tensor.flatten() for name, tensor in affine.items()}
    weight, bias = complete_affine(x, affine.get("weight"), affine.get("bias"))
    y = kernels["layernorm_fwd"]._differentiate((x, weight, bias), (eps,))
    return y.view(input.shape) if len(shape) > 1 else y


def gated_mlp(x: Tensor, w_gate: Tensor, w_up: Tensor, w_down: Tensor) -> Tensor:
    """`linear(silu(linear(x, w_gate)) * linear(x, w_up), w_down)`. Under autocast it runs in the autocast type."""
    _require_tensors("gated_mlp", x=x, w_gate=w_gate, w_up=w_up, w_down=w_down)
    if w_gate.dim() == 2 and (w_gate.shape[0] % 8 or w_gate.shape[1] % 8):
        raise UnsupportedValue(f"gated_mlp: w_gate has shape {list(w_gate.shape)}, but both must be multiples of 8")
    tensors = [tensor.to(_autocast_dtype(tensor)) for tensor in (x, w_gate, w_up, w_down)]
    return kernels["gated_mlp_fwd"]._differentiate(tensors)


def nsa_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    block_indices: Tensor,
    block_counts: Tensor | int | None = None,
    block_size: int = 64,
    scale: float | None = None,
    cu_seqlens: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The selected-block attention of Native Sparse Attention, as FLA's `parallel_nsa_fwd`. Returns `o` and `lse`.

    An integer `block_counts` holds for every token, where FLA passes over it and reads all slots.
    No gradient flows through it.
    """
    _require_tensors("nsa_fwd", q=q, k=k, block_indices=block_indices)
    if block_size not in (16, 32, 64, 128):
        raise UnsupportedValue(f"nsa_fwd: block_size is {block_size}, but must be 16, 32, 64 or 128")
    if q.dim() == k.dim() == 4:
        _require_groups("nsa_fwd", "q", q, k)
        if q.shape[1] > k.shape[1]:
            raise UnsupportedValue(f"nsa_fwd: q has {q.shape[1]} tokens, but k has only {k.shape[1]}")
        if cu_seqlens is not None and (q.shape[0] != 1 or q.shape[1] != k.shape[1]):
            raise UnsupportedValue("nsa_fwd: with cu_seqlens, q and k must have a batch of 1 and the same length")
    if isinstance(block_counts, int):
        count = block_counts
        is_all = count >= block_indices.shape[-1]
        block_counts = None if is_all else block_indices.new_full(block_indices.shape[:-1], count, dtype=torch.int32)
    o, lse = kernels["nsa_fwd"](
        q, k, v, block_indices, block_counts=block_counts, cu_seqlens=cu_seqlens, block_size=block_size, scale=scale
    )
    return o, lse


def wy_bwd(
    k: Tensor,
    v: Tensor,
    beta: Tensor,
    A: Tensor,
    dw: Tensor,
    du: Tensor,
    g: Tensor | None = None,
    cu_seqlens: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The backward pass of the gated delta rule's WY representation, as FLA's `prepare_wy_repr_bwd`.

    Returns `dk`, `dv`, `dbeta` and `dg`, which is None where `g` is.
    """
    _require_tensors("wy_bwd", k=k, v=v, A=A)
    if k.dim() == v.dim() == A.dim() == 4:
        _require_groups("wy_bwd", "v", v, k)
        if A.shape[3] not in (16, 32, 64):
            raise UnsupportedValue(f"wy_bwd: A has chunks of {A.shape[3]}, but they must be of 16, 32 or 64")
        for name, tensor in ("k", k), ("v", v):
            if tensor.shape[3] > 256:
                raise UnsupportedValue(f"wy_bwd: {name} has heads of width {tensor.shape[3]}, but the most is 256")
        if cu_seqlens is not None and k.shape[0] != 1:
            raise UnsupportedValue(f"wy_bwd: with cu_seqlens the batch must be 1, but k has {k.shape[0]}")
    dk, dv, dbeta, *dg = kernels["wy_bwd"](k, v, beta, A, dw, du, g=g, cu_seqlens=cu_seqlens)
    return dk, dv, dbeta, dg[0] if dg else None


def _require_groups(function: str, name: str, grouped: Tensor, k: Tensor) -> None:
    if k.shape[2] == 0 or grouped.shape[2] % k.shape[2]:
        raise UnsupportedValue(
            f"{function}: {name} has {grouped.shape[2]} heads, not a multiple of the {k.shape[2]} of k"
        )
