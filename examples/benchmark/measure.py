"""Checks our outputs, then times every contender."""

import functools
import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

import tilewright

from .case import OURS, Case, Function, Inputs
from .compare import TOLERANCES, mismatch

ROTATION_BYTES = 256 << 20
PROGRAMS = Path(__file__).parents[2] / "build/bin"
GALLERY = PROGRAMS / "gallery"
# Timed straight after a capture has freed gigabytes, memory-bound kernels come out a sixth slower.
SETTLING_SECONDS = 0.3
Overrides = dict[str, Any]  # As `Kernel.configured` takes them.


@dataclass
class Measurement:
    microseconds: dict[str, float] = field(default_factory=dict)
    peak_bytes: dict[str, float] = field(default_factory=dict)  # Beyond the inputs.
    failures: dict[str, str] = field(default_factory=dict)


def _export(name: str, variant: str, overrides: Overrides) -> tilewright.Kernel:
    flags = [f"--arch={value}" if key == "arch" else f"--set={key}={value}" for key, value in overrides.items()]
    with tempfile.TemporaryDirectory() as directory:
        command = [str(GALLERY), "export", name, *variant.split(), *flags, "-o", directory]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            raise RuntimeError(finished.stderr.strip())
        return tilewright.load(directory)[name]


def our_contender(case: Case, overrides: Overrides) -> Function:
    assert case.kernel is not None
    if case.function and not overrides:
        return case.function
    if case.exported:
        return functools.partial(case.call, _export(case.kernel, case.exported, overrides))
    kernel = tilewright.kernels[case.kernel]
    return functools.partial(case.call, kernel.configured(**overrides) if overrides else kernel)


def _check(case: Case, outputs: Any, expected: Sequence[torch.Tensor], tolerance: float) -> None:
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    for index, (output, exact) in enumerate(zip(outputs, expected, strict=True)):
        allowed = tolerance if output.is_floating_point() else 0
        has_nan = output.float().isnan().any()
        if reason := mismatch(case.checked_part(output), exact, allowed) or (has_nan and "it holds NaN"):
            raise ArithmeticError(f"output {index} is WRONG: {reason}")


def _peak_bytes(function: Function, inputs: Inputs) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function(*inputs)
    return torch.cuda.max_memory_allocated() - before


def _capture(function: Function, input_sets: list[Inputs]) -> tuple[torch.cuda.CUDAGraph, int]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for inputs in input_sets:  # A peer may keep what it makes of each.
            function(*inputs)
        peak_bytes = _peak_bytes(function, input_sets[0])
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = [function(*inputs) for inputs in input_sets]  # Held, so that the outputs rotate too.
    del outputs
    return graph, peak_bytes


def _replay_microseconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


@dataclass
class Captured:
    """A case with a graph for each contender that ran."""

    case: Case
    input_sets: list[Inputs]  # The graphs read them.
    graphs: dict[str, torch.cuda.CUDAGraph]
    untimed: Measurement

    def timed(self, rounds: int) -> Measurement:
        """The contenders take turns, so that power throttling hits all alike."""
        samples = [{name: _replay_microseconds(graph) for name, graph in self.graphs.items()} for _ in range(rounds)]
        medians = {name: statistics.median(sample[name] for sample in samples) for name in self.graphs}
        return replace(self.untimed, microseconds={name: us / len(self.input_sets) for name, us in medians.items()})


def capture(case: Case, ours: Sequence[Overrides], with_peers: bool) -> Captured:
    sets = 1 if case.flops > 1e12 else min(64, max(4, math.ceil(ROTATION_BYTES / case.bytes_moved)))
    torch.manual_seed(0)
    input_sets = [case.make_inputs() for _ in range(sets)]
    result, graphs = Measurement(), {}

    def fail(name: str, error: Exception) -> None:
        result.failures[name] = f"{type(error).__name__}: {str(error)[:400]}"

    expected = None
    for overrides in ours if case.reference else ():
        name = OURS + (f"[{','.join(f'{key}={value}' for key, value in overrides.items())}]" if overrides else "")
        try:
            function = our_contender(case, overrides)
            outputs = function(*input_sets[0])
            expected = expected or case.reference(*input_sets[0])  # type: ignore[misc]
            _check(
                case,
                outputs,
                expected,
                TOLERANCES[input_sets[0][0].dtype] if case.tolerance is None else case.tolerance,
            )
            graphs[name], result.peak_bytes[name] = _capture(function, input_sets)
        except Exception as error:
            fail(name, error)
    for name, function in case.peers.items() if with_peers or not case.kernel else ():
        try:
            graphs[name], result.peak_bytes[name] = _capture(function, input_sets)
        except Exception as error:
            fail(name, error)
    return Captured(case, input_sets, graphs, result)


def measure(case: Case, ours: Sequence[Overrides], with_peers: bool, rounds: int) -> Measurement:
    captured = capture(case, ours, with_peers)
    time.sleep(SETTLING_SECONDS)
    return captured.timed(rounds)
