// A scratch store, and a tuner whose worker drives the test driver.
#pragma once

#include <algorithm>

#include "runtime/support/files.h"
#include "tests/driver/accumulate.h"
#include "tests/support/command.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"
#include "tilewright/tune.h"

struct Tuner {
  tw::runtime::TemporaryDirectory scratch;
  std::filesystem::path store = scratch.path() / "store.sqlite";
  support::ScopedVariable default_store{"TILEWRIGHT_STORE", store};
  int real_gpus = tw::gpu_count();  ///< Settles this process's own driver before the worker's is named.
  support::ScopedVariable driver{"TILEWRIGHT_CUDA_DRIVER", support::build_directory() / "tests/driver/libcuda.so.1"};
  tw::Kernel kernel = test_driver::accumulate();
  tw::TuneOptions options{.device = {.kind = tw::DeviceKind::Gpu}};

  tw::TuneReport tune(const std::string& words, const tw::Tensors* inputs = nullptr) const {
    return tw::tune({{&kernel, support::request_of(words), inputs}}, options).at(0);
  }
  [[nodiscard]] support::Finished command(const std::string& line) const {
    return support::run_command(line, {kernel});
  }
  [[nodiscard]] std::string path(const std::string& name) const { return scratch.path() / name; }
};

inline const tw::Trial& trial_with(const tw::TuneReport& report, const std::string& parameter, int value) {
  const auto found = std::ranges::find(report.trials, value, [&](const auto& t) { return t.settings.at(parameter); });
  return report.trials.at(found - report.trials.begin());
}
