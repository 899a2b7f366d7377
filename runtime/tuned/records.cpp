#include "runtime/tuned/records.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <ctime>
#include <iomanip>
#include <tuple>

#include "dsl/base/text.h"
#include "dsl/ir/op_list.h"
#include "runtime/support/digest.h"
#include "runtime/support/errors.h"

namespace tw {

bool TuningCase::operator<(const TuningCase& other) const {
  const auto fields = [](const TuningCase& c) {
    return std::tie(c.kernel, c.gpu, c.arch, c.variant, c.extents, c.inputs, c.compiler);
  };
  return fields(*this) < fields(other);
}

std::string_view name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::Finalist: return "finalist";
    case Outcome::Timed: return "timed";
    case Outcome::Wrong: return "wrong";
    case Outcome::Failed: return "failed";
    case Outcome::Refused: return "refused";
    case Outcome::Duplicate: return "duplicate";
    case Outcome::Estimated: return "estimated";
    case Outcome::Skipped: return "skipped";
  }
  runtime::bad_input("there is no outcome ", static_cast<int>(outcome));
}

namespace tuning {
namespace {

std::string date_of(std::time_t seconds, std::int64_t milliseconds) {
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  return concat(std::put_time(&utc, "%Y-%m-%dT%H:%M:%S."), std::setw(3), std::setfill('0'), milliseconds, "Z");
}

}  // namespace

Extents bucket_of(Extents extents) {
  for (auto& [name, extent] : extents) {
    extent = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::max<std::int64_t>(extent, 1))));
  }
  return extents;
}

std::string content_of(const ir::Program& program) {
  return runtime::digest(ir::to_text(program, /*with_locations=*/false)).substr(0, 16);
}

std::optional<Outcome> parse_measured_outcome(std::string_view name) {
  for (const Outcome outcome : {Outcome::Finalist, Outcome::Timed, Outcome::Wrong, Outcome::Failed}) {
    if (name_of(outcome) == name) return outcome;
  }
  return std::nullopt;
}

std::string current_date() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
  return date_of(milliseconds / 1000, milliseconds % 1000);
}

std::optional<std::string> parse_date(const std::string& text) {
  std::tm fields{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) rest = strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
  if (rest == nullptr) return std::nullopt;
  std::int64_t milliseconds = 0;
  if (*rest == '.') {
    for (int weight = 100; *++rest >= '0' && *rest <= '9'; weight /= 10) milliseconds += (*rest - '0') * weight;
  }
  std::tm zone{};
  rest = strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return date_of(timegm(&fields) - zone.tm_gmtoff, milliseconds);
}

}  // namespace tuning
}  // namespace tw
