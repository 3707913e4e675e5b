// The requests that change nothing.

#include <algorithm>

#include "base/codec.h"
#include "base/crypto.h"
#include "controller/access.h"
#include "controller/controller.h"
#include "controller/log_reader.h"
#include "controller/measures.h"
#include "controller/view.h"

namespace muster::controller {
namespace {

/// Changes when the run does, but not merely because time passes.
std::string fingerprint(api::Run run) {
  run.usd.reset();
  run.goodput.reset();
  run.running_time = {};
  run.charges.clear();
  return digest_of(encode(run));
}

std::vector<int> ranks_of(const RunState& run) {
  std::vector<int> ranks(run.nodes.size());
  std::ranges::transform(run.nodes, ranks.begin(), &NodeState::rank);
  return ranks;
}

}  // namespace

Result<api::Run> Controller::view(const std::string& id) {
  if (live_.contains(id)) return live_.at(id)->view();
  const StoredRun run = TRY(load(id));
  return view_of(run.submission, run.state, RunFolder(home_, id), wall_time());
}

Result<api::Run> Controller::view(const store::RunRecord& record) {
  if (live_.contains(record.id)) return view(record.id);
  const StoredRun run = TRY(decode_run(record));
  return view_of(run.submission, run.state, RunFolder(home_, record.id), wall_time());
}

Result<api::Update> Controller::update(const std::string& id) {
  return api::Update{.run = TRY(view(id))};
}

Result<api::Runs> Controller::answer(const api::List& request) {
  const store::Selection selection{.live_only = request.live_only,
                                   .user = request.user,
                                   .search = request.search,
                                   .before = request.before,
                                   .changed_after = request.changed_after,
                                   .limit = request.limit};
  const auto records =
      TRY(request.reference.empty() ? store_.runs(selection)
                                    : store_.find_runs(request.reference, request.limit));
  api::Runs found{.revision = store_.revision()};
  for (const store::RunRecord& record : records) {
    if (!request.signature.empty() &&
        signature_of(TRY(decode_json<Submission>(record.submission)).job) != request.signature) {
      continue;
    }
    api::Run run = TRY(view(record));
    if (request.live_only && is_final(run.state) && !run.kept_until) continue;
    if (std::ranges::includes(run.labels, request.labels)) found.runs.push_back(std::move(run));
  }
  return found;
}

Result<api::Measures> Controller::answer(const api::Measure& request) {
  const StoredRun run = TRY(load(request.id));
  api::Measures measures =
      measures_of(run.submission, run.state, RunFolder(home_, request.id), request);
  measures.run = TRY(view(request.id));
  return measures;
}

Result<api::Runs> Controller::answer(const api::CopyStore& request) {
  TRY(store_.copy_to(request.file));
  return api::Runs{.revision = store_.revision()};
}

Result<api::ShellAccess> Controller::answer(const api::OpenShell& request) {
  const StoredRun run = TRY(load(request.id));
  return shell_access(run.state, request, [&](const spec::Place& place) {
    // The caller's ssh-agent and terminal are the ones that work now.
    const targets::Context context{.env = request.caller_env,
                                   .config = live_.at(request.id)->context().config};
    return services_.open_target(place, context);
  });
}

Result<api::OutputSources> Controller::answer(const api::FindOutputs& request) {
  const StoredRun run = TRY(load(request.id));
  return output_sources(
      run.submission, run.state, RunFolder(home_, request.id),
      [&](const spec::Place& place) { return services_.open_target(place, request.context); });
}

Result<api::Holdings> Controller::answer(const api::ListHoldings& /*request*/) {
  api::Holdings holdings{.installation = store_.installation()};
  for (const targets::Lease* lease : held_leases()) {
    holdings.held.push_back({.run_id = lease->tags.run_id, .lease = *lease});
  }
  return holdings;
}

Result<std::optional<Controller::News>> Controller::look(api::Watch& request) {
  News news{.update = TRY(update(request.id))};
  const api::Run& run = news.update.run;
  if (request.logs) {
    const auto live = live_.find(run.id);
    const std::vector<int> ranks =
        live != live_.end() ? ranks_of(live->second->state()) : ranks_of(TRY(load(run.id)).state);
    LogBatch batch =
        TRY(read_logs(RunFolder(home_, run.id), ranks, *request.logs, request.cursor.offsets));
    news.records = std::move(batch.records);
    news.update.caught_up = batch.caught_up;
  }
  const std::string current = fingerprint(run);
  const bool changed = std::exchange(request.cursor.seen, current) != current;
  // A reader that was told of more to come must also be told when there is none.
  const bool was_behind = std::exchange(request.cursor.behind, !news.update.caught_up);
  const bool has_output = was_behind || request.cursor.behind || !news.records.empty();
  const bool is_over = is_final(run.state) && (request.logs || !run.kept_until);
  if (!changed && !has_output && !is_over) return std::nullopt;
  news.update.cursor = request.cursor;
  return news;
}

}  // namespace muster::controller
