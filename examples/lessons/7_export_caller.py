"""Lesson 7, in PyTorch: calls the exported kernel. The argument is the export's directory."""

import sys

import torch

import tilewright


def main(directory: str) -> None:
    swiglu = tilewright.load(directory)["swiglu"]
    print(swiglu)
    if not torch.cuda.is_available():
        print("Calling an export takes a GPU, and there is none.")
        return

    # The kernel runs on the tensors' device and the current stream, and allocates its output.
    gate, up = torch.randn(2, 1000, 512, device="cuda", dtype=torch.bfloat16)
    out = swiglu(gate, up)
    torch.testing.assert_close(out, (torch.nn.functional.silu(gate.float()) * up).bfloat16())
    print("It agrees with PyTorch.")


if __name__ == "__main__":
    main(sys.argv[1])
