"""`tilewright run` on files that PyTorch and NumPy write, and read back by them."""

import subprocess

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch

from checks import COMMAND


def run(kernel, folder, *flags):
    files = ["--inputs", folder / "in", "--outputs", folder / "out"]
    subprocess.run([COMMAND, "run", kernel, "--device", "sim", *files, *flags], check=True)
    return folder / "out"


def test_a_file_from_pytorch_with_metadata_extra_tensors_and_leading_dimensions(tmp_path):
    torch.manual_seed(0)
    x, gamma, beta = torch.randn(2, 3, 100).bfloat16() + 5, torch.randn(100), torch.randn(100)
    extra = {"step": torch.tensor(7.0).double(), "mask": torch.ones(3).bool(), "none": torch.empty(0, 4).byte()}
    tensors = {"x": x, "gamma": gamma, "beta": beta, **extra}
    safetensors.torch.save_file(tensors, tmp_path / "in", metadata={"format": "pt", "note": 'ü "{'})
    outputs = safetensors.torch.load_file(run("layernorm_fwd", tmp_path))
    expected = torch.nn.functional.layer_norm(x.double(), [100], gamma.double(), beta.double())
    torch.testing.assert_close(outputs["y"], expected.bfloat16())
    torch.testing.assert_close(outputs["mean"], x.float().mean(-1))


def test_a_file_from_numpy_with_i64_indices(tmp_path):
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal((1, t, h, 32)).astype(np.float16) for t, h in [(1, 4), (48, 1), (48, 1)])
    tensors = {"q": q, "k": k, "v": v, "block_indices": np.array([[[[1, -1]]]], dtype=np.int64)}
    safetensors.numpy.save_file(tensors, tmp_path / "in")
    outputs = safetensors.numpy.load_file(run("nsa_fwd", tmp_path, "--set", "block_size=16"))
    weights = np.exp(q[0, 0].astype(float) @ k[0, 16:32, 0].astype(float).T / 32**0.5)
    np.testing.assert_allclose(outputs["lse"][0, 0], np.log(weights.sum(1)), atol=1e-3)
    np.testing.assert_allclose(outputs["o"][0, 0], weights / weights.sum(1)[:, None] @ v[0, 16:32, 0], atol=2e-3)
