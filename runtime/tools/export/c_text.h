// Puts any text into C so that it stays text.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tw::exporting {

/// The name with what C or C++ forbids in it replaced. Different names may give the same identifier.
std::string c_identifier(std::string_view name);

/// The name with each character beyond ASCII as its code point, "u03b2" for β, which keeps such names apart in C.
std::string spelled_in_ascii(const std::string& name);

/// A string literal of any bytes, which goes on in a new line after each newline.
std::string c_string(std::string_view bytes);

/// Text that can neither end a comment nor break its line.
std::string c_comment(std::string_view text);

/// A constant that reads back as the same double.
std::string c_double(double value);

/// Puts each value in place of its `@NAME@`. The values are not searched in turn.
std::string fill_in(std::string_view pattern, const std::map<std::string, std::string>& values);

}  // namespace tw::exporting
