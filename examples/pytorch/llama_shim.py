"""Times a `transformers` Llama with random weights in eager mode, with the shim off and on in turns."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

import tilewright

WORDS_PER_LAYER = 128256 // 32  # The vocabulary shrinks with the depth, and so keeps its share of the 8B model's work.
Step = Callable[[], torch.Tensor]


class Scenario(NamedTuple):
    name: str
    step: Step  # It returns logits or a gradient.
    calls: int  # In one sample.


class Sample(NamedTuple):
    seconds: float
    peak_bytes: int
    path: str | None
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


def scenarios(model: Any, lengths: Sequence[int]) -> Iterator[Scenario]:
    """Each leaves the model as it needs it, so run one before taking the next."""

    def tokens(batch: int, length: int) -> torch.Tensor:
        return torch.randint(model.config.vocab_size, (batch, length), device=model.device)

    model.eval()
    for batch in 1, 8:
        yield Scenario(f"decoding {batch}", decoding(model, tokens(batch, min(lengths))), calls=8)
    for length in lengths:
        yield Scenario(f"prefill {length}", prefill(model, tokens(1, length)), calls=2)
    model.train()
    for name, are_mlps_trained in ("training", True), ("frozen MLPs", False):
        for layer in model.model.layers:
            layer.mlp.requires_grad_(are_mlps_trained)
        for length in lengths:
            yield Scenario(f"{name} {length}", training(model, tokens(1, length)), calls=2)


def sample(step: Step, calls: int, is_on: bool, on_gpu: bool) -> Sample:
    # Patching takes time and makes Python forget what it has learnt of a class, so both sides go through it.
    tilewright.accelerate_transformers()
    if not is_on:
        tilewright.restore_transformers()
    if on_gpu:
        step()
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    for _ in range(calls):
        result = step()
    if on_gpu:
        torch.cuda.synchronize()
    seconds, path = (time.perf_counter() - start) / calls, tilewright.last_path("gated_mlp")
    tilewright.restore_transformers()
    return Sample(seconds, torch.cuda.max_memory_allocated() if on_gpu else 0, path, result.float().cpu())


def compare(scenario: Scenario, rounds: int, on_gpu: bool) -> str:
    samples: dict[bool, list[Sample]] = {False: [], True: []}
    for is_on in samples:  # The first calls compile.
        sample(scenario.step, 1, is_on, on_gpu)
    for turn in range(rounds):
        for is_on in (True, False) if turn % 2 else (False, True):
            samples[is_on].append(sample(scenario.step, scenario.calls if on_gpu else 1, is_on, on_gpu))
    off_ms, on_ms = (statistics.median(it.seconds for it in side) * 1e3 for side in samples.values())
    off, on = (side[-1] for side in samples.values())
    difference = float((on.result - off.result).norm() / off.result.norm())
    return (
        f"{scenario.name:18}{off_ms:9.3f}{on_ms:9.3f}{off_ms / on_ms:8.3f}"
        f"{off.peak_bytes / 2**20:9.0f}{on.peak_bytes / 2**20:8.0f}{difference:12.1e}  {on.path}"
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--layers", type=int, default=4, help="of the 8B model's 32")
    parser.add_argument("--hidden", type=int, default=4096, help="the width, a multiple of 64")
    parser.add_argument("--inner", type=int, default=14336, help="the MLP's inner width")
    parser.add_argument("--tokens", type=int, nargs="+", default=[512, 4096], help="lengths for prefill and training")
    parser.add_argument("--rounds", type=int, default=31, help="turns for each side")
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
    print(f"{'tokens':18}   off ms    on ms  off/on  off MiB  on MiB  difference  last_path")
    for scenario in scenarios(model, arguments.tokens):
        print(compare(scenario, arguments.rounds, on_gpu), flush=True)


if __name__ == "__main__":
    main()
