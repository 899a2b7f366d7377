// Reads the files that `--cases` names.
#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <sstream>

#include "runtime/cli/tuning_commands.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"
#include "runtime/tune/expand.h"

namespace tw::cli {
namespace {

using runtime::bad_input;

/// Returns no kernel for a line that holds nothing.
Selected read_line(const Kernels& kernels, const std::string& line, const std::filesystem::path& file) {
  Selected one;
  std::istringstream words(line);
  for (std::string word; words >> std::quoted(word) && !word.starts_with('#');) {
    const std::size_t equals = word.find('=');
    if (one.kernel == nullptr) {
      one.kernel = &find_kernel(kernels, word);
    } else if (word.starts_with('+')) {
      one.request.with.insert(word.substr(1));
    } else if (word.starts_with('@')) {
      one.inputs = file.parent_path() / word.substr(1);
    } else if (equals == 0 || equals == std::string::npos) {
      bad_input("expected NAME=VALUE, +TENSOR or @FILE, but got '", word, "'");
    } else if (!one.request.values.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      bad_input(word.substr(0, equals), " is set twice");
    }
  }
  if (one.kernel == nullptr) return one;
  for (const Request& request : tuning::expand(*one.kernel, one.request).requests) resolve(*one.kernel, request);
  return one;
}

std::vector<Selected> read_cases(const Kernels& kernels, const std::string& file) {
  std::string text = runtime::read_file(file);
  if (text.find('\0') != std::string::npos) bad_input(file, " is UTF-16 or binary; save it as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::vector<Selected> cases;
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      if (Selected one = read_line(kernels, line, file); one.kernel != nullptr) cases.push_back(std::move(one));
    } catch (const Error& error) {
      bad_input(file, ":", number, ": ", error.what());
    }
  }
  return cases;
}

}  // namespace

std::vector<Selected> select_cases(const Kernels& kernels, const Selection& selection, const Request& request) {
  std::vector<Selected> cases;
  for (const std::string& name : selection.kernels) cases.push_back({&find_kernel(kernels, name)});
  if (!selection.cases.empty()) {
    cases = read_cases(kernels, selection.cases);
    const auto unwanted = [&](const Selected& one) {
      return std::ranges::count(selection.kernels, one.kernel->name) == 0;
    };
    if (!selection.kernels.empty()) std::erase_if(cases, unwanted);
    if (cases.empty()) {
      bad_input(selection.cases, " holds no case", selection.kernels.empty() ? "" : " of ",
                join(selection.kernels, ", "));
    }
  } else if (cases.empty()) {
    for (const Kernel& kernel : kernels) cases.push_back({&kernel});
  }

  std::vector<std::string> names;
  for (const Selected& one : cases) {
    if (std::ranges::count(names, one.kernel->name) == 0) names.push_back(one.kernel->name);
  }
  const std::vector<Request> shares = split_request(kernels, names, request);
  for (Selected& one : cases) {
    const Request& share = shares[std::ranges::find(names, one.kernel->name) - names.begin()];
    for (const auto& [name, value] : share.values) one.request.values[name] = value;
    one.request.with.insert(share.with.begin(), share.with.end());
  }
  return cases;
}

}  // namespace tw::cli
