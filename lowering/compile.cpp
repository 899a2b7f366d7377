#include "lowering/compile.h"

namespace tw::lowering {
namespace {

[[noreturn]] void missing() { throw Error(Error::Kind::Internal, "the passes are not written yet"); }

}  // namespace

Lowered lower(const ir::Program&, const Options&) { missing(); }
std::string emit_ptx(const Lowered&, bool) { missing(); }
std::string emit_llvm(const Lowered&) { missing(); }
std::string emit_mlir(const ir::Program&, const Options&, Dialect) { missing(); }
std::string run_pass(std::string_view, std::string_view, const Options&) { missing(); }
std::string_view compiler_version() { return version(); }

}  // namespace tw::lowering
