// Each block of C++ in the manual must be a quotation from a file that is compiled. White space does not count,
// and a line `// ...` stands for any code left out.
#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "runtime/support/files.h"

namespace {

namespace fs = std::filesystem;

struct Quotation {
  int line = 0;
  std::vector<std::string> pieces = {""};
};

std::string without_space(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
  return text;
}

std::vector<Quotation> quotations(const fs::path& page) {
  std::vector<Quotation> found;
  std::ifstream lines(page);
  bool inside = false;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    line = without_space(line);
    if (line.starts_with("```")) {
      inside = line == "```cpp";
      if (inside) found.push_back({number});
    } else if (inside && line == "//...") {
      found.back().pieces.emplace_back();
    } else if (inside) {
      found.back().pieces.back() += line;
    }
  }
  return found;
}

bool quotes(const Quotation& quotation, const std::string& source) {
  std::size_t at = 0;
  return std::ranges::all_of(quotation.pieces,
                             [&](const std::string& piece) { return (at = source.find(piece, at)) != source.npos; });
}

std::vector<fs::path> files(std::initializer_list<const char*> folders, std::initializer_list<fs::path> extensions) {
  std::vector<fs::path> found;
  for (const char* folder : folders) {
    for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
      if (std::ranges::count(extensions, path.extension()) > 0) found.push_back(path);
    }
  }
  return found;
}

}  // namespace

TEST_CASE("the manual's C++ is quoted from code that is compiled") {
  std::vector<std::string> sources;
  for (const fs::path& file : files({"dsl", "lowering", "runtime", "examples", "tests"}, {".cpp", ".h"})) {
    sources.push_back(without_space(tw::runtime::read_file(file)));
  }
  std::vector<fs::path> pages = files({"docs", "examples"}, {".md"});
  pages.emplace_back("README.md");
  for (const fs::path& page : pages) {
    for (const Quotation& quotation : quotations(page)) {
      const bool found = std::ranges::any_of(sources, [&](const auto& source) { return quotes(quotation, source); });
      CHECK_MESSAGE(found, page.string(), ":", quotation.line, " is in no source file");
    }
  }
}
