#pragma once

#include "base/home.h"
#include "resources/adapter.h"
#include "resources/machines.h"

/// What a `kind: service` says, wherever it is served.
namespace muster::resources::services {

struct Scale {
  Bounds replicas{1, 1};
  int load = 0;  ///< In percent, that the replicas are kept at. It is 0 if their number is fixed.

  bool is_elastic() const { return replicas.least < replicas.most; }
};

/// A service's settings, typed.
struct Definition {
  static Definition of(const Resource& service);

  std::string version;  ///< Nine digits, which every platform takes as an id.
  std::string image;
  std::string setup;
  std::string run;
  Environment env;
  std::vector<std::string> secrets;
  std::string snapshot;  ///< Of its `workdir`, in `Home::snapshots()`. Empty for none.
  int port = 0;
  std::string health;
  std::string predict;
  int concurrency = 0;
  Millis timeout{};
  Millis startup{};
  Scale scale;
  int canary = 0;  ///< In percent; 0 for none.
  bool needs_token = true;
};

/// All but what says on which machines it runs.
Result<> read_definition(const Declaration& declaration, const Environment& env, Resource& service);

/// Blocks. Finds what its image, its work folder and its weights are now, and so its `version`.
Result<> settle_version(const Scene& scene, Resource& service);

/// For what is kept of it on this machine.
fs::path folder_of(const Home& home, const std::string& name);

}  // namespace muster::resources::services
