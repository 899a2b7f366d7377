#include "operators/common/exact/matrix.h"
#include "operators/matmul/references.h"

namespace kernels {

using exact::Matrix;

void gemm_reference(tw::ExactArgs& args) {
  Matrix(args["c"]).add_product(Matrix(args["a"]), Matrix(args["b"]).transposed());
}

}  // namespace kernels
