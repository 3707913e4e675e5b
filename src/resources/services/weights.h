#pragma once

#include "base/home.h"
#include "resources/adapter.h"

namespace muster::resources::services {

/// A service's setting `weights`: "run NAME", "model NAME", a bucket's URI, or an absolute folder.
struct Weights {
  static Weights of(const Resource& service) { return {service.setting("weights")}; }

  std::optional<std::string> run() const { return after("run "); }
  /// One that is registered with the platform.
  std::optional<std::string> model() const { return after("model "); }
  std::optional<std::string> folder() const {
    return text.starts_with('/') ? std::optional(text) : std::nullopt;
  }

  std::string text;

 private:
  std::optional<std::string> after(std::string_view start) const {
    return text.starts_with(start) ? std::optional(text.substr(start.size())) : std::nullopt;
  }
};

// But for the first, each of these blocks.
Result<> read_weights(const Declaration& declaration, Resource& service);

/// Pins a run to its id, and notes how the files stand, so that new weights make a new version.
Result<> settle_weights(const Scene& scene, Resource& service);

/// A bucket's URI, or a folder of this machine, to which a run's outputs are fetched if they are in
/// no bucket. Empty if there are none, or they are a registered model's.
Result<std::string> locate_weights(const Scene& scene, const Resource& service);
/// Removes what that has fetched for earlier versions.
void forget_other_weights(const Home& home, const Resource& service);

/// Copies them from `location` to a folder of their own below `prefix`, a bucket's URI, through
/// this machine. Gives that folder.
Result<std::string> stage_weights(const Scene& scene, const Resource& service,
                                  const std::string& location, const std::string& prefix);

/// The paths of the files there.
Result<std::vector<std::string>> list_weights(const Scene& scene, const std::string& location);

/// A warning, if these are a trainer's shards and no server could load them.
std::optional<Error> doubt_about_shards(const std::vector<std::string>& paths);

}  // namespace muster::resources::services
