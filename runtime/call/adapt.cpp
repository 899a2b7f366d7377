#include "runtime/call/adapt.h"

#include <limits>
#include <set>

#include "runtime/call/describe.h"
#include "runtime/call/signature.h"
#include "runtime/support/errors.h"

namespace tw::runtime {
namespace {

HostTensor narrowed(const std::string& name, const HostTensor& wide) {
  HostTensor narrow(DType::I32, wide.shape());
  for (std::int64_t i = 0, size = wide.size(); i < size; ++i) {
    const double value = wide.get(i);
    if (value < std::numeric_limits<std::int32_t>::min() || value > std::numeric_limits<std::int32_t>::max()) {
      bad_input("tensor ", name, " must fit in i32, but element ", i, " is ", value);
    }
    narrow.set(i, value);
  }
  return narrow;
}

bool can_fold(const Kernel& kernel, const TensorInfo& tensor) {
  const AxisInfo& first = tensor.axes.front();
  return tensor.axes.size() <= 2 && first.plus == 0 && kernel.extents[index_of(kernel.extents, first.extent)].dynamic;
}

/// Statistics often keep a reduced axis of length 1, which changes no order of elements.
Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// [2, 3] beside [3, 2] is a mistake, but what is flat already, as [6] or [1, 6], suits any.
bool pair_up(const Shape& first, const Shape& second) {
  const Shape a = without_ones(first), b = without_ones(second);
  return a.size() <= 1 || b.size() <= 1 || a == b;
}

void fold(const TensorInfo& info, HostTensor& tensor, std::map<std::string, Shape>& folded) {
  const Shape& shape = tensor.shape();
  const Shape leading(shape.begin(), shape.end() - (std::ssize(info.axes) - 1));
  const Shape& first = folded.try_emplace(info.axes.front().extent, leading).first->second;
  if (!pair_up(first, leading)) {
    bad_input("tensor ", info.name, " has the leading dimensions ", describe_shape(leading),
              ", but the tensors before it have ", describe_shape(first));
  }
  Shape flat = {element_count(leading)};
  if (info.axes.size() == 2) flat.push_back(shape.back());
  tensor.reshape(flat);
}

}  // namespace

AdaptedInputs adapt_inputs(const Kernel& kernel, Tensors inputs, const Request& request) {
  AdaptedInputs adapted;
  std::map<std::string, TensorType> given;
  for (std::size_t i = 0; i < kernel.tensors.size(); ++i) {
    const TensorInfo& info = kernel.tensors[i];
    if (info.access == Access::Out) continue;
    const auto found = inputs.find(info.name);
    if (found == inputs.end()) {
      if (info.optional && !request.with.contains(info.name)) continue;
      bad_input("tensor ", info.name, " is missing: ", kernel.name, " reads ", info.name, describe_axes(info));
    }
    HostTensor& tensor = adapted.tensors[info.name] = std::move(found->second);
    if (tensor.dtype() == DType::I64 && kernel.types.front().tensors[i] == DType::I32) {
      tensor = narrowed(info.name, tensor);
    }
    if (tensor.shape().size() + 1 >= info.axes.size() && can_fold(kernel, info)) fold(info, tensor, adapted.folded);
    given[info.name] = {tensor.dtype(), tensor.shape()};
  }
  adapted.resolved = resolve(kernel, request, given);
  return adapted;
}

void require_output_extents(const Kernel& kernel, const AdaptedInputs& adapted, const Request& request) {
  if (adapted.tensors.empty()) return;
  std::set<std::string> known;
  for (const auto& [name, tensor] : adapted.tensors) {
    for (const AxisInfo& axis : kernel.tensors[index_of(kernel.tensors, name)].axes) known.insert(axis.extent);
  }
  const Problem& problem = adapted.resolved.problem;
  for (const TensorInfo& tensor : kernel.tensors) {
    if (!is_present(tensor, problem.variant)) continue;
    for (const AxisInfo& axis : tensor.axes) {
      const std::string& extent = axis.extent;
      if (!problem.dynamic_extents.contains(extent) || known.contains(extent) || request.values.contains(extent))
        continue;
      bad_input("no input of ", kernel.name, " gives ", extent, ", which sizes its output ", tensor.name,
                describe_axes(tensor), ": state it, as with --set ", extent, "=VALUE");
    }
  }
}

void restore_leading_dimensions(const Kernel& kernel, const AdaptedInputs& adapted, Tensors& outputs) {
  for (auto& [name, tensor] : outputs) {
    const TensorInfo& info = kernel.tensors[index_of(kernel.tensors, name)];
    const auto leading = adapted.folded.find(info.axes.front().extent);
    if (leading == adapted.folded.end() || !can_fold(kernel, info)) continue;
    Shape shape = leading->second;
    shape.insert(shape.end(), tensor.shape().begin() + 1, tensor.shape().end());
    tensor.reshape(shape);
  }
}

}  // namespace tw::runtime
