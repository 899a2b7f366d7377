#include "tilewright/run.h"

#include <iostream>

#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/cli/commands.h"
#include "runtime/safetensors/stream.h"
#include "tilewright/safetensors.h"

namespace tw::cli {
namespace {

/// A misspelt optional input would otherwise change the result in silence.
void note_unused(const Kernel& kernel, const std::string& file, const Tensors& inputs,
                 std::vector<std::string> unused) {
  constexpr std::size_t most_named = 20;  // A whole checkpoint holds thousands.
  if (unused.size() > most_named) {
    unused[most_named] = concat("and ", unused.size() - most_named, " more");
    unused.resize(most_named + 1);
  }
  std::vector<std::string> absent;
  for (const TensorInfo& tensor : kernel.tensors) {
    if (tensor.optional && tensor.access != Access::Out && !inputs.contains(tensor.name)) absent.push_back(tensor.name);
  }
  std::cerr << "note: " << kernel.name << " does not read these tensors of " << file << ": " << join(unused, ", ")
            << (absent.empty() ? "" : "; optional inputs that the file lacks: ") << join(absent, ", ") << '\n';
}

}  // namespace

Tensors read_inputs(const Kernel& kernel, const std::string& file) {
  std::set<std::string> names;
  for (const TensorInfo& tensor : kernel.tensors) {
    if (tensor.access != Access::Out) names.insert(tensor.name);
  }
  std::vector<std::string> unused;
  Tensors inputs = runtime::safetensors::read_from(file, &names, &unused);
  if (!unused.empty()) note_unused(kernel, file, inputs, std::move(unused));
  return inputs;
}

int execute(const RunCommand& command, const Kernels& kernels) {
  const Kernel& kernel = find_kernel(kernels, command.kernel);
  const Tensors outputs =
      run(kernel, read_inputs(kernel, command.inputs), {command.common.request, command.common.device});
  write_safetensors(command.outputs, outputs);
  std::cerr << "wrote " << command.outputs << ":";
  for (const auto& [name, tensor] : outputs) {
    std::cerr << ' ' << name << ' ' << name_of(tensor.dtype()) << runtime::describe_shape(tensor.shape());
  }
  std::cerr << '\n';
  return 0;
}

}  // namespace tw::cli
