#include "runtime/tools/explain/listing.h"

#include <cctype>
#include <cstdlib>
#include <map>
#include <sstream>

namespace tw::explain {
namespace {

/// Reads a string up to its closing quote. MLIR escapes a byte as two hexadecimal digits, and PTX as three octal.
std::string read_quoted(std::istream& in, int base) {
  std::string text;
  in.ignore(1024, '"');
  for (char letter = 0; in.get(letter) && letter != '"';) {
    if (letter == '\\' && in.get(letter) && std::isxdigit(static_cast<unsigned char>(letter)) != 0) {
      std::string digits(base == 16 ? 2 : 3, letter);
      in.read(&digits[1], std::ssize(digits) - 1);
      letter = static_cast<char>(std::strtol(digits.c_str(), nullptr, base));
    }
    text += letter;
  }
  return text;
}

}  // namespace

Listing list_mlir(const std::string& title, const std::string& text) {
  Listing listing{title};
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    code::SourceLine origin;
    if (const std::size_t at = line.rfind(" loc("); at != std::string::npos && line.ends_with(')')) {
      std::istringstream location(line.substr(at));
      origin.file = read_quoted(location, 16);
      location.ignore() >> origin.line;
      line.resize(at);
    }
    listing.lines.push_back({line, origin});
  }
  return listing;
}

Listing list_ptx(const std::string& text) {
  Listing listing{"PTX"};
  std::map<int, std::string> files;
  std::vector<int> line_files;  // A file may be declared after its uses.
  int file = 0, number = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string first;
    words >> first;
    if (int declared = 0; first == ".file" && words >> declared) {
      files[declared] = read_quoted(words, 8);
    } else if (first == ".loc") {
      words >> file >> number;
    } else if (!first.starts_with("$L__tmp") && !line.ends_with(" inline asm")) {
      if (line == "}") number = 0;
      listing.lines.push_back({line, {"", number}});
      line_files.push_back(file);
    }
  }
  for (std::size_t i = 0; i < line_files.size(); ++i) listing.lines[i].origin.file = files[line_files[i]];
  return listing;
}

}  // namespace tw::explain
