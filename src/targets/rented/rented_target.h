#pragma once

#include <functional>

#include "targets/kind.h"
#include "targets/options.h"
#include "targets/rented/facts.h"

namespace muster::targets::rented {

/// A service of a cloud, at one place. It can run a job only if the planner has given the place a
/// rental. Its survey asks nothing, since a job may have dozens of such places and needs one: quota
/// and capacity are looked into by `acquire`.
class RentedTarget : public Target {
 public:
  std::optional<double> usd_per_hour(const spec::Job& job) const final;
  std::optional<double> most_usd_per_hour(const spec::Job& job) const final;
  Result<std::shared_ptr<const Survey>> survey(const spec::Job& job,
                                               Instant not_before) const final;

 protected:
  /// `defaults` are the config's.
  RentedTarget(spec::Place place, spec::Block defaults, const Setting& setting);

  /// What all its leases have in common.
  virtual Lease blank_lease(const spec::Job& job) const = 0;
  /// For what each machine has besides: its disk and its address.
  virtual double extra_usd_per_hour(const spec::Job& /*job*/) const { return 0; }

  Options options_of(const spec::Job& job) const;
  bool is_spot() const { return place_.rental && place_.rental->spot; }
  /// Either is empty if the place leaves it open.
  std::string region_name() const { return part_of_path(0); }
  std::string zone_name() const { return part_of_path(1); }
  /// Refuses a zone of another region. A first zone has its region's name and `suffix`.
  Result<> check_zone(std::string_view suffix) const;
  /// The lease that the job would get, for showing its requests.
  Lease example_lease(const spec::Job& job) const;
  /// From now on, `gc` and `doctor` look at the region unasked.
  Result<> remember_region() const;
  /// Gives `found` its subject. A failure to find out has the health `if_unknown`.
  Finding finding_on(std::string_view topic, const Result<Finding>& found, Health if_unknown) const;

  spec::Place place_;
  Environment env_;
  fs::path folder_;  ///< For what this kind of target keeps on this machine.

 private:
  std::string part_of_path(std::size_t index) const;
  Lease priced_lease(const spec::Job& job) const;

  spec::Block defaults_;
};

/// For `Kind::places`: the regions that this installation has used; or else, if the config has a
/// section for it, the target as a whole.
Result<std::vector<spec::Place>> used_places(const Kind& kind, const Setting& setting);

/// The config's section for the kind, checked.
Result<spec::Block> defaults_of(const Kind& kind, const spec::Config& config);

/// For `Kind::open`.
template <class Service>
Result<std::shared_ptr<const Target>> open_as(const Kind& kind, const Facts& facts,
                                              const spec::Place& place, const Setting& setting) {
  TRY(facts.loaded());
  return std::make_shared<Service>(place, TRY(defaults_of(kind, setting.config)), setting);
}

/// With `record` in its lease.
Progress progress_of(Lease lease, std::string record, std::string waiting_for, Millis pause);
/// Says that no machine which is awaited has begun to bill.
Progress free_of_charge(Progress progress);

/// Refuses a job whose results would be written to a machine's own disk, and go with it.
Result<> check_results_outlive_machines(const spec::Job& job);

/// For an error that came before anything was rented: another place may do.
Error as_refusal(Error error);
/// The same, unless the job itself is at fault.
Error as_refusal_unless_bad_input(Error error);
/// For an error in asking about a job that may be at work, and must not be given up unseen.
Error as_passing(Error error);

/// For a `failure` to remove what costs nothing. If that `is_forbidden`, or has been `tried` for
/// some minutes, the lease is done with all the same, and says so.
Result<> excuse(const Error& failure, bool is_forbidden, Millis tried, Lease& lease);

/// For `Target::renewal`: `own` with the caller's `credentials` in it, if only that `works`.
std::optional<Environment> renewed(const Environment& own, const Environment& caller,
                                   std::span<const std::string_view> credentials,
                                   const std::function<bool(const Environment&)>& works);

/// Only a first launch may, or one into a pool that is empty.
inline bool may_change_zone(const Lease& lease, std::optional<Instant> launched_at) {
  return !launched_at ||
         (lease.standing && std::ranges::all_of(lease.machines, &std::string::empty, &Machine::id));
}

/// For `Fleet::cull`: an empty pool tries all its zones again.
template <class Zone>
void reopen_zones(const Lease& lease, std::vector<Zone>& zones, std::vector<Zone>& tried) {
  if (!lease.machines.empty()) return;
  zones.insert(zones.begin(), tried.begin(), tried.end());
  tried.clear();
}

/// Whether `current` must be written anew. Tags hold whole seconds.
bool are_outdated(const protocol::Tags& current, const protocol::Tags& wanted);

}  // namespace muster::targets::rented
