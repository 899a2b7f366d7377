"""Renders the benchmark's JSON as Markdown tables: `./run python -m benchmark.table RESULTS.json`."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy

from .case import OURS, Case
from .cases import select

Times = dict[str, float]
Results = dict[str, Times]  # By case, then by contender. Microseconds, but for the cases under PEAK_BYTES.
COMPILE, PEAK_BYTES = "compile/", "peak_bytes/"


def best_peer(times: Mapping[str, float]) -> tuple[str, float] | None:
    peers = [(name, time) for name, time in times.items() if not name.startswith(("(", OURS))]
    return min(peers, key=lambda peer: peer[1], default=None)


def copy_floor(case: Case, results: Results) -> float | None:
    """The time of a plain copy of as many bytes, interpolated between the measured ones."""
    copies = [
        (copy.bytes_moved, min(results[copy.name].values())) for copy in select(["copy/*"]) if results.get(copy.name)
    ]
    if len(copies) < 2 or case.bytes_moved < copies[0][0]:
        return None
    sizes, times = zip(*copies, strict=True)
    return float(numpy.interp(case.bytes_moved, sizes, times)) * max(1.0, case.bytes_moved / sizes[-1])


def _row(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def _speed(results: Results, cases: list[Case], is_memory_bound: bool) -> Iterator[str]:
    yield _row("case", "ours µs", "best peer", "its µs", "ratio", "target", "of copy" if is_memory_bound else "TFLOP/s")
    yield "|---|--:|---|--:|--:|--:|--:|"
    for case in cases:
        ours, peer = results[case.name].get(OURS), best_peer(results[case.name])
        ratio = rate = ""
        if ours and peer:
            ratio = f"{peer[1] / ours:.3f}" + (" (missed)" if case.target and peer[1] / ours < case.target else "")
        if ours and not is_memory_bound:
            rate = f"{case.flops / ours / 1e6:.0f}"
        elif ours and (floor := copy_floor(case, results)):
            rate = f"{floor / ours:.0%}"
        peer_cells = (peer[0], f"{peer[1]:.1f}") if peer else ("none ran" if case.peers else "", "")
        target = f"{case.target:.2f}" if case.target else ""
        yield _row(f"`{case.name}`", f"{ours:.1f}" if ours else "failed", *peer_cells, ratio, target, rate)
    yield ""


def _peak_memory(results: Results) -> Iterator[str]:
    rows = {name: it for name, it in results.items() if name.startswith(PEAK_BYTES) and OURS in it}
    peers = sorted({peer for it in rows.values() for peer in it if not peer.startswith(("(", OURS))})
    if peers:
        yield _row("peak memory beyond the inputs", "ours MiB", *(f"{peer} MiB" for peer in peers), "ours / least")
        yield "|---|" + "--:|" * (len(peers) + 2)
        for name, it in rows.items():
            sizes = (f"{it[contender] / 2**20:.0f}" if contender in it else "" for contender in (OURS, *peers))
            least = best_peer(it)
            yield _row(f"`{name.removeprefix(PEAK_BYTES)}`", *sizes, f"{it[OURS] / least[1]:.2f}" if least else "")
        yield ""


def _compile_times(results: Results) -> Iterator[str]:
    rows = {name: it for name, it in results.items() if name.startswith(COMPILE) and OURS in it and "triton" in it}
    if rows:
        yield _row("one configuration to PTX", "ours ms", "triton ms", "ours / triton")
        yield "|---|--:|--:|--:|"
        for name, it in rows.items():
            figures = f"{it[OURS] / 1e3:.0f}", f"{it['triton'] / 1e3:.0f}", f"{it[OURS] / it['triton']:.2f}"
            yield _row(f"`{name.removeprefix(COMPILE)}`", *figures)
        yield ""


def render(results: Results) -> str:
    cases = sorted((case for case in select() if case.kernel and case.name in results), key=lambda it: str(it.kernel))
    lines: list[str] = []
    for is_memory_bound in True, False:
        if group := [case for case in cases if (not case.flops or case.kernel == "wy_bwd") == is_memory_bound]:
            lines += _speed(results, group, is_memory_bound)
    lines += _peak_memory(results)
    lines += _compile_times(results)
    return "\n".join(lines)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(render(json.loads(Path(sys.argv[1]).read_text())))
