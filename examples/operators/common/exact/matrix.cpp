#include "operators/common/exact/matrix.h"

#include <algorithm>
#include <array>

namespace kernels::exact {

Matrix::Matrix(int64_t rows, int64_t columns)
    : owned_(std::make_shared<std::vector<double>>(rows * columns)),
      data_(owned_->data()),
      rows_(rows),
      columns_(columns),
      row_stride_(columns) {}

Matrix::Matrix(tw::ExactTensor& tensor)
    : data_(tensor.values().data()),
      rows_(tw::element_count({tensor.shape().begin(), tensor.shape().end() - 1})),
      columns_(tensor.shape().back()),
      row_stride_(columns_) {}

Matrix Matrix::slice(int64_t first, int64_t count, int64_t step) const {
  Matrix part = *this;
  if (count > 0) part.data_ += first * row_stride_;  // An empty slice may start past the end.
  part.rows_ = count;
  part.row_stride_ *= step;
  return part;
}

Matrix Matrix::first_columns(int64_t count) const {
  Matrix part = *this;
  part.columns_ = count;
  return part;
}

Matrix Matrix::transposed() const {
  Matrix turned = *this;
  std::swap(turned.rows_, turned.columns_);
  std::swap(turned.row_stride_, turned.column_stride_);
  return turned;
}

// Checks at the benchmark's sizes need 10^12 products, so a panel of b is packed to stay in the first cache and
// its sums stay in registers.
void Matrix::add_product(const Matrix& a, const Matrix& b) const {
  constexpr int64_t height = 128;
  constexpr int64_t width = 16;
  constexpr int64_t depth = 128;
  using Strip = std::array<double, width>;
  parallel_for((rows_ + height - 1) / height, height * columns_ * a.columns(), [&](int64_t band) {
    const int64_t top = band * height;
    const int64_t rows = std::min(height, rows_ - top);
    std::vector<double> left(rows * depth);
    std::array<Strip, depth> right{};
    for (int64_t first = 0; first < a.columns(); first += depth) {
      const int64_t terms = std::min(depth, a.columns() - first);
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t k = 0; k < terms; ++k) left[i * depth + k] = a(top + i, first + k);
      }
      for (int64_t column = 0; column < columns_; column += width) {
        const int64_t columns = std::min(width, columns_ - column);
        for (int64_t k = 0; k < terms; ++k) {
          for (int64_t j = 0; j < columns; ++j) right[k][j] = b(first + k, column + j);
        }
        for (int64_t i = 0; i < rows; ++i) {
          Strip sums{};
          for (int64_t k = 0; k < terms; ++k) {
            for (int64_t j = 0; j < width; ++j) sums[j] += left[i * depth + k] * right[k][j];
          }
          for (int64_t j = 0; j < columns; ++j) (*this)(top + i, column + j) += sums[j];
        }
      }
    }
  });
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product(a.rows(), b.columns());
  product.add_product(a, b);
  return product;
}

}  // namespace kernels::exact
