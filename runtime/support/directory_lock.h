// Lets the threads and processes of one host take turns in a directory.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tw::runtime {

/// It leaves no file behind, and ends with its process.
class DirectoryLock {
 public:
  enum class Mode : std::uint8_t { Read, Write };

  /// Waits for its turn, which readers share. Throws `Error`.
  DirectoryLock(const std::filesystem::path& directory, Mode mode);
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

 private:
  int descriptor_;
};

}  // namespace tw::runtime
