/* Lesson 7, in C: calls the exported kernel. It includes no header of CUDA's or Tilewright's. */
#include "swiglu.h"

/* Once, at start-up. */
tw_status start_swiglu(swiglu_module** module, tw_error* error) { return swiglu_load(module, 0, error); }

/* Then for each batch, from any thread. The pointers are device memory, as from cudaMalloc, with 512 floats a row. */
tw_status apply_swiglu(const swiglu_module* module, const float* gate, const float* up, float* out, int64_t rows,
                       void* stream, tw_error* error) {
  swiglu_args args = swiglu_default_args();
  args.dtype = TW_F32;
  args.T = rows;
  args.gate.data = gate;
  args.up.data = up;
  args.out.data = out;
  /* This kernel has no workspace. For one that has, swiglu_workspace_bytes would say how much to pass. */
  return swiglu_launch(module, &args, NULL, 0, stream, error);
}
