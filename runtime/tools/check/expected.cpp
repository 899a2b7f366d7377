#include "runtime/call/signature.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/sim/simulator.h"
#include "runtime/tools/check/compare.h"
#include "runtime/tuned/configure.h"
#include "tilewright/error.h"

namespace tw::runtime {
namespace {

Expected by_reference(const Kernel& kernel, const Problem& problem, const Tensors& inputs) {
  ExactArgs args{.problem = problem};
  for (const TensorInfo& tensor : kernel.tensors) {
    if (!is_present(tensor, problem.variant)) continue;
    args.tensors[tensor.name] = tensor.access == Access::Out ? ExactTensor(type_of(kernel, problem, tensor.name).shape)
                                                             : ExactTensor(inputs.at(tensor.name));
  }
  try {
    kernel.reference(args);
  } catch (const Error& error) {
    throw Error(error.kind(), "in the reference of " + kernel.name + ": " + error.what());
  }
  return std::move(args.tensors);
}

Expected by_interpreter(const Kernel& kernel, const Problem& problem, const Target& target, Tensors tensors) {
  for (const TensorInfo& tensor : kernel.tensors) {
    if (tensor.access != Access::Out || !is_present(tensor, problem.variant)) continue;
    const TensorType type = type_of(kernel, problem, tensor.name);
    tensors[tensor.name] = HostTensor(type.dtype, type.shape);
  }
  configure(kernel, problem.variant, target, {}, {},
            [&](const ir::Program& program) { interpret(program, problem, tensors, sim::multiprocessors); });
  Expected expected;
  for (const auto& [name, tensor] : tensors) expected.emplace(name, tensor);
  return expected;
}

}  // namespace

Expected expected_outputs(const Kernel& kernel, const Problem& problem, const Target& target, const Tensors& inputs) {
  Expected expected =
      kernel.reference ? by_reference(kernel, problem, inputs) : by_interpreter(kernel, problem, target, inputs);
  for (const TensorInfo& tensor : kernel.tensors) {
    if (tensor.access == Access::In) expected.erase(tensor.name);
  }
  return expected;
}

}  // namespace tw::runtime
