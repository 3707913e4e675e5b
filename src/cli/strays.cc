#include "cli/strays.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/text/quantities.h"
#include "cli/text/table.h"

namespace muster::cli {
namespace {

using targets::Machine;
using targets::Resource;

template <class Matches>
bool any_held_machine(const api::Holdings& holdings, Matches matches) {
  return std::ranges::any_of(holdings.held, [&](const api::Holding& holding) {
    return std::ranges::any_of(holding.lease.machines, matches) ||
           std::ranges::any_of(holding.lease.leaving, matches);
  });
}

/// Not by its tags: machines that were reused may still carry an earlier run's.
bool is_held(const Resource& resource, const api::Holdings& holdings) {
  if (!resource.lease.empty()) {
    return std::ranges::any_of(
        holdings.held, [&](const api::Holding& each) { return each.lease.name == resource.lease; });
  }
  if (resource.host.empty()) {
    return std::ranges::count(holdings.held, resource.tags.run_id, &api::Holding::run_id) > 0;
  }
  return any_held_machine(holdings, [&](const Machine& machine) {
    return machine.name == resource.host && machine.folder == resource.id;
  });
}

Standing standing_of(const Resource& resource, const Records& records, bool is_named, Instant now) {
  const protocol::Tags& tags = resource.tags;
  if (tags.installation.empty() || tags.installation != records.holdings.installation) {
    return Standing::other_installation;
  }
  // A host may have two names, and hosts may share a file system.
  const auto has_folder = [&](const Machine& machine) { return machine.folder == resource.id; };
  if (any_held_machine(records.holdings, has_folder)) return Standing::maybe_in_use;

  const auto run = std::ranges::find(records.runs, tags.run_id, &api::Run::id);
  if (run == records.runs.end()) {
    if (tags.expires_at && *tags.expires_at <= now) return Standing::expired;
    return is_named ? Standing::named : Standing::unknown_run;
  }
  if (!api::is_final(run->state)) return Standing::given_up;
  if (run->outcome && run->outcome->reason == protocol::Reason::outputs_not_stored) {
    return is_named ? Standing::named : Standing::outputs_not_stored;
  }
  return Standing::run_ended;
}

std::string format_verdict(const Stray& stray, Palette palette) {
  if (stray.failure) return palette.bad("not removed");
  if (stray.removed) return palette.good("removed");
  return is_removable(stray.standing) ? palette.warning("removable") : "stays";
}

}  // namespace

std::vector<Stray> find_strays(std::span<const Sighting> sightings, const Records& records,
                               const std::set<std::string>& named, Instant now) {
  std::vector<Stray> strays;
  std::set<std::tuple<std::string, std::string, std::string>> seen;  // Places may share hosts.
  for (const auto& [place, resource] : sightings) {
    const bool is_named = named.contains(resource.tags.run_id);
    if ((!named.empty() && !is_named) || is_held(resource, records.holdings)) continue;
    if (!seen.emplace(resource.kind, resource.host, resource.id).second) continue;
    strays.push_back({place, resource, standing_of(resource, records, is_named, now)});
  }
  return strays;
}

std::string explain(const Stray& stray) {
  const std::optional<Instant>& expiry = stray.resource.tags.expires_at;
  switch (stray.standing) {
    case Standing::run_ended: return "its run has ended";
    case Standing::given_up: return "its run goes on without it";
    case Standing::expired: return "its run is not known here, and has expired";
    case Standing::named: return "you named its run";
    case Standing::other_installation: return "it is another installation's";
    case Standing::outputs_not_stored:
      return "its run's outputs were not stored; fetch them, then name the run to remove it";
    case Standing::maybe_in_use: return "a run uses a folder of this name, which may be this one";
    case Standing::unknown_run: break;
  }
  return fmt::format("its run is not known here, and {}; name the run to remove it",
                     expiry ? "expires at " + format_local_time(*expiry) : "has no expiry");
}

std::string format_strays(std::span<const Stray> strays, Palette palette) {
  std::vector<Row> rows =
      headed({"RUN", "WHERE", "HOST", "RESOURCE", "STATE", "VERDICT", "WHY"}, palette);
  for (const Stray& stray : strays) {
    const Resource& resource = stray.resource;
    rows.push_back({printable(resource.tags.run_id), printable(to_string(stray.place)),
                    printable(resource.host), printable(resource.kind + " " + resource.id),
                    resource.active ? "active" : "idle", format_verdict(stray, palette),
                    printable(stray.failure ? to_string(*stray.failure) : explain(stray))});
  }
  return format_table(rows);
}

}  // namespace muster::cli
