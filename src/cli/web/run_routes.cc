#include <fcntl.h>

#include <deque>
#include <limits>

#include "archive/tar.h"
#include "cli/json.h"
#include "cli/ledger/ledger.h"
#include "cli/logs/line_splitter.h"
#include "cli/resources/changes.h"
#include "cli/resources/json.h"
#include "cli/retrieval.h"
#include "cli/watching/json.h"
#include "cli/web/body.h"
#include "cli/web/budget.h"
#include "cli/web/routes.h"
#include "storage/local_files.h"

namespace muster::cli::web {
namespace {

using namespace std::chrono_literals;

constexpr int any = std::numeric_limits<int>::max();
constexpr int most_lines = 10'000;
constexpr std::size_t most_log_bytes = 8 * mib;

Result<Millis> deadline_of(const Call& call) {
  return uptime() + std::chrono::seconds(TRY(call.number("wait", 0, 60)).value_or(0));
}

Result<std::optional<Instant>> since_in(const Call& call) {
  if (call.text("since").empty()) return std::nullopt;
  return TRY(parse_since(call.text("since"), wall_time()));
}

Result<api::Watch> watch_for_logs(const Call& call, const api::Run& run) {
  api::Watch watch{.id = run.id};
  api::LogFilter& filter = watch.logs.emplace();
  filter.node = TRY(call.number("node", 0, any));
  filter.rank = TRY(call.number("rank", 0, any));
  filter.attempt = TRY(call.number("attempt", 0, any));
  const std::string cursor = call.text("cursor");
  if (cursor.empty()) filter.tail = TRY(call.number("tail", 0, most_lines));
  for (const std::string_view part : split(cursor, '.')) {
    const auto offset = parse_number<std::uint64_t>(part);
    if (offset) watch.cursor.offsets.push_back(*offset);
    if (!offset && !cursor.empty()) return bad_input("`cursor` is not one that a reply gave");
  }
  return watch;
}

/// The lines for one reply.
class LogPage {
 public:
  LogPage(std::string_view search, std::optional<std::int64_t> tail)
      : search_(to_lower(search)), tail_(tail) {}

  Result<> add(std::string_view records) {
    while (const std::optional<Frame> record = TRY(take_frame(records))) {
      splitter_.add(TRY(protocol::Output::parse(record->payload)), sink_);
    }
    return {};
  }
  bool is_empty() const {
    return lines_.empty() && (!search_.empty() || splitter_.unfinished().empty());
  }
  bool is_full() const {
    return !tail_ && (lines_.size() >= most_lines || bytes_ >= most_log_bytes);
  }
  Json finish() {
    splitter_.finish(sink_);
    return lines_;
  }

 private:
  void take(const protocol::Output& line, Ending ending) {
    if (ending == Ending::redraw) return;
    if (!search_.empty() && to_lower(line.bytes).find(search_) == std::string::npos) return;
    lines_.emplace_back(of_log_line(line))["partial"] = ending == Ending::cut;
    bytes_ += line.bytes.size();
    while (tail_ && (std::ssize(lines_) > *tail_ || bytes_ > most_log_bytes)) {
      bytes_ -= lines_.front()["text"].get_ref<std::string&>().size();
      lines_.pop_front();
    }
  }

