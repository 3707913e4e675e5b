#include "resources/hosts/steward.h"

#include <poll.h>
#include <unistd.h>

#include <random>

#include <fmt/core.h>

#include "api/client.h"
#include "base/channel.h"
#include "base/codec_impl.h"
#include "base/crypto.h"
#include "base/socket.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/gateway.h"
#include "resources/hosts/demand.h"

namespace muster::resources::hosts {
namespace {

using namespace std::chrono_literals;

constexpr Millis tick = 200ms;
/// Another is started beside one that has been unhealthy for so long, and may yet recover.
constexpr Millis cover_after = 10s;
constexpr Millis longest_backoff = 1min;

/// Above those of `MASTER_PORT`, and below those of outgoing connections.
int free_port() {
  static std::mt19937 random{std::random_device()()};
  for (;;) {
    const int port = std::uniform_int_distribution(29000, 32000)(random);
    if (PortClaim::of(port)) return port;
  }
}

class Steward {
 public:
  Steward(const Home& home, std::string name, Papers papers, Charter charter)
      : home_(home),
        name_(std::move(name)),
        papers_(std::move(papers)),
        charter_(std::move(charter)),
        client_(home) {}

  Result<> run(int briefings) {
    for (;;) {
      take_briefing(briefings);
      const std::optional<Charter> charter = TRY(papers_.charter());
      // With no charter, its files have been removed, and no command could end it any more.
      if (!charter) charter_ = {.is_closing = true};
      if (charter && charter->revision != charter_.revision) failures_.clear();
      charter_ = charter.value_or(charter_);
      TRY(listen());
      const auto runs =
          client_.call(api::List{.live_only = true, .labels = {{service_label, name_}}});
      // The gateway goes on meanwhile.
      if (!runs && !charter) return Unexpected(runs.error());
      if (!runs) continue;
      if (charter_.is_closing && runs->runs.empty()) return {};
      std::ignore = papers_.write(tend(runs->runs));
    }
  }

 private:
  struct Replica {
    Millis seen_at = uptime();
    std::optional<Millis> healthy_at;
    std::optional<Millis> draining_since;
    std::string version;
  };
  struct Failures {
    int count = 0;
    Millis last_at{};
    std::string why;
  };

  void take_briefing(int listener) {
    pollfd waiting{.fd = listener, .events = POLLIN};
    if (::poll(&waiting, 1, static_cast<int>(tick.count())) != 1) return;
    Fd socket = accept_connection(listener);
    if (!socket || peer_user(socket.get()) != ::geteuid()) return;
    BlockingChannel caller(std::move(socket));
    const auto context = caller.receive().and_then(
        [](const Frame& frame) { return decode<targets::Context>(frame.payload); });
    if (!context) return;
    context_ = *context;
    std::ignore = caller.send(targets::Context{});
  }

  /// One that is started again takes the port that it had.
  Result<> listen() {
    if (charter_.is_closing ||
        (gateway_ && host_ == charter_.host && (charter_.port == 0 || charter_.port == port_)))
      return {};
    gateway_.reset();
    const int wanted = charter_.port != 0 ? charter_.port : papers_.report().port;
    Result<Fd> listener = listen_tcp(charter_.host, wanted != 0 ? wanted : free_port());
    if (!listener && charter_.port == 0) listener = listen_tcp(charter_.host, free_port());
    if (!listener) return Unexpected(listener.error());
    host_ = charter_.host;
    port_ = local_port(listener->get());
    gateway_ = std::make_unique<gateway::Gateway>(std::move(*listener), bare_routes());
    return {};
  }

  gateway::Routes bare_routes() const {
    return {
        .timeout = charter_.timeout,
        .token = charter_.needs_token ? read_file(papers_.token()).value_or(random_token(40)) : ""};
  }

  const Edition* edition(const std::string& version) const {
    const auto found = std::ranges::find(charter_.editions, version, &Edition::version);
    return found == charter_.editions.end() ? nullptr : &*found;
  }

  Report tend(const std::vector<api::Run>& runs) {
    mourn(runs);
    const gateway::Load load = gateway_ ? gateway_->load() : gateway::Load{};
    Report report{.revision = charter_.revision, .port = port_};
    gateway::Routes routes = bare_routes();
    std::map<std::string, std::vector<std::string>> at_work;  // Newest first.
    for (const api::Run& run : runs) {
      Replica& replica = replicas_[run.id];
      replica.version = run.labels.contains(version_label) ? run.labels.at(version_label) : "";
      const auto standing = std::ranges::find(load.replicas, run.id,
                                              [](const auto& each) { return each.replica.id; });
      const gateway::Standing seen =
          standing == load.replicas.end() ? gateway::Standing{} : *standing;
      Tally& tally = report.versions[replica.version];
      ++tally.runs;
      if (!run.status.empty()) tally.waiting_for = run.status;
      judge(run, replica, seen);
      const Edition* own = replica.draining_since ? nullptr : edition(replica.version);
      const bool is_ailing = replica.healthy_at && uptime() > *replica.healthy_at + cover_after;
      if (own != nullptr && !is_ailing) at_work[replica.version].push_back(run.id);
      if (own != nullptr && seen.is_healthy) ++tally.healthy;
      if (run.ports.empty()) continue;
      gateway::Replica route = seen.replica;
      route.share = 0;
      if (own != nullptr)
        route = {run.id,      run.ports.front().local_port, own->version, own->share, own->health,
                 own->predict};
      if (!route.id.empty()) routes.replicas.push_back(std::move(route));
    }
    if (gateway_) gateway_->route(std::move(routes));
    for (const Edition& each : charter_.editions) {
      resize(each, at_work[each.version], load.requests * each.share / 100.0);
      report.versions[each.version].trouble = failures_[each.version].why;
    }
    return report;
  }

