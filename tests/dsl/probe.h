// Runs a few lines of the language on fixed inputs, so that a test need not declare a kernel of its own.
#pragma once

#include <functional>
#include <string>

#include "tilewright/tilewright.h"

namespace probe {

inline constexpr int rows = 37, columns = 48, heads = 2, head_width = columns / heads;
/// What `y` holds before the kernel runs.
inline constexpr double untouched = -77;

// The inputs. They are small integers, so that sums and products are exact in any order.
inline double x(int i, int j) { return (i * 7 + j * 3) % 11 - 5; }
inline double a(int i, int j) { return (i * i + 3 * i * j + j * j) % 41 % 5 - (i + j) % 3 - 1; }
inline int order(int i) { return (i * 10 + 3) % rows; }

using T = tw::Dynamic<"T", rows>;
using D = tw::Static<"D", columns>;

struct Args {
  tw::In<tw::f32, T, D> x;
  tw::In<tw::bf16, T, D> a;
  tw::In<tw::f32, T, tw::Static<"H", heads>, tw::Static<"W", head_width>> x_by_head;  ///< The same values as `x`.
  tw::In<tw::i32, T> order;
  tw::InOut<tw::f32, T, D> y;
  tw::Number<tw::f32> scale = 0.5;
  TW_FIELDS(x, a, x_by_head, order, y, scale)
};

using Body = std::function<void(const Args& io)>;
using Expected = std::function<double(int row, int column)>;

/// Runs a whole program in the interpreter, and on each device and target, and checks each element of `y`.
void check_program(const Body& program, const Expected& expected, double tolerance = 0);
/// The same for the body of a single block.
void check_block(const Body& block, const Expected& expected, double tolerance = 0);

/// `value` in the top left corner of this size, with the rest untouched.
Expected corner(int height, int width, const Expected& value);

/// The message of the error that tracing or interpreting a program, or a single block, ends in.
std::string program_error(const Body& program);
std::string block_error(const Body& block);

/// The top left corner of a tensor.
auto top(const auto& tensor, int height, int width) { return tensor(tw::range(0, height), tw::range(0, width)); }

}  // namespace probe
