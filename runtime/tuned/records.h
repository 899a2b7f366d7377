// Small facts about tuning records that the store, the tuner and the lookup share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tilewright/tuning_store.h"

namespace tw::tuning {

using Extents = std::map<std::string, std::int64_t>;

/// Each extent rounded up to a power of two.
Extents bucket_of(Extents extents);

/// What `Trial::content` holds for this program.
std::string content_of(const ir::Program& program);

/// Whether the outcome was seen on a GPU, and so belongs in a store.
constexpr bool is_measured(Outcome outcome) { return outcome <= Outcome::Failed; }
constexpr bool has_time(Outcome outcome) { return outcome == Outcome::Finalist || outcome == Outcome::Timed; }
std::optional<Outcome> parse_measured_outcome(std::string_view name);

/// Now, in the form of `Trial::date`, which sorts as text.
std::string current_date();
/// Brings an ISO 8601 time into that form. Empty where it is none, or has no time zone.
std::optional<std::string> parse_date(const std::string& text);

// Maps and sets as JSON text, for the store's columns. Decoding throws `Error`.
std::string encode_numbers(const Extents& numbers);
Extents decode_numbers(const std::string& text);
std::string encode_names(const std::set<std::string>& names);
std::set<std::string> decode_names(const std::string& text);

}  // namespace tw::tuning
