"""The time from a kernel's source to PTX, for one configuration, past every cache."""

import contextlib
import functools
import statistics
import time
from collections.abc import Iterator
from typing import Any

import tilewright

from .case import Case, kind_of

CASES = ["l2norm_fwd/65536x128", "nsa_fwd/long-8k", "wy_bwd/4x8192x16x16x128"]
REPEATS = 3


def our_microseconds(case: Case) -> float:
    assert case.kernel is not None
    compile_once = functools.partial(case.call, tilewright.kernels[case.kernel].ptx, *case.make_inputs())
    compile_once()
    samples = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        compile_once()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6


class TritonTimer:
    """Notes what Triton compiles for FLA, then compiles a few of each kernel's configurations again."""

    def __init__(self) -> None:
        import triton

        self._triton = triton
        self._seen: dict[str, list[tuple[Any, dict[str, Any]]]] = {}

    @contextlib.contextmanager
    def _listening(self, listener: Any, always_compile: bool = False) -> Iterator[None]:
        knobs = self._triton.knobs.compilation
        with knobs.scope():
            knobs.listener, knobs.always_compile = listener, always_compile
            yield

    def watching(self, case: Case) -> contextlib.AbstractContextManager[None]:
        compiled: list[tuple[Any, dict[str, Any]]] = []

        def note(src: Any, metadata: dict[str, Any], **_: Any) -> None:
            if src.fn.fn.__module__.startswith("fla."):
                compiled.append((src, metadata))
                self._seen[kind_of(case.name)] = compiled  # A later case of the kind may need nothing new.

        return self._listening(note)

    def microseconds(self, case: Case) -> float:
        """The median over the first, the middle and the last configuration that the tuner tried."""
        samples = []

        def note(times: Any, **_: Any) -> None:
            stages = (duration for stage, duration in times.lowering_stages if stage != "cubin")
            samples.append(times.ir_initialization + sum(stages))

        seen = self._seen[kind_of(case.name)]
        with self._listening(note, always_compile=True):
            for source, metadata in seen[0], seen[len(seen) // 2], seen[-1]:
                self._triton.compile(source, options={name: metadata[name] for name in ("num_warps", "num_stages")})
        return float(statistics.median(samples))
