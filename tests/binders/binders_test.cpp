// The library and exported C, on the calls of calls.txt. The test driver never follows an address.
#include <doctest/doctest.h>

#include <fstream>
#include <iterator>
#include <regex>

#include "dsl/base/text.h"
#include "runtime/call/signature.h"
#include "tests/export/project.h"
#include "tests/export/recorded.h"
#include "tests/support/expect.h"
#include "tilewright/export.h"

namespace {

using tw::concat;

constexpr std::int64_t aligned = 4096;

struct Change {
  std::string text;
  std::string subject;  ///< A tensor, "workspace" or "none".
  std::string kind;
  tw::Shape numbers;
  std::string refusal;

  [[nodiscard]] std::int64_t address_of(const std::string& name) const {
    if (name != subject) return aligned;
    return kind == "null" ? 0 : aligned + (kind == "offset" ? numbers.at(0) : 0);
  }
};

struct Group {
  std::string kernel;
  std::string problem;
  std::vector<Change> changes;
};

std::vector<Group> read_table() {
  std::vector<Group> groups;
  std::ifstream lines("tests/binders/calls.txt");
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    std::smatch cells;
    if (!std::regex_match(line, cells, std::regex(R"((.*?) *\| *(.*?) *\|.*)"))) {
      groups.push_back({line.substr(0, line.find(' ')), line.substr(line.find(' '))});
      continue;
    }
    Change& change = groups.back().changes.emplace_back(Change{.text = cells[1], .refusal = cells[2]});
    std::istringstream words(change.text);
    words >> change.subject >> change.kind;
    change.numbers.assign(std::istream_iterator<std::int64_t>(words), {});
  }
  return groups;
}

/// A C program that makes the call with the change whose number it is given, and exits with the status.
std::string caller(const tw::Kernel& kernel, const tw::Problem& problem, const std::vector<Change>& changes) {
  std::string body;
  for (const auto& [name, value] : problem.dynamic_extents) body += concat("args.", name, " = ", value, ";\n");
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const Change& change = changes[i];
    body += concat("if (atoi(words[1]) == ", i, ") {\n");
    for (const tw::TensorInfo& tensor : kernel.tensors) {
      if (!tw::runtime::is_present(tensor, problem.variant)) continue;
      body += concat("args.", tensor.name, ".data = (void*)", change.address_of(tensor.name), ";\n");
    }
    if (change.kind == "strides") {
      body += concat("static const int64_t strides[] = {", tw::join(change.numbers, ", "), "};\n", "args.",
                     change.subject, ".strides = strides;\n");
    }
    body += concat("workspace = (void*)", change.address_of("workspace"), ", lack = ", change.kind == "short" ? 1 : 0,
                   ";\n}\n");
  }
  return std::regex_replace(R"(
    #include <stdio.h>
    #include <stdlib.h>
    #include "KERNEL.h"
    int main(int count, char** words) {
      KERNEL_args args = KERNEL_default_args();
      KERNEL_module* module;
      tw_error error = {""};
      void* workspace;
      size_t bytes, lack;
      )" + body + R"(
      if (KERNEL_load(&module, 0, &error) != TW_OK) return 9;
      tw_status status = KERNEL_workspace_bytes(module, &args, &bytes, &error);
      if (status == TW_OK) status = KERNEL_launch(module, &args, workspace, bytes - lack, NULL, &error);
      fputs(error.text, stdout);
      return status;
    })",
                            std::regex("KERNEL"), kernel.name);
}

void launch(const tw::Launcher& launcher, const tw::Kernel& kernel, const tw::Problem& problem, const Change& change) {
  std::vector<tw::Shape> shapes(kernel.tensors.size());
  std::vector<tw::TensorView> tensors;
  tw::Shape strides = change.numbers;
  strides.push_back(1);
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const std::string& name = kernel.tensors[i].name;
    const auto gets = [&](const char* kind) { return change.subject == name && change.kind == kind; };
    shapes[i] = gets("shape") ? change.numbers : tw::type_of(kernel, problem, name).shape;
    tensors.push_back({reinterpret_cast<void*>(change.address_of(name)), shapes[i]});
    if (gets("strides")) tensors.back().strides = strides;
  }
  tw::Call call{.tensors = tensors, .workspace = reinterpret_cast<void*>(change.address_of("workspace"))};
  call.workspace_bytes = launcher.workspace_bytes(call) - (change.kind == "short" ? 1 : 0);
  launcher.launch(call);
}

}  // namespace

TEST_CASE_FIXTURE(Recorded, "the library and exported C accept and refuse the same calls" *
                                doctest::skip(driver_is_instrumented)) {
  const std::vector<Group> groups = read_table();
  REQUIRE(!groups.empty());
  for (const Group& group : groups) {
    const tw::Kernel& kernel = support::shipped(group.kernel);
    const tw::Request request = support::request_of(group.problem);
    const tw::Resolved resolved = tw::resolve(kernel, request);
    const tw::Launcher launcher(kernel, resolved.problem.variant, {tw::DeviceKind::Gpu}, resolved.settings);
    tw::export_kernels({{&kernel, request}}, path("exported"));
    tw::runtime::write_file(path("caller.c"), caller(kernel, resolved.problem, group.changes));
    expect_quiet(shell(scratch.path(), "cc -I exported caller.c exported/*.c -ldl -o caller"));

    for (std::size_t i = 0; i < group.changes.size(); ++i) {
      const Change& change = group.changes[i];
      INFO(group.kernel, group.problem, ": ", change.text);
      const auto in_library = [&] { launch(launcher, kernel, resolved.problem, change); };
      forget();
      change.refusal.empty() ? in_library() : support::expect_bad_input(change.refusal, in_library);
      const std::size_t launches = calls("launch").size();
      CHECK((launches > 0) == change.refusal.empty());
      if (change.kind == "shape") continue;

      const support::Finished in_c = shell(scratch.path(), concat("./caller ", i));
      CHECK_MESSAGE(in_c.status == (change.refusal.empty() ? 0 : 1), in_c.output);
      support::expect_contains(in_c.output, change.refusal);
      CHECK(calls("launch").size() == 2 * launches);
      CHECK(calls("REFUSED").empty());
    }
  }
}
