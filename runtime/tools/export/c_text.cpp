#include "runtime/tools/export/c_text.h"

#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cmath>
#include <iomanip>

#include "dsl/base/text.h"

namespace tw::exporting {
namespace {

// The keywords of C and C++, and the macros and types that the exported files see.
constexpr std::string_view reserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int"
    " long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq EOF HUGE_VAL INFINITY NAN NULL TW_DEFAULT errno int64_t linux stderr stdin "
    "stdout"
    " tw_dtype tw_input tw_output unix ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_printable(char c) { return c >= ' ' && c <= '~'; }

}  // namespace

std::string c_identifier(std::string_view name) {
  std::string identifier;
  for (const char c : name) identifier += is_letter(c) || (c >= '0' && c <= '9') ? c : '_';
  if (identifier.empty() || !is_letter(identifier.front())) identifier.insert(0, "x");
  return reserved.find(concat(" ", identifier, " ")) == std::string_view::npos ? identifier : identifier + "_";
}

std::string spelled_in_ascii(const std::string& name) {
  std::string spelled;
  for (const std::uint32_t code : boost::locale::conv::utf_to_utf<char32_t>(name)) {
    spelled +=
        code < 0x80 ? concat(static_cast<char>(code)) : concat('u', std::hex, std::setw(4), std::setfill('0'), code);
  }
  return spelled;
}

std::string c_string(std::string_view bytes) {
  std::string literal = "\"";
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if (byte == '\n') {
      literal += i + 1 < bytes.size() ? "\\n\"\n\"" : "\\n";
    } else if (byte == '\t') {
      literal += "\\t";
    } else if (is_printable(bytes[i])) {
      if (byte == '"' || byte == '\\' || byte == '?') literal += '\\';  // Two question marks may start a trigraph.
      literal += bytes[i];
    } else {
      literal += '\\';
      for (const int shift : {6, 3, 0}) literal += static_cast<char>('0' + (byte >> shift & 7));
    }
  }
  return literal + '"';
}

std::string c_comment(std::string_view text) {
  std::string safe = " ";
  for (const char c : text) {
    const std::string pair{safe.back(), c};
    if (pair == "*/" || pair == "/*" || pair == "??") safe += ' ';
    safe += c == '\\' || (c >= 0 && !is_printable(c)) ? ' ' : c;
  }
  return safe.substr(1);
}

std::string c_double(double value) {
  if (std::isnan(value)) return "TW_DEFAULT";
  if (std::isinf(value)) return value > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific).ptr};
}

std::string fill_in(std::string_view pattern, const std::map<std::string, std::string>& values) {
  std::string text;
  for (std::size_t open = pattern.find('@'); open != std::string_view::npos; open = pattern.find('@')) {
    const std::size_t close = pattern.find('@', open + 1);
    text += pattern.substr(0, open);
    text += values.at(std::string(pattern.substr(open + 1, close - open - 1)));
    pattern.remove_prefix(close + 1);
  }
  return text += pattern;
}

}  // namespace tw::exporting
