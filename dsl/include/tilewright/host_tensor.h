// Tensors in host memory: what references read and write, and what the devices copy in and out.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "tilewright/types.h"

namespace tw {

using Shape = std::vector<std::int64_t>;

std::int64_t element_count(const Shape& shape);

namespace detail {

/// Row-major indexing, shared by the two tensor classes. Throws on a wrong rank or an index outside the shape.
std::int64_t flat_index(const Shape& shape, std::initializer_list<std::int64_t> index);

}  // namespace detail

/// A dense row-major tensor in its own element type. Writing rounds to nearest even. A position outside it, or a
/// number that an integer type cannot hold, throws `Error`.
class HostTensor {
 public:
  HostTensor() = default;
  /// Filled with zeros.
  HostTensor(DType type, Shape shape);

  [[nodiscard]] DType dtype() const { return type_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t size() const { return element_count(shape_); }
  [[nodiscard]] std::span<std::byte> bytes() { return bytes_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  [[nodiscard]] double get(std::int64_t flat) const;
  void set(std::int64_t flat, double value);
  double operator()(std::integral auto... index) const {
    return get(detail::flat_index(shape_, {static_cast<std::int64_t>(index)...}));
  }
  /// The same elements under another shape.
  void reshape(Shape shape);

 private:
  DType type_ = DType::F32;
  Shape shape_;
  std::vector<std::byte> bytes_;
};

/// A dense row-major tensor of float64, in which references compute.
class ExactTensor {
 public:
  ExactTensor() = default;
  /// Filled with zeros.
  explicit ExactTensor(Shape shape);
  explicit ExactTensor(const HostTensor& tensor);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::span<double> values() { return values_; }
  [[nodiscard]] std::span<const double> values() const { return values_; }

  double& operator()(std::integral auto... index) {
    return values_[detail::flat_index(shape_, {static_cast<std::int64_t>(index)...})];
  }
  double operator()(std::integral auto... index) const {
    return values_[detail::flat_index(shape_, {static_cast<std::int64_t>(index)...})];
  }

 private:
  Shape shape_;
  std::vector<double> values_;
};

/// The nearest value that `type` can hold.
double round_to(DType type, double value);

}  // namespace tw
