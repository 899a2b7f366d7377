#include <iostream>

#include "runtime/call/adapt.h"
#include "runtime/cli/tuning_commands.h"

namespace tw::cli {
namespace {

/// A case that names a file takes its variant from the tensors, as it does for `tune`.
Request completed_from_inputs(Selected one) {
  Request& request = one.request;
  if (one.inputs.empty()) return request;
  const Variant variant =
      runtime::adapt_inputs(*one.kernel, read_inputs(*one.kernel, one.inputs), {.with = request.with})
          .resolved.problem.variant;
  request.values.emplace("dtype", name_of(variant.dtype));
  request.values.emplace("weight_dtype", name_of(variant.weight_dtype));
  for (const auto& [name, extent] : variant.extents) request.values.emplace(name, std::to_string(extent));
  request.with = variant.present;
  return request;
}

}  // namespace

int execute(const ExportCommand& command, const Kernels& kernels) {
  std::vector<ExportJob> jobs;
  for (const Selected& one : select_cases(kernels, command.selection, command.request)) {
    jobs.push_back({one.kernel, completed_from_inputs(one)});
  }
  const std::filesystem::path directory = command.output;
  for (const std::string& name : export_kernels(jobs, directory, command.options))
    std::cout << (directory / name).string() << '\n';
  return 0;
}

}  // namespace tw::cli
