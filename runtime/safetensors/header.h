// The JSON header of a safetensors file: where each tensor lies in the data that follows.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tilewright/request.h"

namespace tw::runtime::safetensors {

struct Entry {
  std::string dtype;  ///< As the format names it: "BF16".
  Shape shape;
  std::int64_t begin = 0;  ///< In bytes, from the start of the data.
  std::int64_t end = 0;
};

using Header = std::map<std::string, Entry>;

/// Throws `Error` unless each entry's bytes match its shape and together they cover the data exactly.
Header parse_header(std::string_view json, std::int64_t data_bytes);

/// Padded with spaces, so that the data starts on a multiple of 8 bytes.
std::string format_header(const Header& header);

std::optional<DType> dtype_named(std::string_view name);

}  // namespace tw::runtime::safetensors
