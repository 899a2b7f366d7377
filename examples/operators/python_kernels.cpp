// Puts the shipped kernels into the PyTorch package.
#include "operators/shipped.h"

namespace tw::python {

std::vector<Kernel> bundled_kernels() { return kernels::shipped(); }

}  // namespace tw::python
