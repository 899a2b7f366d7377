// Finds the kernels that a command names.
#include "runtime/call/signature.h"
#include "runtime/cli/commands.h"
#include "runtime/support/errors.h"

namespace tw::cli {

using namespace runtime;

const Kernel& find_kernel(const Kernels& kernels, const std::string& name) {
  if (const int index = index_of(kernels, name); index >= 0) return kernels[index];
  std::vector<std::string> names;
  for (const Kernel& kernel : kernels) names.push_back(kernel.name);
  bad_input("there is no kernel '", name, "'; there are ", names.empty() ? "none" : join(names, ", "));
}

std::vector<Request> split_request(const Kernels& kernels, const std::vector<std::string>& names,
                                   const Request& request) {
  std::vector<Request> shares;
  Request unused = request;
  for (const std::string& name : names) {
    const Kernel& kernel = find_kernel(kernels, name);
    Request& share = shares.emplace_back();
    for (const std::string& settable : settable_names(kernel)) {
      if (request.values.contains(settable)) share.values[settable] = request.values.at(settable);
      unused.values.erase(settable);
    }
    for (const TensorInfo& tensor : kernel.tensors) {
      if (!tensor.optional || !request.with.contains(tensor.name)) continue;
      share.with.insert(tensor.name);
      unused.with.erase(tensor.name);
    }
  }
  if (unused.values.empty() && unused.with.empty()) return shares;
  if (names.size() == 1) resolve(find_kernel(kernels, names[0]), unused);  // Its message lists what there is.
  bad_input("none of ", join(names, ", "), " has ", unused.values.empty() ? "an optional tensor '" : "a parameter '",
            unused.values.empty() ? *unused.with.begin() : unused.values.begin()->first, "'");
}

}  // namespace tw::cli
