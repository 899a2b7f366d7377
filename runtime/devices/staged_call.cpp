#include "runtime/devices/staged_call.h"

#include <array>

#include "runtime/call/binder.h"
#include "runtime/call/describe.h"
#include "runtime/call/signature.h"
#include "runtime/support/errors.h"

namespace tw::runtime {
namespace {

constexpr std::size_t guard_bytes = 4096;
constexpr std::byte poison{0xff};

const HostTensor& input_named(const Tensors& inputs, const std::string& name, const TensorType& type) {
  const auto found = inputs.find(name);
  if (found == inputs.end()) bad_input("tensor ", name, " is missing");
  const HostTensor& tensor = found->second;
  if (tensor.dtype() != type.dtype || tensor.shape() != type.shape) {
    bad_input("tensor ", name, " is ", name_of(tensor.dtype()), describe_shape(tensor.shape()),
              ", but this call needs ", name_of(type.dtype), describe_shape(type.shape));
  }
  return tensor;
}

}  // namespace

std::byte* StagedCall::Buffer::data() const { return memory ? memory.get() + guard_bytes : nullptr; }

StagedCall::StagedCall(const Device& device, const Kernel& kernel, const Problem& problem, const Tensors& inputs)
    : device_(&device), kernel_(&kernel), problem_(&problem), inputs_(&inputs) {
  for (const TensorInfo& tensor : kernel.tensors) {
    Buffer& buffer = buffers_.emplace_back();
    if (!is_present(tensor, problem.variant)) continue;
    const TensorType type = type_of(kernel, problem, tensor.name);
    buffer = allocate("tensor " + tensor.name, element_count(type.shape) * size_of(type.dtype));
    buffer.shape = type.shape;
    if (tensor.access != Access::Out) device.upload(buffer.data(), input_named(inputs, tensor.name, type).bytes());
  }
}

BoundPlan StagedCall::prepare(const Executable& executable) {
  const Binder binder(*kernel_, problem_->variant, executable.plan(), device_->info().multiprocessors);
  const std::vector<std::int64_t> extents = ordered_extents(*kernel_, *problem_);
  const std::vector<double> scalars = ordered_scalars(*kernel_, *problem_);
  std::vector<TensorView> views;
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Buffer& buffer = buffers_[i];
    views.push_back({.data = buffer.data(), .shape = buffer.shape});
    if (!buffer.memory) continue;
    set_guards(buffer);
    const TensorInfo& tensor = kernel_->tensors[i];
    if (tensor.access == Access::Out) device_->fill(buffer.data(), poison, buffer.bytes);
    if (tensor.access == Access::InOut) device_->upload(buffer.data(), inputs_->at(tensor.name).bytes());
  }

  Call call{.tensors = views, .scalars = scalars};
  call.workspace_bytes = binder.workspace_bytes(extents, call);
  if (!workspace_.memory || workspace_.bytes != call.workspace_bytes) {
    workspace_ = {};  // Frees the earlier one first.
    workspace_ = allocate("the workspace", call.workspace_bytes);
  }
  device_->fill(workspace_.memory.get(), poison, workspace_.bytes + 2 * guard_bytes);
  call.workspace = workspace_.data();

  BoundPlan bound;
  binder.bind(extents, call, bound);
  return bound;
}

Tensors& StagedCall::collect() {
  device_->synchronize();
  check_guards(workspace_);
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    const Buffer& buffer = buffers_[i];
    const TensorInfo& tensor = kernel_->tensors[i];
    check_guards(buffer);
    if (!buffer.memory || tensor.access == Access::In) continue;
    // A caller may have moved the earlier outputs away.
    HostTensor& output = outputs_[tensor.name];
    if (output.shape() != buffer.shape || output.bytes().size() != buffer.bytes) {
      output = HostTensor(type_of(*kernel_, *problem_, tensor.name).dtype, buffer.shape);
    }
    device_->download(output.bytes(), buffer.data());
  }
  return outputs_;
}

Tensors& StagedCall::run(const Executable& executable, sim::Statistics* statistics) {
  sim::Statistics counted = executable.launch(prepare(executable), nullptr);
  if (statistics != nullptr) *statistics = std::move(counted);
  return collect();
}

StagedCall::Buffer StagedCall::allocate(const std::string& name, std::size_t bytes) const {
  return {.name = name, .memory = device_->allocate(bytes + 2 * guard_bytes), .bytes = bytes};
}

void StagedCall::set_guards(const Buffer& buffer) const {
  device_->fill(buffer.memory.get(), poison, guard_bytes);
  device_->fill(buffer.data() + buffer.bytes, poison, guard_bytes);
}

void StagedCall::check_guards(const Buffer& buffer) const {
  if (!buffer.memory) return;
  for (const bool after : {false, true}) {
    std::array<std::byte, guard_bytes> guard{};
    device_->download(guard, after ? buffer.data() + buffer.bytes : buffer.memory.get());
    if (!after) std::ranges::reverse(guard);
    const auto changed = std::ranges::find_if(guard, [](std::byte value) { return value != poison; });
    if (changed == guard.end()) continue;
    failure("the kernel wrote outside ", buffer.name, ", at byte ", changed - guard.begin() + 1,
            after ? " after its end" : " before its start");
  }
}

}  // namespace tw::runtime
