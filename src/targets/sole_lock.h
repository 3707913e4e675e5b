#pragma once

#include <fcntl.h>
#include <sys/file.h>

#include "base/files.h"

namespace muster::targets {

/// Like `lock_file`, but it never waits: the descriptor is empty if another has the lock.
inline Result<Fd> try_lock(const fs::path& path) {
  Fd file = TRY(open_file(path, O_RDWR | O_CREAT));
  return ::flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Fd();
}

}  // namespace muster::targets
