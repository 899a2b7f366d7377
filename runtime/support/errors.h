// Throws an `Error` whose message is the arguments, printed one after another.
#pragma once

#include "dsl/base/text.h"
#include "tilewright/error.h"

namespace tw::runtime {

[[noreturn]] void bad_input(const auto&... parts) { throw Error(Error::Kind::BadInput, concat(parts...)); }
[[noreturn]] void failure(const auto&... parts) { throw Error(Error::Kind::Failure, concat(parts...)); }

}  // namespace tw::runtime
