// Stand-ins that give way to the tuning store once that is linked in.
#include "runtime/launch/tuned.h"

namespace tw::runtime {

[[gnu::weak]] std::vector<TunedBucket> tuned_buckets(const Kernel&, const Variant&, const Target&, const std::string&) {
  return {};
}

[[gnu::weak]] std::size_t nearest_bucket(std::span<const TunedBucket>, std::span<const std::int64_t>) { return 0; }

}  // namespace tw::runtime
