#include "runtime/tools/tune/expand.h"

#include <algorithm>
#include <functional>
#include <set>

#include "dsl/base/text.h"
#include "runtime/support/errors.h"
#include "runtime/support/parse.h"
#include "tilewright/space.h"

namespace tw::tuning {
namespace {

constexpr std::size_t most_requests = 10'000;

int whole_number(const std::string& name, const std::string& text) {
  if (const auto value = runtime::parse_number<int>(text)) return *value;
  runtime::bad_input(name, " must be a whole number of 32 bits, not '", text, "'");
}

std::vector<std::string> values_of(const std::string& name, const std::string& text) {
  std::vector<std::string> values;
  const auto add = [&](const std::string& value) {
    // "8,192" is more likely one number than the lengths 8 and 192, but only "1,024" shows it.
    if (value.size() > 1 && value[0] == '0' && std::isdigit(static_cast<unsigned char>(value[1])) != 0) {
      runtime::bad_input(name, "=", text, ": a comma separates values, not thousands");
    }
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  };
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::string item = text.substr(begin, text.find(',', begin) - begin);
    begin += item.size() + 1;
    const std::size_t dots = item.find("..");
    if (dots == std::string::npos) {
      add(item);
      continue;
    }
    const int first = whole_number(name, item.substr(0, dots));
    const int last = whole_number(name, item.substr(dots + 2));
    if (first < 1 || last < first) {
      runtime::bad_input(name, "=", item, ": a range must rise, from 1 or more");
    }
    for (std::int64_t value = first; value < last; value *= 2) add(std::to_string(value));
    add(std::to_string(last));
  }
  return values;
}

/// Keeps the first of each configuration, in their order.
void drop_repeats(std::vector<Candidate>& space) {
  std::vector<Candidate> distinct;
  distinct.reserve(space.size());  // `seen` points into it.
  std::set<std::reference_wrapper<const Settings>, std::less<Settings>> seen;
  for (Candidate& candidate : space) {
    if (!seen.insert(distinct.emplace_back(std::move(candidate)).settings).second) distinct.pop_back();
  }
  space = std::move(distinct);
}

/// A value that the space lacks is tried with each valid choice of the other parameters.
std::vector<Candidate> held_to(const std::vector<Candidate>& space, const std::string& name,
                               const std::vector<int>& values) {
  std::map<int, std::vector<const Candidate*>> by_value;
  for (const Candidate& candidate : space) by_value[candidate.settings.at(name)].push_back(&candidate);
  std::vector<Candidate> others;
  if (!std::ranges::all_of(values, [&](int value) { return by_value.contains(value); })) {
    for (const Candidate& candidate : space) {
      if (candidate.refusal.empty()) others.emplace_back(candidate).settings[name] = 0;
    }
    drop_repeats(others);
  }
  std::size_t count = 0;
  for (const int value : values) count += by_value.contains(value) ? by_value[value].size() : others.size();
  if (count > space.size()) detail::check_space_size(count);

  std::vector<Candidate> held;
  for (const int value : values) {
    if (by_value.contains(value)) {
      for (const Candidate* candidate : by_value[value]) held.push_back(*candidate);
    } else {
      for (const Candidate& other : others) held.emplace_back(other).settings[name] = value;
    }
  }
  return held;
}

}  // namespace

Expansion expand(const Kernel& kernel, const Request& request) {
  Expansion expansion{.requests = {{.with = request.with}}};
  std::map<std::string, std::string> followers;
  for (const auto& [name, text] : request.values) {
    if (std::ranges::count(kernel.parameters, name) != 0) {
      for (const std::string& value : values_of(name, text)) expansion.pins[name].push_back(whole_number(name, value));
    } else if (request.values.contains(text)) {
      followers[name] = text;
    } else {
      const std::vector<std::string> values = values_of(name, text);
      if (expansion.requests.size() * values.size() > most_requests) {
        runtime::bad_input("the lists give more than ", most_requests, " combinations");
      }
      std::vector<Request> product;
      for (const Request& earlier : expansion.requests) {
        for (const std::string& value : values) product.emplace_back(earlier).values[name] = value;
      }
      expansion.requests = std::move(product);
    }
  }
  for (auto [name, leader] : followers) {
    for (std::size_t steps = 0; followers.contains(leader); leader = followers.at(leader)) {
      if (++steps > followers.size()) runtime::bad_input(name, "=", followers.at(name), ": the names go in a circle");
    }
    for (Request& one : expansion.requests)
      one.values[name] = one.values.contains(leader) ? one.values.at(leader) : leader;
  }
  return expansion;
}

std::vector<Candidate> pinned_space(const Kernel& kernel, const Variant& variant, const Target& target,
                                    const Pins& pins) {
  std::vector<Candidate> space = kernel.space(variant, target);
  // The default must be able to win, or tuning could make a kernel slower.
  const Settings untuned = kernel.default_settings(variant, target);
  if (std::ranges::count(space, untuned, &Candidate::settings) == 0) space.push_back({untuned});
  for (const auto& [name, values] : pins) space = held_to(space, name, values);
  drop_repeats(space);
  return space;
}

}  // namespace tw::tuning
