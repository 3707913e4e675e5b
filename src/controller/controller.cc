#include "controller/controller.h"

#include <algorithm>
#include <ranges>

#include "base/codec.h"
#include "base/crypto.h"
#include "controller/admission.h"
#include "controller/ledger.h"

namespace muster::controller {
namespace {

constexpr Millis snapshot_lifetime = std::chrono::days(7);

void write_off(RunState& run, const Error& why) {
  set_clock(run);
  const Instant now = time_of(run);
  const Instant paid_until = std::min(now, paid_at_most_until(run));
  for (NodeState& node : run.nodes) {
    node.paid_to = node.paid_to.value_or(std::max(paid_until, node.paid_from));
  }
  for (AttemptRecord& attempt : run.attempts) {
    attempt.took = attempt.took.value_or(attempt.last_step);
  }
  run.phase = Phase::done;
  if (std::exchange(run.is_final, true)) return;
  run.ended_at = now;
  run.outcome = {.reason = protocol::Reason::node_lost,
                 .what = "cannot take the run over: " + why.what,
                 .hint = "the job may still be running on its nodes; `muster gc` finds it"};
}

/// Gives a file a second name, unless that is taken.
void link_file(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  fs::create_hard_link(from, to, ignored);
}

bool is_file_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && name.find('/') == std::string_view::npos;
}

}  // namespace

Controller::Controller(EventLoop& loop, Home home, store::Store store, OpenTarget open_target,
                       std::function<void(const std::string&)> on_change)
    : home_(std::move(home)),
      store_(std::move(store)),
      placer_(loop, [this] { return held_leases(); }),
      services_{.loop = loop,
                .home = home_,
                .store = store_,
                .placer = placer_,
                .open_target = std::move(open_target),
                .on_change =
                    [this, &loop, tell = std::move(on_change)](const std::string& id) {
                      if (!admitting_) {
                        admitting_ = loop.after(Millis(0), [this] { admit_waiting(); });
                      }
                      tell(id);
                    },
                .on_closed = [this](const std::string& id) { forget(id); }} {}

Result<> Controller::adopt_runs() {
  const std::vector<store::RunRecord> records = TRY(store_.live_runs());
  for (const store::RunRecord& record : std::views::reverse(records)) {
    const auto adopted = adopt(record);
    if (adopted) continue;
    // One run that cannot be reached again must not take the others, or `ps`, with it.
    RunState state = TRY(decode_run(record)).state;
    write_off(state, adopted.error());
    TRY(store_.close_run(record.id, encode_json(state)));
  }
  admit_waiting();
  remove_stale_files(home_.snapshots(), snapshot_lifetime);
  return {};
}

Result<> Controller::adopt(const store::RunRecord& record) {
  StoredRun run = TRY(decode_run(record));
  RunSecrets secrets = TRY(decode<RunSecrets>(TRY(store_.secrets_of(record.id))));
  touch(home_.snapshots() / run.submission.snapshot);
  auto supervisor = TRY(Supervisor::adopt(services_, std::move(run.submission), std::move(secrets),
                                          std::move(run.state)));
  live_[record.id] = std::move(supervisor);
  return {};
}

void Controller::forget(const std::string& run_id) {
  const auto closed = live_.extract(run_id);  // Keeps `run_id` alive to the end of this call.
  const Supervisor& run = *closed.mapped();
  if (run.state().checkpoint || !run.submission().job.checkpoints.empty()) {
    link_file(home_.snapshots() / run.submission().snapshot, RunFolder(home_, run_id).snapshot());
  }
  placer_.withdraw(run_id);
  services_.on_change(run_id);
}

std::vector<const targets::Lease*> Controller::held_leases() const {
  std::vector<const targets::Lease*> leases;
  for (const auto& [id, run] : live_) {
    if (run->state().lease && run->state().phase != Phase::done) {
      leases.push_back(&*run->state().lease);
    }
  }
  return leases;
}

Result<Controller::StoredRun> Controller::decode_run(const store::RunRecord& record) {
  Submission submission = TRY(decode_json<Submission>(record.submission));
  RunState state = TRY(decode_json<RunState>(record.state));
  return StoredRun{std::move(submission), std::move(state)};
}

Result<Controller::StoredRun> Controller::load(const std::string& id) {
  if (const auto live = live_.find(id); live != live_.end()) {
    return StoredRun{live->second->submission(), live->second->state()};
  }
  const auto records = TRY(store_.find_runs(id, 1));
  if (records.empty() || records[0].id != id) return bad_input("there is no run " + id);
  return decode_run(records[0]);
}

