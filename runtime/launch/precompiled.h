// A `Launcher` for code that was compiled elsewhere, as an export's was.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/devices/device.h"
#include "runtime/tuned/buckets.h"
#include "tilewright/launcher.h"

namespace tw::runtime {

struct Precompiled {
  std::vector<TunedBucket> buckets;  ///< Not empty.
  std::function<std::unique_ptr<Executable>(const Settings&)> load;
  int multiprocessors = 0;

  [[nodiscard]] Launcher launcher(const Kernel& kernel, const Variant& variant) const {
    return {*this, kernel, variant};
  }
};

}  // namespace tw::runtime
