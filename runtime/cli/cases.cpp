// Reads the files that `--cases` names.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <sstream>
#include <utility>

#include "runtime/call/expand.h"
#include "runtime/cli/tuning_commands.h"
#include "runtime/support/errors.h"
#include "runtime/support/files.h"

namespace tw::cli {
namespace {

using runtime::bad_input;

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view no_break_space = "\xc2\xa0";

/// Takes text up to and with its closing quote off `rest`. A backslash stands for the character after it.
std::string take_quoted(std::string_view& rest) {
  std::string text;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == '"') {
      rest.remove_prefix(at + 1);
      return text;
    }
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    text += rest[at];
  }
  bad_input("a quote is not closed: ", rest);
}

/// The words before any comment. As in a shell, double quotes may stand around any part of a word.
std::vector<std::string> words_of(std::string_view rest) {
  std::vector<std::string> words;
  for (bool in_word = false; !rest.empty() && (in_word || rest.front() != '#');) {
    const bool wide_space = rest.starts_with(no_break_space);
    if (wide_space || std::isspace(static_cast<unsigned char>(rest.front())) != 0) {
      rest.remove_prefix(wide_space ? no_break_space.size() : 1);
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (rest.front() == '"') {
      words.back() += take_quoted(rest);
    } else {
      words.back() += rest.front();
      rest.remove_prefix(1);
    }
  }
  return words;
}

/// Such marks are text, as in a file's name, but one that starts a word or a value was meant to quote it.
void refuse_other_quotes(std::string_view word) {
  const std::size_t value = word.starts_with('@') || word.starts_with('+') ? 1 : word.find('=') + 1;
  for (const std::string_view mark : {"'", "‘", "“", "”", "„"}) {
    if (word.starts_with(mark) || word.substr(value).starts_with(mark)) {
      bad_input("only straight double quotes (\") quote a word, but got ", word);
    }
  }
}

/// Returns no kernel for a line that holds nothing.
Selected read_line(const Kernels& kernels, std::string_view line, const std::filesystem::path& file) {
  Selected one;
  for (const std::string& word : words_of(line)) {
    refuse_other_quotes(word);
    const std::size_t equals = word.find('=');
    if (one.kernel == nullptr) {
      one.kernel = &find_kernel(kernels, word);
    } else if (word.starts_with('+') && word.size() > 1) {
      one.request.with.insert(word.substr(1));
    } else if (word.starts_with('@') && word.size() > 1) {
      if (!one.inputs.empty()) bad_input("a case takes one file of inputs, but got a second: ", word);
      one.inputs = file.parent_path() / word.substr(1);
    } else if (equals == 0 || equals == std::string::npos) {
      bad_input("expected NAME=VALUE, +TENSOR or @FILE, but got '", word, "'");
    } else if (!one.request.values.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      bad_input(word.substr(0, equals), " is set twice");
    }
  }
  if (one.kernel == nullptr) return one;
  for (const Request& request : runtime::expand(*one.kernel, one.request).requests) resolve(*one.kernel, request);
  return one;
}

std::vector<Selected> read_cases(const Kernels& kernels, const std::string& file) {
  std::string text = runtime::read_file(file);
  if (text.find('\0') != std::string::npos) bad_input(file, " is UTF-16 or binary; save it as UTF-8");
  for (std::size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  std::vector<Selected> cases;
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());  // Files may have been joined.
    if (line.ends_with('\r')) line.pop_back();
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
