#include "runtime/tools/tune/workload.h"

#include <algorithm>
#include <cmath>

#include "dsl/base/text.h"
#include "runtime/tools/check/compare.h"
#include "runtime/tools/tune/agreement.h"
#include "runtime/tools/tune/dense.h"

namespace tw::tuning {
namespace {

constexpr int most_calls = 64;                // In one sample.
constexpr double sample_microseconds = 600;   // Long enough to hide the cost of starting a graph.
constexpr std::size_t tensor_spacing = 1024;  // Every tensor is aligned to this.
constexpr std::byte poison{0xff};             // NaN in every floating type.

/// Another process may hold the memory only for now, and a refusal is not stored.
runtime::Memory allocate_or_refuse(const RemoteGpu& gpu, std::size_t bytes) try {
  return gpu.allocate(bytes);
} catch (const Error& error) {
  if (!gpu.alive()) throw;
  throw Error(Error::Kind::Refused, error.what());
}

}  // namespace

Workload::Workload(const RemoteGpu& gpu, const Case& tuned, const Tensors& inputs)
    : gpu_(gpu), case_(tuned), inputs_(inputs) {
  for (const TensorInfo& tensor : present_tensors(*tuned.kernel, tuned.problem.variant)) {
    tensors_.push_back({tensor, type_of(*tuned.kernel, tuned.problem, tensor.name), copy_bytes_});
    copy_bytes_ += (bytes_of(tensors_.back().type) / tensor_spacing + 1) * tensor_spacing;
  }
  copies_ = static_cast<int>(std::min<std::size_t>(8 * gpu.l2_bytes() / copy_bytes_ + 1, most_calls));
  memory_ = gpu.allocate(copies_ * copy_bytes_);
  for (const Placed& tensor : tensors_) {
    if (tensor.info.access != Access::Out)
      gpu.upload(memory_.get() + tensor.offset, inputs.at(tensor.info.name).bytes());
  }
  for (int copy = 1; copy < copies_; ++copy) gpu.copy(memory_.get() + copy * copy_bytes_, memory_.get(), copy_bytes_);
  gpu.synchronize();
}

std::vector<runtime::BoundPlan> Workload::bind(const runtime::Executable& program, int copies) {
  const auto workspace = [&](std::size_t bytes) {
    if (bytes > workspace_bytes_) {
      workspace_ = allocate_or_refuse(gpu_, bytes);
      workspace_bytes_ = bytes;
    }
    return workspace_.get();
  };
  std::vector<runtime::BoundPlan> bounds;
  std::vector<std::byte*> addresses(tensors_.size());
  for (int copy = 0; copy < copies; ++copy) {
    std::byte* start = memory_.get() + copy * copy_bytes_;
    std::ranges::transform(tensors_, addresses.begin(), [&](const Placed& tensor) { return start + tensor.offset; });
    bounds.push_back(
        bind_dense(*case_.kernel, case_.problem, program.plan(), gpu_.info().multiprocessors, addresses, workspace));
  }
  return bounds;
}

double Workload::time_once(const runtime::Executable& program) {
  return gpu_.time(program, bind(program, 1), {}).at(0);
}

std::vector<double> Workload::time(const runtime::Executable& program, double pace, int samples) {
  int calls = static_cast<int>(std::min<double>(std::ceil(sample_microseconds / std::max(pace, 1.0)), most_calls));
  const int copies = std::min(calls, copies_);
  calls -= calls % copies;
  const bool overflows = calls > 1 && copies * copy_bytes_ >= 2 * gpu_.l2_bytes();
  return gpu_.time(program, bind(program, copies), {.calls = calls, .samples = samples, .overflows_cache = overflows});
}

void Workload::run_fresh(const runtime::Executable& program) {
  const runtime::BoundPlan bound = bind(program, 1).front();
  for (const Placed& tensor : tensors_) {
    std::byte* address = memory_.get() + tensor.offset;
    if (tensor.info.access == Access::Out) gpu_.fill(address, poison, bytes_of(tensor.type));
    if (tensor.info.access == Access::InOut) gpu_.upload(address, inputs_.at(tensor.info.name).bytes());
  }
  if (workspace_) gpu_.fill(workspace_.get(), poison, workspace_bytes_);
  program.launch(bound, nullptr);
  gpu_.synchronize();
}

void Workload::keep_outputs(const runtime::Executable& program) {
  run_fresh(program);
  for (Placed& tensor : tensors_) {
    const std::size_t bytes = bytes_of(tensor.type);
    if (tensor.info.access == Access::In || bytes == 0) continue;
    if (!tensor.kept) tensor.kept = allocate_or_refuse(gpu_, bytes);
    gpu_.copy(tensor.kept.get(), memory_.get() + tensor.offset, bytes);
  }
}

std::string Workload::difference(const runtime::Executable& program) {
  run_fresh(program);
  for (const Placed& tensor : tensors_) {
    if (!tensor.kept) continue;
    // Each of the two may be as far from the truth as a check allows.
    const Agreement allowed{.tolerance = 2 * runtime::tolerance(case_.problem.variant.dtype, tensor.type.dtype),
                            .nan_in_both = case_.inputs != nullptr};
    const std::string fault =
        disagreement(gpu_, tensor.type, memory_.get() + tensor.offset, tensor.kept.get(), allowed);
    if (!fault.empty()) return concat(tensor.info.name, " ", fault);
  }
  return {};
}

}  // namespace tw::tuning
