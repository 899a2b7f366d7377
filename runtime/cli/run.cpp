#include "tilewright/run.h"

#include <iostream>

#include "runtime/cli/commands.h"
#include "runtime/launch/describe.h"
#include "tilewright/safetensors.h"

namespace tw::cli {

Tensors read_inputs(const Kernel& kernel, const std::string& file) {
  std::set<std::string> names;
  for (const TensorInfo& tensor : kernel.tensors) {
    if (tensor.access != Access::Out) names.insert(tensor.name);
  }
  return read_safetensors(file, names);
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
