"""Runs `gated_mlp_fwd` on a Llama-style model's own weights and activations, and compares it with float64."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

TOLERANCE = 8e-3
TEXT = (
    "A tile compiler splits a matrix product into small blocks that fit on the chip, "
    "and loads the next block while it multiplies the last one."
)


def mlp_inputs(model_name: str, layers: list[int]) -> dict[int, dict[str, torch.Tensor]]:
    """For each layer, its MLP's weights and what the model feeds it for `TEXT`, under the kernel's names."""
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    inputs = {}
    for layer in layers:
        mlp = model.model.layers[layer].mlp
        tensors = {"w_gate": mlp.gate_proj.weight, "w_up": mlp.up_proj.weight, "w_down": mlp.down_proj.weight}
        mlp.register_forward_pre_hook(lambda _, arguments, tensors=tensors: tensors.update(x=arguments[0]))
        inputs[layer] = tensors
    with torch.no_grad():
        model(**AutoTokenizer.from_pretrained(model_name)(TEXT, return_tensors="pt"))
    return {layer: {name: t.detach().bfloat16() for name, t in tensors.items()} for layer, tensors in inputs.items()}


def reference(tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    """The kernel's contract: float64, but for the two projections, which are rounded as PyTorch's modules do."""
    gate, up = ((tensors["x"].double() @ tensors[w].double().T).bfloat16().double() for w in ("w_gate", "w_up"))
    return (torch.nn.functional.silu(gate) * up) @ tensors["w_down"].double().T


def run_kernel(command: Path, device: str, tensors: dict[str, torch.Tensor]) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as directory:
        inputs, outputs = f"{directory}/in.safetensors", f"{directory}/out.safetensors"
        save_file(tensors, inputs)
        arguments = ["run", "gated_mlp_fwd", "--device", device, "--inputs", inputs, "--outputs", outputs]
        finished = subprocess.run([command, *arguments], capture_output=True, text=True)
        if finished.returncode != 0:
            sys.exit(finished.stderr)
        return load_file(outputs)["out"].double()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder")
    parser.add_argument("--layers", type=int, nargs="+", default=[0, 11, 29])
    parser.add_argument("--device", choices=["sim", "gpu"], default="sim")
    parser.add_argument("--command", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/tilewright")
    arguments = parser.parse_args()

    right = True
    for layer, tensors in mlp_inputs(arguments.model, arguments.layers).items():
        expected = reference(tensors)
        error = run_kernel(arguments.command, arguments.device, tensors) - expected
        # A few tokens have huge activations, and would hide the others in a norm over the whole tensor.
        whole = (error.norm() / expected.norm()).item()
        worst = (error.norm(dim=-1) / expected.norm(dim=-1)).max().item()
        print(f"layer {layer}: x{list(tensors['x'].shape)}, relative L2 error {whole:.1e}, worst token {worst:.1e}")
        right = right and worst <= TOLERANCE
    sys.exit(0 if right else 1)


if __name__ == "__main__":
    main()
