// Where tuning results enter the runtime. `Launcher`, `run`, `check` and `compile` ask here and nowhere else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tilewright/kernel.h"

namespace tw::runtime {

struct TunedBucket {
  /// A value for each of `Kernel::extents`, at which the settings were tuned. Static extents hold 0.
  std::vector<std::int64_t> extents;
  Settings settings;
};

/// For each bucket, the store's result, else that in `Kernel::tuned`. None at all leaves the default configuration.
/// `gpu_model` is empty where there is no GPU to ask.
std::vector<TunedBucket> tuned_buckets(const Kernel& kernel, const Variant& variant, const Target& target,
                                       const std::string& gpu_model);

/// The index of the bucket that serves `extents`, given as in `TunedBucket`. `buckets` is not empty.
std::size_t nearest_bucket(std::span<const TunedBucket> buckets, std::span<const std::int64_t> extents);

}  // namespace tw::runtime
