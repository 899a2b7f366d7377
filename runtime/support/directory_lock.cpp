#include "runtime/support/directory_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/support/errors.h"

namespace tw::runtime {

DirectoryLock::DirectoryLock(const std::filesystem::path& directory, Mode mode)
    : descriptor_(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) bad_input("cannot open the directory ", directory.string(), ": ", std::strerror(errno));
  if (TEMP_FAILURE_RETRY(flock(descriptor_, mode == Mode::Read ? LOCK_SH : LOCK_EX)) == 0) return;
  const int cause = errno;
  close(descriptor_);
  failure("cannot lock the directory ", directory.string(), ": ", std::strerror(cause));
}

DirectoryLock::~DirectoryLock() {
  flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile has the descriptor too.
  close(descriptor_);
}

}  // namespace tw::runtime
