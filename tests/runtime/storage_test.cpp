// The compile cache, and the files and threads beneath it.
#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <ostream>

#include "runtime/jit/cache.h"
#include "runtime/jit/compile.h"
#include "runtime/jit/plan_json.h"
#include "runtime/support/digest.h"
#include "runtime/support/files.h"
#include "runtime/support/parallel.h"
#include "tests/runtime/toys.h"
#include "tests/support/environment.h"
#include "tests/support/expect.h"

namespace fs = std::filesystem;
using namespace tw::runtime;
using support::ScopedVariable;

namespace {

struct EmptyCache {
  TemporaryDirectory directory;
  ScopedVariable variable{"TILEWRIGHT_CACHE_DIR", directory.path()};

  [[nodiscard]] std::vector<fs::path> entries() const {
    return {fs::directory_iterator(directory.path() / "code"), fs::directory_iterator()};
  }
};

}  // namespace

TEST_CASE("the digest is SHA-1") { CHECK(digest("abc") == "a9993e364706816aba3e25717850c26c9cd0d89d"); }

TEST_CASE_FIXTURE(EmptyCache, "a program compiles once for each content and target") {
  const tw::Kernel kernel = toys::affine();
  const auto program = [&](const char* words) {
    return kernel.trace(tw::resolve(kernel, support::request_of(words)).problem.variant, {}, {});
  };
  const std::int64_t before = compile_count();
  const Compiled first = compile(*program(""), {});
  const Compiled again = compile(*program("T=5 scale=3"), {});
  CHECK(compile_count() == before + 1);
  CHECK(again.ptx == first.ptx);
  CHECK(plan_to_text(again.plan) == plan_to_text(first.plan));

  CHECK(compile(*program("lazy=4"), {}).ptx != first.ptx);
  CHECK(compile(*program(""), tw::Target::of(tw::Arch::sm_80)).ptx != first.ptx);
  const ScopedVariable off("TILEWRIGHT_CACHE_MB", "0");
  CHECK(compile(*program(""), {}).ptx == first.ptx);
  CHECK(compile_count() == before + 4);
}

TEST_CASE_FIXTURE(EmptyCache, "a damaged entry is a miss, and a cache that cannot be written is no error") {
  const std::string contents("two\nlines\0and more", 18);
  store_cached("key", contents);
  CHECK(find_cached("key") == contents);
  const fs::path entry = entries().at(0);
  const std::string whole = read_file(entry);
  for (std::size_t length = 0; length < whole.size(); ++length) {
    write_file(entry, whole.substr(0, length));
    CHECK_FALSE(find_cached("key"));
  }
  const ScopedVariable under_a_file("TILEWRIGHT_CACHE_DIR", entry);
  store_cached("key", contents);
  CHECK_FALSE(find_cached("key"));
}

TEST_CASE_FIXTURE(EmptyCache, "the cache stays within its limit and keeps what is in use") {
  const ScopedVariable limit("TILEWRIGHT_CACHE_MB", "1");
  const auto size = [&] {
    std::uintmax_t bytes = 0;
    for (const fs::path& entry : entries()) {
      bytes += fs::file_size(entry);
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::minutes(1));  // Time passes.
    }
    return bytes;
  };
  for (int i = 0; i < 40; ++i) {
    store_cached(std::to_string(i), std::string(60'000, 'x'));
    CHECK(size() <= 1 << 20);
    CHECK(find_cached("0"));
  }
  CHECK_FALSE(find_cached("1"));
  CHECK(find_cached("39"));
  const ScopedVariable nonsense("TILEWRIGHT_CACHE_MB", "1G");
  support::expect_bad_input("TILEWRIGHT_CACHE_MB must be a whole number", [] { find_cached("0"); });
}

TEST_CASE("a file is replaced whole or not at all, through a link too") {
  const TemporaryDirectory directory;
  const fs::path file = directory.path() / "file";
  write_file(file, "first");
  CHECK_THROWS(write_file(file, [](std::ostream& out) {
    out << "half" << std::flush;
    throw std::runtime_error("interrupted");
  }));
  CHECK(read_file(file) == "first");
  CHECK(std::distance(fs::directory_iterator(directory.path()), {}) == 1);

  fs::create_symlink(file, directory.path() / "link");
  write_file(directory.path() / "link", "second");
  CHECK(read_file(file) == "second");
  support::expect_bad_input("it is a directory", [&] { write_file(directory.path(), ""); });
}

TEST_CASE("parallel work is done once, and the first exception comes back") {
  std::atomic<std::int64_t> sum = 0;
  parallel_for(1000, [&](std::int64_t i) { sum += i; });
  CHECK(sum == 499'500);
  const auto fail_from_7 = [](std::int64_t i) {
    if (i >= 7) throw std::runtime_error(std::to_string(i));
  };
  CHECK_THROWS_WITH(parallel_for(1000, fail_from_7), "7");
}
