#include <algorithm>
#include <iostream>
#include <iterator>
#include <set>

#include "runtime/cli/tuning_commands.h"
#include "runtime/support/directory_lock.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw::cli {
namespace {

namespace fs = std::filesystem;
using Records = std::vector<TuningRecord>;

/// Joins records as a store does: of two for the same case, settings and content, the later stays.
Records merged(Records earlier, const Records& later = {}) {
  earlier.insert(earlier.end(), later.begin(), later.end());
  std::map<TuningCase, std::map<std::pair<Settings, std::string>, Trial>> latest;
  for (auto& [conditions, trial] : earlier) {
    Trial& kept = latest[conditions][{trial.settings, trial.content}];
    if (trial.date >= kept.date) kept = std::move(trial);
  }
  Records all;
  for (auto& [conditions, trials] : latest) {
    for (auto& [key, trial] : trials) all.push_back({conditions, std::move(trial)});
  }
  return all;
}

Records held_in(const fs::path& file) {
  std::error_code ignored;
  return exists(file, ignored) && !is_other(file, ignored) ? read_records(file) : Records();
}

/// Replaces a dump's records with what `change` makes of them, while other merges wait. Returns how many it now has.
std::size_t update_dump(const fs::path& file, const std::function<Records(Records)>& change) {
  const runtime::DirectoryLock lock(weakly_canonical(absolute(file)).parent_path(),
                                    runtime::DirectoryLock::Mode::Write);
  Records records = change(held_in(file));
  const std::size_t count = records.size();
  runtime::write_file(file, records_to_json(std::move(records)));
  return count;
}

/// DIR/KERNEL, unless that does not exist and the kernel's source is in DIR/OPERATOR/KERNEL.
fs::path folder_of(const Kernel& kernel, const fs::path& directory) {
  std::error_code ignored;
  if (exists(directory / kernel.name, ignored)) return directory / kernel.name;
  std::set<std::string> found;
  for (const fs::path& group : fs::directory_iterator(directory, ignored)) {
    if (exists(group / kernel.name / "kernel.cpp", ignored)) found.insert(group / kernel.name);
  }
  if (found.size() > 1) runtime::bad_input(kernel.name, " has more than one folder: ", join(found, " and "));
  return found.empty() ? directory / kernel.name : fs::path(*found.begin());
}

void ship(const Records& records, const fs::path& directory, const Kernels& kernels) {
  std::map<fs::path, const Kernel*> files;
  for (const Kernel& kernel : kernels) {
    if (best_records(kernel, records).empty()) continue;
    const fs::path file = folder_of(kernel, directory) / "tuned.json";
    held_in(file);  // A damaged file stops the command before any other is changed.
    files[file] = &kernel;
  }
  if (files.empty()) runtime::bad_input("the results hold no finalist of any of this program's kernels");
  for (const auto& [file, kernel] : files) {
    create_directories(file.parent_path());
    const auto keep_best = [&records, kernel = kernel](Records held) {
      return best_records(*kernel, merged(std::move(held), records));
    };
    std::cout << update_dump(file, keep_best) << " results in " << file.string() << '\n';
  }
}

}  // namespace

int execute(const MergeCommand& command, const Kernels& kernels) {
  const fs::path own = TuningStore::default_file();
  Records records = command.inputs.empty() ? held_in(own) : Records();
  for (const std::string& input : command.inputs) {
    Records read = read_records(input);
    if (read.empty()) std::cerr << "note: " << input << " holds no results\n";
    std::ranges::move(read, std::back_inserter(records));
  }
  records = merged(std::move(records));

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
    update_dump(output, [&](Records held) { return merged(std::move(held), records); });
  } else {
    TuningStore(output).add(records);
  }
  std::cout << "merged " << records.size() << " results into " << output.string() << '\n';
  return 0;
}

}  // namespace tw::cli
