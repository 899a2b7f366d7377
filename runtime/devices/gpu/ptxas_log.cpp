#include "runtime/devices/gpu/ptxas_log.h"

#include <algorithm>
#include <sstream>

#include "runtime/support/parse.h"

namespace tw::runtime {
namespace {

/// The word that `before` and `after` enclose; empty where there is none.
std::string between(const std::string& line, std::string_view before, std::string_view after) {
  const std::size_t end = line.rfind(after);
  const std::size_t begin = end == 0 || end == std::string::npos ? std::string::npos : line.rfind(before, end - 1);
  return begin == std::string::npos ? "" : line.substr(begin + before.size(), end - begin - before.size());
}

std::optional<int> figure(const std::string& line, std::string_view unit) {
  return parse_number<int>(between(line, " ", unit));
}

}  // namespace

std::map<std::string, EntryUsage> read_ptxas_log(const std::string& log) {
  std::map<std::string, EntryUsage> entries;
  std::vector<std::string> notes;  // They may come before any entry's figures, or among another's.
  std::string entry;
  bool own_properties = true;  // Not those of a function that the entry calls.
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(": ");
    const std::string text = colon == std::string::npos ? line : line.substr(colon + 2);
    if (text.starts_with("(C") || line.substr(0, colon).find("warning") != std::string::npos) {
      notes.push_back(text);
    } else if (text.starts_with("Compiling entry function '")) {
      entry = between(text, "function '", "' for");
      entries.try_emplace(entry);
      own_properties = true;
    } else if (text.starts_with("Function properties for ")) {
      own_properties = text.ends_with(" " + entry);
    } else if (!entry.empty() && text.starts_with("Used ")) {
      entries[entry].registers = figure(text, " registers");
    } else if (const auto stack = figure(line, " bytes stack frame"); stack && own_properties && !entry.empty()) {
      entries[entry].stack_bytes = *stack;
      entries[entry].spilled_bytes = figure(line, " bytes spill stores").value_or(0);
    }
  }
  for (const std::string& note : notes) {
    const auto is_named = [&](const auto& one) { return note.find("'" + one.first + "'") != std::string::npos; };
    const bool for_all = std::ranges::none_of(entries, is_named);
    for (auto& one : entries) {
      if (for_all || is_named(one)) one.second.notes.push_back(note);
    }
  }
  return entries;
}

}  // namespace tw::runtime
