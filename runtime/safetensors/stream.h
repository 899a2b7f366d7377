// A safetensors file as bytes: the header's length in 64 bits, the header, and the data.
#pragma once

#include <iosfwd>
#include <set>
#include <string>

#include "tilewright/request.h"

namespace tw::runtime::safetensors {

/// Loads the tensors in `names`, or all where that is null. Nothing larger than the stream is ever allocated.
Tensors read(std::istream& in, const std::set<std::string>* names);

void write(std::ostream& out, const Tensors& tensors);

}  // namespace tw::runtime::safetensors
