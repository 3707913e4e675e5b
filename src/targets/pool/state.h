#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "targets/lease.h"

/// What is kept on this machine of a pool of a cloud's bare machines. The fields that are listed
/// are a stored format. Nothing here does I/O.
namespace muster::targets::pool {

/// What all its machines are like. It never changes.
struct Shape {
  spec::Place place;  ///< With its rental.
  spec::Block options;
  Environment account;  ///< Those of the options that say whose account it is in.
  std::int64_t disk = 0;
  bool links_machines = false;  ///< They get what a gang needs: a fabric, and nearby places.
  int cpus = 0;
  std::int64_t memory = 0;
  std::int64_t gpu_memory_mib = 0;
  double network_gbit = 0;
  bool rdma = false;
};
MUSTER_FIELDS(Shape, place, options, account, disk, links_machines, cpus, memory, gpu_memory_mib,
              network_gbit, rdma)

/// A pool has `most` slots, each vacant or with one machine. Those in the first `least` stand. Any
/// other ends itself once it has been unused for `idle`, so shrinking needs no controller.
struct Terms {
  int least = 0;
  int most = 1;
  Millis idle{};
};
MUSTER_FIELDS(Terms, least, most, idle)

/// What the pool knows of one of its lease's machines.
struct Member {
  int slot = 0;
  int serial = 0;
  std::string told;  ///< Its idle time, as it last confirmed that. Empty if it is in doubt.
  Instant used_at;   ///< Its idle time counts from then, or from later.
  std::string agent_digest;
  std::optional<Instant> silent_since;
  bool is_retired = false;
};
MUSTER_FIELDS(Member, slot, serial, told, used_at, agent_digest, silent_since, is_retired)

/// What a job needs of its cloud beyond the pool's own bucket.
struct Reach {
  std::string checkpoints;
  std::string outputs;
  std::vector<std::string> inputs;
  std::string image;

  bool operator==(const Reach&) const = default;
};
MUSTER_FIELDS(Reach, checkpoints, outputs, inputs, image)

/// The slots that one run has, from before anything is asked for it until its release.
struct Claim {
  std::string id;  ///< `upkeep_claim` for the pool's own.
  std::vector<int> slots;
  std::vector<int> awaited;
  Reach reach;
  std::optional<Error> refusal;
  bool is_met = false;  ///< Its run has been given all that it asked for.
};
MUSTER_FIELDS(Claim, id, slots, awaited, reach, refusal, is_met)

inline constexpr const char* upkeep_claim = "upkeep";

enum class Phase { equipping, open, closing };
MUSTER_VALUES(Phase, equipping, open, closing)

struct State {
  int format = 1;
  Shape shape;
  Terms terms;
  Environment settings;  ///< As it was declared, for comparing.
  Phase phase = Phase::equipping;
  std::string bucket;
  Lease lease;
  std::vector<std::string> fittings;  ///< The ids of what it has at the provider even when empty.
  std::vector<Member> members;        ///< One for each of the lease's machines.
  int next_serial = 0;
  bool must_cull = false;     ///< The provider may have machines that the lease does not.
  std::vector<Claim> claims;  ///< Oldest first.
  std::vector<Reach> granted;
  Instant granted_at;
  Instant spread_at;  ///< From when all that is granted can be counted on.

  /// Null if there is none.
  const Member* member_in(int slot) const;
  const Member* member_with(const std::string& machine_id) const;
  const Claim* claim(const std::string& id) const;
  const Machine& machine_of(const Member& member) const;
  /// Does nothing if it has left.
  void amend(const Member& member, const std::function<void(Member&)>& change);

  bool stands(const Member& member) const { return member.slot < terms.least; }
  /// It may have been set up by hand, and so is never deleted but with the pool.
  bool is_precious(const Member& member) const {
    return stands(member) && !(shape.place.rental && shape.place.rental->spot);
  }
  bool is_ordering() const;
  bool has_booted(const Member& member) const { return !machine_of(member).agent.empty(); }
  /// What it is to be told: "never", or a number of seconds.
  std::string idle_of(const Member& member) const;
  /// Whether a run can be sent there without asking anyone.
  bool is_warm(const Member& member, const std::string& agent_digest, Instant now) const;
  /// False once it has most likely ended itself.
  bool may_exist(const Member& member, Instant now) const;
  bool is_granted(const Reach& reach, Instant now) const;
  /// Whether it has all that it awaits.
  bool is_served(const Claim& claim, const std::string& agent_digest, Instant now) const;
  /// Whether it is to be deleted: it is retired, or those who asked for it have left.
  bool is_unwanted(const Member& member) const;
  /// The slots that are awaited, and have no machine.
  std::vector<int> vacancies() const;
  int live_runs() const;

  /// Takes the place of the claim with that id, but keeps its refusal.
  void stake(Claim claim);
  void withdraw(const std::string& id);
  void order(const std::vector<int>& slots);
  /// These are to be culled, and with them all that have yet to be granted. Gives their machines.
  std::vector<Machine> drop(const std::function<bool(const Member&)>& is_doomed);
  /// Asking for machines has failed. Those who await them are refused; but where there may be room
  /// for fewer, only the latest is.
  std::vector<Machine> take_refusal(const Error& why);

  /// A job that stands for the pool itself, before its service.
  spec::Job own_job() const;
  /// That job, and one for each claim that needs more.
  std::vector<spec::Job> jobs_with(const std::vector<Reach>& reaches) const;
  /// Each location ends before the run's id, so that later runs of the job need no new grant.
  Reach reach_of(const spec::Job& job) const;
  double usd_per_machine_hour() const;
};
MUSTER_FIELDS(State, format, shape, terms, settings, phase, bucket, lease, fittings, members,
              next_serial, must_cull, claims, granted, granted_at, spread_at)

}  // namespace muster::targets::pool
