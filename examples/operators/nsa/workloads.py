"""The workloads of sparse attention."""

import functools
import importlib.util
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

import tilewright
from benchmark.case import (
    DEVICE,
    NO_CLIFF,
    PACKED_LENGTHS,
    Case,
    Function,
    Inputs,
    imported,
    offsets_of,
    randn,
    with_gradients,
)
from benchmark.compare import GRADIENT_TOLERANCE, Outputs
from benchmark.drawing import MOST_TOKENS, NEAR_TUNED, Widths, draw, log_uniform, sweep_line
from operators.attention.workloads import cudnn

from . import references

CHECKED_QUERIES = 384  # Attention in float64 over every token would take longer than the rest of the benchmark.
RANDOM_GOALS = {"nsa_fwd": NEAR_TUNED}
TIE = 2e-2  # Blocks whose scores are this close may swap places, as the mean keys are rounded.
TILELANG_EXAMPLE = "example_tilelang_nsa_fwd"  # In examples/deepseek_nsa of TileLang's sources.
MOST_DECODED = 24  # A drawn count up to this is a batch of single queries, each on a long cache.


def select_blocks(batch: int, positions: Tensor, heads: int, slots: int, block: int, local: bool) -> Tensor:
    """Distinct causal block indices in rising order. Unused slots point past the end.

    `local` always picks the first block and the two latest, as the NSA paper does, and lets scores drift slowly from
    token to token. Otherwise every token draws on its own.
    """
    device, tokens = positions.device, int(positions.max()) + 1
    blocks = max(math.ceil(tokens / block), slots)
    score = torch.rand(batch, len(positions), heads, blocks, device=device)
    current, index = (positions // block)[None, :, None, None], torch.arange(blocks, device=device)
    if local:
        shared = torch.rand(batch, blocks, heads, blocks, device=device)[:, positions // block]
        score = (shared + 0.25 * score).masked_fill((index == 0) | (index >= current - 1), 2.0)
    best, chosen = score.masked_fill(index > current, -1.0).topk(slots)
    return chosen.masked_fill(best < 0, tokens).sort().values.int()


def dense(q: Tensor, k: Tensor, v: Tensor, *_: Tensor) -> Tensor:
    return cudnn(q, k, v)


def tilelang(q: Tensor, k: Tensor, v: Tensor, indices: Tensor, *_: None, block: int) -> Any:
    sizes = {"dim": q.shape[3], "groups": q.shape[2] // k.shape[2], "selected_blocks": indices.shape[3]}
    example = imported(TILELANG_EXAMPLE, "native_sparse_attention")
    return example(q, k, v, indices, is_causal=True, block_size=block, **sizes)


def in_f16(peer: Function) -> Function:
    """For a peer without bf16. Each input is converted once, so the graph that is timed holds no conversion."""
    converted = WeakIdKeyDictionary()

    def convert(argument: Any) -> Any:
        if not isinstance(argument, Tensor) or not argument.is_floating_point():
            return argument
        if argument not in converted:
            converted[argument] = argument.half()
        return converted[argument]

    return lambda *inputs: peer(*map(convert, inputs))


def nsa_case(
    name: str,
    target: float | None = None,
    *,
    tokens: int,
    batch: int = 1,
    heads: int = 4,
    group: int = 16,
    width: int = 128,
    slots: int = 16,
    block: int = 64,
    local: bool = False,
    queries: int | None = None,
    lengths: Sequence[int] | None = None,
) -> Case:
    query_count, query_heads, scale = queries or tokens, group * heads, width**-0.5
    positions = [position for length in lengths or [tokens] for position in range(length)][-query_count:]
    checked = torch.linspace(0, query_count - 1, min(query_count, CHECKED_QUERIES)).round().long()
    fla_forward = imported("fla.ops.nsa.parallel", "parallel_nsa_fwd")

    def make_inputs() -> Inputs:
        at = torch.tensor(positions, device=DEVICE)
        q, k, v = randn(batch, query_count, query_heads, width), *(randn(batch, tokens, heads, width) for _ in "kv")
        token_indices = torch.stack([(at == 0).cumsum(0) - 1, at], 1).int() if lengths else None
        return q, k, v, select_blocks(batch, at, heads, slots, block, local), offsets_of(lengths), token_indices

    def fla(q: Tensor, k: Tensor, v: Tensor, indices: Tensor, offsets: Tensor, token_indices: Tensor) -> Any:
        return fla_forward(q, k, v, indices, slots, block, scale, offsets, offsets, token_indices)

    peers: dict[str, Function] = {"fla": fla} if queries or lengths else {"fla": fla, "(dense cudnn)": dense}
    if not queries and not lengths and group >= 16 and importlib.util.find_spec(TILELANG_EXAMPLE):
        peers["tilelang"] = in_f16(functools.partial(tilelang, block=block))
    keys = block * sum(min(slots, position // block + 1) for position in positions)
    per_query = width * query_heads + heads * slots + query_heads
    return Case(
        f"nsa_fwd/{name}",
        bytes_moved=4 * batch * (query_count * per_query + min(tokens, keys) * width * heads),
        flops=4 * batch * query_heads * width * keys,
        make_inputs=make_inputs,
        peers=peers,
        target=target,
        kernel="nsa_fwd",
        call=lambda kernel, *inputs: kernel(*inputs[:4], cu_seqlens=inputs[4], block_size=block, scale=scale),
        reference=lambda q, k, v, indices, offsets, _: references.nsa_fwd(
            q, k, v, indices, None, block, scale, offsets, checked
        ),
        checked_part=lambda output: output[:, checked],
    )


@dataclass
class WholeOperator:
    """The compressed and selected branches with their gates, on one sequence."""

    tokens: int
    heads: int = 4
    group: int = 16
    width: int = 128
    slots: int = 16
    block: int = 64

    def make_inputs(self) -> Inputs:
        query_heads = self.heads * self.group
        q, k, v = (randn(1, self.tokens, heads, self.width) for heads in (query_heads, self.heads, self.heads))
        return q, k, v, *(randn(1, self.tokens, query_heads).sigmoid() for _ in range(2))

    def called(self, parallel_nsa: Function) -> Function:
        return lambda *inputs: parallel_nsa(*inputs, None, None, self.slots, self.block)

    def peers(self) -> dict[str, Function]:
        return {"fla": self.called(imported("fla.ops.nsa.parallel", "parallel_nsa")), "(dense cudnn)": dense}

    def compress(self, q: Tensor, k: Tensor, v: Tensor) -> Any:
        kernel = tilewright.kernels["nsa_compressed_fwd"]
        return kernel(q, k, v, block_size=self.block, S=self.slots, outputs=["block_indices"])

    def checked_choice(self, q: Tensor, k: Tensor, v: Tensor, checked: Tensor) -> Tensor:
        """The references take our blocks, as a tie may go either way."""
        indices: Tensor = self.compress(q, k, v)[2][0]
        regret = references.Whole(self.block).regret(q[0, checked], k[0], checked, indices[checked])
        if not regret.max() <= TIE:
            raise ArithmeticError(f"a chosen block scores {float(regret.max()):.1%} below the best choice")
        return indices

    def sample(self) -> Tensor:
        return torch.linspace(0, self.tokens - 1, min(self.tokens, CHECKED_QUERIES), device=DEVICE).round().long()

    def forward_case(self, name: str, target: float | None = None) -> Case:
        def reference(q: Tensor, k: Tensor, v: Tensor, *gates: Tensor) -> Outputs:
            indices, keys, values = self.checked_choice(q, k, v, self.sample()), k[0].double(), v[0].double()

            def output(at: Tensor) -> Tensor:
                own = [*(gate[0, at].double() for gate in gates), None]
                return references.Whole(self.block).output(q[0, at].double(), keys, values, own, indices[at], at)

            return (torch.cat([output(at) for at in self.sample().split(32)])[None],)

        def call(kernel: tilewright.Kernel, q: Tensor, k: Tensor, v: Tensor, g_cmp: Tensor, g_slc: Tensor) -> Any:
            o_cmp, lse_cmp, indices = self.compress(q, k, v)
            return kernel(
                q,
                k,
                v,
                indices,
                g_cmp=g_cmp.float(),
                g_slc=g_slc.float(),
                o_cmp=o_cmp,
                lse_cmp=lse_cmp,
                block_size=self.block,
            )

        blocks = [position // self.block for position in range(self.tokens)]
        keys = sum(self.block * min(self.slots, own + 1) + own for own in blocks)
        return Case(
            f"nsa_whole_fwd/{name}",
            bytes_moved=4 * self.tokens * self.heads * (self.group + 1) * self.width,
            flops=4 * self.heads * self.group * self.width * keys,
            make_inputs=self.make_inputs,
            peers=self.peers(),
            target=target,
            kernel="nsa_gated_fwd",
            call=call,
            function=self.called(tilewright.parallel_nsa),
            reference=reference,
            checked_part=lambda output: output[:, self.sample()],
        )

    def training_case(
        self, name: str, target: float | None = None, *, deterministic: bool = False, checked: int | None = None
    ) -> Case:
        """It checks every gradient at the last `checked` positions, or at all."""
        forward, last = self.forward_case(name), checked or self.tokens

        def reference(dout: Tensor, q: Tensor, k: Tensor, v: Tensor, *gates: Tensor) -> Outputs:
            indices, inputs = self.checked_choice(q, k, v, self.sample()), [it[0] for it in (q, k, v, *gates)]
            return tuple(it[None] for it in references.Whole(self.block).gradients(dout[0], inputs, indices, last))

        def call(kernel: tilewright.Kernel, dout: Tensor, q: Tensor, k: Tensor, v: Tensor, *gates: Tensor) -> Any:
            """The kernels by themselves, so that the backward one is open to `--set`."""
            o_cmp, lse_cmp, indices = self.compress(q, k, v)
            named = {
                "g_cmp": gates[0].float(),
                "g_slc": gates[1].float(),
                "o_cmp": o_cmp,
                "lse_cmp": lse_cmp,
                "block_size": self.block,
            }
            _, o, lse = tilewright.kernels["nsa_gated_fwd"](q, k, v, indices, **named, outputs=["o_slc"])
            named |= {"o_slc": o, "lse_slc": lse, "dout": dout}
            return kernel(q, k, v, indices, **named, deterministic=int(deterministic))

        ours = functools.partial(tilewright.parallel_nsa, deterministic=deterministic)
        return Case(
            f"nsa_whole_fwd_bwd/{name}",
            bytes_moved=3 * forward.bytes_moved,
            flops=7 * forward.flops // 2,
            make_inputs=lambda: (randn(1, self.tokens, self.heads * self.group, self.width), *self.make_inputs()),
            peers={name: with_gradients(peer, 3 if peer is dense else None) for name, peer in forward.peers.items()},
            target=target,
            kernel="nsa_gated_bwd",
            call=call,
            function=with_gradients(self.called(ours)),
            reference=reference,
            checked_part=lambda output: output[:, -last:],
            tolerance=GRADIENT_TOLERANCE,
        )


def usual_cases() -> Iterator[Case]:
    yield nsa_case("short-1k", 1.2, batch=2, tokens=1024, heads=8, width=64, slots=8, block=32)
    yield nsa_case("short-2k", 2.0, batch=2, tokens=2048, heads=16, width=64)
    yield nsa_case("wide-4k", 4.0, tokens=4096, heads=32, slots=32, block=128)
    yield nsa_case("long-8k", 1.2, tokens=8192)
    yield nsa_case("long-32k", 1.0, tokens=32768)
    yield nsa_case("long-32k-local", 2.0, tokens=32768, local=True)
    for name, tokens, forward_target, training_target in ("8k", 8192, 2.1, 3.0), ("32k", 32768, 2.3, 3.3):
        yield WholeOperator(tokens).forward_case(name, forward_target)
        yield WholeOperator(tokens).training_case(name, training_target)
        yield WholeOperator(tokens).training_case(f"{name}-deterministic", deterministic=True)


def edge_cases() -> Iterator[Case]:
    yield nsa_case("group-4", 1.0, tokens=8192, group=4)
    yield nsa_case("decode", 1.0, batch=32, tokens=8192, queries=1)
    yield nsa_case("packed", NO_CLIFF, tokens=sum(PACKED_LENGTHS), lengths=PACKED_LENGTHS)
    yield replace(WholeOperator(131072).forward_case("128k"), peers={})
    yield replace(WholeOperator(131072).training_case("128k", checked=4096), peers={})


def drawn_case(batch: int, queries: int, keys: int, widths: Widths) -> Case:
    query_heads, heads, width, slots, block = (widths[name] for name in ("HQ", "H", "K", "S", "block_size"))
    case = nsa_case(
        f"{batch}x{queries}:{keys}x{query_heads}:{heads}x{width}-{slots}x{block}",
        batch=batch,
        queries=queries,
        tokens=keys,
        heads=heads,
        group=query_heads // heads,
        width=width,
        slots=slots,
        block=block,
    )
    return replace(
        case,
        peers={},
        function=lambda q, k, v, indices, *_: tilewright.nsa_fwd(q, k, v, indices, block_size=block),
        sweep=sweep_line("nsa_fwd", {"B": batch, "TQ": queries, "TK": keys} | widths),
    )


def random_cases(rng: Random) -> Iterator[Case]:
    layers = [
        {"HQ": query_heads, "H": heads, "K": width, "V": width, "S": slots, "block_size": block}
        for query_heads, heads in [(16, 1), (16, 2), (32, 2), (32, 4), (32, 8), (48, 3), (64, 4), (64, 8), (128, 8)]
        for width in (64, 128)
        for slots, block in [(8, 64), (16, 32), (16, 64), (32, 64), (8, 128)]
    ]
    for tokens, widths in draw(rng, "nsa_fwd", [layers]):
        if tokens <= MOST_DECODED:
            yield drawn_case(tokens, 1, log_uniform(rng.random(), 1024, MOST_TOKENS), widths)
        else:
            batch = rng.choice((1, 2, 4)) if tokens >= 2048 else 1
            yield drawn_case(batch, tokens // batch, tokens // batch, widths)
