// Runs the files of passes/. A case begins with `// CASE pass,pass arch: what it shows`, and holds a launch's body.
// After it, `// HAS text` lines must be found in the pass's output in order, and `// LACKS text` nowhere.
#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "lowering/compile.h"
#include "runtime/support/files.h"

namespace {

const std::filesystem::path folder = "tests/lowering/passes";

struct Case {
  std::string heading, body;
  std::vector<std::string> has, lacks;
};

std::vector<Case> cases_in(const std::filesystem::path& file) {
  std::vector<Case> cases;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    const std::string rest = line.substr(line.find(' ', 3) + 1);
    if (line.starts_with("// CASE ")) {
      cases.push_back({rest});
    } else if (line.starts_with("// HAS ")) {
      cases.back().has.push_back(rest);
    } else if (line.starts_with("// LACKS ")) {
      cases.back().lacks.push_back(rest);
    } else if (!cases.empty()) {
      cases.back().body += line + '\n';
    }
  }
  return cases;
}

void check_case(const Case& tested) {
  std::istringstream heading(tested.heading.substr(0, tested.heading.find(':')));
  std::string passes, arch;
  heading >> passes >> arch;
  const tw::lowering::Options options{tw::Target::of(tw::parse_arch(arch).value_or(tw::Arch::sm_90a)), true};
  std::string text = tw::runtime::read_file(folder / "frame.mlir.in");
  text.replace(text.find("BODY"), 4, tested.body);
  INFO(tested.heading);
  std::istringstream names(passes);
  for (std::string pass; std::getline(names, pass, ',');) CHECK_NOTHROW(text = run_pass(text, pass, options));
  std::size_t at = 0;
  for (const std::string& wanted : tested.has) {
    at = text.find(wanted, at);
    CHECK_MESSAGE(at != std::string::npos, "no '", wanted, "' in its place in\n", text);
    if (at == std::string::npos) return;
    at += wanted.size();
  }
  for (const std::string& unwanted : tested.lacks) {
    CHECK_MESSAGE(text.find(unwanted) == std::string::npos, "'", unwanted, "' is in\n", text);
  }
}

}  // namespace

TEST_CASE("each pass turns its small inputs into what it should") {
  int count = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    for (const Case& tested : cases_in(file)) {
      check_case(tested);
      ++count;
    }
  }
  CHECK(count > 0);
}
