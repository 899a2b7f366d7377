#include "runtime/launch/data_conditions.h"

#include <cstring>

#include "runtime/call/signature.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/sim/simulator.h"

namespace tw::runtime {
namespace {

HostTensor dense_copy(DType type, const BoundTensor& tensor) {
  HostTensor copy(type, tensor.shape);
  const std::int64_t width = tensor.shape.back(), bytes = size_of(type);
  for (std::int64_t first = 0, size = copy.size(); first < size; first += width) {
    std::int64_t offset = 0;
    for (std::int64_t axis = std::ssize(tensor.shape), rest = first; axis-- > 0; rest /= tensor.shape[axis]) {
      offset += rest % tensor.shape[axis] * tensor.strides[axis];
    }
    std::memcpy(&copy.bytes()[first * bytes], reinterpret_cast<const void*>(tensor.address + offset * bytes),
                width * bytes);
  }
  return copy;
}

}  // namespace

DataConditions::DataConditions(const Kernel& kernel, Variant variant, ir::Program program)
    : extents_(kernel.extents), scalars_(kernel.scalars), variant_(std::move(variant)), program_(std::move(program)) {}

void DataConditions::require(std::span<const std::int64_t> extents, const Call& call, const plan::Plan& plan,
                             const BoundPlan& bound) const {
  Problem problem{variant_};
  for (std::size_t i = 0; i < extents_.size(); ++i) {
    if (extents_[i].dynamic) problem.dynamic_extents[extents_[i].name] = extents[i];
  }
  for (std::size_t i = 0; i < scalars_.size(); ++i) {
    problem.scalars[scalars_[i].name] = call.scalars.empty() ? scalars_[i].default_value(variant_) : call.scalars[i];
  }
  require_valid_data(program_, problem, sim::multiprocessors, [&](const std::string& name) {
    const int index = index_of(plan.tensors, name);
    return dense_copy(plan.tensors[index].type, bound.tensors[index]);
  });
}

}  // namespace tw::runtime
