#include "tests/support/environment.h"

#include <doctest/doctest.h>

#include <cstdlib>
#include <ostream>

#include "tilewright/device.h"

namespace support {

bool has_gpu() {
  if (tw::gpu_count() > 0) return true;
  FAIL_CHECK("there is no GPU, and only a case with GPU in its name is skipped for that");
  return false;
}

std::filesystem::path build_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

ScopedVariable::ScopedVariable(std::string name, const std::string& value) : name_(std::move(name)) {
  if (const char* earlier = std::getenv(name_.c_str())) earlier_ = earlier;
  setenv(name_.c_str(), value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (earlier_) {
    setenv(name_.c_str(), earlier_->c_str(), 1);
  } else {
    unsetenv(name_.c_str());
  }
}

}  // namespace support
