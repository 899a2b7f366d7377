"""The workloads of causal attention, which are named B×T×HQ:H×D."""

import functools
from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import tilewright
from benchmark.case import Case, Inputs, randn, with_gradients
from benchmark.compare import GRADIENT_TOLERANCE, Outputs

from . import references


def cudnn(*qkv: Tensor) -> Tensor:
    q, k, v = (tensor.transpose(1, 2) for tensor in qkv)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=q.shape != k.shape).transpose(1, 2)


def forward_case(batch: int, tokens: int, heads: int, key_heads: int, width: int, target: float) -> Case:
    return Case(
        f"attention/{batch}x{tokens}x{heads}:{key_heads}x{width}",
        bytes_moved=4 * batch * tokens * (heads + key_heads) * width,
        flops=2 * batch * heads * tokens * tokens * width,
        make_inputs=lambda: tuple(randn(batch, tokens, count, width) for count in (heads, key_heads, key_heads)),
        peers={"cudnn": cudnn},
        target=target,
        kernel="attention_fwd",
        call=lambda kernel, *qkv: kernel(*qkv)[0],
        function=tilewright.attention,
        reference=lambda *qkv: (references.attention(*qkv),),
    )


def training_cases(batch: int, tokens: int, heads: int, key_heads: int, width: int, target: float) -> Iterator[Case]:
    """The target is for `deterministic=False`, as cuDNN's bits vary too. A configuration is the backward kernel's."""

    def make_inputs() -> Inputs:
        return tuple(randn(batch, tokens, count, width) for count in (heads, heads, key_heads, key_heads))

    def step(backward: tilewright.Kernel, dout: Tensor, *qkv: Tensor, deterministic: bool) -> Outputs:
        return tuple(backward(dout, *qkv, *tilewright.kernels["attention_fwd"](*qkv), deterministic=int(deterministic)))

    for deterministic, suffix in (False, ""), (True, "-deterministic"):
        yield Case(
            f"attention_fwd_bwd/{batch}x{tokens}x{heads}:{key_heads}x{width}{suffix}",
            bytes_moved=12 * batch * tokens * (heads + key_heads) * width,
            flops=7 * batch * heads * tokens * tokens * width,
            make_inputs=make_inputs,
            peers={"cudnn": with_gradients(cudnn)},
            target=None if deterministic else target,
            kernel="attention_bwd",
            call=functools.partial(step, deterministic=deterministic),
            function=with_gradients(functools.partial(tilewright.attention, deterministic=deterministic)),
            reference=references.attention_gradients,
            tolerance=GRADIENT_TOLERANCE,
        )


def usual_cases() -> Iterator[Case]:
    yield forward_case(4, 4096, 32, 8, 128, 1.08)
    yield forward_case(1, 8192, 32, 32, 128, 1.08)
    yield forward_case(4, 4096, 32, 32, 64, 1.08)
    yield forward_case(2, 8192, 16, 4, 256, 1.05)
    yield from training_cases(4, 4096, 32, 8, 128, 1.10)
    yield from training_cases(1, 16384, 16, 16, 128, 1.00)
