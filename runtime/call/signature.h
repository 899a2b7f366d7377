// Look-ups in a kernel's declaration.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tilewright/kernel.h"

namespace tw::runtime {

/// The place of the tensor, extent or scalar of that name; -1 where there is none.
template <class Item> int index_of(const std::vector<Item>& items, const std::string& name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? -1 : static_cast<int>(found - items.begin());
}

inline bool is_present(const TensorInfo& tensor, const Variant& variant) {
  return !tensor.optional || variant.present.contains(tensor.name);
}

/// Whether `weight_dtype` can differ from `dtype`.
inline bool has_weight_type(const Kernel& kernel) {
  return std::ranges::any_of(kernel.types, [](const TypeChoice& types) { return types.weight_dtype != types.dtype; });
}

/// Every name that `Request::values` may hold for the kernel.
std::vector<std::string> settable_names(const Kernel& kernel);

}  // namespace tw::runtime
