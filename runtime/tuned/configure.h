// Chooses the configuration in which a kernel runs.
#pragma once

#include <functional>
#include <string>

#include "dsl/ir/op_list.h"
#include "tilewright/request.h"

namespace tw::runtime {

struct DeviceInfo;

/// Compiles or loads a program, and throws `Error` of kind `Refused` where that cannot work.
using Builder = std::function<void(const ir::Program&)>;

/// Traces one configuration and hands it to `build`; returns its settings. With `stated` parameters that is the
/// default with those changed. With none it is the first that is not refused of: `tuned` (if not empty), the
/// default, and the space in its order. Throws the default's refusal if all are.
Settings configure(const Kernel& kernel, const Variant& variant, const Target& target, const Settings& stated,
                   const Settings& tuned, const Builder& build);

/// The tuned settings for the problem's bucket; empty where nothing is tuned.
Settings tuned_settings(const Kernel& kernel, const Problem& problem, const Target& target,
                        const std::string& gpu_model);

/// The configuration that one call takes: the stated one, else that tuned for its size.
Settings configure(const Kernel& kernel, const Resolved& call, const DeviceInfo& device, const Builder& build);

}  // namespace tw::runtime
