"""Times a `transformers` Llama with random weights in eager mode, with the shim off and on in turns."""

import argparse
import copy
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP

import tilewright

WORDS_PER_LAYER = 128256 // 32  # The vocabulary shrinks with the depth, and so keeps its share of the 8B model's work.
Step = Callable[[], torch.Tensor]


class PlainMLP(LlamaMLP):  # type: ignore[misc]
    """Stays as it is when the shim comes on. Patching between turns would disturb Python more than the shim does."""

    forward = LlamaMLP.forward


class Scenario(NamedTuple):
    name: str
    steps: list[Step]  # With the shim off, and on. Each returns logits or a gradient.


class Outcome(NamedTuple):
    peak_bytes: int
    result: torch.Tensor


def decoding(model: Any, prompts: torch.Tensor) -> Step:
    with torch.no_grad():
        cache = model(prompts, use_cache=True, logits_to_keep=1).past_key_values

    @torch.no_grad()
    def step() -> torch.Tensor:
        logits: torch.Tensor = model(prompts[:, -1:], past_key_values=cache, use_cache=True).logits
        cache.crop(-1)  # Every step attends to as many keys.
        return logits

    return step


def prefill(model: Any, tokens: torch.Tensor) -> Step:
    return torch.no_grad()(lambda: model(tokens, use_cache=True, logits_to_keep=1).logits)


def training(model: Any, tokens: torch.Tensor) -> Step:
    def step() -> torch.Tensor:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        gradient: torch.Tensor = model.model.layers[0].input_layernorm.weight.grad  # It has passed every MLP.
        model.zero_grad()
        return gradient

    return step


def without_shim(model: Any) -> Any:
    """The same weights behind plain MLPs."""
    twin = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    for layer in twin.model.layers:
        layer.mlp.__class__ = PlainMLP
    return twin


def scenarios(model: Any, lengths: Sequence[int]) -> Iterator[Scenario]:
    """Each leaves the model as it needs it, so run one before taking the next."""
    models = torch.nn.ModuleList([without_shim(model), model])

    def scenario(name: str, make_step: Callable[[Any, torch.Tensor], Step], batch: int, length: int) -> Scenario:
        tokens = torch.randint(model.config.vocab_size, (batch, length), device=model.device)
        return Scenario(name, [make_step(it, tokens) for it in models])

    models.eval()
    for batch in 1, 8:
        yield scenario(f"decoding {batch}", decoding, batch, min(lengths))
    for length in lengths:
        yield scenario(f"prefill {length}", prefill, 1, length)
    models.train()
    for name, are_mlps_trained in ("training", True), ("frozen MLPs", False):
        for layer in model.model.layers:
            layer.mlp.requires_grad_(are_mlps_trained)
        for length in lengths:
            yield scenario(f"{name} {length}", training, 1, length)


def seconds(step: Step, on_gpu: bool) -> float:
    start = time.perf_counter()
    step()
    if on_gpu:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def outcome(step: Step, on_gpu: bool) -> Outcome:
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    result = step().cpu().float()
    return Outcome(torch.cuda.max_memory_allocated() if on_gpu else 0, result)


def compare(scenario: Scenario, rounds: int, on_gpu: bool) -> str:
    off, on = (outcome(step, on_gpu) for step in scenario.steps)  # These calls compile too.
    pairs = []
    for turn in range(rounds):
        order = -1 if turn % 2 else 1
        pairs.append([seconds(step, on_gpu) for step in scenario.steps[::order]][::order])
    off_ms, on_ms = (statistics.median(side) * 1e3 for side in zip(*pairs, strict=True))
    ratio = statistics.median(off_seconds / on_seconds for off_seconds, on_seconds in pairs)  # The host's speed drifts.
    difference = float((on.result - off.result).norm() / off.result.norm())
    return (
        f"{scenario.name:18}{off_ms:9.3f}{on_ms:9.3f}{ratio:8.3f}{off.peak_bytes / 2**20:9.0f}"
        f"{on.peak_bytes / 2**20:8.0f}{difference:12.1e}  {tilewright.last_path('gated_mlp')}"
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--layers", type=int, default=4, help="of the 8B model's 32")
    parser.add_argument("--hidden", type=int, default=4096, help="the width, a multiple of 64")
    parser.add_argument("--inner", type=int, default=14336, help="the MLP's inner width")
    parser.add_argument("--tokens", type=int, nargs="+", default=[512, 4096], help="lengths for prefill and training")
    parser.add_argument("--rounds", type=int, default=60, help="turns for each side")
    parser.add_argument("--device", choices=["gpu", "sim"], default="gpu", help="the simulator suits only tiny sizes")
    arguments = parser.parse_args(argv)
    on_gpu = arguments.device == "gpu"
    if on_gpu and not torch.cuda.is_available():
        parser.error("this needs an NVIDIA GPU, and torch sees none")
    if min(arguments.layers, arguments.inner, arguments.rounds, *arguments.tokens) < 1:
        parser.error("--layers, --inner, --rounds and --tokens must be at least 1")
    tilewright.use_simulator(not on_gpu)

    torch.manual_seed(0)
    config = LlamaConfig(
        hidden_size=arguments.hidden,
        intermediate_size=arguments.inner,
        num_hidden_layers=arguments.layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=WORDS_PER_LAYER * arguments.layers,
        max_position_embeddings=max(arguments.tokens) + 1,
    )
    with torch.device("cuda" if on_gpu else "cpu"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    tilewright.accelerate_transformers()
    print(f"{'tokens':18}   off ms    on ms  off/on  off MiB  on MiB  difference  last_path")
    for scenario in scenarios(model, arguments.tokens):
        print(compare(scenario, arguments.rounds, on_gpu), flush=True)
    tilewright.restore_transformers()


if __name__ == "__main__":
    main()
