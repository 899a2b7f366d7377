#include "runtime/tune/case.h"

#include <algorithm>
#include <tuple>

#include "dsl/text.h"
#include "lowering/compile.h"
#include "runtime/compile/configure.h"
#include "runtime/launch/adapt.h"
#include "runtime/launch/binder.h"
#include "runtime/launch/describe.h"
#include "runtime/launch/signature.h"
#include "runtime/support/digest.h"
#include "runtime/support/errors.h"
#include "runtime/support/parallel.h"
#include "runtime/tune/expand.h"
#include "runtime/tune/records.h"

namespace tw::tuning {
namespace {

Case resolve_case(const TuneJob& job, const Request& request, const Target& target) {
  if (job.inputs == nullptr) return {job.kernel, resolve(*job.kernel, request).problem, target};
  runtime::AdaptedInputs adapted = runtime::adapt_inputs(*job.kernel, *job.inputs, request);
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
      if (planned.problem.dynamic_extents.contains(axis.extent)) conditions.extents[axis.extent] = planned.problem[axis.extent];
    }
    if (planned.inputs == nullptr || tensor.access == Access::Out) continue;
    const auto bytes = planned.inputs->at(tensor.name).bytes();
    const std::string own = runtime::digest({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    conditions.inputs = runtime::digest(conditions.inputs + own).substr(0, 16);
  }
  return conditions;
}

void divide_space(Case& planned, const Pins& pins, const TuneOptions& options) {
  planned.sharded = options.shards > 1;
  int valid = 0;
  for (const Candidate& candidate : pinned_space(*planned.kernel, planned.problem.variant, planned.target, pins)) {
    if (!candidate.refusal.empty()) {
      planned.report.trials.push_back(
          {.settings = candidate.settings, .outcome = Outcome::Refused, .note = candidate.refusal});
    } else if (valid++ % options.shards == options.shard) {
      planned.space.push_back(candidate.settings);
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
    const auto [requests, pins] = expand(kernel, job.request);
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

TuneReport conclude(const Case& swept, TuneReport report, const std::vector<Trial>& trials) {
  report.trials.insert(report.trials.end(), trials.begin(), trials.end());
  std::ranges::sort(report.trials, {}, [](const Trial& trial) {
    return std::tuple(trial.outcome != Outcome::Estimated, trial.outcome, trial.microseconds, trial.settings);
  });
  // A shard may hold nothing that compiles, while the other shards do.
  const bool some_ran = report.count(Outcome::Wrong) + report.count(Outcome::Failed) > 0;
  if (report.winner() == nullptr && report.failure.empty() && (some_ran || !swept.sharded)) {
    report.failure = some_ran ? "no configuration ran and gave the right result" : "every configuration was refused";
  }
  return report;
}

std::vector<TensorInfo> present_tensors(const Kernel& kernel, const Variant& variant) {
  std::vector<TensorInfo> tensors = kernel.tensors;
  std::erase_if(tensors, [&](const TensorInfo& t) { return !runtime::is_present(t, variant); });
  return tensors;
}

std::size_t bytes_of(const TensorType& type) { return element_count(type.shape) * size_of(type.dtype); }

std::size_t bytes_of(const Kernel& kernel, const Problem& problem) {
  std::size_t bytes = 0;
  for (const TensorInfo& tensor : present_tensors(kernel, problem.variant)) {
    bytes += bytes_of(type_of(kernel, problem, tensor.name));
  }
  return bytes;
}

runtime::BoundPlan bind_dense(const Kernel& kernel, const Problem& problem, const plan::Plan& plan, int multiprocessors,
                              std::span<std::byte* const> addresses,
                              const std::function<std::byte*(std::size_t)>& workspace) {
  std::vector<Shape> shapes(kernel.tensors.size());
  std::vector<TensorView> views(kernel.tensors.size());
  auto address = addresses.begin();
  for (std::size_t i = 0; i < views.size(); ++i) {
    const TensorInfo& tensor = kernel.tensors[i];
    if (!runtime::is_present(tensor, problem.variant)) continue;
    shapes[i] = type_of(kernel, problem, tensor.name).shape;
    views[i] = {.data = *address++, .shape = shapes[i]};
  }
  const auto extents = runtime::ordered_extents(kernel, problem);
  const auto scalars = runtime::ordered_scalars(kernel, problem);
  const runtime::Binder binder(kernel, problem.variant, plan, multiprocessors);
  Call call{.tensors = views, .scalars = scalars};
  call.workspace_bytes = binder.workspace_bytes(extents, call);
  call.workspace = workspace(call.workspace_bytes);
  runtime::BoundPlan bound;
  binder.bind(extents, call, bound);
  return bound;
}

void check_contract(const Kernel& kernel, const Problem& problem, const Target& target) {
  alignas(plan::workspace_alignment) std::byte untouched{};
  const std::vector<std::byte*> addresses(kernel.tensors.size(), &untouched);
  try {
    runtime::configure(kernel, problem.variant, target, {}, {}, [&](const ir::Program& program) {
      bind_dense(kernel, problem, lowering::lower(program, {.target = target}).plan, 1, addresses,
                 [&](std::size_t) { return &untouched; });
    });
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::BadInput) throw;  // The sweep reports the rest, candidate by candidate.
  }
}

}  // namespace tw::tuning
