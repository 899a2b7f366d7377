// Just enough float64 linear algebra for the references to read like their formulas.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "operators/common/exact/parallel.h"
#include "tilewright/host_tensor.h"

namespace kernels::exact {

using std::int64_t;

/// A handle: copies, transposes and slices share their elements.
class Matrix {
 public:
  /// A new matrix of zeros.
  Matrix(int64_t rows, int64_t columns);
  /// A view of `tensor`, with its last axis as the columns and all the others as the rows.
  explicit Matrix(tw::ExactTensor& tensor);

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] int64_t columns() const { return columns_; }
  double& operator()(int64_t row, int64_t column) const { return data_[row * row_stride_ + column * column_stride_]; }

  /// `count` rows from `first` on, `step` apart.
  [[nodiscard]] Matrix slice(int64_t first, int64_t count, int64_t step = 1) const;
  [[nodiscard]] Matrix first_columns(int64_t count) const;
  [[nodiscard]] Matrix transposed() const;

  /// Sets each element to `element(row, column)`.
  void fill(const auto& element) const {
    parallel_for(rows_, columns_, [&](int64_t i) {
      for (int64_t j = 0; j < columns_; ++j) (*this)(i, j) = element(i, j);
    });
  }
  /// Adds a·b, in place.
  void add_product(const Matrix& a, const Matrix& b) const;

 private:
  std::shared_ptr<std::vector<double>> owned_;
  double* data_;
  int64_t rows_;
  int64_t columns_;
  int64_t row_stride_;
  int64_t column_stride_ = 1;
};

Matrix operator*(const Matrix& a, const Matrix& b);

/// A new matrix whose elements are `element(row, column)`.
Matrix tabulate(int64_t rows, int64_t columns, const auto& element) {
  Matrix result(rows, columns);
  result.fill(element);
  return result;
}

/// The sum of `term(i)` for each `i` below `count`.
double sum(int64_t count, const auto& term) {
  double total = 0;
  for (int64_t i = 0; i < count; ++i) total += term(i);
  return total;
}

/// The logarithm of the sum of `exp(term(i))`, without overflow.
double log_sum_exp(int64_t count, const auto& term) {
  double peak = std::numeric_limits<double>::lowest();
  for (int64_t i = 0; i < count; ++i) peak = std::fmax(peak, term(i));
  return peak + std::log(sum(count, [&](int64_t i) { return std::exp(term(i) - peak); }));
}

/// The inner product of row `i` of `a` and row `i` of `b`.
inline double row_dot(const Matrix& a, const Matrix& b, int64_t i) {
  return sum(a.columns(), [&](int64_t j) { return a(i, j) * b(i, j); });
}

}  // namespace kernels::exact
