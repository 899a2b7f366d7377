#include "runtime/tuned/lookup.h"

#include <algorithm>
#include <array>
#include <bit>
#include <iostream>
#include <mutex>
#include <tuple>

#include "dsl/base/parts.h"
#include "dsl/base/text.h"
#include "lowering/compile.h"
#include "runtime/tuned/records.h"
#include "tilewright/error.h"

namespace tw {
namespace tuning {
namespace {

using Records = std::vector<TuningRecord>;
using Buckets = std::map<Extents, runtime::TunedBucket>;

/// Whether the kernel still traces to what was measured.
bool is_current(const Kernel& kernel, const TuningRecord& record, const Target& target) {
  try {
    return content_of(*kernel.trace(record.conditions.variant, record.trial.settings, target)) == record.trial.content;
  } catch (const Error&) {
    return false;
  }
}

/// The finalists, case by case, the latest case first and the fastest first within it.
Records latest_first(Records records) {
  std::erase_if(records, [](const TuningRecord& record) { return record.trial.outcome != Outcome::Finalist; });
  std::map<TuningCase, std::string> dates;
  for (const auto& [conditions, trial] : records) dates[conditions] = std::max(dates[conditions], trial.date);
  std::ranges::sort(records, [&](const TuningRecord& a, const TuningRecord& b) {
    return std::tie(dates[b.conditions], a.conditions, a.trial.microseconds, a.trial.settings) <
           std::tie(dates[a.conditions], b.conditions, b.trial.microseconds, b.trial.settings);
  });
  return records;
}

std::vector<std::int64_t> in_kernel_order(const Kernel& kernel, const Extents& extents) {
  std::vector<std::int64_t> ordered;
  for (const ExtentInfo& extent : kernel.extents) {
    ordered.push_back(extent.dynamic && extents.contains(extent.name) ? extents.at(extent.name) : 0);
  }
  return ordered;
}

void offer(Buckets& buckets, const Kernel& kernel, const Extents& extents, const Settings& settings) {
  buckets.emplace(bucket_of(extents), runtime::TunedBucket{in_kernel_order(kernel, extents), settings});
}

std::vector<runtime::TunedBucket> values_of(const Buckets& buckets) {
  std::vector<runtime::TunedBucket> values;
  for (const auto& [bucket, choice] : buckets) values.push_back(choice);
  return values;
}

void offer_starting_choices(Buckets& buckets, const Kernel& kernel, const Variant& variant, const Target& target,
                            const std::string& gpu_model, const Records& records) {
  std::multimap<std::array<bool, 3>, TuningRecord> closest_first;
  for (const TuningRecord& record : latest_first(records)) {
    const TuningCase& c = record.conditions;
    if (c.kernel != kernel.name || c.arch != target.arch || c.variant.extents != variant.extents) continue;
    if (size_of(c.variant.dtype) != size_of(variant.dtype)) continue;
    closest_first.insert({{c.variant.present != variant.present, c.variant != variant, c.gpu != gpu_model}, record});
  }
  if (closest_first.empty()) return;
  const Settings untuned = kernel.default_settings(variant, target);
  const std::vector<Part> parts = split_into_parts(kernel.space(variant, target), untuned);
  const std::set<std::string> present = closest_first.begin()->second.conditions.variant.present;
  for (const auto& [distance, record] : closest_first) {
    if (record.conditions.variant.present != present) continue;  // Other tensors may mean other dynamic extents.
    Settings settings = untuned;                                 // The kernel may have gained or lost a parameter.
    for (const auto& [name, value] : record.trial.settings) {
      if (settings.contains(name)) settings[name] = value;
    }
    const auto allows = [&](const Part& part) { return part.agree(settings, untuned) || part.allows(settings); };
    if (std::ranges::all_of(parts, allows) ||
        (record.conditions.variant == variant && is_current(kernel, record, target))) {
      offer(buckets, kernel, record.conditions.extents, settings);
    }
  }
}

}  // namespace

Records shipped_records(const Kernel& kernel) {
  return kernel.tuned.empty() ? Records() : records_from_json(kernel.tuned, concat("those shipped with ", kernel.name));
}

std::vector<runtime::TunedBucket> choose_buckets(const Kernel& kernel, const Variant& variant, const Target& target,
                                                 const std::string& gpu_model, const Records& stored) {
  Buckets buckets;
  std::string model = gpu_model;
  for (const TuningRecord& record : latest_first(stored)) {
    const TuningCase& c = record.conditions;
    if (c.kernel != kernel.name || c.variant != variant || c.arch != target.arch) continue;
    if (c.compiler != lowering::compiler_version() || (!model.empty() && c.gpu != model)) continue;
    if (buckets.contains(bucket_of(c.extents)) || !is_current(kernel, record, target)) continue;
    model = c.gpu;
    offer(buckets, kernel, c.extents, record.trial.settings);
  }
  offer_starting_choices(buckets, kernel, variant, target, model, shipped_records(kernel));
  return values_of(buckets);
}

std::vector<Settings> earlier_choices(const Kernel& kernel, const TuningCase& conditions, const Target& target,
                                      const Records& stored) {
  std::vector<Settings> choices;
  for (const Records& records : {stored, shipped_records(kernel)}) {
    Buckets found;
    offer_starting_choices(found, kernel, conditions.variant, target, conditions.gpu, records);
    if (found.empty()) continue;
    const auto buckets = values_of(found);
    choices.push_back(buckets[runtime::nearest_bucket(buckets, in_kernel_order(kernel, conditions.extents))].settings);
  }
  return choices;
}

Records default_records(const Kernel& kernel) {
  const auto file = TuningStore::default_file();
  std::error_code ignored;
  return exists(file, ignored) ? TuningStore(file, TuningStore::Mode::Read).records(kernel.name) : Records();
}

}  // namespace tuning

std::vector<TuningRecord> best_records(const Kernel& kernel, const std::vector<TuningRecord>& records) {
  constexpr std::size_t kept = 2;
  std::map<std::tuple<std::string, Arch, Variant, tuning::Extents>, std::vector<TuningRecord>> buckets;
  for (const TuningRecord& record : tuning::latest_first(records)) {
    const TuningCase& c = record.conditions;
    if (c.kernel != kernel.name) continue;
    auto& finalists = buckets[{c.gpu, c.arch, c.variant, tuning::bucket_of(c.extents)}];
    if (finalists.empty() || finalists.front().conditions == c) finalists.push_back(record);
  }
  std::vector<TuningRecord> best;
  for (auto& [bucket, finalists] : buckets) {
    // Times of a kernel that has since been edited cannot compete with those of the last sweep.
    const std::string last = std::ranges::max(finalists, {}, [](const auto& r) { return r.trial.date; }).trial.date;
    std::erase_if(finalists, [&](const TuningRecord& record) {
      return record.trial.date != last && !tuning::is_current(kernel, record, Target::of(record.conditions.arch));
    });
    best.insert(best.end(), finalists.begin(), finalists.begin() + std::min(kept, finalists.size()));
  }
  return best;
}

namespace runtime {

std::vector<TunedBucket> tuned_buckets(const Kernel& kernel, const Variant& variant, const Target& target,
                                       const std::string& gpu_model) {
  std::vector<TuningRecord> stored;
  try {
    stored = tuning::default_records(kernel);
  } catch (const Error& error) {
    // A kernel can run without the store, and a training job should not die of it.
    static std::once_flag warned;
    std::call_once(warned, [&] { std::cerr << "warning: going on without stored results: " << error.what() << '\n'; });
  }
  return tuning::choose_buckets(kernel, variant, target, gpu_model, stored);
}

std::size_t nearest_bucket(std::span<const TunedBucket> buckets, std::span<const std::int64_t> extents) {
  const auto doublings = [](std::int64_t extent) {
    return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(extent, 1) - 1)));
  };
  const auto distance = [&](const TunedBucket& bucket) {
    int sum = 0;
    for (std::size_t i = 0; i < extents.size(); ++i) {
      sum += std::abs(doublings(extents[i]) - doublings(bucket.extents[i]));
    }
    return sum;
  };
  return std::ranges::min_element(buckets, {}, distance) - buckets.begin();
}

}  // namespace runtime
}  // namespace tw
