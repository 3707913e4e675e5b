#include "targets/rented/launching.h"

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "base/units.h"
#include "targets/gcp/gce/boot_script.h"
#include "targets/gcp/gce/definitions.h"
#include "targets/gcp/gce/operations.h"
#include "targets/gcp/gce/quota.h"
#include "targets/gcp/gce/site.h"
#include "targets/gcp/gce/tenancy.h"

namespace muster::targets::gcp::gce {
namespace {

using namespace std::chrono_literals;
using rented::boot_patience;

constexpr Millis operation_pause = 500ms;
constexpr Millis listing_pause = 2s;
constexpr Millis listing_patience = 20s;
constexpr int most_retries = 30;

Unexpected ended_early() { return fail(Remedy::try_elsewhere, "a machine ended as it started"); }

class Launching {
 public:
  Launching(Tenancy& tenancy, const spec::Job& job, const Options& options)
      : tenancy_(tenancy),
        project_(tenancy.project),
        lease_(tenancy.lease),
        record_(tenancy.record),
        site_(*record_.site),
        job_(job),
        options_(options) {}

  Result<Progress> advance() {
    if (record_.refusal) return Unexpected(*record_.refusal);
    const std::vector<std::vector<Call>> stages = make_fittings(lease_, record_);
    for (; record_.stages_done < std::ssize(stages); ++record_.stages_done) {
      const Standing standing = TRY(carry_out(stages[record_.stages_done]).map_error(as_refusal));
      if (standing.failure) return Unexpected(as_refusal(*standing.failure));
      if (!standing.is_done) {
        return tenancy_.unbilled("making the run's firewall and networks", operation_pause);
      }
    }
    if (record_.batch) return record_.batch->granted_at ? await_running() : launch();
    if (record_.launched_at && rented::are_outdated(record_.tags, lease_.tags) && !TRY(retag())) {
      return tenancy_.progress("telling the machines their expiry", operation_pause);
    }

    std::vector<int> serials = rented::vacant_serials(lease_);
    return serials.empty() ? await_ssh() : order(std::move(serials));
  }

 private:
  /// Sends the calls, unless operations are under way. A call that ends in a `failure` is known to
  /// have made nothing, whereas after an error it may yet.
  Result<Standing> carry_out(const std::vector<Call>& calls) {
    std::vector<std::string> operations = record_.operations;
    for (const Call& call : operations.empty() ? calls : std::vector<Call>()) {
      const Result<std::string> operation = begin(project_, call, record_.retries);
      if (!operation) {
        const Error& why = operation.error();
        if (why.remedy == Remedy::retry || !clouds::gcp::is_refusal(why)) return Unexpected(why);
        return Standing{.is_done = true, .failure = why};
      }
      if (!operation->empty()) operations.push_back(*operation);
    }
    std::optional<Error> failure;
    for (const std::string& operation : operations) {
      Standing standing = TRY(follow(project_, operation));
      if (!standing.is_done) {
        record_.operations = std::move(operations);
        return standing;
      }
      if (standing.failure && (!failure || failure->remedy == Remedy::retry)) {
        failure = standing.failure;
      }
    }
    record_.operations.clear();
    // A network takes one new subnet at a time, for example.
    if (failure && failure->remedy == Remedy::retry) {
      if (++record_.retries <= most_retries) return Standing{};
      failure->remedy = Remedy::try_elsewhere;
    }
    return Standing{.is_done = true, .failure = failure};
  }

  /// Whether all the machines have the lease's tags.
  Result<bool> retag() {
    std::vector<Call> calls;
    for (const Instance& each : TRY(instances())) {
      if (each.is_alive())
        std::ranges::move(bring_up_to_date(each, lease_, site_), std::back_inserter(calls));
    }
    if (calls.empty() && record_.operations.empty()) {
      record_.tags = lease_.tags;
      return true;
    }
    // A machine may have gone, or been changed, since it was listed.
    const std::optional<Error> failure = TRY(carry_out(calls)).failure;
    if (failure && !has_code(*failure, "conditionNotMet CONDITION_NOT_MET") &&
        !has_code(*failure, missing_codes)) {
      return Unexpected(*failure);
    }
    return false;
  }

