#include <ranges>

#include <fmt/core.h>

#include "targets/gcp/gce/definitions.h"
#include "targets/gcp/gce/operations.h"
#include "targets/gcp/gce/tenancy.h"
#include "targets/hosts/at_once.h"
#include "targets/rented/farewells.h"

namespace muster::targets::gcp::gce {
namespace {

using namespace std::chrono_literals;

constexpr Millis pause = 1s;
/// For a call that got no answer to show up as an operation.
constexpr Millis doubt_time = 30s;

/// Whether a call that was made before may yet bring something into being.
Result<bool> may_make_more(Tenancy& tenancy) {
  auto& [project, logins, lease, record] = tenancy;
  for (const std::string& operation : record.operations) {
    if (!TRY(follow(project, operation)).is_done) return true;
  }
  // A group takes its machines with it.
  if (!record.operations.empty() || !record.batch || record.batch->granted_at ||
      record.site->is_flex || record.site->is_grouped) {
    return false;
  }
  const Call order = order_machines(lease, record, Options({}, {}), "").front();
  const std::vector<Document> operations = TRY(project.session->list(reading(
      "list", project.path("zones/" + record.site->zone() + "/operations"),
      {{"filter", fmt::format("clientOperationId = \"{}\"", request_id(order, record.retries))}})));
  if (operations.empty()) return project.now() < *record.releasing_since + doubt_time;
  return operations.front()["status"].text != "DONE";
}

/// Whether they are all gone. It goes on past one that cannot be removed.
template <class Remove>
Result<bool> remove_each(const Project& project, const std::vector<std::string>& paths,
                         Remove remove_one) {
  bool are_gone = true;
  for (const Result<bool>& removal : hosts::ask_at_once(
           paths, [&](const std::string& path) { return remove_one(project, path); })) {
    are_gone = TRY(Result<bool>(removal)) && are_gone;
  }
  return are_gone;
}

template <class PathOf>
std::vector<std::string> of_each_group(const Tenancy& tenancy, PathOf path_of) {
  if (tenancy.record.site->is_grouped) return {path_of(tenancy.record, tenancy.lease.name)};
  std::vector<std::string> paths;
  for (int number = 0; tenancy.record.site->is_flex && number < tenancy.record.batches; ++number) {
    paths.push_back(path_of(tenancy.record, batch_name(tenancy.lease, number)));
  }
  return paths;
}

/// Once the machines are gone, in the reverse of the order of making.
Result<> remove_fittings(const Tenancy& tenancy) {
  std::vector<std::vector<std::string>> stages;
  for (const std::vector<Call>& calls : make_fittings(tenancy.lease, tenancy.record)) {
    std::ranges::transform(calls, std::back_inserter(stages.emplace_back()), product_of);
  }
  stages.push_back(of_each_group(tenancy, template_path));
  for (const std::vector<std::string>& paths : stages | std::views::reverse) {
    if (!TRY(remove_each(tenancy.project, paths, remove))) {
      return fail("the run's firewall and networks are still being deleted");
    }
  }
  return {};
}

Result<> tidy(Tenancy& tenancy) {
  auto& [project, logins, lease, record] = tenancy;
  const Millis tried = project.now() - *record.tidying_since;
  TRY(excuse(remove_fittings(tenancy), tried, lease));
  if (!record.launched_at) return {};
  return excuse(tenancy.bucket().remove_all(prefix_of(lease)), tried, lease);
}

bool is_listed(const Lease& lease, const std::string& name) {
  return std::ranges::count(lease.machines, name, &Machine::id) > 0;
}

/// Whether the machines that the lease does not list are gone.
Result<bool> remove_strays(const Tenancy& tenancy) {
  const auto& [project, logins, lease, record] = tenancy;
  if (!record.site->is_grouped) {
    std::vector<std::string> paths;
    for (const Instance& each : TRY(list_instances(project, record.site->zone(), lease.name))) {
      if (!is_listed(lease, each.name)) paths.push_back(each.path);
    }
    return remove_each(project, paths, remove);
  }
  bool are_gone = true;
  std::vector<std::string> names;
  for (const Document& member : TRY(list_members(tenancy))) {
    if (is_listed(lease, member["name"].text)) continue;
    are_gone = false;
    if (member["currentAction"].text != "DELETING") names.push_back(member["name"].text);
  }
  if (!names.empty()) TRY(project.session->send(delete_members(lease, record, names)));
  return are_gone;
}

}  // namespace

Result<bool> remove_group(const Project& project, const std::string& path) {
  const std::string request = resize_request_path(path);
  const Document found = TRY(project.session->send(reading("get", request), missing_codes));
  if (found["state"].text != "ACCEPTED") return remove(project, path);
  // It is refused if the machines have come meanwhile, and the group can then be deleted.
  const auto cancelled = project.session->send(writing("cancel", request + "/cancel", ""));
  if (!cancelled && has_code(cancelled.error(), clouds::gcp::forbidden_codes)) {
    return Unexpected(cancelled.error());
  }
  return false;
}

Result<std::vector<Document>> list_members(const Tenancy& tenancy) {
  const std::string group = group_path(tenancy.record, tenancy.lease.name);
  return TRY(tenancy.project.session->send(
      writing("listManagedInstances", group + "/listManagedInstances", ""),
      missing_codes))["managedInstances"]
      .children;
}

Result<Progress> advance_cull(Tenancy& tenancy) {
  Record& record = tenancy.record;
  if (!record.releasing_since) record.releasing_since = tenancy.project.now();
  const bool is_in_doubt = TRY(may_make_more(tenancy));
  if (!TRY(remove_strays(tenancy)) || is_in_doubt)
    return tenancy.progress("deleting machines", pause);

  record.operations.clear();
  record.retries = 0;
  record.batch.reset();
  record.refusal.reset();
  record.releasing_since.reset();
  rented::reopen_zones(tenancy.lease, record.site->zones, record.site->tried);
  return tenancy.progress("");
}

Result<Progress> advance_release(Tenancy& tenancy) {
  auto& [project, logins, lease, record] = tenancy;
  if (!record.releasing_since) record.releasing_since = project.now();

  // Before the listing, which then shows all that such a call has made.
  const Result<bool> is_in_doubt = may_make_more(tenancy);
  const std::vector<Instance> instances =
      TRY(list_instances(project, record.site->zone(), lease.name));
  if (!instances.empty() && !record.launched_at) record.launched_at = project.now();
  std::vector<std::string> paths(instances.size());
  std::ranges::transform(instances, paths.begin(), &Instance::path);
  const Result<bool> are_groups_gone =
      remove_each(project, of_each_group(tenancy, group_path), remove_group);
  TRY(remove_each(project, paths, remove));

  const bool may_grow = TRY(Result<bool>(is_in_doubt)) || !TRY(Result<bool>(are_groups_gone));
  if (may_grow || std::ranges::any_of(instances, &Instance::is_alive)) {
    return tenancy.progress(instances.empty()
                                ? "waiting for Compute Engine to end what was asked of it"
                                : "deleting the machines",
                            500ms);
  }
  if (!record.stopped_at) record.stopped_at = rented::end_of_billing(logins, lease, project.now());
  if (!instances.empty())
    return tenancy.progress("waiting for Compute Engine to delete the machines", pause);

  if (!record.tidying_since) record.tidying_since = project.now();
  if (const Result<> tidied = tidy(tenancy); !tidied)
    return tenancy.progress(to_string(tidied.error()), pause);
  logins.forget(lease);

  Progress done = record.launched_at ? tenancy.progress("") : tenancy.unbilled("");
  done.billing_ended = record.launched_at ? project.now() - *record.stopped_at : 0ms;
  return done;
}

}  // namespace muster::targets::gcp::gce
