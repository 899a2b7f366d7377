#include "tests/support/expect.h"

#include <doctest/doctest.h>

#include <sstream>

#include "operators/shipped.h"
#include "runtime/call/describe.h"
#include "runtime/cli/commands.h"

namespace support {

void expect_contains(const std::string& text, std::string_view part) {
  CHECK_MESSAGE(text.find(part) != std::string::npos, "expected '", part, "' in: ", text);
}

void expect_error(tw::Error::Kind kind, std::string_view part, const std::function<void()>& action) {
  try {
    action();
    FAIL_CHECK("expected an error with '", part, "'");
  } catch (const tw::Error& error) {
    CHECK_MESSAGE(error.kind() == kind, std::string(error.what()));
    expect_contains(error.what(), part);
  }
}

void expect_bad_input(std::string_view part, const std::function<void()>& action) {
  expect_error(tw::Error::Kind::BadInput, part, action);
}

void expect_passes(const tw::Kernel& kernel, const tw::CheckOptions& options) {
  const tw::Problem problem = tw::resolve(kernel, options.request).problem;
  INFO(kernel.name, " ", tw::runtime::describe(kernel, problem), " for ",
       options.device.arch ? tw::name_of(*options.device.arch) : "the default target");
  try {
    const tw::CheckReport report = tw::check(kernel, options);
    for (const tw::CheckResult& result : report.results) {
      CHECK_MESSAGE(result.status != tw::CheckResult::Status::Failed, tw::runtime::describe(result.settings), ": ",
                    result.message);
    }
    CHECK_MESSAGE(report.count(tw::CheckResult::Status::Refused) < std::ssize(report.results), "nothing ran");
  } catch (const tw::Error& error) {
    FAIL_CHECK(std::string(error.what()));
  }
}

tw::Request request_of(const std::string& words) {
  tw::Request request;
  std::istringstream in(words);
  for (std::string word; in >> word;) {
    if (word.starts_with('+')) {
      request.with.insert(word.substr(1));
    } else {
      request.values[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
  }
  return request;
}

const tw::Kernel& shipped(const std::string& name) {
  static const std::vector<tw::Kernel> all = kernels::shipped();
  return tw::cli::find_kernel(all, name);
}

}  // namespace support
