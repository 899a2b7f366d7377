"""The README's figures are those of the recorded runs of the benchmark."""

import json
import math
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
RUN = json.loads((ROOT / "examples/benchmark/h100.json").read_text(encoding="utf-8"))
UNTUNED = json.loads((ROOT / "examples/benchmark/h100_untuned.json").read_text(encoding="utf-8"))
OURS = "tilewright"

# The README leaves the norms' odd widths and few tokens, and the delta rule without decay, to docs/performance.md.
L2NORM_SHAPES = ["524288x128", "65536x128", "16384x2048"]
LAYERNORM_SHAPES = ["4096x8192", "8192x5120", "32768x768"]
COPY_BOUND = [f"l2norm_*/{it}" for it in L2NORM_SHAPES] + [f"layernorm_fwd/{it}" for it in LAYERNORM_SHAPES]
DELTA_SHAPES = ["4x8192x16x32", "1x32768x16x32", "1x32768x2x8"]
ROWS = {
    "Attention, forward": (["attention/*"], 2),
    "Attention with gradients, in either form": (["attention_fwd_bwd/*"], 2),
    "Native Sparse Attention, forward or with gradients": (["nsa_whole*/8k*", "nsa_whole*/32k*"], 1),
    "Gated delta rule, forward or with gradients": ([f"delta_rule_fwd*/{it}" for it in DELTA_SHAPES], 1),
    "L2Norm, and LayerNorm forward": (COPY_BOUND, 1),
    "LayerNorm backward": ([f"layernorm_bwd/{it}" for it in LAYERNORM_SHAPES], 1),
    "WY backward": (["wy_bwd/*"], 1),
    "GEMM": (["gemm/*"], 2),
    "Gated MLP, forward or with all gradients": (["mlp_fwd/*", "mlp_fwd_bwd/*"], 2),
    "NSA's selected branch, forward": (["nsa_fwd/*"], 1),
}


def recorded(*patterns):
    found = {}
    for pattern in patterns:
        matches = {name: times for name, times in RUN.items() if fnmatchcase(name, pattern)}
        assert matches, f"the run has no case {pattern}"
        found |= matches
    return found


def span(values, digits):
    return f"{min(values):.{digits}f}–{max(values):.{digits}f}"


def volume(case):
    return math.prod(map(int, case.split("/")[1].split("x")))


def speed_table():
    section = README.split("\n## Speed\n")[1].split("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| ")]
    return dict(rows[1:])


def test_every_row_is_checked():
    assert speed_table().keys() == ROWS.keys()


@pytest.mark.parametrize("row", ROWS)
def test_ratios(row):
    patterns, digits = ROWS[row]
    ratios = [
        min(time for name, time in times.items() if not name.startswith(("(", OURS))) / times[OURS]
        for times in recorded(*patterns).values()
    ]
    assert speed_table()[row].split(",")[0] == span(ratios, digits)


def test_untuned_shapes():
    text, gemm, mlp = " ".join(README.split()), UNTUNED["kinds"]["gemm"], UNTUNED["kinds"]["mlp_*"]
    assert f"a mean of {gemm['mean']:.2f} and a worst case of {gemm['worst']:.2f} beside cuBLAS" in text
    assert f"MLP has {mlp['mean']:.2f} and {mlp['worst']:.2f} beside eager PyTorch" in text


def test_gemm_rate():
    rates = [2 * volume(name) / times[OURS] / 1e6 for name, times in recorded("gemm/*").items()]
    assert speed_table()["GEMM"].endswith(f"at {span(rates, 0)} TFLOP/s")


def test_the_norms_keep_up_with_a_copy():
    copies = {
        int(name.removeprefix("copy/").removesuffix("MB")) << 20: min(times.values())
        for name, times in recorded("copy/*").items()
    }
    for name, times in recorded(*COPY_BOUND).items():
        moved = volume(name) * 2 * (3 if "_bwd" in name else 2)  # Two or three matrices of bf16.
        _, nearest = min((abs(size - moved), size) for size in copies)
        assert moved / times[OURS] > 0.95 * nearest / copies[nearest], name


def test_compile_times():
    compiles = recorded("compile/*").values()
    milliseconds = span([times[OURS] / 1e3 for times in compiles], 0)
    assert f"in {milliseconds} ms, under a quarter of Triton's time" in README
    assert all(times[OURS] < times["triton"] / 4 for times in compiles)
