"""Every workload, with the ratio to the best peer that we aim for."""

import fnmatch
from collections.abc import Iterator, Sequence

import torch

from .case import NO_CLIFF, Case, randn
from .gallery import gallery_cases
from .matrices import gemm_case, mlp_cases
from .norms import l2norm_cases, layernorm_cases
from .sequences import nsa_case, wy_case

PACKED_LENGTHS = (3000, 1, 777, 4096, 63, 1500, 2500, 129, 4318)  # 16,384 in all.


def copy_case(megabytes: int) -> Case:
    """A plain copy that moves this many bytes: the floor for a memory-bound kernel of that size."""
    size = megabytes << 20
    return Case(
        f"copy/{megabytes}MB", size, 0, lambda: (randn(size // 4),), {"memcpy": torch.clone, "torch": torch.neg}
    )


def usual_cases() -> Iterator[Case]:
    yield from map(copy_case, (32, 128, 256, 1024))
    for rows, width in (524288, 128), (65536, 128), (16384, 2048):
        yield from l2norm_cases(rows, width, 0.98)
    for rows, width, backward_target in (4096, 8192, 1.25), (8192, 5120, 1.35), (32768, 768, 1.4):
        yield from layernorm_cases(rows, width, 1.0, backward_target)
    yield nsa_case("short-1k", 1.2, batch=2, tokens=1024, heads=8, width=64, slots=8, block=32)
    yield nsa_case("short-2k", 2.0, batch=2, tokens=2048, heads=16, width=64)
    yield nsa_case("wide-4k", 4.0, tokens=4096, heads=32, slots=32, block=128)
    yield nsa_case("long-8k", 1.2, tokens=8192)
    yield nsa_case("long-32k", 1.0, tokens=32768)
    yield nsa_case("long-32k-local", 2.0, tokens=32768, local=True)
    yield from mlp_cases(8192, 5120, 17408, 1.0)
    yield from mlp_cases(4096, 2048, 5632, 1.05)
    yield from mlp_cases(128, 5120, 17408, 1.0)
    yield wy_case(4, 8192, 16, 16, 128, 1.4)
    yield wy_case(1, 32768, 16, 32, 128, 2.15)
    yield wy_case(8, 2048, 16, 16, 64, 1.5)
    yield gemm_case(4096, 4096, 4096, 0.97)
    yield gemm_case(8192, 8192, 8192, 0.97)
    yield from gallery_cases()


def edge_cases() -> Iterator[Case]:
    """Odd widths, few tokens, f16, packed sequences, small groups and decoding."""
    shapes = [(262144, 96), (16384, 1000), (16384, 1023), (2048, 16384), (1, 2048), (64, 2048)]
    for rows, width, dtype in [*((*shape, torch.bfloat16) for shape in shapes), (16384, 2048, torch.float16)]:
        yield from l2norm_cases(rows, width, NO_CLIFF, dtype)
        yield from layernorm_cases(rows, width, NO_CLIFF, NO_CLIFF, dtype)
    yield wy_case(2, 8192, 16, 16, 96, NO_CLIFF)
    yield wy_case(1, 1, 16, 16, 128, NO_CLIFF)
    yield wy_case(1, 64, 16, 16, 128, NO_CLIFF)
    yield wy_case(2, 8192, 16, 16, 128, NO_CLIFF, dtype=torch.float16)
    yield wy_case(1, sum(PACKED_LENGTHS), 16, 16, 128, NO_CLIFF, lengths=PACKED_LENGTHS)
    yield nsa_case("group-4", 1.0, tokens=8192, group=4)
    yield nsa_case("decode", 1.0, batch=32, tokens=8192, queries=1)
    yield nsa_case("packed", NO_CLIFF, tokens=sum(PACKED_LENGTHS), lengths=PACKED_LENGTHS)


def select(patterns: Sequence[str] = ("*",), edges: bool = True) -> list[Case]:
    cases = [*usual_cases(), *(edge_cases() if edges else ())]
    return [case for case in cases if any(fnmatch.fnmatchcase(case.name, pattern) for pattern in patterns)]
