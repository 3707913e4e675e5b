#pragma once

#include <map>
#include <optional>
#include <set>

#include "agent/checkpoints.h"
#include "agent/hang_watch.h"
#include "agent/limit_clock.h"
#include "agent/pedometer.h"
#include "agent/preflight.h"

namespace muster::agent {

/// Decides, from the nodes' reports alone, when one formation starts, restarts and finishes.
///
///     gathering ─> restoring ─> running ─> stopping ─> flushing ─> over
///                      ^                      │
///                      └──────────────────────┘
///
/// Why an attempt ended is settled only once every node has stopped or is lost. So a rank that
/// falls because its peer's host died never counts as the job's own error.
class Leader {
 public:
  /// The assignment must outlive the leader.
  Leader(Outlet& outlet, const protocol::Assignment& assignment, protocol::Formation formation);

  void allow(const protocol::Allowance& allowance);
  void hear(int node, const Report& report);
  /// Nothing more will come from `node`.
  void lose(int node, const protocol::Outcome& loss);

 private:
  enum class Phase { gathering, restoring, running, stopping, flushing, over };

  struct Attempt {
    int number = 0;
    Millis started_at{};
    std::map<int, Done> done;
    std::optional<StepSeen> last_step;
    Millis step_recorded_at{};
    Pedometer pedometer;
    bool went_further = false;  ///< Than any attempt before.
    bool reprieved = false;     ///< A limit was raised after the job had been asked to save for it.
  };
  /// The job has been asked to save.
  struct Saving {
    protocol::Outcome cause;
    Millis since{};
    std::optional<std::set<int>> savers;  ///< The nodes that took the signal, once that is known.
    std::optional<protocol::Outcome> failure;
    Subscription asking;
    Subscription deadline;
  };

  void on(int node, const Ready& ready);
  void on(int node, const StepSeen& seen);
  void on(int node, const GpusSeen& seen);
  void on(int node, const Done& done);
  void on(int node, const Failed& failed);
  void on(int node, const Replied& replied) { roster_.hear(node, replied); }

  void on_checked(const std::optional<protocol::Outcome>& failure);
  void restore_if_gathered();
  void start(const Result<>& restored);
  health::HangRules hang_rules() const;
  void note_progress();
  void on_saved();

  void ask_to_save(const protocol::Outcome& cause);
  void on_signalled(const Replies<Signalled>& replies);
  void stop_if_done();
  /// Whether `cause` is a limit that no longer holds.
  bool is_lifted(const protocol::Outcome& cause) const;

  /// Ends whatever is under way. Of several causes, the weightiest holds.
  void interrupt(const protocol::Outcome& cause, Halt halt = {});
  void stop(const Halt& halt, bool clean_exit);
  void halt_launcher(bool clean_exit);
  void salvage(bool clean_exit);
  std::optional<std::int64_t> last_step() const;
  void choose_next();
  /// Whether the same nodes should try again after a hang. It may change `cause_`.
  bool retries_hang();
  void wind_up();

  Outlet& outlet_;
  const protocol::Assignment& assignment_;
  protocol::Formation formation_;
  protocol::Tally& tally_ = formation_.tally;
  int restarts_allowed_ = 0;
  Roster roster_;
  Checkpoints checkpoints_;
  LimitClock limits_;

  Phase phase_ = Phase::gathering;
  std::map<int, Ready> ready_;
  std::optional<Preflight> preflight_;
  bool is_checked_ = !assignment_.preflight;
  Attempt attempt_;
  std::optional<HangWatch> hang_watch_;
  std::optional<Saving> saving_;
  std::optional<protocol::Outcome> cause_;
  std::set<int> hung_nodes_;
  std::map<int, Millis> idle_for_;  ///< By node, over all attempts.
  bool regroups_ = false;
  bool concluded_ = false;
  Subscription halting_;
};

}  // namespace muster::agent
