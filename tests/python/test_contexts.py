"""Calls from a thread that is not in the GPU's primary context."""

import ctypes
import subprocess

import pytest
import torch

import tilewright
from checks import COMMAND, assert_close, assert_matches, mlp_inputs, plain_l2norm, plain_mlp, randn

KEPT = []  # Green contexts, as torch's allocator remembers each stream that it has served.
CALLER = """
#include "l2norm_fwd.h"
static l2norm_fwd_module* module;
int load(void) { return l2norm_fwd_load(&module, 0, NULL); }
int launch(void* x, void* y, void* rstd, void* stream) {
  l2norm_fwd_args args = l2norm_fwd_default_args();
  args.T = 4096;
  args.x.data = x, args.y.data = y, args.rstd.data = rstd;
  return l2norm_fwd_launch(module, &args, NULL, 0, stream, NULL);
}
"""


def exported_l2norm(folder):
    subprocess.run([COMMAND, "export", "l2norm_fwd", "--set", "D=128", "-o", folder], check=True, capture_output=True)
    (folder / "caller.c").write_text(CALLER)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "caller.c", "l2norm_fwd.c", "-ldl", "-o", "caller.so"], cwd=folder, check=True
    )
    library = ctypes.CDLL(str(folder / "caller.so"))
    assert library.load() == 0

    def l2norm(x):
        y, rstd = torch.empty_like(x), x.new_empty(len(x), dtype=torch.float32)
        pointers = x.data_ptr(), y.data_ptr(), rstd.data_ptr(), torch.cuda.current_stream().cuda_stream
        assert library.launch(*map(ctypes.c_void_p, pointers)) == 0
        return y

    return l2norm


@pytest.fixture(params=["current", "stream"])
def green(gpu, request):
    """Puts torch's work on 16 multiprocessors, by either of the ways that it offers."""
    torch.zeros(1, device=gpu)
    torch.cuda.synchronize()
    context = torch.cuda.green_contexts.GreenContext.create(16, 0)
    if request.param == "current":
        context.set_context()
        yield
        torch.cuda.synchronize()
        context.pop_context()
    else:
        with torch.cuda.stream(context.Stream()):
            yield
    torch.cuda.synchronize()
    KEPT.append(context)


@pytest.mark.parametrize("caller", ["python", "c"])
def test_a_call_is_ordered_with_a_green_contexts_work(gpu, green, caller, tmp_path):
    l2norm = tilewright.l2norm if caller == "python" else exported_l2norm(tmp_path)
    x = torch.zeros(4096, 128, dtype=torch.bfloat16, device=gpu)
    for _ in range(3):  # Loading code and allocating both wait for the GPU, which would hide the race at first.
        source = randn(gpu, 4096, 128)
        torch.cuda._sleep(50_000_000)
        y = l2norm(x.copy_(source)).clone()
        assert_close([y], [plain_l2norm(source.double())])


def test_persistent_clusters_finish_in_a_green_context(gpu, green):
    inputs = mlp_inputs(gpu, 4096, hidden=1024, inner=2048)
    with torch.autograd.set_multithreading_enabled(False):  # Autograd's own thread is in the primary context.
        assert_matches(tilewright.gated_mlp, plain_mlp, *inputs)


def test_a_separate_context_is_refused(gpu):
    x, cuda, context = randn(gpu, 4, 128), ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    expected = tilewright.l2norm(x)
    tilewright.l2norm(x)  # Its outputs stay in torch's cache, so the refused call allocates nothing.
    assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
    try:
        with pytest.raises(ValueError, match="context of its own"):
            tilewright.l2norm(x)
    finally:
        assert cuda.cuCtxDestroy_v2(context) == 0
    assert torch.equal(tilewright.l2norm(x), expected)
