#pragma once

#include "resources/services/bridged_image.h"
#include "resources/services/platform.h"
#include "spec/job.h"

/// What the clouds' managed endpoints have in common.
namespace muster::resources::services {

/// Its region, which is `usual` if neither it nor an earlier `apply` names one; its machines; and
/// how its image is made.
Result<> read_managed(const Declaration& declaration, const Scene& scene, const std::string& usual,
                      Resource& service);

Price price_of_replicas(const Scene& scene, const Resource& service);

/// With no price.
spec::Rental rental_for(const Resource& service);

/// Of the things that are made for one version.
inline std::string name_of_version(const Resource& service, const std::string& version) {
  return "muster-" + service.name + "-" + version;
}
/// The reverse. Nothing if `name` is no such name.
std::optional<std::string> version_in(const Resource& service, std::string_view name);

/// Of the keys of its weights, in Muster's own bucket.
inline std::string staging_prefix(const Resource& service) { return "services/" + service.name; }

/// For a platform that gives no other way in.
Result<> refuse_other_paths(const Resource& service, const Question& question);

}  // namespace muster::resources::services