  void note_failure(const std::string& version, std::string why) {
    Failures& own = failures_[version];
    own = {own.count + 1, uptime(), std::move(why)};
  }

  void mourn(const std::vector<api::Run>& live) {
    std::erase_if(replicas_, [&](const auto& entry) {
      const auto& [id, replica] = entry;
      if (std::ranges::count(live, id, &api::Run::id) > 0) return false;
      if (replica.healthy_at || replica.draining_since) return true;
      const auto ended = client_.call(api::List{.reference = id});
      const bool is_known = ended && !ended->runs.empty() && ended->runs.front().outcome;
      const protocol::Outcome outcome =
          is_known ? *ended->runs.front().outcome : protocol::Outcome{};
      note_failure(replica.version, fmt::format("run {} ended{}", id,
                                                outcome.what.empty() ? "" : ": " + outcome.what));
      return true;
    });
  }

  /// Ends it once it is of no more use, and has answered all that it was sent.
  void judge(const api::Run& run, Replica& replica, const gateway::Standing& seen) {
    const Millis now = uptime();
    const Edition* own = edition(replica.version);
    if (seen.is_healthy && !std::exchange(replica.healthy_at, now))
      failures_[replica.version].count = 0;
    if (replica.draining_since) {
      // The gateway had stopped choosing it before it gave this count.
      const bool is_drained = seen.replica.share == 0 && seen.in_flight == 0;
      if (is_drained || seen.replica.id.empty() || now > *replica.draining_since + longest_drain())
        std::ignore = client_.call(api::Cancel{run.id, !seen.is_healthy});
      return;
    }
    const bool is_late =
        own != nullptr && !replica.healthy_at && now > replica.seen_at + own->startup;
    if (is_late) {
      note_failure(own->version,
                   fmt::format("it was not healthy within {}{}", format_duration(own->startup),
                               run.status.empty() ? "" : " (" + run.status + ")"));
    }
    const bool is_sick = replica.healthy_at && now > *replica.healthy_at + charter_.timeout &&
                         run.state == api::State::running;
    if (own == nullptr || is_late || is_sick) replica.draining_since = now;
  }

  Millis longest_drain() const { return charter_.is_closing ? 0ms : 10min; }

  void resize(const Edition& own, const std::vector<std::string>& at_work, double requests) {
    const int needed = demands_[own.version].replicas_for(
        requests / (own.concurrency * std::max(own.load, 1) / 100.0), uptime());
    const auto wanted = static_cast<std::size_t>(std::clamp(needed, own.least, own.most));
    if (at_work.size() > wanted) replicas_[at_work.front()].draining_since = uptime();
    const Failures& failures = failures_[own.version];
    const Millis backoff =
        failures.count == 0
            ? 0ms
            : std::min<Millis>(1s * (1 << std::min(failures.count, 6)), longest_backoff);
    if (at_work.size() >= wanted || !context_ || uptime() < failures.last_at + backoff) return;

    // Another server's answers would be taken for its own.
    if (own.port != 0 && charter_.where == this_machine && !PortClaim::of(own.port))
      return note_failure(own.version, fmt::format("port {} is taken; {}", own.port, port_advice));
    api::Submit request{
        .id = api::new_run_id(), .job = own.job, .snapshot = own.snapshot, .context = *context_};
    const int port = own.port != 0 ? own.port : free_port();
    request.job.ports = {port};
    request.job.env["PORT"] = std::to_string(port);
    // The store forgets a work folder after a week.
    std::error_code ignored;
    fs::create_hard_link(papers_.folder / own.snapshot, home_.snapshots() / own.snapshot, ignored);
    if (const auto started = client_.call(request); !started)
      return note_failure(own.version, started.error().what);
    replicas_[request.id].version = own.version;
  }

  const Home& home_;
  std::string name_;
  Papers papers_;
  Charter charter_;
  api::Client client_;
  std::optional<targets::Context> context_;
  std::unique_ptr<gateway::Gateway> gateway_;
  std::string host_;
  int port_ = 0;
  std::map<std::string, Replica> replicas_;   ///< By run.
  std::map<std::string, Failures> failures_;  ///< By version, as is the next.
  std::map<std::string, Demand> demands_;
};

}  // namespace

Result<> keep_service(const Home& home, const std::string& name) {
  if (!is_listening(extra_child_fd))
    return bad_input("a steward is not started by hand", "`muster apply` starts it");
  const Papers papers{services::folder_of(home, name)};
  const Fd lock = TRY(lock_file(papers.lock()));
  const std::optional<Charter> charter = TRY(papers.charter());
  return charter ? Steward(home, name, papers, *charter).run(extra_child_fd) : Result<>();
}

Result<> brief_steward(const Home& home, const std::string& name, const targets::Context& context) {
  const Papers papers{services::folder_of(home, name)};
  const Command steward{
      .argv = {own_executable(), "steward", name}, .env = home.variables(), .folder = "/"};
  BlockingChannel channel(TRY(connect_or_start(papers.socket(), steward, papers.log())));
  if (channel.send(context) && channel.receive()) return {};
  return fail("its gateway cannot start: " +
              std::string(last_line(read_file(papers.log()).value_or(""))));
}

}  // namespace muster::resources::hosts
