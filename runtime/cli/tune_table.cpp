// What `tune` prints for one case.
#include <algorithm>
#include <iomanip>

#include "dsl/base/text.h"
#include "runtime/call/describe.h"
#include "runtime/cli/tuning_commands.h"
#include "runtime/tuned/records.h"

namespace tw::cli {
namespace {

using runtime::describe;

constexpr int most_reasons = 3;

std::string fixed(double value, int decimals) { return concat(std::fixed, std::setprecision(decimals), value); }

std::string counts(const TuneReport& report) {
  std::vector<std::string> parts;
  const auto add = [&](int count, std::string_view what) {
    if (count > 0) parts.push_back(concat(count, " ", what));
  };
  using enum Outcome;
  add(report.count(Finalist) + report.count(Timed), "timed");
  for (const Outcome outcome : {Estimated, Wrong, Failed, Refused, Duplicate, Skipped}) {
    add(report.count(outcome), name_of(outcome));
  }
  return concat("  ", report.trials.size(), " candidates: ", join(parts, ", "),
                report.resumed > 0 ? concat(" (", report.resumed, " from the store)") : "", "; ",
                fixed(report.seconds, 1), " s\n");
}

std::string table(const TuneReport& report, int rows) {
  std::string text;
  for (const Trial& trial : report.trials) {
    if ((!tuning::has_time(trial.outcome) && trial.outcome != Outcome::Estimated) || rows-- <= 0) break;
    text += concat(&trial == report.winner() ? "  *" : "   ", std::setw(11), fixed(trial.microseconds, 2));
    if (!report.estimated) {
      const auto figure = [&](int value) { return trial.registers > 0 ? concat(value) : "-"; };  // Only ptxas tells.
      text += concat(std::setw(8), trial.samples > 1 ? fixed(100 * trial.spread, 1) + "%" : "-", std::setw(6),
                     figure(trial.registers), std::setw(7), figure(trial.local_bytes));
    }
    text += concat("  ", describe(trial.settings), "\n");
  }
  if (text.empty()) return text;
  return (report.estimated ? "  estimated us  configuration\n"
                           : "            us  spread  regs  stack  configuration\n") +
         text;
}

/// Wrong and failed candidates are always named. Refusals are counted by reason, unless `verbose`.
std::string rejections(const TuneReport& report, bool verbose) {
  std::string text;
  std::map<std::string, int> refusals;
  for (const Trial& trial : report.trials) {
    if (trial.outcome == Outcome::Refused && !verbose) {
      ++refusals[trial.note];
    } else if (!trial.note.empty() && (verbose || trial.outcome != Outcome::Duplicate)) {
      text += concat("  ", name_of(trial.outcome), ": ", describe(trial.settings), ": ", trial.note, "\n");
    }
  }
  std::vector<std::pair<std::string, int>> commonest(refusals.begin(), refusals.end());
  std::ranges::sort(commonest, {}, [](const auto& refusal) { return std::pair(-refusal.second, refusal.first); });
  int rest = 0;
  for (int i = 0; i < std::ssize(commonest); ++i) {
    if (i < most_reasons) text += concat("  refused ", commonest[i].second, ": ", commonest[i].first, "\n");
    if (i >= most_reasons) rest += commonest[i].second;
  }
  return rest == 0 ? text : concat(text, "  refused ", rest, " more; --verbose gives each with its reason\n");
}

}  // namespace

std::string format_report(const TuneReport& report, int top, bool verbose) {
  const TuningCase& conditions = report.conditions;
  return concat(report.title, "\n  ", name_of(conditions.arch),
                report.estimated
                    ? ", ESTIMATED, not measured: from the bytes, arithmetic and waves of blocks on an H100"
                    : " on " + conditions.gpu,
                "\n", counts(report), table(report, verbose ? static_cast<int>(report.trials.size()) : top),
                rejections(report, verbose), report.checks.empty() ? "" : concat("  checked ", report.checks, "\n"));
}

}  // namespace tw::cli
