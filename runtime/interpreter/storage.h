// The elements of one memory while the interpreter runs, and which of them have been written.
#pragma once

#include <cstdint>
#include <vector>

#include "dsl/ir/op_list.h"

namespace tw::runtime::tiles {

class Storage {
 public:
  /// The place of an element beyond a tensor's edge.
  static constexpr std::int64_t outside = -1;

  Storage() = default;
  /// A new memory, uninitialised.
  Storage(const ir::Memory& memory, Shape shape);
  /// A caller's tensor, which is written in place. A pure output starts uninitialised.
  Storage(const ir::Memory& memory, HostTensor& tensor);

  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// The row-major place of `index`, or `outside`. Only tensors have edges: elsewhere that is an error.
  [[nodiscard]] std::int64_t place_of(const Shape& index, Location where) const;
  /// Throws where the element was never written.
  [[nodiscard]] double load(std::int64_t place, Location where) const;
  void store(std::int64_t place, double value);

 private:
  [[nodiscard]] std::string name() const;

  const ir::Memory* memory_ = nullptr;
  Shape shape_;
  HostTensor* argument_ = nullptr;
  std::vector<double> values_;
  std::vector<bool> written_;
};

}  // namespace tw::runtime::tiles
