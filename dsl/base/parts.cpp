#include "dsl/base/parts.h"

#include <algorithm>

namespace tw {

bool Part::agree(const Settings& a, const Settings& b) const {
  return std::ranges::all_of(parameters, [&](const std::string& parameter) {
    const auto in_a = a.find(parameter);
    const auto in_b = b.find(parameter);
    return in_a != a.end() && in_b != b.end() && in_a->second == in_b->second;
  });
}

bool Part::allows(const Settings& settings) const {
  return std::ranges::any_of(
      candidates, [&](const Candidate& one) { return one.refusal.empty() && agree(one.settings, settings); });
}

Settings Part::on_top_of(Settings base, const Settings& choice) const {
  for (const std::string& parameter : parameters) {
    if (const auto chosen = choice.find(parameter); chosen != choice.end()) base[parameter] = chosen->second;
  }
  return base;
}

std::vector<Part> split_into_parts(std::vector<Candidate> space, const Settings& untuned) {
  std::vector<Part> parts(1);
  for (Candidate& candidate : space) {
    auto part = std::ranges::find(parts, candidate.part, &Part::name);
    if (part == parts.end()) part = parts.insert(part, {.name = candidate.part});
    part->candidates.push_back(std::move(candidate));
  }
  for (const auto& [parameter, value] : untuned) {
    Part* innermost = &parts.front();
    for (Part& part : parts) {
      if (parameter.starts_with(part.name + ".") && part.name.size() > innermost->name.size()) innermost = &part;
    }
    innermost->parameters.push_back(parameter);
  }
  return parts;
}

Settings starting_point(const std::vector<Part>& parts, const Settings& untuned) {
  Settings start = untuned;
  for (const Part& part : parts) {
    if (part.candidates.empty() || part.allows(untuned)) continue;
    const auto allowed = std::ranges::find(part.candidates, "", &Candidate::refusal);
    start = part.on_top_of(start, (allowed == part.candidates.end() ? part.candidates.front() : *allowed).settings);
  }
  return start;
}

std::vector<Candidate> join_parts(std::vector<Part> parts, const Settings& untuned) {
  if (parts.size() == 1) return std::move(parts.front().candidates);
  const Settings start = starting_point(parts, untuned);
  std::vector<Candidate> space;
  for (const Part& part : parts) {
    for (const Candidate& candidate : part.candidates) {
      space.push_back({part.on_top_of(start, candidate.settings), candidate.refusal, part.name});
    }
  }
  return space;
}

}  // namespace tw
