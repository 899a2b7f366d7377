// The machine that the tests run on.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace support {

/// Where there is none, the cases with "GPU" in their names are skipped, and any other case that asks here fails.
bool has_gpu();

/// Found from the running program, as the tests also run where the tree has been moved.
std::filesystem::path build_directory();

/// Sets an environment variable, and puts the earlier value back.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> earlier_;
};

}  // namespace support
