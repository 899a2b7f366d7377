#include <iostream>
#include <tuple>

#include "runtime/cli/tuning_commands.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw::cli {
namespace {

namespace fs = std::filesystem;
using Records = std::vector<TuningRecord>;

/// Joins records as a store does: of two for the same case, settings and content, the later stays.
Records merged(const Records& earlier, const Records& later) {
  std::map<std::tuple<TuningCase, Settings, std::string>, TuningRecord> latest;
  for (const Records* records : {&earlier, &later}) {
    for (const TuningRecord& record : *records) {
      TuningRecord& kept = latest[{record.conditions, record.trial.settings, record.trial.content}];
      if (record.trial.date >= kept.trial.date) kept = record;
    }
  }
  Records all;
  for (const auto& [key, record] : latest) all.push_back(record);
  return all;
}

Records added_to(const fs::path& file, const Records& records) {
  std::error_code ignored;
  return merged(exists(file, ignored) && !is_empty(file, ignored) ? read_records(file) : Records(), records);
}

void ship(const Records& records, const fs::path& directory, const Kernels& kernels) {
  std::map<fs::path, Records> files;
  for (const Kernel& kernel : kernels) {
    if (best_records(kernel, records).empty()) continue;
    const fs::path file = directory / kernel.name / "tuned.json";
    files[file] = best_records(kernel, added_to(file, records));
  }
  if (files.empty()) runtime::bad_input("the results hold no finalist of any of this program's kernels");
  for (const auto& [file, best] : files) {
    create_directories(file.parent_path());
    runtime::write_file(file, records_to_json(best));
    std::cout << best.size() << " results in " << file.string() << '\n';
  }
}

}  // namespace

int execute(const MergeCommand& command, const Kernels& kernels) {
  Records records;
  for (const std::string& input : command.inputs) records = merged(records, read_records(input));
  const fs::path own = TuningStore::default_file();
  if (command.inputs.empty()) records = added_to(own, {});

  if (!command.ship.empty()) {
    ship(records, command.ship, kernels);
    return 0;
  }
  if (command.output == "-" || command.output == "/dev/stdout" || (command.output.empty() && command.inputs.empty())) {
    std::cout << records_to_json(records);
    return 0;
  }
  const fs::path output = command.output.empty() ? own : fs::path(command.output);
  if (output.extension() == ".json") {
    runtime::write_file(output, records_to_json(added_to(output, records)));
  } else {
    TuningStore(output).add(records);
  }
  std::cout << "merged " << records.size() << " results into " << output.string() << '\n';
  return 0;
}

}  // namespace tw::cli
