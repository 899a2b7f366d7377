#include "runtime/export/bundle.h"

#include <algorithm>
#include <set>

#include "runtime/compile/configure.h"
#include "runtime/compile/cubin.h"
#include "runtime/export/c_text.h"
#include "runtime/launch/binder.h"
#include "runtime/launch/describe.h"
#include "runtime/support/errors.h"
#include "runtime/support/parallel.h"
#include "runtime/tune/builds.h"
#include "runtime/tune/expand.h"
#include "runtime/tune/lookup.h"

namespace tw::exporting {
namespace {

using runtime::bad_input;

/// One bucket of one variant, on its way to a program.
struct Order {
  std::size_t bundle = 0;
  std::size_t variant = 0;
  Settings stated;
  runtime::TunedBucket tuned;
  Program program;
};

std::size_t bundle_for(std::vector<Bundle>& bundles, const Kernel& kernel, const std::string& prefix) {
  const std::string identifier = c_identifier(prefix + kernel.name);
  const auto found = std::ranges::find(bundles, identifier, &Bundle::identifier);
  if (found == bundles.end()) {
    bundles.push_back({kernel, identifier});
    return bundles.size() - 1;
  }
  if (found->kernel.name != kernel.name) {
    bad_input("the kernels '", found->kernel.name, "' and '", kernel.name, "' would both be ", identifier, " in C");
  }
  return found - bundles.begin();
}

Settings stated_settings(const tuning::Pins& pins) {
  Settings settings;
  for (const auto& [name, values] : pins) {
    if (values.size() != 1) bad_input("an export takes one value for the parameter ", name);
    settings[name] = values.front();
  }
  return settings;
}

void place_orders(const ExportJob& job, const ExportOptions& options, std::vector<Bundle>& bundles,
                  std::vector<Order>& orders) {
  if (job.kernel == nullptr) bad_input("an export job names no kernel");
  const Kernel& kernel = *job.kernel;
  const std::size_t index = bundle_for(bundles, kernel, options.prefix);
  std::vector<BundledVariant>& variants = bundles[index].variants;
  const auto [requests, pins] = tuning::expand(kernel, job.request);
  const auto stored = options.store.empty() ? tuning::default_records(kernel) : read_records(options.store);
  for (const Request& request : requests) {
    const Problem problem = resolve(kernel, request).problem;
    if (std::ranges::count(variants, problem.variant, &BundledVariant::variant) != 0) continue;
    variants.push_back({problem.variant, runtime::ordered_scalars(kernel, problem)});
    for (const Arch arch : std::set(options.archs.begin(), options.archs.end())) {
      auto buckets = tuning::choose_buckets(kernel, problem.variant, Target::of(arch), options.gpu_model, stored);
      if (buckets.empty() || !pins.empty()) buckets = {{.extents = std::vector<std::int64_t>(kernel.extents.size())}};
      for (const auto& tuned : buckets)
        orders.push_back({index, variants.size() - 1, stated_settings(pins), tuned, {arch}});
    }
  }
}

void compile(const Bundle& bundle, bool cubins, Order& order) {
  Program& program = order.program;
  const Target target = Target::of(program.arch);
  order.tuned.settings = runtime::configure(
      bundle.kernel, bundle.variants[order.variant].variant, target, order.stated, order.tuned.settings,
      [&](const ir::Program& traced) { program.compiled = runtime::compile(traced, target); });
  if (cubins) program.cubin = runtime::assemble(program.compiled.ptx, program.arch).cubin;
  program.stem =
      concat(bundle.identifier, ".", name_of(program.arch), ".", tuning::digest_of(program.compiled).substr(0, 12));
}

}  // namespace

std::vector<Bundle> make_bundles(const std::vector<ExportJob>& jobs, const ExportOptions& options) {
  if (jobs.empty() || options.archs.empty()) bad_input("an export needs a kernel and an architecture");
  std::vector<Bundle> bundles;
  std::vector<Order> orders;
  for (const ExportJob& job : jobs) place_orders(job, options, bundles, orders);
  runtime::parallel_for(std::ssize(orders),
                        [&](std::int64_t i) { compile(bundles[orders[i].bundle], options.cubins, orders[i]); });
  for (Order& order : orders) {
    Bundle& bundle = bundles[order.bundle];
    const auto same = std::ranges::find(bundle.programs, order.program.stem, &Program::stem);
    bundle.variants[order.variant].buckets.push_back({order.tuned, static_cast<int>(same - bundle.programs.begin())});
    if (same == bundle.programs.end()) bundle.programs.push_back(std::move(order.program));
  }
  return bundles;
}

std::string describe(const Kernel& kernel, const Variant& variant) { return runtime::describe(kernel, {variant}); }

}  // namespace tw::exporting
