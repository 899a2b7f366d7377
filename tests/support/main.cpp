#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include "runtime/support/files.h"
#include "tests/support/environment.h"

// Tests neither read nor change the user's compile cache and tuning results.
int main(int argc, char** argv) {
  const tw::runtime::TemporaryDirectory scratch;
  const support::ScopedVariable cache("TILEWRIGHT_CACHE_DIR", scratch.path());
  const support::ScopedVariable store("TILEWRIGHT_STORE", scratch.path() / "tuning.sqlite");
  return doctest::Context(argc, argv).run();
}
