#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "runtime/support/files.h"
#include "tests/support/environment.h"
#include "tilewright/device.h"

namespace {

/// A child asks, as a process keeps the first driver that it loads, and some tests want the test driver.
bool lacks_gpu() {
  const pid_t child = fork();
  if (child == 0) _exit(tw::gpu_count() == 0 ? 0 : 1);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace

// Tests neither read nor change the user's compile cache and tuning results.
int main(int argc, char** argv) {
  const tw::runtime::TemporaryDirectory scratch;
  const support::ScopedVariable cache("TILEWRIGHT_CACHE_DIR", scratch.path());
  const support::ScopedVariable store("TILEWRIGHT_STORE", scratch.path() / "tuning.sqlite");
  doctest::Context context(argc, argv);
  if (std::count(argv, argv + argc, std::string_view("--no-skip")) == 0 && lacks_gpu()) {
    context.addFilter("test-case-exclude", "*GPU*");
  }
  return context.run();
}
