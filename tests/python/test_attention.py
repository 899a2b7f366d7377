"""`tilewright.attention` against float64, and how it behaves in PyTorch."""

import functools
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

import tilewright
from benchmark import measure
from benchmark.case import DEVICE
from benchmark.compare import GRADIENT_TOLERANCE, mismatch
from checks import assert_close, assert_matches, randn, with_gradients
from operators.attention import references, workloads
from tilewright.shipped import unordered_kernels


def inputs(device, batch=1, queries=40, keys=40, heads=2, key_heads=1, width=32, dtype=torch.bfloat16):
    q = randn(device, batch, queries, heads, width, dtype=dtype)
    return q, *(randn(device, batch, keys, key_heads, width, dtype=dtype) for _ in "kv")


def offsets(device, *values, dtype=torch.int32):
    return torch.tensor(values, device=device, dtype=dtype)


def assert_right(tensors, deterministic=True, **options):
    ours = functools.partial(tilewright.attention, deterministic=deterministic, **options)
    assert_matches(ours, functools.partial(references.attention, **options), *tensors)


def test_the_references_agree_with_torch():
    q, k, v = (it.double() for it in inputs("cpu", 2, 7, 12, 4, 2, 8))
    sees = torch.ones(7, 12, dtype=torch.bool).tril(5).triu(3)

    def plain(*qkv):
        heads_first = (it.transpose(1, 2) for it in qkv)
        return F.scaled_dot_product_attention(*heads_first, sees, scale=0.3, enable_gqa=True).transpose(1, 2)

    o, pull_back = torch.func.vjp(plain, q, k, v)
    torch.testing.assert_close(references.attention(q, k, v, scale=0.3, window=3), o)
    torch.testing.assert_close(references.attention_gradients(o, q, k, v, scale=0.3, window=3), pull_back(o))


@pytest.mark.parametrize("deterministic", [True, False])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({"batch": 2, "queries": 140, "keys": 140, "heads": 4, "key_heads": 2}, {}),
        ({"queries": 70, "keys": 150, "dtype": torch.float16}, {"window": 33, "scale": 0.1}),
        ({"queries": 50, "keys": 21, "width": 24}, {"causal": False}),
    ],
)
def test_outputs_and_gradients(device, sizes, options, deterministic):
    assert_right(inputs(device, **sizes), deterministic, **options)


@pytest.mark.parametrize("deterministic", [True, False])
def test_packed_sequences(device, deterministic):
    assert_right(inputs(device, 1, 150, 150), deterministic, cu_seqlens=offsets(device, 0, 0, 3, 3, 141, 150, 150))
    pair = offsets(device, 0, 2, 2, 30, dtype=torch.int64), offsets(device, 0, 70, 75, 150)
    assert_right(inputs(device, 1, 30, 150), deterministic, cu_seqlens=pair, window=20)


@pytest.mark.parametrize("deterministic", [True, False])
def test_a_nan_stays_in_its_sequence(device, deterministic):
    clean = inputs(device, 1, 150, 150)
    spoiled = [it.clone() for it in clean]
    for tensor in spoiled:
        tensor[:, 20:41] = torch.nan
    packed = functools.partial(
        tilewright.attention, cu_seqlens=offsets(device, 0, 20, 41, 150), deterministic=deterministic
    )
    for ours, expected in zip(with_gradients(packed, *spoiled), with_gradients(packed, *clean), strict=True):
        assert ours[:, 20:41].isnan().all()
        assert torch.equal(ours[:, :20], expected[:, :20]) and torch.equal(ours[:, 41:], expected[:, 41:])


def test_scores_far_from_zero(device):
    """A key past the end scores 0, which is far above these."""
    q, k, v = inputs(device, 1, 9, 21, width=24)
    q[..., 0], k[..., 0] = 30, -30
    results = with_gradients(functools.partial(tilewright.attention, causal=False), q, k, v)
    assert all(result.isfinite().all() for result in results)
    assert_close(results[:1], [references.attention(q, k, v, causal=False)])


@pytest.mark.parametrize("sizes", [{"batch": 0}, {"queries": 0}, {"keys": 0}])
def test_nothing_to_attend_to_gives_zeros(device, sizes):
    tensors = inputs(device, width=24, **sizes)
    o, *gradients = with_gradients(functools.partial(tilewright.attention, causal=False), *tensors)
    assert [it.shape for it in (o, *gradients)] == [it.shape for it in (tensors[0], *tensors)]
    assert not any(it.any() for it in (o, *gradients))


def test_views_give_the_same_bits(device):
    fused = randn(device, 2, 40, 4, 32).split([2, 1, 1], 2)
    heads_first = [it.transpose(1, 2).contiguous().transpose(1, 2) for it in fused]
    expected = with_gradients(tilewright.attention, *(it.contiguous() for it in fused))
    for views in fused, heads_first:
        torch.testing.assert_close(with_gradients(tilewright.attention, *views), expected, rtol=0, atol=0)


def test_autocast(device):
    q, k, v = inputs(device)
    with torch.autocast(device.type, torch.bfloat16):
        assert torch.equal(tilewright.attention(q.float(), k.float(), v), tilewright.attention(q, k, v))


