"""The lint that keeps includes running one way, on small trees of its own."""

import runpy
from pathlib import Path

import pytest

violations = runpy.run_path(str(Path(__file__).parents[2] / ".ci/check_dependencies.py"))["violations"]


def objections(root, source, header):
    for name, text in ((header, ""), (source, f'#include "{header}"\n')):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(violations(root))


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ("dsl/base/a.h", "dsl/ir/b.h"),
        ("dsl/trace/a.h", "runtime/support/b.h"),
        ("lowering/passes/a.h", "lowering/opt/b.h"),
        ("lowering/a.h", "lowering/layout/b.h"),
        ("runtime/safetensors/a.h", "runtime/call/b.h"),
        ("runtime/devices/gpu/a.h", "runtime/tuned/b.h"),
        ("runtime/tools/check/a.h", "runtime/tools/tune/worker/b.h"),
    ],
)
def test_an_include_may_run_only_downward(tmp_path, lower, upper):
    assert objections(tmp_path, upper, lower) == []
    (objection,) = objections(tmp_path, lower, upper)
    assert objection.startswith(f"{lower}:1: includes {upper}, but ")


def test_a_new_folder_must_be_given_a_place(tmp_path):
    (objection,) = objections(tmp_path, "runtime/tools/new/a.cpp", "runtime/support/b.h")
    assert "has no place in LAYERS" in objection
