// manifest.json: all that another language needs to launch an export's PTX. docs/export.md describes it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/tools/export/bundle.h"

namespace tw::exporting {

inline constexpr const char* manifest_name = "manifest.json";

/// `files` are the export's other files.
std::string write_manifest(const std::vector<Bundle>& bundles, const std::vector<std::string>& files);

// These throw `Error` where the manifest is missing, damaged or from a newer version.
std::vector<Bundle> read_bundles(const std::filesystem::path& directory);
std::vector<std::string> read_file_names(const std::filesystem::path& directory);

}  // namespace tw::exporting