  Result<std::vector<Instance>> instances() const {
    return list_instances(project_, site_.zone(), lease_.name);
  }

  Result<Progress> order(std::vector<int> serials) {
    if (site_.reservation && !lease_.leaving.empty()) {
      return tenancy_.unbilled("waiting for the old machine to leave the reservation",
                               listing_pause);
    }
    if (record_.launched_at && !site_.reservation) {
      const Result<> room = check_quota(project_, site_, *lease_.place.rental,
                                        static_cast<int>(serials.size()), false);
      if (!room && lease_.leaving.empty()) return Unexpected(room.error());
      if (!room)
        return tenancy_.unbilled("waiting for the old machine to free its quota", listing_pause);
    }
    return begin_batch(std::move(serials));
  }

  Progress begin_batch(std::vector<int> serials) {
    record_.batch = {.name = batch_name(lease_, record_.batches++),
                     .serials = std::move(serials),
                     .since = project_.now(),
                     .deadline = deadline_for(lease_, site_, project_.now())};
    return tenancy_.unbilled(asking());
  }

  std::string asking() const {
    return fmt::format("asking for {} in {}",
                       rented::machines_wanted(lease_, record_.batch->serials.size()),
                       site_.zone());
  }

  Result<Progress> launch() {
    Batch& batch = *record_.batch;
    const std::vector<Call> calls =
        order_machines(lease_, record_, options_,
                       TRY(boot_script(project_, record_, lease_.standing || !job_.image.empty(),
                                       options_, TRY(tenancy_.logins.keys_for(lease_)))));
    for (; batch.calls_done < std::ssize(calls); ++batch.calls_done) {
      // After an error the batch stays, so that releasing looks for what the call may have made.
      const Standing standing = TRY(carry_out({calls[batch.calls_done]}).map_error(as_refusal));
      if (standing.failure) return take_refusal(*standing.failure);
      if (!standing.is_done) return tenancy_.progress(asking(), operation_pause);
    }
    return site_.is_flex ? await_turn() : grant();
  }

  Result<Progress> await_turn() {
    const Batch& batch = *record_.batch;
    const Document request = TRY(project_.session->send(
        reading("get", resize_request_path(group_path(record_, batch.name)))));
    const std::string& state = request["state"].text;
    if (state == "SUCCEEDED") return grant();
    if (state == "CANCELLED")
      return fail("its request for machines was cancelled from outside Muster");
    if (state == "FAILED") {
      return take_refusal(
          clouds::gcp::error_of_operation(request["status"]["error"], "a resize request"));
    }
    // It stays in the queue even if the quota could never allow it.
    const std::string why =
        printable(request["status"]["lastAttempt"]["error"]["errors"][""]["message"].text);
    const std::string remark = why.empty() ? "" : fmt::format(" ({})", why);
    const Millis wait = rented::wait_in(options_);
    if (project_.now() <= batch.since + wait) {
      return tenancy_.unbilled("waiting in flex-start's queue" + remark, listing_pause);
    }
    return fail(Remedy::try_elsewhere, "no capacity within " + format_duration(wait) + remark,
                "try later, allow more places in `where`, or raise `gce.wait`");
  }

  Result<Progress> grant() {
    record_.batch->granted_at = record_.launched_at = project_.now();
    record_.tags = {};
    return await_running();
  }

  Result<Progress> take_refusal(Error why) {
    std::vector<int> serials = std::exchange(record_.batch, std::nullopt)->serials;
    const bool lacks_capacity = has_code(why, clouds::gcp::capacity_codes);
    // A zone may have a type without the GPUs that are attached to it.
    const bool is_zone_at_fault = lacks_capacity || has_code(why, missing_codes);
    if (is_zone_at_fault && rented::may_change_zone(lease_, record_.launched_at) &&
        site_.zones.size() > 1) {
      site_.tried.push_back(site_.zone());
      site_.zones.erase(site_.zones.begin());
      return begin_batch(std::move(serials));
    }
    if (lacks_capacity)
      why.what = "no capacity for " + rented::machines_wanted(lease_, serials.size());
    why.remedy = Remedy::try_elsewhere;
    record_.refusal = why;
    return tenancy_.unbilled(why.what);
  }

