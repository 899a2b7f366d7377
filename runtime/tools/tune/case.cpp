#include "runtime/tools/tune/case.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "dsl/base/text.h"
#include "lowering/compile.h"
#include "runtime/call/adapt.h"
#include "runtime/call/describe.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/sim/simulator.h"
#include "runtime/support/digest.h"
#include "runtime/support/errors.h"
#include "runtime/support/parallel.h"
#include "runtime/tools/tune/dense.h"
#include "runtime/tools/tune/pinned_space.h"
#include "runtime/tuned/configure.h"
#include "runtime/tuned/records.h"

namespace tw::tuning {
namespace {

Case resolve_case(const TuneJob& job, const Request& request, const Target& target) {
  if (job.inputs == nullptr) return {job.kernel, resolve(*job.kernel, request).problem, target};
  runtime::AdaptedInputs adapted = runtime::adapt_inputs(*job.kernel, *job.inputs, request);
  runtime::require_output_extents(*job.kernel, adapted, request);
  runtime::configure(*job.kernel, adapted.resolved.problem.variant, target, {}, {}, [&](const ir::Program& program) {
    runtime::require_valid_data(program, adapted.resolved.problem, sim::multiprocessors,
                                [&](const std::string& name) { return adapted.tensors.at(name); });
  });
  return {job.kernel, adapted.resolved.problem, target, std::make_shared<const Tensors>(std::move(adapted.tensors))};
}

TuningCase conditions_of(const Case& planned, const runtime::DeviceInfo& device) {
  TuningCase conditions{.kernel = planned.kernel->name,
                        .variant = planned.problem.variant,
                        .gpu = device.gpu_model,
                        .arch = device.target.arch,
                        .compiler = std::string(lowering::compiler_version())};
  for (const TensorInfo& tensor : present_tensors(*planned.kernel, conditions.variant)) {
    for (const AxisInfo& axis : tensor.axes) {
      if (planned.problem.dynamic_extents.contains(axis.extent))
        conditions.extents[axis.extent] = planned.problem[axis.extent];
    }
    if (planned.inputs == nullptr || tensor.access == Access::Out) continue;
    const auto bytes = planned.inputs->at(tensor.name).bytes();
    const std::string own = runtime::digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    conditions.inputs = runtime::digest(conditions.inputs + own).substr(0, 16);
  }
  return conditions;
}

void divide_space(Case& planned, const runtime::Pins& pins, const TuneOptions& options) {
  planned.sharded = options.shards > 1;
  int valid = 0;
  for (Candidate& candidate : pinned_space(*planned.kernel, planned.problem.variant, planned.target, pins)) {
    if (!candidate.refusal.empty()) {
      planned.report.trials.push_back(
          {.settings = std::move(candidate.settings), .outcome = Outcome::Refused, .note = candidate.refusal});
    } else if (valid++ % options.shards == options.shard) {
      planned.space.push_back(std::move(candidate.settings));
    }
  }
  if (valid == 0) planned.report.failure = "the constraints refuse every configuration";
}

}  // namespace

std::vector<Case> plan_cases(const std::vector<TuneJob>& jobs, const TuneOptions& options,
                             const runtime::DeviceInfo& device) {
  std::vector<Case> cases;
  std::map<std::pair<const Kernel*, Variant>, std::shared_ptr<Builds>> shared;
  for (const TuneJob& job : jobs) {
    if (job.kernel == nullptr) runtime::bad_input("a tuning job names no kernel");
    const Kernel& kernel = *job.kernel;
    const auto [requests, pins] = runtime::expand(kernel, job.request);
    for (const Request& request : requests) {
      Case& planned = cases.emplace_back(resolve_case(job, request, device.target));
      auto& builds = shared[{job.kernel, planned.problem.variant}];
      if (!builds) builds = std::make_shared<Builds>(kernel, planned.problem.variant, device.target);
      planned.builds = builds;
      planned.report.title = concat(kernel.name, " ", runtime::describe(kernel, planned.problem));
      planned.report.conditions = conditions_of(planned, device);
      divide_space(planned, pins, options);
    }
  }
  runtime::parallel_for(std::ssize(cases),
                        [&](std::int64_t i) { check_contract(*cases[i].kernel, cases[i].problem, device.target); });
  return cases;
}

TuneReport conclude(const Case& swept, TuneReport report, std::vector<Trial> trials) {
  std::ranges::move(trials, std::back_inserter(report.trials));
  std::ranges::sort(report.trials, {}, [](const Trial& trial) {
    return std::pair(trial.outcome != Outcome::Estimated, std::tie(trial.outcome, trial.microseconds, trial.settings));
  });
  // A shard may hold nothing that compiles, while the other shards do.
  const bool some_ran = report.count(Outcome::Wrong) + report.count(Outcome::Failed) > 0;
  if (report.winner() == nullptr && report.failure.empty() && (some_ran || !swept.sharded)) {
    report.failure = some_ran ? "no configuration ran and gave the right result" : "every configuration was refused";
  }
  return report;
}

}  // namespace tw::tuning
