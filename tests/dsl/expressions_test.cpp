#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "tests/dsl/probe.h"

using namespace probe;

TEST_CASE("arithmetic mixes tiles, scalars and C++ numbers, and widens 16-bit floats") {
  check_block(
      [](const Args& io) {
        const auto x = top(io.x, 5, 24);
        tw::copy(-(x * io.scale + top(io.a, 5, 24)) / 4 - tw::max(x, 1) + tw::min(0.5, tw::abs(x)), top(io.y, 5, 24));
      },
      corner(5, 24, [](int i, int j) {
        return -(x(i, j) * 0.5 + a(i, j)) / 4 - std::max(x(i, j), 1.0) + std::min(0.5, std::abs(x(i, j)));
      }));
}

TEST_CASE("the maths functions agree with the standard library") {
  check_block(
      [](const Args& io) {
        const auto v = tw::fragment(top(io.x, 1, 48) / 4 + 1.5);
        int row = 0;
        const auto put = [&](const auto& value) { tw::copy(value, io.y(tw::range(row++, 1), tw::all)); };
        std::apply([&](const auto&... values) { (put(values), ...); },
                   std::tuple(tw::exp(v), tw::exp2(v), tw::log(v), tw::log2(v), tw::sqrt(v), tw::rsqrt(v),
                              tw::sigmoid(v), tw::tanh(v), tw::erf(v), tw::sin(v), tw::cos(v), tw::floor(-v)));
      },
      corner(12, 48,
             [](int i, int j) {
               const double v = x(0, j) / 4 + 1.5;
               return std::array{std::exp(v),      std::exp2(v),           std::log(v),  std::log2(v), std::sqrt(v),
                                 1 / std::sqrt(v), 1 / (1 + std::exp(-v)), std::tanh(v), std::erf(v),  std::sin(v),
                                 std::cos(v),      std::floor(-v)}[i];
             }),
      1e-5);
}

TEST_CASE("integers divide toward zero and have C++'s bit operations") {
  check_block(
      [](const Args& io) {
        const auto n = tw::fragment(tw::cast<tw::i32>(top(io.x, 4, 16) * 1.5));
        const auto bits = ((n & 6) | (n ^ 9)) + (tw::abs(n) << 2) + (n >> 1) + tw::bit_width(tw::abs(n));
        tw::copy(tw::cast<tw::f32>(n / 2 * 1000 + n % 3 * 100 + bits + tw::ceil_div(tw::abs(n), 3)), top(io.y, 4, 16));
      },
      corner(4, 16, [](int i, int j) {
        const int n = static_cast<int>(x(i, j) * 1.5), size = std::abs(n);
        const int bits = ((n & 6) | (n ^ 9)) + (size << 2) + (n >> 1) + std::bit_width(static_cast<unsigned>(size));
        return n / 2 * 1000 + n % 3 * 100 + bits + (size + 2) / 3;
      }));
}

TEST_CASE("comparisons and index tiles make masks") {
  check_block(
      [](const Args& io) {
        const auto x = top(io.x, 9, 9);
        const auto causal = tw::row_index() >= tw::column_index();
        const auto odd = (x > 2 || x <= -4) && !(x == 5) && x != 3;
        tw::copy(tw::select(causal, x, -INFINITY) + tw::cast<tw::f32>(odd), top(io.y, 9, 9));
      },
      corner(9, 9, [](int i, int j) { return i >= j ? x(i, j) + (x(i, j) == 4 || x(i, j) <= -4) : -INFINITY; }));
}

TEST_CASE("a cast to 16 bits rounds to nearest even") {
  check_block([](const Args& io) { tw::copy(tw::cast<tw::bf16>(top(io.x, 3, 8) + 262), top(io.y, 3, 8)); },
              corner(3, 8, [](int i, int j) { return 2 * std::nearbyint((x(i, j) + 262) / 2); }));
}

TEST_CASE("along() repeats a vector, and transpose() swaps the axes of views and expressions") {
  check_block(
      [](const Args& io) {
        const auto column = io.x(tw::range(0, 6), 2);
        const auto positions = tw::cast<tw::f32>(tw::indices(10));
        const auto swapped = tw::transpose(top(io.x, 10, 6)) + tw::transpose(top(io.a, 10, 6) * 2);
        tw::copy(swapped + column.along(1) * positions.along(0), top(io.y, 6, 10));
      },
      corner(6, 10, [](int i, int j) { return x(j, i) + 2 * a(j, i) + x(i, 2) * j; }));
}

TEST_CASE("a fragment is assigned, updated, and may be read by its own right side") {
  check_block(
      [](const Args& io) {
        auto f = tw::fragment<tw::f32>(12, 12).filled(3).named("f");
        f += top(io.x, 12, 12);
        f *= 4;
        f -= top(io.a, 12, 12);
        f /= 2;
        f = tw::transpose(f);
        auto kept = tw::fragment<tw::f32>(12, 12);
        kept = f;
        f = 1;
        tw::copy(kept + f, top(io.y, 12, 12));
      },
      corner(12, 12, [](int i, int j) { return ((3 + x(j, i)) * 4 - a(j, i)) / 2 + 1; }));
}

TEST_CASE("reductions fold either axis, and a vector folds to a scalar") {
  check_block(
      [](const Args& io) {
        const auto x = tw::fragment(top(io.x, 5, 7));
        const auto row_sums = tw::reduce_sum(x * x, 1);
        const auto column_maxima = tw::reduce_max(x, 0);
        const auto least = tw::reduce_min(row_sums, 0);
        tw::copy(row_sums.along(1) + column_maxima.along(0) - least, top(io.y, 5, 7));
      },
      corner(5, 7, [](int i, int j) {
        std::array<double, 5> sums{};
        double most = -INFINITY;
        for (int row = 0; row < 5; ++row) {
          for (int column = 0; column < 7; ++column) sums.at(row) += x(row, column) * x(row, column);
          most = std::max(most, x(row, j));
        }
        return sums.at(i) + most - std::ranges::min(sums);
      }));
}

TEST_CASE("cumsum runs along either axis") {
  check_block([](const Args& io) { tw::copy(tw::cumsum(tw::cumsum(top(io.a, 19, 40), 0), 1), top(io.y, 19, 40)); },
              corner(19, 40, [](int i, int j) {
                double sum = 0;
                for (int k = 0; k < (i + 1) * (j + 1); ++k) sum += a(k / (j + 1), k % (j + 1));
                return sum;
              }));
}

TEST_CASE("gemm takes shared buffers, fragments, expressions and their transposes") {
  const auto gram = [](int i, int j) {
    double sum = 0;
    for (int k = 0; k < 48; ++k) sum += a(i, k) * a(j + 1, k);
    return sum;
  };
  check_block(
      [](const Args& io) {
        const auto q = tw::fragment(top(io.a, 16, 48));
        const auto k = tw::shared(io.a(tw::range(1, 32), tw::all));
        const auto scores = tw::gemm(q, tw::transpose(k));
        auto acc = tw::fragment<tw::f32>(32, 8).zeroed();
        tw::gemm(tw::transpose(tw::cast<tw::bf16>(scores)), q.columns(8, 8), acc);
        tw::copy(acc, top(io.y, 32, 8));
      },
      corner(32, 8, [&](int i, int j) {
        double sum = 0;
        for (int k = 0; k < 16; ++k) sum += tw::round_to(tw::DType::BF16, gram(k, i)) * a(k, 8 + j);
        return sum;
      }));
}
