// The one exception that Tilewright throws.
#pragma once

#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>

namespace tw {

/// A line of the user's source.
struct Location {
  const char* file = "";  ///< Lives as long as the program.
  int line = 0;

  Location() = default;
  Location(const char* file, int line) : file(file), line(line) {}
  Location(const std::source_location& where) : file(where.file_name()), line(static_cast<int>(where.line())) {}

  /// "file:line", or nothing where the line is unknown.
  [[nodiscard]] std::string text() const;
};

class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    BadInput,  ///< A mistake in a kernel, an argument or a file.
    Refused,   ///< This configuration cannot work; another may.
    Failure,   ///< A wrong result, a fault found by the checker, or a failing device.
    Internal,  ///< A bug in Tilewright.
  };

  /// `what()` is "file:line: message" where there is a location.
  Error(Kind kind, const std::string& message, Location where = {});

  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace tw
