#include "gallery/gallery.h"

#include "kernels/tuned.h"

namespace gallery {

std::vector<tw::Kernel> all() {
  const kernels::TunedResults results = {
#include "tuned_results.inc"
  };
  return kernels::with_tuned_results({attention(), cross_entropy(), rmsnorm(), rotary(), grouped_gemm()}, results);
}

}  // namespace gallery