Result<api::Update> Controller::answer(const api::Submit& request) {
  if (auto known = update(request.id)) return known;
  if (!is_file_name(request.id) || !is_file_name(request.snapshot) ||
      !path_exists(home_.snapshots() / request.snapshot)) {
    return fail("the submission names no stored work folder");
  }
  const Submission submission{.id = request.id,
                              .job = request.job,
                              .snapshot = request.snapshot,
                              .at = wall_time(),
                              .installation = store_.installation(),
                              .fresh = request.fresh,
                              .sweep = request.sweep,
                              .user = request.user};
  for (const auto& [id, run] : live_) {
    if (!run->state().is_final) TRY(check_sole_writer(submission, run->submission(), home_));
  }
  const RunSecrets secrets{
      .context = request.context, .gang_key = random_token(52), .own_secrets = request.own_secrets};
  if (request.reuse) {
    TRY(take_over(submission, secrets, *request.reuse));
  } else {
    TRY(add(submission, secrets, request.sweep ? Event(event::Adopted{}) : event::Admitted{}));
  }
  return update(submission.id);
}

Result<> Controller::add(const Submission& submission, const RunSecrets& secrets,
                         const Event& first, const std::optional<store::RunRecord>& predecessor) {
  auto run = TRY(Supervisor::adopt(services_, submission, secrets, first_state(submission.job)));
  run->handle(first);
  TRY(store_.add_run({.id = submission.id,
                      .name = submission.job.name,
                      .submission = encode_json(submission),
                      .state = encode_json(run->state()),
                      .user = submission.user},
                     encode(secrets), predecessor));
  live_[submission.id] = std::move(run);
  return {};
}

Result<> Controller::take_over(Submission submission, const RunSecrets& secrets,
                               const api::Reuse& reuse) {
  if (!reuse.patch.empty() && !is_file_name(reuse.patch)) return fail("the patch has no name");
  StoredRun old = TRY(load(reuse.run_id));
  targets::Lease lease = TRY(lease_to_reuse(old.submission, old.state, submission.job));
  // The agents will empty their journals.
  for (const targets::Machine& machine : lease.machines) {
    const fs::path journal = RunFolder(home_, reuse.run_id).journal(machine.serial);
    std::error_code error;
    if (fs::file_size(journal, error) < old.state.nodes[machine.serial].applied || error) {
      return fail(Remedy::retry, "the logs of run " + reuse.run_id + " are not all stored yet");
    }
    TRY(sync_file(journal));
  }
  submission.patch = {.from = old.submission.snapshot, .name = reuse.patch};
  decide(old.state, old.submission, event::HandedOver{submission.id}, time_of(old.state));
  TRY(add(submission, secrets, event::TookOver{std::move(lease)},
          store::RunRecord{.id = reuse.run_id, .state = encode_json(old.state)}));
  live_.at(reuse.run_id)->accept_stored(std::move(old.state));
  return {};
}

Result<api::Update> Controller::answer(const api::Cancel& request) {
  if (const auto run = live_.find(request.id); run != live_.end()) {
    run->second->handle(event::CancelAsked{request.force});
    // If this fails the job is stopped all the same, and the run's status says what is wrong.
    std::ignore = run->second->save();
  }
  return update(request.id);
}

Result<api::Update> Controller::answer(const api::Renew& request) {
  if (const auto run = live_.find(request.id); run != live_.end()) {
    run->second->offer_credentials(request.caller_env);
  }
  return update(request.id);
}

Result<api::Recipe> Controller::answer(const api::Recall& request) {
  const StoredRun run = TRY(load(request.id));
  const RunFolder folder(home_, request.id);
  const fs::path snapshot = home_.snapshots() / run.submission.snapshot;
  link_file(folder.snapshot(), snapshot);
  if (!touch(snapshot)) {
    return fail("the work folder of run " + request.id + " is no longer stored",
                "it is kept for a week, or for as long as the run has checkpoints");
  }
  return recipe_of(run.submission, run.state, folder);
}

Result<api::Update> Controller::answer(const api::Extend& request) {
  const StoredRun stored = TRY(load(request.id));
  const event::Extended extended = TRY(extension_of(stored.state, request));
  Supervisor& run = *live_.at(request.id);
  run.handle(extended);
  TRY(run.save());
  return update(request.id);
}

}  // namespace muster::controller
