#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/units.h"
#include "spec/config.h"
#include "spec/job.h"

namespace muster::server {

struct Webhook {
  std::string url;
  bool is_for_slack = false;
  std::set<std::string, std::less<>> events{"end", "recovery", "budget"};
  std::string secret;  ///< Signs each body, unless it is empty.
};

/// The config's `server`.
struct Settings {
  /// Variables that it names are looked up in `env`.
  static Result<Settings> read(const spec::Config& config, const Environment& env);

  std::vector<spec::Place> places;  ///< Where members may run, or below.
  int requests_per_minute = 3000;   ///< For each user.
  std::int64_t request_size = 2 * mib;
  std::int64_t folder_size = 512 * mib;  ///< Of a work folder, packed or not.
  std::vector<Webhook> webhooks;
};

}  // namespace muster::server
