"""Times our kernels, alone or beside PyTorch, FLA and Liger, after checking them against float64.

Every figure is the median GPU time of one call, from a CUDA graph that cycles through enough input sets to overflow
L2, so neither Python's overhead nor a warm cache counts for or against anyone.
"""

import argparse
import contextlib
import importlib.metadata
import importlib.util
import itertools
import json
import sys
import time
from pathlib import Path

import torch

from . import compile_times, untuned, warm_up
from .case import OURS, Case
from .cases import drawn, matching, select
from .measure import Overrides, measure
from .table import COMPILE, PEAK_BYTES, Results, Times, best_peer

RECORDED = Path(__file__).with_name("h100.json")


def parse_overrides(text: str) -> list[Overrides]:
    choices = dict(setting.split("=") for setting in text.split(",") if text != "default")
    products = itertools.product(*(values.split("/") for values in choices.values()))
    return [
        {name: it if name == "arch" else int(it) for name, it in zip(choices, row, strict=True)} for row in products
    ]


def parse_arguments() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], metavar="PATTERN", help="cases, such as 'l2norm*' or 'nsa_fwd/long*'")
    add("--peers", action="store_true", help="time the peers too; otherwise ratios are to the recorded H100 run")
    add("--random", type=int, metavar="SEED", help="draw shapes that nobody tuned; give each kind's mean and worst")
    add("--no-edges", action="store_true", help="leave out odd widths, few tokens, f16, packed sequences and decoding")
    add(
        "--set",
        action="extend",
        type=parse_overrides,
        metavar="NAME=A/B,...",
        help="time these configurations, as in block_T=64/128,stages=3 or arch=sm_80 or default; may be repeated",
    )
    add("--rounds", type=int, help="turns for each contender: 15, or 7 with --random")
    add("--json", type=Path, metavar="FILE", help="write the times in microseconds, by case and contender")
    add("--list", action="store_true", help="only name the cases")
    arguments = parser.parse_args()
    is_random = arguments.random is not None
    if is_random and (arguments.set or arguments.no_edges):
        parser.error("--random times untuned kernels on drawn shapes, so it takes neither --set nor --no-edges")
    if arguments.rounds is None:
        arguments.rounds = 7 if is_random else 15
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    cases = drawn(arguments.random) if is_random else select(edges=not arguments.no_edges)
    for pattern in arguments.patterns:
        if not matching(cases, [pattern]):
            parser.error(f"no case matches '{pattern}'; --list names them")
    if not arguments.list and not torch.cuda.is_available():
        parser.error("the benchmark needs an NVIDIA GPU, and torch sees none")
    return arguments, matching(cases, arguments.patterns)


def report(case: Case, times: Times, recorded: Times) -> None:
    """A ratio marked ~ is to the recorded run."""
    peer, mark = (best_peer(times), " ") if best_peer(times) else (best_peer(recorded), "~")
    others = "  ".join(f"{name} {us:.1f}" for name, us in times.items() if not name.startswith(OURS))
    ours = sorted((us, name.removeprefix(OURS)) for name, us in times.items() if name.startswith(OURS))
    for us, overrides in ours:
        ratio = f"{mark}{peer[1] / us:.2f}x" + (f" of {case.target:.2f}" if case.target else "") if peer else ""
        rate = f"{case.bytes_moved / us / 1e6:.2f} TB/s" + (f" {case.flops / us / 1e6:3.0f} TFLOP/s" * bool(case.flops))
        print(f"{case.name:33} {us:8.1f} us {ratio} {rate} {overrides} {others}".rstrip(), flush=True)
        others = ""
    if others:
        print(f"{case.name:33} {others}", flush=True)


def main() -> int:
    arguments, cases = parse_arguments()
    if arguments.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    if arguments.random is not None:
        return int(not untuned.run(cases, arguments.random, arguments.peers, arguments.rounds, arguments.json))

    start, packages, triton_timer = time.monotonic(), ["torch"], None
    if arguments.peers:
        packages += ["triton", "fla-core", "liger-kernel", *filter(importlib.util.find_spec, ["flash_qla", "tilelang"])]
        with warm_up.compiling(cases):
            warm_up.configure_peers()
        triton_timer = compile_times.TritonTimer()
        print(f"Compiled every contender in {time.monotonic() - start:.0f} s")
    print(torch.cuda.get_device_name(), *(f"{name} {importlib.metadata.version(name)}" for name in packages), sep=", ")

    recorded: Results = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    results: Results = {}
    failed = False
    for case in cases:
        with triton_timer.watching(case) if triton_timer else contextlib.nullcontext():
            measured = measure(case, arguments.set or [{}], arguments.peers, arguments.rounds)
        results[case.name] = measured.microseconds
        report(case, measured.microseconds, recorded.get(case.name, {}))
        for name, failure in measured.failures.items():
            print(f"{case.name:33} {name}: {failure}", flush=True)
            failed |= name.startswith(OURS)
        if case.name.startswith(("mlp_fwd_bwd", "delta_rule_fwd", "nsa_whole")):
            results[PEAK_BYTES + case.name] = measured.peak_bytes
            print("  peak MiB:", *(f"{name} {size / 2**20:.0f} " for name, size in measured.peak_bytes.items()))
        if case.name in compile_times.CASES:
            times = results[f"{COMPILE}{case.kernel}"] = {}
            if OURS in measured.microseconds:
                times[OURS] = compile_times.our_microseconds(case)
            if triton_timer and "fla" in measured.microseconds:
                times["triton"] = triton_timer.microseconds(case)
            print("  ms to PTX:", *(f"{name} {us / 1e3:.0f} " for name, us in times.items()))
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1) + "\n")
        torch.cuda.empty_cache()
    print(f"{len(cases)} cases in {time.monotonic() - start:.0f} s")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
