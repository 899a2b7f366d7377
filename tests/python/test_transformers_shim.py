"""The shim on real Llama and Qwen modules, and each reason for which an MLP falls back."""

import copy
from unittest import mock

import pytest
import torch
import torch.distributed
import transformers
from torch import nn
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from transformers.models.llama.modeling_llama import LlamaMLP
from transformers.models.qwen3.modeling_qwen3 import Qwen3MLP

import tilewright
from checks import assert_close, randn
from tilewright.shims.for_transformers import _is_bound_by_the_host

SIZES = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2, "num_key_value_heads": 2}


def llama_mlp(dtype=torch.bfloat16, **options):
    return LlamaMLP(transformers.LlamaConfig(**SIZES, **options)).to(dtype)


@pytest.mark.parametrize("family", ["Llama", "Qwen2", "Qwen3"])
def test_a_model_agrees(device, family):
    config = getattr(transformers, f"{family}Config")(**SIZES, num_hidden_layers=1, vocab_size=50)
    model = getattr(transformers, f"{family}ForCausalLM")(config).to(device, torch.bfloat16)
    tokens = torch.randint(50, (2, 11), device=device)

    def step():
        output = model(tokens, labels=tokens)
        return [output.logits, *torch.autograd.grad(output.loss, list(model.model.layers[0].mlp.parameters()))]

    theirs = step()
    tilewright.accelerate_transformers()
    assert_close(step(), theirs, sides=2)
    assert tilewright.last_path("gated_mlp") == "tilewright"


def test_a_short_batch_is_left_to_pytorch_except_in_a_graph(gpu):
    mlp = llama_mlp().to(gpu).requires_grad_(False)
    tilewright.accelerate_transformers()

    def path(tokens):
        mlp(randn(gpu, tokens, 64))
        return tilewright.last_path("gated_mlp")

    assert path(64) == path(1024) == "tilewright"
    assert "outside a CUDA graph" in path(512)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        assert path(512) == "tilewright"


@pytest.mark.parametrize(
    ("tokens", "inner", "is_left"),
    [(64, 14336, False), (65, 14336, True), (1000, 14336, True), (1024, 64, False), (512, 57344, False)],
)
def test_the_sizes_left_to_pytorch_come_from_the_linears(tokens, inner, is_left):
    mlp = nn.ModuleDict({"up_proj": nn.Linear(4096, inner, device="meta")})  # A subclass need not keep its sizes.
    with (
        mock.patch.object(torch.Tensor, "is_cuda", True),
        mock.patch("torch.cuda.is_current_stream_capturing", return_value=False),
    ):
        assert _is_bound_by_the_host(mlp, torch.empty(1, tokens, 4096, device="meta")) == is_left


def test_symbolic_tracing_falls_back(sim):
    mlp, x = llama_mlp(), randn(sim, 3, 64)
    expected = mlp(x)
    tilewright.accelerate_transformers()
    traced = torch.fx.symbolic_trace(nn.Sequential(mlp))
    assert tilewright.last_path("gated_mlp") == "fallback: x is a Proxy"
    assert torch.equal(traced(x), expected)


def test_restoring_is_exact(sim):
    mlp, x, original = llama_mlp(), randn(sim, 3, 64), LlamaMLP.forward
    tilewright.accelerate_transformers()
    tilewright.accelerate_transformers("gated_mlp")
    assert tilewright.is_accelerated("gated_mlp") and not tilewright.is_accelerated("gated_mlp", "fla")
    kept = mlp.forward
    tilewright.restore_transformers()
    assert LlamaMLP.forward is original
    assert torch.equal(kept(x), mlp(x)) and tilewright.last_path("gated_mlp") is None


def test_a_changed_forward_is_refused(sim):
    original = LlamaMLP.forward
    with mock.patch.object(Qwen3MLP, "forward", lambda self, x: x), pytest.raises(ImportError, match="Qwen3MLP"):
        tilewright.accelerate_transformers()
    assert LlamaMLP.forward is original


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Packed(torch.Tensor):
    """Quantization libraries give a plain `nn.Linear` a weight of their own class."""


