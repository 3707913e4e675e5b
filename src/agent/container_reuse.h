#pragma once

#include <algorithm>
#include <tuple>

#include "protocol/assignment.h"

namespace muster::agent {

/// Whether `next` can run in the container that was started for `kept`, or both need none. A
/// container's mounts are fixed when it starts, and it does not see those that the host makes
/// later.
inline bool can_reuse_container(const protocol::Assignment& kept,
                                const protocol::Assignment& next) {
  if (!kept.image || !next.image) return !kept.image && !next.image;
  const auto of_mount = [](const protocol::Mount& each) {
    return std::tie(each.from, each.to, each.read_only);
  };
  const auto of_input = [](const protocol::Input& each) {
    return std::tie(each.variable, each.from, each.mode);
  };
  return kept.image->name == next.image->name &&
         kept.checkpoints.in_place == next.checkpoints.in_place &&
         kept.outputs.in_place == next.outputs.in_place &&
         std::ranges::equal(kept.mounts, next.mounts, {}, of_mount, of_mount) &&
         std::ranges::equal(kept.inputs, next.inputs, {}, of_input, of_input);
}

}  // namespace muster::agent
