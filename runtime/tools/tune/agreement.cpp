#include "runtime/tools/tune/agreement.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "dsl/base/text.h"
#include "runtime/support/parallel.h"

namespace tw::tuning {
namespace {

constexpr std::int64_t stretch_elements = 4096;
constexpr std::int64_t fetch_elements = 4096 * stretch_elements;

struct Stretch {
  double error = 0;  // Sums of squares.
  double norm = 0;
  bool finite_alike = true;
};

Stretch measure(const HostTensor& actual, const HostTensor& expected, std::int64_t begin, std::int64_t end,
                bool nan_in_both) {
  Stretch stretch;
  for (std::int64_t i = begin; i < end; ++i) {
    const double a = actual.get(i);
    const double b = expected.get(i);
    if (std::isfinite(a) && std::isfinite(b)) {
      stretch.error += (a - b) * (a - b);
      stretch.norm += b * b;
    } else if (a != b && !(nan_in_both && std::isnan(a) && std::isnan(b))) {
      stretch.finite_alike = false;
    }
  }
  return stretch;
}

}  // namespace

std::string disagreement(const runtime::Device& device, const TensorType& type, const std::byte* actual,
                         const std::byte* expected, Agreement allowed) {
  const std::int64_t total = element_count(type.shape);
  const int size = size_of(type.dtype);
  HostTensor ours(type.dtype, {std::min(total, fetch_elements)});
  HostTensor theirs = ours;
  std::vector<Stretch> stretches((total + stretch_elements - 1) / stretch_elements);
  for (std::int64_t first = 0; first < total; first += fetch_elements) {
    const std::int64_t count = std::min(fetch_elements, total - first);
    device.download(ours.bytes().first(count * size), actual + first * size);
    device.download(theirs.bytes().first(count * size), expected + first * size);
    runtime::parallel_for((count + stretch_elements - 1) / stretch_elements, [&](std::int64_t index) {
      const std::int64_t begin = index * stretch_elements;
      stretches[first / stretch_elements + index] =
          measure(ours, theirs, begin, std::min(begin + stretch_elements, count), allowed.nan_in_both);
    });
  }
  // Values that cancel to nearly nothing are held to the error of the tensor's usual ones.
  double usual_norm = 0;
  for (const Stretch& stretch : stretches) usual_norm += stretch.norm / static_cast<double>(stretches.size());
  for (std::int64_t index = 0; index < std::ssize(stretches); ++index) {
    const Stretch& stretch = stretches[index];
    const double error = stretch.error == 0 ? 0 : std::sqrt(stretch.error / std::max(stretch.norm, usual_norm));
    if (stretch.finite_alike && error <= allowed.tolerance) continue;
    return concat(stretch.finite_alike ? concat("differs by ", error) : "has a NaN or an unmatched infinity",
                  " in elements ", index * stretch_elements, " to ",
                  std::min((index + 1) * stretch_elements, total) - 1);
  }
  return {};
}

}  // namespace tw::tuning
