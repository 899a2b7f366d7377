#include "tilewright/launcher.h"

#include <optional>

#include "runtime/call/binder.h"
#include "runtime/call/describe.h"
#include "runtime/call/signature.h"
#include "runtime/devices/device.h"
#include "runtime/launch/data_conditions.h"
#include "runtime/launch/precompiled.h"
#include "runtime/support/errors.h"
#include "runtime/support/parallel.h"
#include "runtime/tuned/buckets.h"
#include "runtime/tuned/configure.h"

namespace tw {

using namespace runtime;

namespace {

struct Configuration {
  Settings settings;
  std::unique_ptr<Executable> executable;
  std::optional<Binder> binder;
  std::optional<DataConditions> conditions;  ///< Only where the host can read the tensors.
};

/// The axis from which a call's dynamic extent is read.
struct ExtentSource {
  std::size_t extent = 0;
  std::size_t tensor = 0;
  std::size_t axis = 0;
};

std::optional<ExtentSource> find_source(const Kernel& kernel, const Variant& variant, std::size_t extent) {
  for (std::size_t tensor = 0; tensor < kernel.tensors.size(); ++tensor) {
    const std::vector<AxisInfo>& axes = kernel.tensors[tensor].axes;
    const auto axis = std::ranges::find(axes, kernel.extents[extent].name, &AxisInfo::extent);
    if (axis == axes.end() || !is_present(kernel.tensors[tensor], variant)) continue;
    return ExtentSource{extent, tensor, static_cast<std::size_t>(axis - axes.begin())};
  }
  return std::nullopt;
}

}  // namespace

struct Launcher::State {
  std::vector<TensorInfo> tensors;
  std::vector<std::int64_t> example_extents;
  std::vector<ExtentSource> sources;
  std::vector<TunedBucket> buckets;
  std::vector<std::size_t> configuration_of_bucket;
  std::vector<Configuration> configurations;

  /// Fills in all but the configurations' code, from `buckets`.
  void prepare(const Kernel& kernel, const Variant& variant) {
    tensors = kernel.tensors;
    for (std::size_t i = 0; i < kernel.extents.size(); ++i) {
      const ExtentInfo& extent = kernel.extents[i];
      example_extents.push_back(extent.dynamic ? extent.example : 0);
      if (const auto source = find_source(kernel, variant, i); source && extent.dynamic) sources.push_back(*source);
    }
    for (const TunedBucket& bucket : buckets) {
      const auto same = std::ranges::find(configurations, bucket.settings, &Configuration::settings);
      configuration_of_bucket.push_back(same - configurations.begin());
      if (same == configurations.end()) configurations.push_back({.settings = bucket.settings});
    }
    if (configurations.empty()) configurations.emplace_back();
  }

  /// Valid until this thread's next call.
  [[nodiscard]] std::span<const std::int64_t> extents_of(const Call& call) const {
    if (call.tensors.size() != tensors.size()) {
      bad_input("the call has ", call.tensors.size(), " tensors, but the kernel takes ", tensors.size());
    }
    thread_local std::vector<std::int64_t> extents;
    extents = example_extents;
    for (const ExtentSource& source : sources) {
      const TensorInfo& tensor = tensors[source.tensor];
      const auto shape = call.tensors[source.tensor].shape;
      if (shape.size() != tensor.axes.size() || shape[source.axis] < tensor.axes[source.axis].plus) {
        bad_input("tensor ", tensor.name, " has shape ", describe_shape(shape), ", but the kernel takes ",
                  describe_axes(tensor));
      }
      extents[source.extent] = shape[source.axis] - tensor.axes[source.axis].plus;
    }
    return extents;
  }

  [[nodiscard]] const Configuration& choose(std::span<const std::int64_t> extents) const {
    return configurations[configurations.size() == 1 ? 0 : configuration_of_bucket[nearest_bucket(buckets, extents)]];
  }
};

Launcher::Launcher(const Kernel& kernel, const Variant& variant, const DeviceOptions& device, const Settings& settings)
    : state_(std::make_unique<State>()) {
  State& state = *state_;
  const std::unique_ptr<Device> opened = open_device(device);
  const DeviceInfo& info = opened->info();
  if (settings.empty()) state.buckets = tuned_buckets(kernel, variant, info.target, info.gpu_model);
  state.prepare(kernel, variant);
  parallel_for(std::ssize(state.configurations), [&](std::int64_t index) {
    Configuration& one = state.configurations[index];
    one.settings = configure(kernel, variant, info.target, settings, one.settings, [&](const ir::Program& program) {
      one.executable = opened->load(program);
      if (info.kind == DeviceKind::Sim) one.conditions.emplace(kernel, variant, program);
    });
    one.binder.emplace(kernel, variant, one.executable->plan(), info.multiprocessors);
  });
}

Launcher::Launcher(const Precompiled& code, const Kernel& kernel, const Variant& variant)
    : state_(std::make_unique<State>()) {
  state_->buckets = code.buckets;
  state_->prepare(kernel, variant);
  for (Configuration& one : state_->configurations) {
    one.executable = code.load(one.settings);
    one.binder.emplace(kernel, variant, one.executable->plan(), code.multiprocessors);
  }
}

Launcher::Launcher(Launcher&&) noexcept = default;
Launcher& Launcher::operator=(Launcher&&) noexcept = default;
Launcher::~Launcher() = default;

std::size_t Launcher::workspace_bytes(const Call& call) const {
  const auto extents = state_->extents_of(call);
  return state_->choose(extents).binder->workspace_bytes(extents, call);
}

const Settings& Launcher::settings(const Call& call) const { return state_->choose(state_->extents_of(call)).settings; }

int Launcher::alignment(std::size_t index) const {
  if (index >= state_->tensors.size()) bad_input("the kernel has no tensor ", index);
  int alignment = 1;
  for (const Configuration& configuration : state_->configurations) {
    for (const plan::Tensor& tensor : configuration.executable->plan().tensors) {
      if (tensor.in_workspace || tensor.name != state_->tensors[index].name) continue;
      alignment = std::max({alignment, tensor.alignment, size_of(tensor.type)});
    }
  }
  return alignment;
}

void Launcher::launch(const Call& call) const {
  const auto extents = state_->extents_of(call);
  const Configuration& configuration = state_->choose(extents);
  thread_local BoundPlan bound;
  configuration.binder->bind(extents, call, bound);
  if (configuration.conditions)
    configuration.conditions->require(extents, call, configuration.executable->plan(), bound);
  configuration.executable->launch(bound, call.stream);
}

}  // namespace tw
