#include "kernels/tuned.h"

namespace kernels {

std::vector<tw::Kernel> with_tuned_results(std::vector<tw::Kernel> kernels, const TunedResults& results) {
  for (tw::Kernel& kernel : kernels) {
    if (results.contains(kernel.name)) kernel.tuned = results.at(kernel.name);
  }
  return kernels;
}

}  // namespace kernels
