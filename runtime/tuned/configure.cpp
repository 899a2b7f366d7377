#include "runtime/tuned/configure.h"

#include <exception>
#include <set>

#include "runtime/call/binder.h"
#include "runtime/devices/device.h"
#include "runtime/tuned/buckets.h"

namespace tw::runtime {

Settings configure(const Kernel& kernel, const Variant& variant, const Target& target, const Settings& stated,
                   const Settings& tuned, const Builder& build) {
  const Settings untuned = kernel.default_settings(variant, target);
  const auto completed = [&](Settings settings) {
    settings.insert(untuned.begin(), untuned.end());
    return settings;
  };
  if (!stated.empty()) {
    build(*kernel.trace(variant, completed(stated), target));
    return completed(stated);
  }

  std::set<Settings> tried;
  std::exception_ptr refusal;
  const auto works = [&](const Settings& settings) {
    if (!tried.insert(settings).second) return false;
    try {
      build(*kernel.trace(variant, settings, target));
      return true;
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::Refused) throw;
      if (settings == untuned) refusal = std::current_exception();
      return false;
    }
  };
  // Results tuned for an earlier form of the kernel may name parameters that it no longer has.
  Settings first = completed(tuned);
  std::erase_if(first, [&](const auto& setting) { return !untuned.contains(setting.first); });
  if (works(first)) return first;
  if (works(untuned)) return completed({});
  for (const Candidate& candidate : kernel.space(variant, target)) {
    if (candidate.refusal.empty() && works(candidate.settings)) return candidate.settings;
  }
  std::rethrow_exception(refusal);
}

Settings tuned_settings(const Kernel& kernel, const Problem& problem, const Target& target,
                        const std::string& gpu_model) {
  const std::vector<TunedBucket> buckets = tuned_buckets(kernel, problem.variant, target, gpu_model);
  if (buckets.empty()) return {};
  return buckets[nearest_bucket(buckets, ordered_extents(kernel, problem))].settings;
}

Settings configure(const Kernel& kernel, const Resolved& call, const DeviceInfo& device, const Builder& build) {
  const auto& [problem, stated] = call;
  const Settings tuned = stated.empty() ? tuned_settings(kernel, problem, device.target, device.gpu_model) : Settings();
  return configure(kernel, problem.variant, device.target, stated, tuned, build);
}

}  // namespace tw::runtime
