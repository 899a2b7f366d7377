#include "kernels/tuned.h"

namespace kernels {

std::vector<tw::Kernel> with_tuned_results(std::vector<tw::Kernel> kernels) {
  const std::map<std::string, const char*> results = {
#include "tuned_results.inc"
  };
  for (tw::Kernel& kernel : kernels) {
    if (results.contains(kernel.name)) kernel.tuned = results.at(kernel.name);
  }
  return kernels;
}

}  // namespace kernels
