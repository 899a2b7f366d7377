#include "kernels/shipped.h"

#include "kernels/tuned.h"

namespace kernels {

std::vector<tw::Kernel> shipped() {
  const TunedResults results = {
#include "tuned_results.inc"
  };
  return with_tuned_results({l2norm_fwd(), l2norm_bwd(), layernorm_fwd(), layernorm_bwd(), gemm(), gated_mlp_fwd(),
                             gated_mlp_bwd(), nsa_fwd(), wy_bwd()},
                            results);
}

}  // namespace kernels
