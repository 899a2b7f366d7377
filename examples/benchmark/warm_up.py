"""Fills the contenders' caches of compiled code on every core. Compiling the peers takes far longer than timing them.

The workers share the GPU, so their timings are worthless. They keep no tuning result: each peer tunes itself later,
alone on the GPU.
"""

import contextlib
import functools
import gc
import importlib
import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch

from .case import OURS, Case
from .cases import select
from .measure import our_contender

# The slowest to compile go first.
COMPILING = ["flashqla", "fla", "tilelang", "torch.compile", "liger", OURS]
ENVIRONMENT = {"FLA_CACHE_RESULTS": "0", "TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}


def configure_peers(is_worker: bool = False) -> None:
    from torch._dynamo import config as dynamo
    from torch._inductor import config as inductor
    from triton.runtime import Autotuner
    from triton.testing import do_bench

    def run_once(function: Any, **_: Any) -> list[float]:
        function()
        return [0.0, 0.0, 0.0]

    # The peers do without these, which would import transformers.
    sys.modules["fla.layers"] = sys.modules["fla.models"] = sys.modules["peft"] = None  # type: ignore[assignment]
    importlib.import_module("fla.modules")
    if not is_worker:  # It has time while the workers compile.
        importlib.import_module("liger_kernel.ops")
    gc.freeze()  # Or every collection walks all that was imported.

    dynamo.recompile_limit = dynamo.accumulated_recompile_limit = 1024
    inductor.autotune_local_cache = False
    # Triton's tuner spends 125 ms on a candidate. Most of these kernels run over a hundred times in 30.
    Autotuner.do_bench = staticmethod(run_once if is_worker else functools.partial(do_bench, warmup=5, rep=25))


def _compile(name: str, contender: str) -> None:
    (case,) = select([name])
    with contextlib.suppress(Exception):  # The measurement meets the same error, and reports it.
        (our_contender(case, {}) if contender == OURS else case.peers[contender])(*case.make_inputs())
    torch.cuda.empty_cache()


@contextlib.contextmanager
def compiling(cases: Sequence[Case]) -> Iterator[None]:
    """The workers run during the block, and have finished after it."""
    os.environ.update(ENVIRONMENT)
    tasks = [
        (case.name, contender)
        for contender in COMPILING
        for case in sorted(cases, key=lambda case: not case.name.startswith(("delta_rule", "nsa", "wy_bwd")))
        if contender in case.peers or (contender == OURS and case.kernel)
    ]
    workers = max(1, min(len(tasks), len(os.sched_getaffinity(0)), 16))
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), configure_peers, (True,)) as pool:
        for task in tasks:
            pool.submit(_compile, *task)
        yield
