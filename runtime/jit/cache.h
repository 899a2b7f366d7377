// Compiled code on disk, named by content. Threads, processes and hosts may share it.
//
// A cache only saves time: an entry that is damaged or of another format is a miss, and a directory that cannot be
// written is passed over. Past `$TILEWRIGHT_CACHE_MB` MiB, the entries unused for longest are removed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tw::runtime {

/// `key` is a `digest` of everything that the entry depends on.
std::optional<std::string> find_cached(const std::string& key);
void store_cached(const std::string& key, std::string_view contents);

}  // namespace tw::runtime
