#include "agent/bridge.h"

#include <unistd.h>

#include <csignal>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/event_loop.h"
#include "base/socket.h"
#include "base/units.h"
#include "gateway/gateway.h"
#include "protocol/location.h"
#include "protocol/serving.h"
#include "storage/buckets.h"
#include "storage/errands.h"
#include "storage/local_files.h"

namespace muster::agent {
namespace {

using namespace std::chrono_literals;
using protocol::Serving;

constexpr const char* fetched_weights = "/tmp/muster-weights";
/// For the platform to stop sending requests.
constexpr Millis quiet_time = 3s;
constexpr Millis tick = 100ms;

Result<std::string> find_weights(const Serving& serving, const Environment& env,
                                 const fs::path& tools) {
  const std::string& named = serving.weights;
  const std::string location = named.starts_with('$') ? value_of(env, named.substr(1)) : named;
  if (location.empty()) return fail(fmt::format("the platform has not set {}", named));
  if (protocol::kind_of(location) != protocol::LocationKind::bucket) {
    const std::vector<std::string> names = storage::names_in(location);
    std::error_code unknown;
    const bool descends = serving.weights_lie_deeper && names.size() == 1 &&
                          fs::is_directory(fs::path(location) / names.front(), unknown);
    return descends ? location + "/" + names.front() : location;
  }
  TRY(make_folder(fetched_weights));
  const storage::Access from{location, storage::bucket_environment({location}, env), tools};
  const storage::Answer answer = storage::perform(storage::Fetch{from, fetched_weights}, -1);
  if (answer.error) return Unexpected(*answer.error);
  if (storage::names_in(fetched_weights).empty())
    return fail("there are no weights at " + location);
  return fetched_weights;
}

class Bridge {
 public:
  Bridge(Serving serving, const Fd& listener, fs::path tools)
      : serving_(std::move(serving)), tools_(std::move(tools)), gateway_(listener, routes_) {
    env_.erase(protocol::token_variable);
    for (const auto& [name, value] : serving_.env) env_[name] = value;
    env_["PORT"] = std::to_string(serving_.port);
  }

  Result<> run() {
    stopping_ = loop_.on_signal(SIGTERM, [this] {
      stop_asked_at_ = stop_asked_at_.value_or(uptime());
      routes_.is_closing = true;
      gateway_.route(routes_);
    });
    step_ = loop_.in_background(
        [serving = serving_, env = env_, tools = tools_] {
          return serving.weights.empty() ? "" : find_weights(serving, env, tools);
        },
        [this](const Result<std::string>& folder) {
          if (!folder) return end(Unexpected(folder.error()));
          if (!folder->empty()) env_[protocol::weights_variable] = *folder;
          serving_.setup.empty() ? serve()
                                 : start("`setup`", shell(serving_.setup), &Bridge::serve);
        });
    look();
    loop_.run();
    if (child_ != 0) ::kill(-child_, SIGTERM);
    return result_;
  }

 private:
  std::vector<std::string> shell(const std::string& text) const {
    return {find_program("bash", env_) ? "bash" : "/bin/sh", "-e", "-c", text};
  }

  void serve() {
    start("the server", serving_.run_argv.empty() ? shell(serving_.run_text) : serving_.run_argv,
          nullptr);
  }

  void start(const char* what, std::vector<std::string> argv, void (Bridge::*then)()) {
    const Result<pid_t> child = spawn({std::move(argv), env_, serving_.folder},
                                      {.out = STDOUT_FILENO, .err = STDERR_FILENO});
    if (!child) return end(Unexpected(child.error()));
    child_ = *child;
    step_ = loop_.on_exit(child_, [this, what, then](ExitStatus status) {
      child_ = 0;
      if (status.ok() && then != nullptr) return (this->*then)();
      end(fail(fmt::format("{} {}", what, to_string(status))));
    });
  }

  void look() {
    const gateway::Load load = gateway_.load();
    const Millis now = uptime();
    if (load.replicas.front().is_healthy) healthy_at_ = now;
    if (stop_asked_at_ && now >= *stop_asked_at_ + quiet_time && load.requests == 0) return end({});
    if (healthy_at_ && now > *healthy_at_ + serving_.timeout)
      return end(fail("the server has not been healthy for " + format_duration(serving_.timeout)));
    looking_ = loop_.after(tick, [this] { look(); });
  }

  void end(Result<> result) {
    result_ = std::move(result);
    loop_.stop();
  }

  Serving serving_;
  fs::path tools_;
  Environment env_ = current_environment();
  gateway::Routes routes_{
      {{"own", serving_.port, "", 100, serving_.health_path, serving_.predict_path}},
      serving_.timeout,
      value_of(env_, protocol::token_variable)};
  EventLoop loop_;
  gateway::Gateway gateway_;
  Subscription stopping_;
  Subscription step_;
  Subscription looking_;
  pid_t child_ = 0;
  std::optional<Millis> stop_asked_at_;
  std::optional<Millis> healthy_at_;
  Result<> result_;
};

}  // namespace

Result<> bridge(const fs::path& orders) {
  Serving serving = TRY(read_file(orders).and_then(decode_json<Serving>));
  const Fd listener = TRY(listen_tcp("0.0.0.0", serving.outer_port));
  return Bridge(std::move(serving), listener, orders.parent_path()).run();
}

}  // namespace muster::agent
