// Stand-ins that give way to the simulator and the tuning store once those are linked in.
#include "runtime/launch/tuned.h"
#include "runtime/sim/simulator.h"

[[gnu::weak]] tw::sim::Statistics tw::sim::simulate(const lowering::Lowered&, const runtime::BoundPlan&,
                                                    const Options&) {
  throw Error(Error::Kind::Internal, "the simulator is not linked in");
}

namespace tw::runtime {

[[gnu::weak]] std::vector<TunedBucket> tuned_buckets(const Kernel&, const Variant&, const Target&, const std::string&) {
  return {};
}

[[gnu::weak]] std::size_t nearest_bucket(std::span<const TunedBucket>, std::span<const std::int64_t>) { return 0; }

}  // namespace tw::runtime
