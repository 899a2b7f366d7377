// A safetensors file as bytes: the header's length in 64 bits, the header, and the data.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <set>
#include <string>
#include <vector>

#include "tilewright/request.h"

namespace tw::runtime::safetensors {

/// Loads the tensors in `names`, or all where that is null, and lists the others in `passed_over`. Nothing larger than
/// the stream is ever allocated.
Tensors read(std::istream& in, const std::set<std::string>* names, std::vector<std::string>* passed_over = nullptr);

/// The same for a file, which its errors name.
Tensors read_from(const std::filesystem::path& path, const std::set<std::string>* names,
                  std::vector<std::string>* passed_over = nullptr);

void write(std::ostream& out, const Tensors& tensors);

}  // namespace tw::runtime::safetensors
