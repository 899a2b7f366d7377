#include "runtime/sim/simulator.h"

#include <algorithm>
#include <tuple>

#include "dsl/base/text.h"
#include "runtime/sim/execute.h"

namespace tw::sim {
namespace {

constexpr int most_threads = 1024;
constexpr int largest_cluster = 8;

/// Fails where the driver would refuse the launch.
void validate(const Launch& launch, const Target& target) {
  const plan::Launch& planned = launch.planned;
  const auto require = [&](bool holds, const auto&... reason) {
    if (!holds) launch.reporter.fail(code::none, concat("cannot launch `", planned.entry, "` with ", reason...));
  };
  require(planned.threads > 0 && planned.threads <= most_threads && planned.threads % warp_size == 0, planned.threads,
          " threads in a block");
  require(planned.shared_bytes >= 0 && planned.shared_bytes <= target.shared_bytes, planned.shared_bytes,
          " bytes of shared memory; the target has ", target.shared_bytes);
  require(planned.cluster >= 1 && planned.cluster <= (target.has(Feature::Clusters) ? largest_cluster : 1) &&
              launch.arguments.blocks % planned.cluster == 0,
          launch.arguments.blocks, " blocks in clusters of ", planned.cluster);
  validate_tensor_maps(launch);
}

void add_traffic(const Launch& launch, std::vector<LineTraffic>& totals) {
  for (std::size_t line = 0; line < launch.traffic.size(); ++line) {
    const LineTraffic& counts = launch.traffic[line];
    if (counts.shared_accesses + counts.global_accesses == 0) continue;
    const code::SourceLine where = line == 0 ? code::SourceLine{} : launch.program.function->lines[line - 1];
    const auto key = [](const LineTraffic& each) { return std::tie(each.where.file, each.where.line); };
    const auto wanted = std::tie(where.file, where.line);
    auto total = std::ranges::lower_bound(totals, wanted, {}, key);
    if (total == totals.end() || key(*total) != wanted) total = totals.insert(total, {where});
    total->shared_accesses += counts.shared_accesses;
    total->bank_conflicts += counts.bank_conflicts;
    total->global_accesses += counts.global_accesses;
    total->uncoalesced_sectors += counts.uncoalesced_sectors;
  }
}

}  // namespace

Statistics simulate(const lowering::Lowered& lowered, const runtime::BoundPlan& bound, const Options& options) {
  Statistics statistics;
  GlobalMemory global(lowered.plan, bound);
  for (std::size_t i = 0; i < lowered.plan.launches.size(); ++i) {
    if (bound.launches.at(i).blocks <= 0) continue;
    const code::Function& function = lowered.functions.at(i);
    Launch launch{.plan = lowered.plan,
                  .planned = lowered.plan.launches[i],
                  .bound = bound,
                  .arguments = bound.launches[i],
                  .options = options,
                  .target = lowered.target,
                  .program = prepare(function),
                  .reporter = Reporter(function),
                  .global = global,
                  .traffic = std::vector<LineTraffic>(function.lines.size() + 1)};
    validate(launch, lowered.target);
    global.begin_launch(launch.reporter);
    Cluster cluster(launch);
    for (std::int64_t first = 0; first < launch.arguments.blocks; first += launch.planned.cluster) {
      statistics.steps += cluster.run(static_cast<int>(first));
    }
    add_traffic(launch, statistics.traffic);
  }
  global.require_outputs_written();
  return statistics;
}

}  // namespace tw::sim
