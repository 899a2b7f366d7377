// Exports that are killed, that meet a failing disk, or that run at once. This file stands in for the C library's calls
// that change a directory, so that a child process can stop at each of them in turn.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <future>

#include "runtime/support/files.h"
#include "runtime/tools/export/directory.h"
#include "runtime/tools/export/manifest.h"
#include "tests/export/awkward.h"
#include "tests/support/expect.h"

namespace fs = std::filesystem;
using tw::exporting::Files;
using tw::exporting::replace_export;

namespace {

struct Mishap {
  int after_calls = -1;
  bool kills = true;  ///< Otherwise the call fails.
  bool has_links = true;
} mishap;

int intercept(long call, auto... arguments) {
  if (mishap.after_calls < 0 || mishap.after_calls-- > 0) return static_cast<int>(syscall(call, arguments...));
  if (mishap.kills) raise(SIGKILL);
  errno = EIO;
  return -1;
}

}  // namespace

extern "C" int rename(const char* from, const char* to) noexcept { return intercept(SYS_rename, from, to); }
extern "C" int unlinkat(int at, const char* name, int flags) noexcept {
  return intercept(SYS_unlinkat, at, name, flags);
}
extern "C" int symlink(const char* target, const char* name) noexcept {
  if (mishap.has_links) return intercept(SYS_symlink, target, name);
  errno = EPERM;
  return -1;
}

namespace {

/// What a reader finds.
Files visible(const fs::path& directory) {
  Files files;
  for (const fs::path& entry : fs::directory_iterator(directory)) {
    if (is_regular_file(entry)) files[entry.filename()] = tw::runtime::read_file(entry);
  }
  return files;
}

Files with_notes(Files files) {
  files["notes.txt"] = "mine";
  return files;
}

struct Exports {
  enum Ending { Untroubled, Succeeded, Threw, Killed };

  tw::runtime::TemporaryDirectory scratch;
  fs::path directory = scratch.path() / "export";
  // They share some names, and each has names of its own.
  Files first = files_of("int=32"), second = files_of("int=64"), third = files_of("int=128", "b_");

  [[nodiscard]] Files files_of(const std::string& words, const std::string& prefix = "") const {
    const tw::Kernel kernel = awkward_kernel();
    tw::export_kernels({{&kernel, support::request_of(words)}}, scratch.path() / words,
                       {.archs = {tw::Arch::sm_80}, .prefix = prefix});
    return visible(scratch.path() / words);
  }

  void start_with(const Files& files) const {
    fs::remove_all(directory);
    fs::create_directory(directory);
    for (const auto& [name, contents] : with_notes(files)) tw::runtime::write_file(directory / name, contents);
  }

  [[nodiscard]] Ending export_in_child(const Files& files, const Mishap& planned) const {
    const pid_t child = fork();
    if (child == 0) {
      mishap = planned;
      try {
        replace_export(directory, files);
      } catch (const std::exception&) {
        _exit(Threw);
      }
      _exit(mishap.after_calls < 0 ? Succeeded : Untroubled);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? static_cast<Ending>(WEXITSTATUS(status)) : Killed;
  }

  void expect_only(const Files& files) const {
    CHECK((visible(directory) == with_notes(files)));
    for (const fs::path& entry : fs::directory_iterator(directory)) {
      CHECK_MESSAGE(is_regular_file(symlink_status(entry)), entry.string());
    }
  }
};

}  // namespace

TEST_CASE_FIXTURE(Exports, "an export that is killed or fails at any step leaves the old or the new one, whole") {
  for (const Files& earlier : {first, Files()}) {
    for (const bool kills : {true, false}) {
      int step = 0;
      for (Ending ending = Killed; ending != Untroubled; ++step) {
        INFO("step ", step, ", killed: ", kills);
        start_with(earlier);
        ending = export_in_child(second, {.after_calls = step, .kills = kills});
        const bool is_new = visible(directory) == with_notes(second);
        if (ending == Threw) {
          expect_only(earlier);
        } else {
          CHECK((is_new || (ending == Killed && visible(directory) == with_notes(earlier))));
        }
        if (is_new) CHECK(tw::load_export(directory).at(0).variants.at(0)["int"] == 64);
        replace_export(directory, third);
        expect_only(third);
      }
      CHECK(step > 3 * std::ssize(second));
    }
  }
}

TEST_CASE_FIXTURE(Exports, "on a file system without links, a killed export does not block the next") {
  int step = 0;
  for (Ending ending = Killed; ending != Untroubled; ++step) {
    start_with(first);
    ending = export_in_child(second, {.after_calls = step, .has_links = false});
    REQUIRE(ending != Threw);
    if (ending == Untroubled) expect_only(second);
    CHECK(export_in_child(third, {.has_links = false}) == Succeeded);
    expect_only(third);
  }
  CHECK(step > 2 * std::ssize(second));
}

TEST_CASE_FIXTURE(Exports, "exports at once take turns, and a reader among them finds a whole one") {
  start_with(first);
  const auto repeat = [&](const Files& files) {
    for (int i = 0; i < 30; ++i) replace_export(directory, files);
  };
  auto one = std::async(std::launch::async, repeat, second), other = std::async(std::launch::async, repeat, third);
  for (int i = 0; i < 30; ++i) CHECK(tw::load_export(directory).size() == 1);
  one.get();
  other.get();
  expect_only(visible(directory) == with_notes(second) ? second : third);
}
