// The bad input that Python tells from the rest, as a TypeError.
#pragma once

#include "dsl/base/text.h"
#include "tilewright/error.h"
#include "tilewright/kernel.h"

namespace tw::runtime {

/// An argument is missing, or has an element type that the kernel does not take.
struct WrongType : Error {
  explicit WrongType(const std::string& message) : Error(Kind::BadInput, message) {}
};

[[noreturn]] void wrong_type(const auto&... parts) { throw WrongType(concat(parts...)); }

/// Throws unless the kernel's tensor at `index` can have the type of that name, which need not be one of ours.
void require_tensor_type(const Kernel& kernel, std::size_t index, std::string_view type);

}  // namespace tw::runtime
