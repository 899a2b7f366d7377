#include "runtime/call/expand.h"

#include <algorithm>

#include "dsl/base/text.h"
#include "runtime/support/errors.h"
#include "runtime/support/parse.h"

namespace tw::runtime {
namespace {

constexpr std::size_t most_requests = 10'000;

int whole_number(const std::string& name, const std::string& text) {
  if (const auto value = parse_number<int>(text)) return *value;
  bad_input(name, " must be a whole number of 32 bits, not '", text, "'");
}

std::vector<std::string> values_of(const std::string& name, const std::string& text) {
  std::vector<std::string> values;
  const auto add = [&](const std::string& value) {
    // "8,192" is more likely one number than the lengths 8 and 192, but only "1,024" shows it.
    if (value.size() > 1 && value[0] == '0' && std::isdigit(static_cast<unsigned char>(value[1])) != 0) {
      bad_input(name, "=", text, ": a comma separates values, not thousands");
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
      bad_input(name, "=", item, ": a range must rise, from 1 or more");
    }
    for (std::int64_t value = first; value < last; value *= 2) add(std::to_string(value));
    add(std::to_string(last));
  }
  return values;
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
        bad_input("the lists give more than ", most_requests, " combinations");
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
      if (++steps > followers.size()) bad_input(name, "=", followers.at(name), ": the names go in a circle");
    }
    for (Request& one : expansion.requests)
      one.values[name] = one.values.contains(leader) ? one.values.at(leader) : leader;
  }
  return expansion;
}

}  // namespace tw::runtime
