// What each shipped kernel must compute, in float64, and how to turn random numbers into valid inputs for it.
#pragma once

#include "tilewright/kernel.h"

namespace kernels {

void l2norm_fwd_reference(tw::ExactArgs& args);
void l2norm_bwd_reference(tw::ExactArgs& args);
void layernorm_fwd_reference(tw::ExactArgs& args);
void layernorm_bwd_reference(tw::ExactArgs& args);
void gemm_reference(tw::ExactArgs& args);
void gated_mlp_fwd_reference(tw::ExactArgs& args);
void gated_mlp_bwd_reference(tw::ExactArgs& args);
void nsa_fwd_reference(tw::ExactArgs& args);
void wy_bwd_reference(tw::ExactArgs& args);

void l2norm_bwd_prepare(tw::SampleArgs& args);
void layernorm_fwd_prepare(tw::SampleArgs& args);
void layernorm_bwd_prepare(tw::SampleArgs& args);
void gated_mlp_fwd_prepare(tw::SampleArgs& args);
void gated_mlp_bwd_prepare(tw::SampleArgs& args);
void nsa_fwd_prepare(tw::SampleArgs& args);
void wy_bwd_prepare(tw::SampleArgs& args);

}  // namespace kernels