def add_lora(mlp):
    import peft

    peft.inject_adapter_in_model(peft.LoraConfig(target_modules=["up_proj"], init_lora_weights=False), mlp)


def quantize(mlp):
    torch.ao.quantization.quantize_dynamic(mlp.float(), {nn.Linear}, inplace=True)


def replace_weight(mlp):
    mlp.up_proj.weight = nn.Parameter(mlp.up_proj.weight.data.as_subclass(Packed))


CHANGES = {
    "the activation is GELU": lambda mlp: setattr(mlp, "act_fn", nn.GELU()),
    "act_fn has a hook": lambda mlp: mlp.act_fn.register_forward_hook(lambda _, __, y: -y),
    "down_proj has a bias": lambda mlp: setattr(mlp, "down_proj", nn.Linear(128, 64).bfloat16()),
    "up_proj is a test_transformers_shim.Doubled": lambda mlp: setattr(mlp.up_proj, "__class__", Doubled),
    "up_proj is a peft": add_lora,
    "gate_proj is a torch.ao.nn.quantized": quantize,
    "up_proj.weight is a Packed": replace_weight,
    "gate_proj is parametrized": lambda mlp: nn.utils.parametrizations.weight_norm(mlp.gate_proj),
    "gate_proj has a hook": lambda mlp: mlp.gate_proj.register_forward_pre_hook(lambda _, x: -x[0]),
    "down_proj has a hook": lambda mlp: mlp.down_proj.register_full_backward_hook(lambda *_: None),
    "up_proj has its forward replaced": lambda mlp: setattr(mlp.up_proj, "forward", copy.copy(mlp.gate_proj.forward)),
    "x is f32": lambda mlp: mlp.float(),
    "the tensors are on the CPU": lambda _: tilewright.use_simulator(False),
}


def assert_falls_back(mlp, x, reason):
    theirs = mlp(x)
    tilewright.accelerate_transformers()
    assert torch.equal(mlp(x), theirs)
    assert tilewright.last_path("gated_mlp").startswith("fallback: ")
    assert reason in tilewright.last_path("gated_mlp")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("reason", CHANGES)
def test_fallbacks(sim, reason):
    mlp = llama_mlp()
    CHANGES[reason](mlp)
    assert_falls_back(mlp, randn(sim, 3, 64, dtype=next(mlp.parameters(), torch.empty(0)).dtype), reason)


def test_a_global_hook_falls_back(sim):
    with nn.modules.module.register_module_forward_hook(lambda _, __, y: -y):
        assert_falls_back(llama_mlp(), randn(sim, 3, 64), "a global module hook")


def test_a_transform_falls_back(sim):
    assert_falls_back(torch.vmap(llama_mlp()), randn(sim, 2, 3, 64), "torch.func")


def test_compilation_falls_back_without_a_graph_break(sim):
    mlp, x = llama_mlp(), randn(sim, 3, 64)
    tilewright.accelerate_transformers()
    compiled = torch.compile(mlp, fullgraph=True, backend="eager")(x)
    assert tilewright.last_path("gated_mlp") == "fallback: graph compilation"
    tilewright.restore_transformers()
    assert torch.equal(compiled, mlp(x))


def test_tensor_parallelism_falls_back(sim):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        styles = {"gate_proj": ColwiseParallel(), "up_proj": ColwiseParallel(), "down_proj": RowwiseParallel()}
        mlp = parallelize_module(
            llama_mlp(), torch.distributed.init_device_mesh("cpu", (1,)), styles, src_data_rank=None
        )
        assert_falls_back(mlp, randn(sim, 3, 64), "gate_proj.weight is a DTensor")
    finally:
        torch.distributed.destroy_process_group()
