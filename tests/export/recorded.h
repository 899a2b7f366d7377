// Puts the test driver in place of NVIDIA's, for this process and those that it starts, and reads its record.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "runtime/support/files.h"
#include "tests/support/environment.h"

struct Recorded {
  tw::runtime::TemporaryDirectory scratch;
  std::filesystem::path folder = support::build_directory() / "tests/driver";
  support::ScopedVariable search{"LD_LIBRARY_PATH", folder};
  support::ScopedVariable driver{"TILEWRIGHT_CUDA_DRIVER", folder / "libcuda.so.1"};
  support::ScopedVariable log{"TEST_DRIVER_LOG", path("log")};

  Recorded() { forget(); }

  [[nodiscard]] std::filesystem::path path(const std::string& name) const { return scratch.path() / name; }
  void forget() const { tw::runtime::write_file(path("log"), ""); }

  /// The recorded calls that start with `word`.
  [[nodiscard]] std::vector<std::string> calls(const std::string& word) const {
    std::vector<std::string> found;
    std::istringstream lines(tw::runtime::read_file(path("log")));
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(word)) found.push_back(line);
    }
    return found;
  }
};
