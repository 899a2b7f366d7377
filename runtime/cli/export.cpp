#include <iostream>

#include "runtime/cli/tuning_commands.h"
#include "runtime/devices/device.h"

namespace tw::cli {

int execute(const ExportCommand& command, const Kernels& kernels) {
  std::vector<ExportJob> jobs;
  for (const Selected& one : select_cases(kernels, command.selection, command.request)) {
    jobs.push_back({one.kernel, one.request});
  }
  ExportOptions options = command.options;
  if (options.archs.empty()) options.archs = {runtime::compile_target({}).target.arch};
  const std::filesystem::path directory = command.output;
  for (const std::string& name : export_kernels(jobs, directory, options))
    std::cout << (directory / name).string() << '\n';
  return 0;
}

}  // namespace tw::cli
