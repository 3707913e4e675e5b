#pragma once

#include "controller/decide.h"

namespace muster::controller {

/// One step of a run's state machine; private to the files `decide*.cc`. An event's handler takes
/// in what happened, and `steer` then asks for whatever the new state calls for.
class Decision {
 public:
  Decision(RunState& run, const Submission& submission, Instant now)
      : run_(run), submission_(submission), job_(submission.job), now_(now), at_(now) {}

  std::vector<Action> take(const Event& event);

 private:
  // decide.cc: the run as a whole.
  void on(const event::Adopted& adopted);
  void on(const event::CancelAsked& asked);
  void on(const event::Admitted& admitted);
  void on(const event::HandedOver& handed);
  void on(const event::Extended& extended);
  void on(const event::Woke& woke);
  void steer();
  void steer_ending();
  void keep_to_limits();
  /// Whether machines that expired unseen may yet tell what they did.
  bool salvages_journals();
  void set_alarm();
  /// Ends the run on our own account, unless it is ending already.
  void end_with(protocol::Outcome outcome);
  void mark_end();
  void make_final();
  void finish();

  // decide_lease.cc: getting machines, and giving them back.
  void on(const event::TookOver& taken);
  void on(const event::Placed& placed);
  void on(const event::Queued& queued);
  void on(const event::Acquired& acquired);
  void on(const event::Released& released);
  void on(const event::Discarded& discarded);
  void place(Instant not_before);
  void take_lease(targets::Lease lease);
  bool can_afford_to_start() const;
  void call_provider();
  void start_work();
  /// With a new lease, at the same place if it can be.
  void start_over();
  void take_refusal(const Error& why);
  void drop_lease(const Error& why);
  void release();
  /// Corrects the charges of the nodes at `stage`.
  void take_bill(const targets::Progress& progress, Stage stage);
  /// A service tells its saving on spot only at the end, so a budget may not be spent after all.
  void spend_refund(double usd);
  void stop_paying(NodeState& node, Instant at);

  // decide_roaming.cc: keeping the run's files in the cloud that it runs in.
  void on(const event::Ferried& ferried);
  void take_crossing(const Result<event::Passage>& passage);
  void take_homecoming(const Result<event::Passage>& passage);
  /// Whether the run's end must wait for that.
  bool brings_files_home();

  // decide_nodes.cc: each node's agent, from its link to its dismissal.
  void on(const event::Linked& linked);
  void on(const event::LinkBroke& broke);
  void on(const event::AgentDied& died);
  void on(const event::SnapshotMissing& missing);
  void on(const event::Collected& collected);
  void on(const event::Dismissed& dismissed);
  /// Asks of a node whatever is next for it.
  void advance(int serial);
  void advance_all();
  void instruct(int serial);
  void tell_allowance(int serial);
  void end_node(int serial, Outputs outputs);
  void abandon(int serial);
  /// For a machine that is still awaited, of a lease that is about to be released.
  void forgo(int serial);
  void let_go(int serial);

  // decide_journal.cc: what the agents tell of the job.
  void on(const event::Journaled& entry);
  void on(int serial, const protocol::Accepted& accepted);
  void on(int serial, const protocol::Remark& remark);
  void on(int serial, const protocol::AttemptStarted& started);
  void on(int serial, const protocol::Stopped& stopped);
  void on(int serial, const protocol::Ended& ended);
  void on(int serial, const protocol::Gathering& gathering);
  void on(int serial, const protocol::Stepped& stepped);
  void on(int serial, const protocol::Tallied& tallied);
  void on(int serial, const protocol::AttemptEnded& ended);
  void on(int serial, const protocol::Checkpointed& saved);
  void on(int serial, const protocol::Restored& restored);
  /// Its link stores it, and it decides nothing.
  void on(int /*serial*/, const protocol::Sampled& /*sampled*/) {}
  /// Estimates the end of an attempt that node 0 may never report.
  void close_attempt();

  // decide_recovery.cc: from a broken formation to the next.
  void on(const event::MustMove& move);
  void on(const event::Vanished& vanished);
  void on(const event::Suspended& suspended);
  void on(int serial, const protocol::Doomed& doomed);
  void on(int serial, const protocol::Restarting& restarting);
  void on(int serial, const protocol::Stranded& stranded);
  void steer_gang();
  void form_gang();
  void move_gang();
  void break_gang(const protocol::Outcome& cause);
  void blame(const protocol::Outcome& cause);
  bool may_give_up(const NodeState& node) const;
  void give_up(int serial);
  /// The node's job is known to be over, though the node did not say so.
  void lose(int serial, std::string_view why);
  void retire(int serial);
  Suspect& suspect(int serial);
  Suspect& strike(int serial);
  bool has_waited_too_long() const;
  /// The run cannot go on after its trouble, for the reason given.
  void despair(const Error& why);

  // decide_spot.cc: for a job with `pacing`, where to be so as to finish in time at least cost.
  void on(const event::Scouted& scouted);
  void steer_pace();
  void steer_waiting();
  std::optional<int> choose_place(std::optional<int> current) const;
  double work_left() const;
  Millis changeover() const;
  Millis scouting_period() const;
  double speed_at(int choice) const;
  void time_start(int attempt);
  /// Whether the run may look for machines to go beside those that it has.
  bool may_repair() const;
  /// The place that the run was at, or was to go to, is not to be had. False if that is no news.
  bool rule_out(int choice);
  bool is_on_spot() const;

  bool is_stopping() const { return run_.cancelling || run_.outcome; }
  bool is_present(int serial) const;
  bool is_at_rest() const;
  bool is_keeping() const { return run_.kept_until && now_ < *run_.kept_until; }
  /// The serials of the lease's machines, by rank.
  std::vector<int> members() const;
  std::string name(int serial) const;
  void act(Action action) { actions_.push_back(std::move(action)); }
  void note(std::string text);
  void enter(Phase phase);

  RunState& run_;
  const Submission& submission_;
  const spec::Job& job_;
  Instant now_;
  Instant at_;  ///< When the event happened, which may be long before we hear of it.
  Millis provider_pause_{};
  std::vector<Action> actions_;
};

}  // namespace muster::controller