  Result<Progress> await_running() {
    const Batch& batch = *record_.batch;
    std::vector<Instance> granted = TRY(instances());
    std::erase_if(granted,
                  [&](const Instance& each) { return !each.name.starts_with(batch.name + "-"); });
    const bool is_short = granted.size() < batch.serials.size();
    const bool have_lasted = std::ranges::all_of(granted, &Instance::is_alive);
    // A group takes an order at once, and only then finds out whether there is room.
    if (site_.is_grouped && (is_short || !have_lasted)) {
      for (const Document& member : TRY(list_members(tenancy_))) {
        const Document& errors = member["lastAttempt"]["errors"];
        if (member["name"].text.starts_with(batch.name + "-") && !errors["errors"].children.empty())
          return take_refusal(clouds::gcp::error_of_operation(errors, "the group's order"));
      }
    } else if (!have_lasted ||
               (is_short && project_.now() > *batch.granted_at + listing_patience)) {
      return ended_early();
    }
    const auto is_up = [&](const Instance& each) {
      return each.status == "RUNNING" && !each.private_address.empty() &&
             (!site_.is_public || !each.public_address.empty());
    };
    if (is_short || !std::ranges::all_of(granted, is_up)) {
      if (is_late())
        return fail("the machines have not started after " + format_duration(boot_patience));
      return tenancy_.progress("waiting for Compute Engine to start the machines", operation_pause);
    }

    granted = in_rank_order(std::move(granted));
    for (Machine& machine : lease_.machines) {
      const auto serial = std::ranges::find(batch.serials, machine.serial);
      if (serial != batch.serials.end())
        TRY(adopt(machine, granted[serial - batch.serials.begin()]));
    }
    record_.batch.reset();
    record_.checked_at = project_.now();
    return tenancy_.progress("waiting for the machines to boot");
  }

  Result<> adopt(Machine& machine, const Instance& instance) const {
    machine.id = machine.name = instance.name;
    machine.address = instance.private_address;
    machine.notice = fmt::format("test -e {}", rented::notice_sign);
    return tenancy_.logins.introduce(
        lease_, machine,
        rented::route_to(instance.private_address, instance.public_address, options_));
  }

  bool is_late() const { return project_.now() > *record_.launched_at + boot_patience; }

  Result<> check_alive(const std::vector<std::string>& ids) const {
    const std::vector<Instance> listed = TRY(instances());
    for (const std::string& name : ids) {
      const auto found = std::ranges::find(listed, name, &Instance::name);
      if (found == listed.end() || !found->is_alive()) return ended_early();
    }
    return {};
  }

  Result<Progress> await_ssh() {
    return rented::await_logins(tenancy_, project_.session->world(),
                                "a `boot_image` must run startup scripts",
                                [this](const auto& ids) { return check_alive(ids); });
  }

  Tenancy& tenancy_;
  const Project& project_;
  Lease& lease_;
  Record& record_;
  Site& site_;
  const spec::Job& job_;
  const Options& options_;
};

}  // namespace

Progress Tenancy::progress(std::string waiting_for, Millis pause) const {
  return rented::progress_of(lease, encode_json(record), std::move(waiting_for), pause);
}

Progress Tenancy::unbilled(std::string waiting_for, Millis pause) const {
  return rented::free_of_charge(progress(std::move(waiting_for), pause));
}

Result<> follow_user(const Tenancy& tenancy) {
  const auto& [project, logins, lease, record] = tenancy;
  if (!record.site->follows_user) return {};
  const std::string range = TRY(own_range(project, logins.env()));
  const Document rule = TRY(project.session->send(reading("get", ssh_rule_path(lease, record))));
  if (std::ranges::count(rule["sourceRanges"].children, range, &Document::text) == 0) {
    TRY(project.session->send(allow_ssh_from(lease, record, {range})));
  }
  return {};
}

Result<Progress> advance_launch(Tenancy& tenancy, const spec::Job& job, const Options& options) {
  return Launching(tenancy, job, options).advance();
}

}  // namespace muster::targets::gcp::gce
