#pragma once

#include "resources/fleets/service.h"

namespace muster::resources::fleets {

std::unique_ptr<Adapter> open_pool(const Scene& scene, const Service& service);

/// A `Kind`, with what the pools of all services have alike.
template <const Service& service>
constexpr Kind pool_kind(Kind kind) {
  kind.name = "pool";
  kind.changeable = "idle leftovers nodes standing";
  kind.can_be_retagged = false;
  kind.open = [](const Scene& scene) { return open_pool(scene, service); };
  return kind;
}

}  // namespace muster::resources::fleets
