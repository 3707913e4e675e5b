#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "protocol/assignment.h"
#include "spec/job.h"
#include "targets/agent_link.h"
#include "targets/finding.h"
#include "targets/lease.h"
#include "targets/resource.h"
#include "targets/stock.h"

namespace muster::targets {

/// What a job or command may ask of a target. The rest is refused before anything is held.
struct Capabilities {
  bool commands = false;  ///< `agent_command` works, and with it `muster exec`.
  bool ports = false;
  bool sees_caller_files = false;
  bool acts_as_caller = false;  ///< Its jobs have the account that Muster has on this machine.
  bool is_spot = false;         ///< Its machines may be taken away, and may not be there to be had.
  bool is_blind = false;        ///< Whether it has room is learnt only by asking for machines.
};

inline bool wants_gpus(const spec::Job& job) {
  return std::ranges::any_of(job.gpus, [](const spec::GpuNeed& need) { return need.count > 0; });
}

struct Demand {
  std::string run_id;
  const spec::Job& job;
  std::vector<const Lease*> held;      ///< By all other runs, at any place.
  bool others_first = false;           ///< An earlier run is waiting for this place's GPUs.
  int first_serial = 0;                ///< For the first new machine; the others count up from it.
  std::vector<std::string> set_aside;  ///< Ids of machines that it must not get.
  std::vector<std::string> suspects;   ///< Ids of machines that it gets only for want of others.
};

/// What a place had to offer when it was looked at.
class Survey {
 public:
  virtual ~Survey() = default;

  /// Chooses capacity for all the nodes or none, and touches nothing. The remedy is `retry` if the
  /// job would fit once others have ended, and `try_elsewhere` if it never would.
  virtual Result<Lease> reserve(const Demand& demand) const = 0;

  /// `lease` with new machines for `ranks`, near the others. Errors are those of `reserve`; a
  /// target that cannot replace single machines always gives `try_elsewhere`.
  virtual Result<Lease> replace(const Demand& demand, Lease lease,
                                const std::vector<int>& ranks) const = 0;

  /// False if part of the place did not answer, so that a later survey may find more.
  virtual bool complete() const = 0;
};

/// The job, for a target that must hand it over whole when it asks for capacity.
struct Launch {
  spec::Job job;
  protocol::Assignment assignment;  ///< Node 0's.
  fs::path snapshot;
  protocol::Formation formation;
  protocol::Allowance allowance;
};

/// How far acquiring or releasing has come.
struct Progress {
  Lease lease;               ///< With whatever the provider has told of it since.
  std::string waiting_for;   ///< Empty once it is done; until then the controller asks again.
  bool job_started = false;  ///< The agents came with their assignments, and may be at work.
  Millis pause = std::chrono::seconds(3);  ///< Until it is asked again.

  // How long ago billing began and ended, if the provider has said. Until it begins, that is 0.
  std::optional<Millis> billing_began;
  std::optional<Millis> billing_ended;

  /// The lease will give no more machines, as `waiting_for` explains, but a new one here may.
  bool is_spent = false;
};

/// A call to a provider, for showing. What is a secret, or not known yet, is in angle brackets.
struct Request {
  std::string action;
  std::string parameters;  ///< A JSON object.
};

/// A place to run a gang. A run passes through it in this order:
///
///     survey, reserve, (the lease is stored), acquire, connect to each node, release
///
/// A machine target starts idle agents when the controller connects, and these are then sent their
/// assignments. A scheduler target submits the `Launch` in `acquire`; its links find the agents
/// assigned already, and only relay their journals.
///
/// A target is immutable. The calls that block are made on other threads; they wait for a
/// provider's answer, but never for its work.
class Target {
 public:
  virtual ~Target() = default;

  virtual Capabilities capabilities() const = 0;
  /// The list price for the whole job, if it is known without a survey.
  virtual std::optional<double> usd_per_hour(const spec::Job& job) const = 0;
  /// What it may turn out to be.
  virtual std::optional<double> most_usd_per_hour(const spec::Job& job) const {
    return usd_per_hour(job);
  }

