#pragma once

#include "storage/remote.h"
#include "storage/services.h"

namespace muster::storage {

struct RcloneProgram {
  fs::path path;
  RcloneVersion version;
};

/// The rclone on the PATH of `own` if that is new enough, or else the one in `access.tools`, which
/// it first fetches over the link if need be.
Result<RcloneProgram> find_rclone(const Access& access, const Environment& own, Context& context);

}  // namespace muster::storage
