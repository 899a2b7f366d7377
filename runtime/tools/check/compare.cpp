#include "runtime/tools/check/compare.h"

#include <algorithm>
#include <cmath>

#include "dsl/base/elements.h"
#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/support/parallel.h"

namespace tw::runtime {
namespace {

/// An element may be off by this many tolerances of its own size plus the typical one. Rounding errors that just
/// meet the L2 bound stay inside that among billions of elements, and a wrong row does not.
constexpr double element_slack = 8;

/// The elements that are wrong in one way.
struct Wrong {
  std::int64_t count = 0;
  std::int64_t first = 0;

  void add(const Wrong& later) {
    if (count == 0) first = later.first;
    count += later.count;
  }
};

struct Tally {
  double squared_error = 0;
  Wrong not_finite;
  Wrong far_out;
};

double sum_of_squares(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return sum;
}

/// `typical` is the size of the whole tensor's elements. A row of larger ones has larger errors.
void tally_row(const HostTensor& actual, std::int64_t start, std::span<const double> row, double typical,
               double tolerance, Tally& tally) {
  typical = std::max(typical, std::sqrt(sum_of_squares(row) / static_cast<double>(row.size())));
  for (std::int64_t i = 0; i < std::ssize(row); ++i) {
    const double value = actual.get(start + i);
    const double error = std::abs(value - row[i]);
    if (!std::isfinite(error)) {
      if (value != round_to(actual.dtype(), row[i])) tally.not_finite.add({1, start + i});
      continue;
    }
    tally.squared_error += error * error;
    if (error > element_slack * tolerance * (std::abs(row[i]) + typical)) tally.far_out.add({1, start + i});
  }
}

Tally tally_rows(const HostTensor& actual, const ExactTensor& expected, double typical, double tolerance) {
  const std::int64_t width = expected.shape().empty() ? 1 : expected.shape().back();
  const std::int64_t rows = std::ssize(expected.values()) / width;
  const std::int64_t rows_per_part = (1 << 20) / width + 1;
  std::vector<Tally> parts((rows + rows_per_part - 1) / rows_per_part);
  parallel_for(std::ssize(parts), [&](std::int64_t part) {
    Tally tally;
    for (std::int64_t row = part * rows_per_part; row < std::min(rows, (part + 1) * rows_per_part); ++row) {
      tally_row(actual, row * width, expected.values().subspan(row * width, width), typical, tolerance, tally);
    }
    parts[part] = tally;
  });
  Tally total;
  for (const Tally& part : parts) {
    total.squared_error += part.squared_error;
    total.not_finite.add(part.not_finite);
    total.far_out.add(part.far_out);
  }
  return total;
}

std::string describe_wrong(const Wrong& wrong, const char* how, const HostTensor& actual, const ExactTensor& expected) {
  Shape index = actual.shape();
  std::int64_t rest = wrong.first;
  for (std::size_t axis = index.size(); axis-- > 0;) {
    index[axis] = rest % actual.shape()[axis];
    rest /= actual.shape()[axis];
  }
  return concat(wrong.count, " of ", actual.size(), " elements ", how, ", the first at ", describe_shape(index), ": ",
                actual.get(wrong.first), " for ", expected.values()[wrong.first]);
}

}  // namespace

double tolerance(DType problem, DType output) {
  return is_float(output) ? std::max(info_of(problem).tolerance, info_of(output).tolerance) : 0;
}

OutputComparison compare(const std::string& name, const HostTensor& actual, const ExactTensor& expected,
                         double tolerance) {
  OutputComparison result{.tensor = name, .tolerance = tolerance};
  if (actual.shape() != expected.shape()) {
    result.fault = concat("its shape is ", describe_shape(actual.shape()), ", not ", describe_shape(expected.shape()));
    return result;
  }
  if (actual.size() == 0) return result;

  const double squares = sum_of_squares(expected.values());
  const Tally tally = tally_rows(actual, expected, std::sqrt(squares / static_cast<double>(actual.size())), tolerance);
  result.relative_l2 = tally.squared_error == 0 ? 0 : std::sqrt(tally.squared_error / squares);
  std::vector<std::string> faults;
  if (tally.not_finite.count > 0) {
    faults.push_back(describe_wrong(tally.not_finite, "are NaN, unwritten or wrongly infinite", actual, expected));
  }
  if (result.relative_l2 > tolerance) {
    faults.push_back(concat("the relative L2 error is ", result.relative_l2, ", above ", tolerance));
  }
  if (tally.far_out.count > 0) faults.push_back(describe_wrong(tally.far_out, "are far out", actual, expected));
  result.fault = join(faults, "; ");
  return result;
}

std::vector<OutputComparison> compare(const Tensors& actual, const Expected& expected, DType problem) {
  std::vector<OutputComparison> results;
  for (const auto& [name, exact] : expected) {
    const auto found = actual.find(name);
    results.push_back(found == actual.end()
                          ? OutputComparison{.tensor = name, .fault = "it is missing"}
                          : compare(name, found->second, exact, tolerance(problem, found->second.dtype())));
  }
  return results;
}

std::string faults_of(const std::vector<OutputComparison>& outputs) {
  std::vector<std::string> faults;
  for (const OutputComparison& output : outputs) {
    if (!output.fault.empty()) faults.push_back(output.tensor + ": " + output.fault);
  }
  return join(faults, ". ");
}

}  // namespace tw::runtime
