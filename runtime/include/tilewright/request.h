// What a caller asks of a kernel, by name, and the problem that this comes to.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tilewright/host_tensor.h"
#include "tilewright/kernel.h"

namespace tw {

using Tensors = std::map<std::string, HostTensor>;

struct Request {
  /// As `--set` takes them: parameters, extents, scalars, `dtype` and `weight_dtype`.
  std::map<std::string, std::string> values;
  /// As `--with` takes them: optional tensors to switch on.
  std::set<std::string> with;
};

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;
};

struct Resolved {
  Problem problem;    ///< With a value for every extent and scalar.
  Settings settings;  ///< Only the parameters that the request names.
};

/// Takes element types and extents from the `given` tensors, then from the request, then from the kernel's
/// examples and defaults. An optional tensor that is given is switched on. Throws `Error` where they disagree.
Resolved resolve(const Kernel& kernel, const Request& request = {},
                 const std::map<std::string, TensorType>& given = {});

/// The type and shape that a problem gives to one of the kernel's tensors.
TensorType type_of(const Kernel& kernel, const Problem& problem, const std::string& tensor);

}  // namespace tw
