#include "targets/rented/launching.h"

#include <fmt/core.h>

#include "base/codec.h"
#include "base/crypto.h"
#include "base/units.h"
#include "targets/azure/vm/instances.h"
#include "targets/azure/vm/site.h"
#include "targets/azure/vm/tenancy.h"

namespace muster::targets::azure::vm {
namespace {

using namespace std::chrono_literals;
using rented::boot_patience;
using State = Instance::State;

constexpr const char* boot_text =
#include "custom_data.sh.inc"
    ;

constexpr Millis operation_pause = 500ms;
constexpr Millis listing_pause = 2s;
/// On a pool's machines, each run brings its own passes.
constexpr Millis pool_life = std::chrono::years(100);

Unexpected ended_early() { return fail(Remedy::try_elsewhere, "a machine ended as it started"); }

class Launching {
 public:
  Launching(Tenancy& tenancy, const spec::Job& job, const Options& options)
      : tenancy_(tenancy),
        subscription_(tenancy.subscription),
        lease_(tenancy.lease),
        record_(tenancy.record),
        calls_(tenancy.definitions()),
        job_(job),
        options_(options) {}

  Result<Progress> advance() {
    for (; record_.stage < Stage::machines; record_.stage = next(record_.stage)) {
      if (!TRY(make_fitting().map_error(as_refusal))) {
        return tenancy_.unbilled("making the run's resource group", operation_pause);
      }
    }
    if (record_.ordered_at) return record_.stage == Stage::machines ? order() : await_running();
    if (rented::are_outdated(record_.tags, lease_.tags)) TRY(retag());
    if (std::ranges::count(lease_.machines, "", &Machine::id) == 0) return await_ssh();

    // Deleting a machine lowers the scale set's capacity, so the two are not done at once.
    if (!lease_.leaving.empty()) {
      return tenancy_.unbilled("waiting for the old machine to be deleted", listing_pause);
    }
    TRY(tenancy_.wallet.stock(*subscription_.session, record_.account.bucket, job_));
    record_.stage = Stage::machines;
    record_.ordered_at = subscription_.now();
    return tenancy_.unbilled(asking());
  }

 private:
  static Stage next(Stage stage) { return static_cast<Stage>(static_cast<int>(stage) + 1); }

  Result<bool> carry_out(const Call& call) {
    return apis::carry_out(*subscription_.session, call, record_.operation);
  }

  /// Whether the stage is done.
  Result<bool> make_fitting() {
    const bool has_own_identity = options_.has("identity");
    switch (record_.stage) {
      case Stage::group: record_.tags = lease_.tags; return carry_out(calls_.group());
      case Stage::identity: return find_identity();
      case Stage::role: return has_own_identity ? true : make_role().map_error(with_identity_hint);
      case Stage::assignment:
        return has_own_identity ? true
                                : carry_out(calls_.assignment()).map_error(with_identity_hint);
      case Stage::deadline: return carry_out(calls_.deadline());
      case Stage::firewall: return carry_out(calls_.firewall(record_.site.ssh_from));
      case Stage::network: return record_.site.subnet.empty() ? carry_out(calls_.network()) : true;
      default: return true;
    }
  }

  Result<bool> find_identity() {
    const std::string id = options_.one("identity", calls_.identity_id());
    const Document found = TRY(subscription_.session->send(
        options_.has("identity") ? Call{apis::identities, "GET", id} : calls_.identity()));
    const Document& properties = found["properties"];
    record_.identity = {id, properties["clientId"].text, properties["principalId"].text};
    return !record_.identity.principal.empty();
  }

  /// Once an owner's run has made it, others need only assign it.
  Result<bool> make_role() {
    const Call role = calls_.role();
    const Result<Document> found = subscription_.find(role.api, role.path);
    return found && !found->children.empty() ? true : carry_out(role);
  }

  static Error with_identity_hint(Error error) {
    if (has_code(error, apis::forbidden_codes)) {
      error.hint += ", or name an `azure-vm.identity` that may delete the run's resource group";
    }
    return error;
  }

  Result<> retag() {
    for (const Call& call : {calls_.deadline(), calls_.group()})
      TRY(subscription_.session->send(call));
    record_.tags = lease_.tags;
    return {};
  }

  std::string asking() const { return fmt::format("asking for {}", machines_wanted()); }

  std::string machines_wanted() const {
    return rented::machines_wanted(lease_, rented::vacant_serials(lease_).size());
  }

