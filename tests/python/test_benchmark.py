"""The parts of the benchmark that need no GPU."""

import math

import pytest
import torch

from benchmark import cases, table
from benchmark.__main__ import parse_overrides, report
from benchmark.compare import mismatch


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda x: x.mul_(1.01), "relative L2"),
        (lambda x: x[5, 7].add_(0.5), "1 elements are off, the first at [5, 7]"),
        (lambda x: x[5, 7].fill_(math.nan), "not finite"),
        (lambda x: x[0, 0].fill_(0), "infinities"),
    ],
)
def test_a_wrong_output_is_caught(change, reason):
    exact = torch.randn(1000, 100, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    exact[0, 0] = -math.inf
    rounded = exact.bfloat16()
    assert mismatch(rounded, exact, 8e-3) is None
    change(rounded)
    assert reason in mismatch(rounded, exact, 8e-3)


def test_cases_have_distinct_names():
    names = [case.name for case in cases.select()]
    assert len(set(names)) == len(names)
    assert [case.name for case in cases.select(["gemm/4*", "*/decode"], edges=False)] == ["gemm/4096x4096x4096"]


def test_overrides_multiply():
    assert parse_overrides("stages=2/3,arch=sm_80") == [{"stages": 2, "arch": "sm_80"}, {"stages": 3, "arch": "sm_80"}]
    assert parse_overrides("default") == [{}]


def test_the_table_shows_losses_and_failures():
    text = table.render(
        {
            "copy/32MB": {"memcpy": 10.0},
            "copy/128MB": {"memcpy": 40.0},
            "l2norm_bwd/65536x128": {"tilewright": 20.0, "fla": 19.0, "torch.compile": 21.0},
            "nsa_fwd/short-1k": {"fla": 150.0, "(dense cudnn)": 100.0},
            "compile/wy_bwd": {"tilewright": 2e5, "triton": 1e6},
        }
    )
    assert "| `l2norm_bwd/65536x128` | 20.0 | fla | 19.0 | 0.950 (missed) | 0.98 | 75% |" in text
    assert "| `nsa_fwd/short-1k` | failed | fla | 150.0 |" in text
    assert "| `wy_bwd` | 200 | 1000 | 0.20 |" in text


def test_every_case_can_be_reported(capsys):
    """Some have no target."""
    every, times = [case for case in cases.select() if case.kernel], {"tilewright": 10.0, "fla": 25.0}
    for case in every:
        report(case, times, {})
    assert capsys.readouterr().out.count(" 2.50x") == len(every)
    assert table.render({case.name: times for case in every}).count("| 2.500") == len(every)


def test_peak_memory_stands_beside_every_peer():
    sizes = {"tilewright": 300 * 2**20, "fla": 280 * 2**20, "torch.compile": 200 * 2**20}
    text = table.render({"peak_bytes/a": sizes, "peak_bytes/b": {"tilewright": 2**20, "fla": 2**21}})
    assert "| ours MiB | fla MiB | torch.compile MiB | ours / least |" in text
    assert "| `a` | 300 | 280 | 200 | 1.50 |" in text
    assert "| `b` | 1 | 2 |  | 0.50 |" in text
