#include "tilewright/run.h"

#include "runtime/call/adapt.h"
#include "runtime/devices/staged_call.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/tuned/configure.h"

namespace tw {

Tensors run(const Kernel& kernel, Tensors inputs, const RunOptions& options) {
  using namespace runtime;
  const AdaptedInputs adapted = adapt_inputs(kernel, std::move(inputs), options.request);
  require_output_extents(kernel, adapted, options.request);
  const Problem& problem = adapted.resolved.problem;
  const std::unique_ptr<Device> device = open_device(options.device);
  std::unique_ptr<Executable> executable;
  configure(kernel, adapted.resolved, device->info(), [&](const ir::Program& program) {
    executable = device->load(program);
    require_valid_data(program, problem, device->info().multiprocessors,
                       [&](const std::string& name) { return adapted.tensors.at(name); });
  });
  StagedCall call(*device, kernel, problem, adapted.tensors);
  Tensors outputs = std::move(call.run(*executable));
  restore_leading_dimensions(kernel, adapted, outputs);
  return outputs;
}

}  // namespace tw
