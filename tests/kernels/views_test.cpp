// The shipped kernels on tensors that lie inside larger buffers, as a framework's views do.
#include <doctest/doctest.h>

#include <algorithm>

#include "operators/shipped.h"
#include "runtime/call/signature.h"
#include "runtime/devices/device.h"
#include "runtime/tools/check/compare.h"
#include "runtime/tools/check/sample.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"
#include "tilewright/launcher.h"

using namespace tw::runtime;

namespace {

constexpr std::byte poison{0xff};

/// A tensor that starts `offset` elements into its buffer, with `gap` elements after each row. If `reversed`, its outer
/// axes lie in memory in the opposite order.
class Embedded {
 public:
  Embedded(const Device& device, tw::HostTensor tensor, int offset, int gap, bool reversed)
      : tensor_(std::move(tensor)),
        strides_(tensor_.shape().size(), 1),
        element_(size_of(tensor_.dtype())),
        offset_(offset),
        width_(tensor_.shape().back()) {
    const std::size_t outer = strides_.size() - 1;
    std::int64_t stride = width_ + gap;
    for (std::size_t step = 0; step < outer; ++step) {
      const std::size_t axis = reversed ? step : outer - 1 - step;
      strides_[axis] = stride;
      stride *= tensor_.shape()[axis];
    }
    image_.resize((offset + rows() * (width_ + gap)) * element_, poison);
    for (std::int64_t row = 0; row < rows(); ++row) std::ranges::copy(dense_row(row), image_row(row).begin());
    memory_ = device.allocate(image_.size());
    device.upload(memory_.get(), image_);
  }

  [[nodiscard]] tw::TensorView view() const { return {memory_.get() + offset_ * element_, tensor_.shape(), strides_}; }

  /// Also checks that the bytes around the tensor are as they were.
  tw::HostTensor download(const Device& device) {
    device.download(image_, memory_.get());
    for (std::int64_t row = 0; row < rows(); ++row) {
      std::ranges::copy(image_row(row), dense_row(row).begin());
      std::ranges::fill(image_row(row), poison);
    }
    CHECK(std::ranges::count(image_, poison) == std::ssize(image_));
    return tensor_;
  }

 private:
  [[nodiscard]] std::int64_t rows() const { return tensor_.size() / width_; }
  std::span<std::byte> dense_row(std::int64_t row) {
    return tensor_.bytes().subspan(row * width_ * element_, width_ * element_);
  }
  std::span<std::byte> image_row(std::int64_t row) {
    std::int64_t start = offset_;
    for (std::size_t axis = strides_.size() - 1; axis-- > 0; row /= tensor_.shape()[axis]) {
      start += row % tensor_.shape()[axis] * strides_[axis];
    }
    return std::span(image_).subspan(start * element_, width_ * element_);
  }

  tw::HostTensor tensor_;
  tw::Shape strides_;
  std::int64_t element_, offset_, width_;
  std::vector<std::byte> image_;
  Memory memory_;
};

void run_embedded(const tw::Kernel& kernel, const tw::DeviceOptions& options, int offset, int gap,
                  bool reversed = false) {
  const auto device = open_device(options);
  const tw::Problem problem = tw::resolve(kernel).problem;
  const tw::Tensors inputs = sample_inputs(kernel, problem, 0);
  std::map<std::string, Embedded> embedded;
  std::vector<tw::TensorView> views;
  for (const tw::TensorInfo& info : kernel.tensors) {
    tw::TensorView& view = views.emplace_back();
    if (!is_present(info, problem.variant)) continue;
    const tw::TensorType type = tw::type_of(kernel, problem, info.name);
    tw::HostTensor tensor = inputs.contains(info.name) ? inputs.at(info.name) : tw::HostTensor(type.dtype, type.shape);
    view = embedded.try_emplace(info.name, *device, std::move(tensor), offset, gap, reversed).first->second.view();
  }
  const tw::Launcher launcher(kernel, problem.variant, options);
  tw::Call call{.tensors = views};
  call.workspace_bytes = launcher.workspace_bytes(call);
  const Memory workspace = device->allocate(call.workspace_bytes);
  call.workspace = workspace.get();
  launcher.launch(call);

  tw::Tensors after;
  for (auto& [name, tensor] : embedded) after[name] = tensor.download(*device);
  const Expected expected = expected_outputs(kernel, problem, device->info().target, inputs);
  CHECK(faults_of(compare(after, expected, problem.variant.dtype)) == "");
}

void check_views(const tw::DeviceOptions& options) {
  for (const tw::Kernel& kernel : kernels::shipped()) {
    INFO(kernel.name);
    run_embedded(kernel, options, 8, 24);
    if (kernel.tensors[0].axes.size() > 2) run_embedded(kernel, options, 8, 24, true);
    for (const auto& [offset, gap] : {std::pair(1, 0), std::pair(0, 1)}) {
      try {
        run_embedded(kernel, options, offset, gap);
      } catch (const tw::Error& error) {
        const std::string message = error.what();
        CHECK_MESSAGE(error.kind() == tw::Error::Kind::BadInput, message);
        const auto is_named = [&](const auto& tensor) { return message.starts_with("tensor " + tensor.name + " "); };
        CHECK_MESSAGE(std::ranges::any_of(kernel.tensors, is_named), message);
      }
    }
  }
}

}  // namespace

TEST_CASE("rows with gaps are right, and misaligned ones are right or refused by name") {
  check_views({.kind = tw::DeviceKind::Sim});
}

TEST_CASE("rows with gaps are right, and misaligned ones are right or refused by name on the GPU") {
  if (support::has_gpu()) check_views({.kind = tw::DeviceKind::Gpu});
}