@pytest.mark.parametrize(
    ("error", "message", "sizes", "options"),
    [
        (TypeError, "attention: .*f32", {"dtype": torch.float32}, {}),
        (ValueError, "attention: .*HQ must be a multiple of H", {"heads": 3, "key_heads": 2}, {}),
        (ValueError, "D must be at most 256", {"width": 264}, {}),
        (ValueError, "TQ must be at most TK", {"queries": 41}, {}),
        (ValueError, "window is 0, but must be at least 1", {}, {"window": 0}),
        (TypeError, "window must be an integer", {}, {"window": (3, 0)}),
        (ValueError, "a window needs causal", {}, {"window": 3, "causal": False}),
        (TypeError, "scale must be a number", {}, {"scale": "small"}),
        (TypeError, "cu_seqlens must be a tensor", {}, {"cu_seqlens": [0, 40]}),
        (ValueError, "cu_seqlens needs B = 1", {"batch": 2}, {"cu_seqlens": offsets("cpu", 0, 40)}),
        (ValueError, "cu_seqlens needs TQ = TK", {"keys": 50}, {"cu_seqlens": offsets("cpu", 0, 40)}),
        (ValueError, "cu_seqlens must end at TQ", {}, {"cu_seqlens": offsets("cpu", 0, 39)}),
        (
            ValueError,
            "more queries than keys",
            {},
            {"cu_seqlens": (offsets("cpu", 0, 9, 40), offsets("cpu", 0, 8, 40))},
        ),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(sim, error, message, sizes, options):
    with pytest.raises(error, match=message):
        tilewright.attention(*inputs(sim, **sizes), **options)


def test_a_second_derivative_is_refused():
    q, k, v = (it.requires_grad_() for it in inputs("meta"))
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(tilewright.attention(q, k, v).sum(), q, create_graph=True)


@pytest.mark.parametrize("deterministic", [True, False])
def test_compiles_whole_and_keeps_its_form(device, deterministic):
    def step(q, k, v):
        return tilewright.attention(q, k, v, scale=0.1, window=33, deterministic=deterministic)

    graphs = []

    def keep(graph, _):
        graphs.append(graph)
        return make_boxed_func(graph)

    torch.compiler.reset()
    backend = aot_autograd(fw_compiler=keep)
    compiled = torch.compile(step, fullgraph=True, dynamic=True, backend=backend)
    for length in 40, 50:
        tensors = inputs(device, 1, length, length + 3, dtype=torch.float16)
        torch.testing.assert_close(with_gradients(compiled, *tensors), with_gradients(step, *tensors), rtol=0, atol=0)
    (backward,) = graphs[-1].graph.find_nodes(op="call_function", target=tilewright.kernels["attention_bwd"]._op)
    assert len(graphs) == 2 and backward.args[-1] == deterministic


def test_the_unordered_op(device):
    kernel = unordered_kernels["attention_fwd"]
    assert pickle.loads(pickle.dumps(kernel)) is kernel
    tensors = [it.requires_grad_() for it in inputs(device, 1, 9, 9)]
    torch.library.opcheck(kernel._op, (*tensors, None, None, None, 1, 0))


@pytest.mark.parametrize("deterministic", [True, False])
def test_flops_are_those_of_torchs_fused_attention(deterministic):
    q, k, v = (it.requires_grad_() for it in inputs("meta", 2, 40, 50, 4, 2))
    with FlopCounterMode(display=False) as counter:
        o = tilewright.attention(q, k, v, deterministic=deterministic)
        forward = counter.get_total_flops()
        o.sum().backward()
    shapes = (2, 4, 40, 32), (2, 4, 50, 32), (2, 4, 50, 32)
    assert forward == sdpa_flop_count(*shapes)
    assert counter.get_total_flops() - forward == sdpa_backward_flop_count(shapes[0], *shapes)


def test_the_benchmarks_cases_are_right(fla_device):
    assert fla_device.type == DEVICE
    for case in workloads.forward_case(1, 40, 2, 1, 32, 1.0), *workloads.training_cases(1, 40, 2, 1, 32, 1.0):
        tensors = case.make_inputs()
        for function in case.function, functools.partial(case.call, tilewright.kernels[case.kernel]):
            measure._check(case, function(*tensors), case.reference(*tensors), 8e-3)


@pytest.mark.parametrize("width", [64, 128, 256])
def test_many_waves_are_right_and_repeat_their_bits(gpu, width):
    tensors = inputs(gpu, 3, 2100, 2100, 16, 8, width)
    dout = torch.randn_like(tensors[0])
    expected = [references.attention(*tensors), *references.attention_gradients(dout, *tensors)]

    def results(function):
        leaves = [it.detach().requires_grad_() for it in tensors]
        o = function(*leaves)
        return [o, *torch.autograd.grad(o, leaves, dout)]

    def step(deterministic):
        return results(functools.partial(tilewright.attention, deterministic=deterministic))

    def pytorch(*qkv):
        heads_first = (it.transpose(1, 2) for it in qkv)
        return F.scaled_dot_product_attention(*heads_first, is_causal=True, enable_gqa=True).transpose(1, 2)

    # In the first rows, rounding o moves single elements of dq by more than an output may, in cuDNN too.
    for ours in step(False), step(True):
        assert_close(ours[:1], expected[:1])
        for our, their, exact in zip(ours, results(pytorch), expected, strict=True):
            assert mismatch(our, exact, GRADIENT_TOLERANCE) is None
            assert (our - exact).norm() <= 1.5 * (their - exact).norm()
    torch.testing.assert_close(step(True), step(True), rtol=0, atol=0)


def test_a_graph_follows_new_offsets(gpu):
    tensors, cu_seqlens = inputs(gpu, 1, 300, 300), offsets(gpu, 0, 100, 200, 300)
    dout = torch.randn_like(tensors[0])

    def step():
        leaves = [it.detach().requires_grad_() for it in tensors]
        return torch.autograd.grad(tilewright.attention(*leaves, cu_seqlens=cu_seqlens), leaves, dout)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        gradients = step()
    cu_seqlens.copy_(offsets(gpu, 0, 0, 299, 300))
    graph.replay()
    torch.testing.assert_close(gradients, step(), rtol=0, atol=0)