  Result<Call> first_order() const {
    const rented::BootKeys keys = TRY(tenancy_.logins.keys_for(lease_));
    const Call own_deletion{.api = apis::compute, .path = calls_.instance_id("NUMBER")};
    const Environment variables{
        {"deletion", subscription_.session->settings().management() + own_deletion.link()},
        {"client", record_.identity.client},
        {"life", std::to_string((lease_.standing ? pool_life : record_.site.machine_life) / 1s)}};
    const std::string script =
        rented::boot_script(keys, rented::user_in(options_), variables, boot_text);
    return calls_.scale_set(options_, to_base64(script), keys.authorized);
  }

  /// Azure gives what machines it has, and these bill until the group is deleted.
  Result<Progress> order() {
    Result<bool> is_granted = carry_out(record_.launched_at ? calls_.refill() : TRY(first_order()));
    if (!is_granted) {
      Error& why = is_granted.error();
      if (has_code(why, apis::capacity_codes)) why.what = "no capacity for " + machines_wanted();
      return Unexpected(as_refusal(why));
    }
    if (!*is_granted) return tenancy_.progress(asking(), operation_pause);
    record_.stage = Stage::running;
    record_.launched_at = subscription_.now();
    return await_running();
  }

  Result<std::vector<Instance>> instances() const {
    return list_instances(subscription_, calls_.scale_set_id(), record_.site.is_public);
  }

  Result<Progress> await_running() {
    std::vector<Instance> granted = TRY(instances());
    std::erase_if(granted, [&](const Instance& each) {
      return each.state == State::ended ||
             std::ranges::count(lease_.machines, each.name, &Machine::id) > 0;
    });
    const auto wanted = std::ranges::count(lease_.machines, "", &Machine::id);
    if (std::ssize(granted) < wanted) return ended_early();
    // There are more if another was evicted meanwhile, of which the run has yet to hear.
    for (; std::ssize(granted) > wanted; granted.pop_back()) {
      TRY(remove_instance(subscription_, calls_.instance_id(granted.back().name)));
    }
    if (std::ranges::count(granted, State::starting, &Instance::state) > 0) {
      if (is_late())
        return fail("the machines have not started after " + format_duration(boot_patience));
      return tenancy_.progress("waiting for Azure to start the machines", listing_pause);
    }

    for (auto instance = granted.begin(); Machine & machine : lease_.machines) {
      if (machine.id.empty()) TRY(adopt(machine, *instance++));
    }
    record_.ordered_at.reset();
    record_.checked_at = subscription_.now();
    return tenancy_.progress("waiting for the machines to boot");
  }

  Result<> adopt(Machine& machine, const Instance& instance) const {
    machine.id = machine.name = instance.name;
    machine.address = instance.private_address;
    machine.notice = fmt::format("test -e {}", rented::notice_sign);
    return tenancy_.logins.introduce(
        lease_, machine, rented::route_to(machine.address, instance.public_address, options_));
  }

  bool is_late() const { return subscription_.now() > *record_.launched_at + boot_patience; }

  Result<> check_alive(const std::vector<std::string>& ids) const {
    const std::vector<Instance> listed = TRY(instances());
    for (const std::string& name : ids) {
      const auto found = std::ranges::find(listed, name, &Instance::name);
      if (found == listed.end() || found->state == State::ended) return ended_early();
    }
    return {};
  }

  Result<Progress> await_ssh() {
    return rented::await_logins(tenancy_, subscription_.session->world(),
                                "a `boot_image` must have cloud-init",
                                [this](const auto& ids) { return check_alive(ids); });
  }

  Tenancy& tenancy_;
  const Subscription& subscription_;
  Lease& lease_;
  Record& record_;
  const Definitions calls_;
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
  if (!tenancy.record.site.follows_user) return {};
  const std::string range = TRY(own_range(tenancy.subscription));
  const Call wanted = tenancy.definitions().firewall({range});
  const Document rule = TRY(tenancy.subscription.find(
      wanted.api, wanted.path))["properties"]["securityRules"][""]["properties"];
  // Azure may give a list of one as a single prefix.
  if (rule["sourceAddressPrefixes"][""].text + rule["sourceAddressPrefix"].text != range) {
    TRY(tenancy.subscription.session->send(wanted));
  }
  return {};
}

Result<Progress> advance_launch(Tenancy& tenancy, const spec::Job& job, const Options& options) {
  return Launching(tenancy, job, options).advance();
}

}  // namespace muster::targets::azure::vm
