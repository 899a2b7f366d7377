#include "lowering/compile.h"

#include <unistd.h>

#include <iostream>

#include "runtime/cli/commands.h"
#include "runtime/devices/device.h"
#include "runtime/devices/gpu/cubin.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"
#include "runtime/tuned/configure.h"

namespace tw::cli {
namespace {

using namespace runtime;

std::string emit(const CompileCommand& command, const ir::Program& program, const Target& target) {
  const lowering::Options options{.target = target};
  if (command.emit == "tile") return lowering::emit_mlir(program, options, lowering::Dialect::Tile);
  if (command.emit == "thread") return lowering::emit_mlir(program, options, lowering::Dialect::Thread);
  if (command.emit == "llvm") return lowering::emit_llvm(lowering::lower(program, options));
  std::string ptx =
      command.line_table ? lowering::emit_ptx(lowering::lower(program, options), true) : compile(program, target).ptx;
  if (command.emit == "ptx") return ptx;
  const Assembled assembled = assemble(ptx, target.arch);
  std::cerr << assembled.log;
  return assembled.cubin;
}

}  // namespace

int execute(const CompileCommand& command, const Kernels& kernels) {
  const Kernel& kernel = find_kernel(kernels, command.kernel);
  const Resolved call = resolve(kernel, command.common.request);
  if (command.emit == "cubin" && command.output.empty() && isatty(STDOUT_FILENO) != 0) {
    bad_input("a cubin is not text: name a file with -o");
  }
  const DeviceInfo device = compile_target(command.common.device);
  std::string code;
  configure(kernel, call, device, [&](const ir::Program& program) { code = emit(command, program, device.target); });
  if (command.output.empty()) {
    std::cout << code;
  } else {
    write_file(command.output, code);
  }
  return 0;
}

}  // namespace tw::cli