  /// Refuses a job that cannot run here, without the network.
  virtual Result<> check(const spec::Job& /*job*/) const { return {}; }
  /// Blocks. Before the job is submitted, settles what it needs of the account, and rents nothing.
  virtual Result<> prepare(spec::Job& /*job*/) const { return {}; }
  /// Blocks. The URI of the bucket in which Muster keeps runs' files at this place's cloud. It is
  /// made if need be.
  virtual Result<std::string> own_bucket(const spec::Job& /*job*/) const {
    return fail("it has no bucket");
  }
  /// The calls that would make the job's machines, without the network.
  virtual Result<std::vector<Request>> requests(const spec::Job& /*job*/) const { return {}; }
  /// What the provider must allow a user of these places, in its own format. Empty if there is no
  /// provider.
  virtual std::string policy(std::span<const spec::Place> /*places*/) const { return {}; }

  /// Blocks. The kinds of machine that stand here, for planning; empty if that is not known. It
  /// uses the network only if `may_connect`.
  virtual std::vector<Stock> stock(const spec::Job& /*job*/, bool /*may_connect*/) const {
    return {};
  }

  /// Blocks. What was learnt since `not_before` may be used again.
  virtual Result<std::shared_ptr<const Survey>> survey(const spec::Job& job,
                                                       Instant not_before) const = 0;
  /// Blocks. Asks for those of the lease's machines that it has not asked for before: a serial
  /// never yields a second machine. Before that, it gives those that exist, `leaving` ones too, the
  /// lease's tags and so its expiry. A machine that has an `id` exists, even under another run's.
  virtual Result<Progress> acquire(const Lease& lease, const Launch& launch) const = 0;
  /// Blocks. It is done only when the provider says so, and succeeds if nothing is there.
  virtual Result<Progress> release(const Lease& lease) const = 0;
  /// Blocks. Like `release`, for one machine that the run has retired.
  virtual Result<Progress> discard(const Lease& lease, const Machine& machine) const = 0;
  /// Blocks. Why the machine has ended, if the provider says that it has, and `connect` has nothing
  /// more to tell of it. Unless the remedy is `retry`, other machines would end in the same way.
  virtual Result<std::optional<Error>> ending_of(const Lease& lease,
                                                 const Machine& machine) const = 0;
  /// Blocks. The run's environment with the caller's credentials in it, if its own no longer work
  /// and those can reach the lease.
  virtual std::optional<Environment> renewal(const Lease& /*lease*/,
                                             const Environment& /*caller*/) const {
    return std::nullopt;
  }
  /// Changes what a node is told, to suit the place.
  virtual void adapt(protocol::Assignment& /*assignment*/, const Lease& /*lease*/,
                     const Machine& /*machine*/) const {}

  /// Opens a link to a node's agent, with `attach` as its first message.
  virtual Result<std::unique_ptr<AgentLink>> connect(EventLoop& loop, const Machine& machine,
                                                     const protocol::Attach& attach,
                                                     AgentLink::Handlers handlers) const = 0;

  /// A command for this machine that runs `muster-agent ARGUMENTS` on that one.
  virtual Result<Command> agent_command(const Machine& machine,
                                        const std::vector<std::string>& arguments,
                                        bool terminal) const = 0;
  /// A command that forwards a local port until its stdin closes. None if the machine is this one.
  virtual std::optional<Command> forward_command(const Machine& machine, int port,
                                                 int local_port) const = 0;

  /// An entry for `~/.ssh/config`, under which each of `aliases` reaches the machine. Blocks.
  virtual Result<std::string> ssh_config(const Machine& machine,
                                         const std::vector<std::string>& aliases) const = 0;

  /// Blocks. All that carries Muster's tags here, of any installation.
  virtual Inventory inventory() const = 0;
  /// Blocks. Stops and removes it, apart from what the job wrote. Succeeds if it is gone already.
  virtual Result<> remove(const Resource& resource) const = 0;

  /// Blocks.
  virtual std::vector<Finding> examine() const = 0;
};

}  // namespace muster::targets