  std::string search_;
  std::optional<std::int64_t> tail_;
  LineSplitter splitter_;
  LineSplitter::Sink sink_ = std::bind_front(&LogPage::take, this);
  std::deque<Json> lines_;
  std::size_t bytes_ = 0;
};

Answer send_files(Call& call, bool of_checkpoint) {
  const api::Run run = TRY(call.own_run());
  const std::optional<int> node = TRY(call.number("node", 0, run.node_count - 1));
  // A job may name a store that it has no key to, and that the server has.
  if (of_checkpoint && !run.checkpoint)
    return call.refuse(404, "run " + run.id + " has no checkpoint");
  const Bench bench(call.site.downloads);
  const auto scratch = TRY(storage::PartialFolder::make_in(call.site.home.state / "scratch"));
  const Result<Fetched> fetched =
      retrieve(call.client, run, {of_checkpoint, node}, scratch.path() / "files");
  if (!fetched && fetched.error().remedy == Remedy::fix_input) call.status = 404;
  if (!fetched) return Unexpected(fetched.error());
  Fd file = TRY(open_file(scratch.path() / "files.tar.zst", O_RDWR | O_CREAT));
  TRY(archive::pack_folder(scratch.path() / "files", file.get()));
  return Response{.type = "application/zstd", .file = std::make_shared<Fd>(std::move(file))};
}

}  // namespace

Answer list_runs(Call& call) {
  const int limit = TRY(call.number("limit", 1, 1000)).value_or(50);
  const std::string live = call.text("live");
  if (!live.empty() && live != "true" && live != "false")
    return bad_input("`live` is true or false");
  api::List request{.live_only = live == "true",
                    .user = call.text("user"),
                    .search = call.text("search"),
                    .before = call.text("before"),
                    .limit = limit + 1};
  for (const auto& [name, label] : call.request.query) {
    if (name != "label") continue;
    const std::size_t equals = label.find('=');
    if (equals == std::string::npos) return bad_input("`label` takes KEY=VALUE");
    request.labels[label.substr(0, equals)] = label.substr(equals + 1);
  }
  std::vector<api::Run> runs =
      TRY(request.labels.empty() ? call.client.call(request) : list_all(call.client, request)).runs;
  const bool has_more = std::ssize(runs) > limit;
  if (has_more) runs.resize(limit);
  Json page;
  page["runs"] = array_of(runs, of_run);
  page["next"] = has_more ? Json(runs.back().id) : Json();
  return reply_with(page);
}

Answer show_run(Call& call) {
  const Millis deadline = TRY(deadline_of(call));
  api::Update update{.run = TRY(call.run())};
  while (!api::is_final(update.run.state) && uptime() < deadline) {
    auto reply =
        TRY(call.await(api::Watch{.id = update.run.id, .cursor = update.cursor}, deadline));
    if (!reply) break;
    update = std::get<api::Update>(std::move(*reply));
  }
  return reply_with(of_run(update.run));
}

Answer read_logs(Call& call) {
  const Millis deadline = TRY(deadline_of(call));
  api::Watch watch = TRY(watch_for_logs(call, TRY(call.run())));
  LogPage page(call.text("search"), watch.logs->tail);
  api::Update update = TRY(call.client.call(watch));
  for (const Millis enough = uptime() + 5s;;) {
    TRY(page.add(call.client.data()));
    watch.cursor = update.cursor;
    const bool is_done = update.caught_up ? !page.is_empty() || api::is_final(update.run.state) ||
                                                uptime() >= deadline
                                          : page.is_full() || uptime() >= enough;
    if (is_done) break;
    auto reply = TRY(call.await(watch, update.caught_up ? deadline : uptime() + 1min));
    if (!reply) break;
    update = std::get<api::Update>(std::move(*reply));
  }
  std::vector<std::string> offsets;
  offsets.reserve(watch.cursor.offsets.size());
  for (const std::uint64_t offset : watch.cursor.offsets) offsets.push_back(std::to_string(offset));
  return reply_with({{"lines", page.finish()},
                     {"cursor", join(offsets, ".")},
                     {"more", !update.caught_up},
                     {"ended", update.caught_up && api::is_final(update.run.state)}});
}

Answer read_metrics(Call& call) {
  api::Measure request{.since = TRY(since_in(call))};
  request.id = TRY(call.run()).id;
  return Response{.body = metrics_json(TRY(call.client.call(request)), -1)};
}

Answer send_outputs(Call& call) { return send_files(call, false); }
Answer send_checkpoint(Call& call) { return send_files(call, true); }

Answer cancel_run(Call& call) {
  const bool force = TRY(TRY(Body::of(call, "force")).flag("force"));
  const api::Run run = TRY(call.own_run());
  return reply_with(of_run(TRY(call.client.call(api::Cancel{run.id, force})).run));
}

Answer extend_run(Call& call) {
  const Body body = TRY(Body::of(call, "budget time_seconds restarts keep_seconds"));
  const api::Run run = TRY(call.own_run());
  api::Extend request{.id = run.id};
  const auto span = [](double seconds) { return Millis(std::llround(seconds * 1000)); };
  request.budget = TRY(body.amount("budget"));
  if (const auto seconds = TRY(body.amount("time_seconds"))) request.time = span(*seconds);
  if (const auto seconds = TRY(body.amount("keep_seconds"))) request.keep = span(*seconds);
  if (const auto count = TRY(body.amount("restarts"))) request.restarts = static_cast<int>(*count);
  return reply_with(of_run(TRY(extend_within_budget(call, request, run)).run));
}

Answer list_resources(Call& /*call*/) {
  return Response{.body = with_records("{}", TRY(recorded_resources()))};
}

Answer show_cost(Call& call) {
  const Grouping by = TRY(parse_grouping(call.text("by").empty() ? "run" : call.text("by")));
  const Instant since = TRY(since_in(call)).value_or(start_of_month(wall_time()));
  const Bench bench(call.site.benches);
  const std::vector<api::Run> runs = TRY(runs_since(call.client, call.text("user"), since));
  return Response{.body =
                      with_records(ledger_json(tally(runs, by, since)), TRY(recorded_resources()))};
}

}  // namespace muster::cli::web
