// Reads and writes safetensors files. Everything here throws `Error` on a damaged file or a failing disk.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "tilewright/request.h"

namespace tw {

/// Every tensor of the file. One whose element type is no `DType` is an error.
Tensors read_safetensors(const std::filesystem::path& path);

/// Those of `names` that the file holds. The other tensors are not loaded, and may have any element type.
Tensors read_safetensors(const std::filesystem::path& path, const std::set<std::string>& names);

/// Replaces the file in one step: a failure leaves what was there.
void write_safetensors(const std::filesystem::path& path, const Tensors& tensors);

}  // namespace tw
