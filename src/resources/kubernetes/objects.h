#pragma once

#include "resources/services/platform.h"
#include "targets/kubernetes/settings.h"

/// A service's objects. Nothing here does I/O.
namespace muster::resources::kubernetes {

using targets::kubernetes::Json;

inline constexpr const char* service_label = "muster-service";
inline constexpr const char* version_label = "muster-version";
inline constexpr const char* shares_annotation = "muster/shares";

struct Objects {
  const Resource& service;
  std::string owner;

  std::string name_of(const std::string& version) const { return service.name + "-" + version; }
  std::string token_name() const { return "muster-" + service.name + "-token"; }

  /// It selects one version, or else all: a canary then gets as much as its pods are of the whole.
  Json front(const services::Shares& shares) const;
  Json token_secret(const std::string& token) const;
  Json version_secret(const Environment& variables) const;
  Json pull_secret(const std::string& config) const;
  Json deployment(const std::string& image) const;
  Json autoscaler(const std::string& version, services::Scale scale) const;

 private:
  Json envelope(const char* api, const char* kind, const std::string& name,
                const std::string& version) const;
};

}  // namespace muster::resources::kubernetes
