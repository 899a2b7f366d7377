"""A kernel's names may be any C++ identifier."""

import subprocess

import torch

import tilewright
from checks import COMMAND


def test_names_beyond_ascii(sim, tmp_path):
    subprocess.run([COMMAND, "export", "l2norm_fwd", "--set", "D=96", "-o", tmp_path], check=True, capture_output=True)
    manifest = tmp_path / "manifest.json"
    text = manifest.read_text()
    for old, new in {"l2norm_fwd": "2 größen", "x": "β", "eps": "δ", "rstd": "r$"}.items():
        text = text.replace(f'"{old}"', f'"{new}"')
    manifest.write_text(text, encoding="utf-8")
    kernel = tilewright.load(tmp_path)["2 größen"]
    with torch._subclasses.FakeTensorMode():
        y, rstd = kernel(β=torch.empty(77, 96, dtype=torch.bfloat16), δ=0.5)
    assert (y.shape, rstd.shape) == ((77, 96), (77,))
