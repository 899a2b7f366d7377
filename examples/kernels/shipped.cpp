#include "kernels/shipped.h"

namespace kernels {

std::vector<tw::Kernel> shipped() { return {}; }

}  // namespace kernels
