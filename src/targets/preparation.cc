// Preparing a planned job at each of its clouds.

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "base/lists.h"
#include "base/text.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::targets {
namespace {

void let_roam(const std::string& location, spec::Roaming& roaming, const spec::Place& place) {
  if (roaming == spec::Roaming::stays && is_in_cloud_of(place, location))
    roaming = spec::Roaming::returns;
}

/// At the first of the service's places that will do.
Result<> prepare_at(const std::string& service, spec::Job& job, const Context& context,
                    const Home& home) {
  std::optional<Error> first_problem;
  std::set<std::string> tried;
  for (const spec::Place& place : std::vector(job.where)) {  // A target may drop some.
    if (!is_in_cloud(place) || place.target != service || !tried.insert(key_of(place)).second)
      continue;
    Result<> prepared = TRY(open_target(place, context, home))->prepare(job);
    if (prepared || prepared.error().remedy != Remedy::try_elsewhere) return prepared;
    if (!first_problem) first_problem = prepared.error();
  }
  return first_problem ? Unexpected(*first_problem) : Result<>();
}

/// Services that cannot be used, with the reason that they share.
struct Omission {
  Error why;
  std::vector<std::string> services;
};

void omit(const std::string& service, const Error& why, std::vector<Omission>& omissions) {
  const auto alike = std::ranges::find_if(
      omissions, [&](const Omission& each) { return each.why.what == why.what; });
  (alike == omissions.end() ? omissions.emplace_back(Omission{why}) : *alike)
      .services.push_back(service);
}

}  // namespace

Result<std::vector<Error>> prepare(spec::Job& job, const Context& context, const Home& home) {
  std::vector<std::string> services;
  for (const spec::Place& place : job.where) {
    if (is_in_cloud(place)) add_once(services, place.target);
  }
  const std::string given_digest = job.image_digest;
  std::vector<Omission> omissions;
  bool can_rent = false;
  for (const std::string& service : services) {
    // Each must be able to pull the image.
    const std::string pinned = std::exchange(job.image_digest, given_digest);
    const Result<> prepared = prepare_at(service, job, context, home);
    if (!pinned.empty()) job.image_digest = pinned;
    can_rent = can_rent || prepared;
    if (prepared) continue;
    if (prepared.error().remedy == Remedy::fix_input) return Unexpected(prepared.error());
    omit(service, prepared.error(), omissions);
  }
  if (!can_rent && !omissions.empty()) return Unexpected(omissions.front().why);

  std::vector<Error> warnings;
  for (Omission& omission : omissions) {
    std::erase_if(job.where, [&](const spec::Place& place) {
      return std::ranges::count(omission.services, place.target) > 0;
    });
    omission.why.what.insert(0, fmt::format("leaving out {}: ", join(omission.services, " and ")));
    warnings.push_back(std::move(omission.why));
  }
  for (const spec::Place& place : job.where) {
    let_roam(job.checkpoints, job.checkpoints_roaming, place);
    let_roam(job.outputs, job.outputs_roaming, place);
  }
  return warnings;
}

}  // namespace muster::targets
