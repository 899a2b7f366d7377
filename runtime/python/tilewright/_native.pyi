from collections.abc import Iterable, Mapping, Sequence

class KernelHandle: ...
class Loaded: ...
class Prepared: ...

# The handle, name and summary, then the fields of signature.py's `Extent`, `TensorSlot`, scalars (name, whether it is a
# float), parameters and `TypeChoice`.
Description = tuple[
    KernelHandle,
    str,
    list[tuple[str, bool, int]],
    list[tuple[str, bool, bool, bool, list[tuple[str, int]], str]],
    list[tuple[str, bool]],
    list[str],
    list[tuple[str, str, list[str]]],
]

version: str

def bundled() -> list[Description]:
    """The shipped kernels."""

def exported(directory: str, /) -> list[Description]:
    """The kernels of an export."""

def load(
    kernel: KernelHandle,
    dtype: str,
    weight_dtype: str,
    static_extents: Mapping[str, int],
    present: Iterable[str],
    settings: Mapping[str, int],
    gpu: int | None,
    arch: str | None,
    /,
) -> tuple[Loaded, list[int]]:
    """Compiles a variant for a GPU or the simulator. Also returns each tensor's alignment in bytes."""

def prepare(
    loaded: Loaded, shapes: Sequence[Sequence[int]], strides: Sequence[Sequence[int]], scalars: Mapping[str, float], /
) -> tuple[Prepared, int, list[tuple[str, int]]]:
    """Fixes all but a call's addresses. Also returns its workspace in bytes and its configuration."""

def launch(prepared: Prepared, addresses: list[int], workspace: int, stream: int, /) -> None:
    """Queues the call. There is an address for each of the kernel's tensors."""

def compile_to_ptx(loaded: Loaded, settings: Mapping[str, int], /) -> str:
    """Traces and compiles one configuration, past the cache."""
