#include <doctest/doctest.h>

#include "operators/shipped.h"
#include "runtime/cli/tuning_commands.h"
#include "runtime/support/files.h"
#include "tests/support/expect.h"

namespace {

struct CasesFile {
  tw::runtime::TemporaryDirectory scratch;
  std::vector<tw::Kernel> all = kernels::shipped();

  [[nodiscard]] std::vector<tw::cli::Selected> read(const std::string& text) const {
    tw::runtime::write_file(scratch.path() / "cases", text);
    return tw::cli::select_cases(all, {.cases = scratch.path() / "cases"}, {});
  }
};

}  // namespace

TEST_CASE_FIXTURE(CasesFile, "quotes may stand around any part of a word in a cases file") {
  for (const std::string line : {R"(l2norm_fwd "D=128")", R"(l2norm_fwd D="128")",
                                 R"("l2norm_fwd" "D"=1"28" # 5" wide)", "l2norm_fwd\u00a0D=128\u00a0"}) {
    CHECK_MESSAGE(read(line).at(0).request.values.at("D") == "128", line);
  }
  const std::map<std::string, std::string> files{{R"("@my  file")", "my  file"},
                                                 {R"(@"my #1 file")", "my #1 file"},
                                                 {R"(@"5\" \\")", "5\" \\"},
                                                 {"@today's#2", "today's#2"}};
  for (const auto& [word, name] : files)
    CHECK(read("l2norm_fwd " + word).at(0).inputs == (scratch.path() / name).string());
}

TEST_CASE_FIXTURE(CasesFile, "no word of a cases file is dropped in silence") {
  const std::map<std::string, std::string> messages{{R"("D=128)", "a quote is not closed: \"D=128"},
                                                    {R"(D=128")", "a quote is not closed"},
                                                    {R"("D=128\")", "a quote is not closed"},
                                                    {R"("D=128\)", "a quote is not closed"},
                                                    {"'D=128'", "only straight double quotes"},
                                                    {"D=“128”", "only straight double quotes"},
                                                    {"@'my file'", "only straight double quotes"},
                                                    {R"("#" D=128)", "expected NAME=VALUE"},
                                                    {R"("" D=128)", "expected NAME=VALUE"},
                                                    {"@", "expected NAME=VALUE"},
                                                    {"@a @b", "a case takes one file"}};
  for (const auto& [words, message] : messages) {
    const std::string text = "gemm\r\nl2norm_fwd " + words + "\r\ngemm # \"\r\n";
    support::expect_bad_input("cases:2: " + message, [&] { return read(text); });
  }
}

TEST_CASE_FIXTURE(CasesFile, "a cases file may be joined from files with different line ends") {
  CHECK(read("\ufeffgemm # one\rgemm\r\n\ufeffgemm\ngemm").size() == 4);
}
