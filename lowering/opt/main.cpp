// tilewright-opt: runs any of the compiler's passes on textual IR, as mlir-opt does for MLIR's own.
#include <mlir/Tools/mlir-opt/MlirOptMain.h>
#include <mlir/Transforms/Passes.h>

#include "lowering/passes/pipeline.h"

int main(int argc, char** argv) {
  mlir::DialectRegistry dialects;
  dialects.insert<tw::tile::TileDialect, tw::thread::ThreadDialect, mlir::scf::SCFDialect>();
  tw::lowering::register_passes();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Runs Tilewright's passes on textual IR\n", dialects));
}
