// Content hashes, for naming what is stored.
#pragma once

#include <string>
#include <string_view>

namespace tw::runtime {

/// 40 hexadecimal digits, the same on every host. It guards against accidents, not attackers.
std::string digest(std::string_view bytes);

}  // namespace tw::runtime
