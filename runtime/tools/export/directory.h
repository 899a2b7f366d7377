// Puts an export's files in place of the earlier export's, among files that are not ours.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace tw::exporting {

/// Contents by name. The manifest is among them.
using Files = std::map<std::string, std::string>;

/// Whenever the process stops, the directory shows the earlier export or this one, whole. Calls take turns.
/// Throws `Error` or `std::filesystem::filesystem_error`.
void replace_export(const std::filesystem::path& directory, const Files& files);

}  // namespace tw::exporting
