from pathlib import Path

import torch
import torch.nn.functional as F

import tilewright
from benchmark.compare import TOLERANCES, mismatch

COMMAND = Path(tilewright.__file__).parents[2] / "bin" / "tilewright"


def randn(device, *shape, dtype=torch.bfloat16, scale=1.0):
    return (torch.randn(shape, device=device) * scale).to(dtype)


def mlp_inputs(device, *leading, hidden=64, inner=128, dtype=torch.bfloat16):
    gate, up = (randn(device, inner, hidden, dtype=dtype, scale=hidden**-0.5) for _ in range(2))
    down = randn(device, hidden, inner, dtype=dtype, scale=inner**-0.5)
    return randn(device, *leading, hidden, dtype=dtype), gate, up, down


def plain_l2norm(x, eps=1e-6):
    return x * (x.square().sum(-1, keepdim=True) + eps).rsqrt()


def plain_mlp(x, gate, up, down):
    return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)


def assert_close(actual, expected, dtype=torch.bfloat16, sides=1):
    """`sides` is 2 where `expected` is rounded too, as a peer's result is: each may be off by the tolerance."""
    assert len(actual) == len(expected)
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours is None) == (theirs is None), f"result {index}"
        if ours is not None:
            assert (reason := mismatch(ours, theirs, sides * TOLERANCES[dtype])) is None, f"result {index}: {reason}"


def with_gradients(function, *inputs):
    """The output and the gradients of all inputs, for an output gradient that every type holds exactly."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*leaves)
    generator = torch.Generator(output.device).manual_seed(1)
    steps = torch.randint(-64, 64, output.shape, generator=generator, device=output.device)
    output.backward((steps / 32).to(output.dtype))
    return [output.detach(), *(leaf.grad for leaf in leaves)]


def assert_matches(function, plain, *inputs):
    """Compares the output and all gradients with `plain` in float64."""
    results = with_gradients(function, *inputs)
    assert [result.dtype for result in results] == [inputs[0].dtype, *(tensor.dtype for tensor in inputs)]
    assert_close(results, with_gradients(plain, *(tensor.double() for tensor in inputs)), inputs[0].dtype)
