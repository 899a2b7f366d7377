"""Agreement with PyTorch and FLA: at full size on a GPU, and small in Triton's interpreter."""

import pytest
import torch
import torch.nn.functional as F

import tilewright
from benchmark import cases
from benchmark.case import of_fla
from benchmark.measure import our_contender
from checks import assert_close, assert_matches, mlp_inputs, plain_mlp, randn, with_gradients
from operators.nsa.workloads import select_blocks


def test_layer_norm_at_full_size(gpu):
    layer_norm = of_fla("{norms}.layernorm", "layer_norm")

    def call(function):
        return lambda x, weight, bias: function(x, (8192,), weight, bias)

    inputs = randn(gpu, 4096, 8192), randn(gpu, 8192), randn(gpu, 8192)
    assert_matches(call(tilewright.layer_norm), call(F.layer_norm), *inputs)
    for peer in call(F.layer_norm), layer_norm:
        assert_close(with_gradients(call(tilewright.layer_norm), *inputs), with_gradients(peer, *inputs), sides=2)


def test_gated_mlp_at_full_size(gpu):
    from fla.modules.activations import swiglu_linear

    def fla(x, gate, up, down):
        return swiglu_linear(F.linear(x, gate), F.linear(x, up), down, None)

    inputs = mlp_inputs(gpu, 8192, hidden=5120, inner=17408)
    assert_matches(tilewright.gated_mlp, plain_mlp, *inputs)
    for peer in plain_mlp, fla:
        assert_close(with_gradients(tilewright.gated_mlp, *inputs), with_gradients(peer, *inputs), sides=2)


@pytest.mark.parametrize(
    "name", ["l2norm_*/16384x2048", "nsa_fwd/long-8k", "nsa_fwd/packed", "wy_bwd/4x*", "wy*packed"]
)
def test_the_benchmarks_cases_agree_with_fla(gpu, name):
    for case in cases.select([name]):
        inputs = case.make_inputs()
        results = [contender(*inputs) for contender in (our_contender(case, {}), case.peers["fla"])]
        assert_close(*(result if isinstance(result, tuple) else [result] for result in results), sides=2)


def test_nsa_takes_flas_arguments(fla_device):
    from fla.ops.nsa.parallel import parallel_nsa_fwd

    q = randn(fla_device, 1, 9, 16, 32, dtype=torch.float16)
    k, v = (randn(fla_device, 1, 64, 1, 32, dtype=torch.float16) for _ in range(2))
    indices = select_blocks(1, torch.arange(55, 64, device=fla_device), 1, 3, 16, local=False).long()
    arguments = q, k, v, indices, torch.randint(1, 4, (1, 9, 1), device=fla_device), 16, 0.25
    assert_close(tilewright.nsa_fwd(*arguments), parallel_nsa_fwd(*arguments), torch.float16, sides=2)


def test_an_integer_count_limits_our_slots_but_not_flas(fla_device):
    from fla.ops.nsa.parallel import parallel_nsa_fwd

    q = randn(fla_device, 1, 4, 16, 32, dtype=torch.float16)
    k, v = (randn(fla_device, 1, 64, 1, 32, dtype=torch.float16) for _ in range(2))
    indices = select_blocks(1, torch.arange(60, 64, device=fla_device), 1, 3, 16, local=False).long()

    def both(our_counts, their_counts):
        ours = tilewright.nsa_fwd(q, k, v, indices, our_counts, 16, 0.25)
        return ours, parallel_nsa_fwd(q, k, v, indices, their_counts, 16, 0.25)

    assert_close(*both(1, torch.ones_like(indices[..., 0])), torch.float16, sides=2)
    assert_close(*both(None, 1), torch.float16, sides=2)
