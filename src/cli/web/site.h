#pragma once

#include <memory>
#include <mutex>
#include <semaphore>

#include "base/home.h"
#include "server/http.h"
#include "server/settings.h"
#include "server/team.h"
#include "server/throttle.h"

namespace muster::cli::web {

/// The dashboard and the API: a team's, or one user's on loopback. Any thread may call it.
struct Site {
  server::Response respond(const server::Request& request);
  /// For one who is known already.
  server::Response respond_to(const server::User& user, const server::Request& request);

  Home home;
  server::Settings settings;
  std::unique_ptr<server::Team> team;  ///< Null for one user's.
  std::string token;                   ///< That user's.

  server::Throttle users{settings.requests_per_minute};
  server::Throttle strangers{60};
  /// Held from looking at what a budget leaves until the controller has the change.
  std::mutex spending;
  // For work that takes much memory, and much disk.
  std::counting_semaphore<> benches{4};
  std::counting_semaphore<> downloads{4};
};

}  // namespace muster::cli::web
