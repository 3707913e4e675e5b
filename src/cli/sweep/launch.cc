#include "cli/sweep/launch.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <ranges>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/exit_status.h"
#include "cli/json.h"
#include "cli/sweep/jobs.h"
#include "cli/terminal.h"
#include "cli/text/diagnostic.h"
#include "cli/text/run_text.h"
#include "cli/waiting.h"

namespace muster::cli {
namespace {

/// A connection can watch only one run, so a sweep is listed again and again.
constexpr Millis look_every{250};

std::string format_news(const api::Run& run, Palette palette) {
  if (api::is_final(run.state)) return format_summary(run, palette);
  const bool waits = run.state == api::State::pending && !run.status.empty();
  return fmt::format("Run {} is {}{}\n", title_of(run), format_state(run.state, palette),
                     waits ? fmt::format(" ({})", printable(run.status)) : "");
}

class SweepAttendant {
 public:
  SweepAttendant(api::Client& client, Signals& signals, std::string label,
                 std::vector<api::Run> runs = {})
      : client_(client), signals_(signals), label_(std::move(label)), runs_(std::move(runs)) {}

  /// Stops early only for Ctrl-C, since other signals leave a sweep going.
  Result<Interruption> submit_all(std::span<const api::Submit> requests) {
    Interruption signal;
    for (const api::Submit& request : requests) {
      auto run = TRY(submit(client_, request, signals_, signal));
      if (run) runs_.push_back(std::move(*run));
      if (signal == SIGINT) break;
    }
    return signal;
  }

  /// The last first, so that no waiting run takes the place of one that is stopping.
  Result<> cancel_all() {
    for (api::Run& run : runs_ | std::views::reverse) {
      if (!api::is_final(run.state)) run = TRY(client_.call(api::Cancel{.id = run.id})).run;
    }
    return {};
  }

  /// `signal` is one that came during submission.
  Result<int> attend(Interruption signal, std::span<const std::string> variables) {
    if (!signal) signal = TRY(follow());
    if (signal && signal != SIGINT) {
      say("Detached from the sweep, which goes on\n" + ways_back());
      return exit_status::of_signal(*signal);
    }
    if (signal) {
      TRY(cancel_all());
      say("Cancelling the sweep; press Ctrl-C again to stop waiting\n");
      if (TRY(follow())) {
        say("Stopped waiting; the clean-up goes on\n" + ways_back());
        return exit_status::of_signal(SIGINT);
      }
    }
    TRY(print(format_runs(runs_, wall_time(), stdout_palette(), variables)));
    return signal ? exit_status::of_signal(SIGINT) : exit_status_of(runs_);
  }

  std::string selector() const { return shell_quote(fmt::format("{}={}", sweep_label, label_)); }

  std::string ways_back() const {
    return format_hint(
        fmt::format("`muster wait --label {0}` waits for its runs, and `muster cancel --label {0}` "
                    "stops them",
                    selector()),
        stderr_palette());
  }

  const std::vector<api::Run>& runs() const { return runs_; }

  int abandon(const Error& error) const {
    say(format_error(error, stderr_palette()) + "The sweep may still be going\n" + ways_back());
    return exit_status::could_not;
  }

  /// Once all are submitted.
  Result<int> go_on(std::span<const std::string> variables, Manner manner, Interruption signal) {
    say(fmt::format("Submitted a sweep of {}, labelled {}\n", counted(std::ssize(runs_), "run"),
                    selector()));
    if (manner != Manner::follow && !signal) {
      return announce(runs_, manner == Manner::print_json ? runs_json(runs_) : "");
    }
    const Result<int> status = attend(signal, variables);
    return status ? *status : abandon(status.error());
  }

 private:
  /// Blocks until every run has ended, or until an interruption.
  Result<Interruption> follow() {
    for (;;) {
      TRY(refresh());
      for (const api::Run& run : runs_) tell_of(run);
      if (std::ranges::all_of(runs_, api::is_final, &api::Run::state)) return std::nullopt;
      if (const Interruption signal = signals_.await(look_every)) return signal;
    }
  }

  Result<> refresh() {
    const api::List request{.live_only = true, .labels = {{sweep_label, label_}}};
    const std::array signal_arrives{signals_.readable()};
    auto live = TRY(client_.call_until(request, signal_arrives));
    if (!live) return {};
    for (api::Run& run : runs_) {
      if (api::is_final(run.state)) continue;
      const auto found = std::ranges::find(live->runs, run.id, &api::Run::id);
      run = found != live->runs.end() ? *found : TRY(client_.call(api::Watch{.id = run.id})).run;
    }
    return {};
  }

  void tell_of(const api::Run& run) {
    std::string news = format_news(run, stderr_palette());
    if (news != told_[run.id]) say(told_[run.id] = std::move(news));
  }

  api::Client& client_;
  Signals& signals_;
  std::string label_;
  std::vector<api::Run> runs_;
  std::map<std::string, std::string> told_;  ///< The last news of each run.
};

}  // namespace

Result<int> launch_sweep(api::Client& client, std::span<const api::Submit> requests,
                         std::span<const std::string> variables, Manner manner) {
  Signals signals = TRY(Signals::hold());
  SweepAttendant sweep(client, signals, requests.front().job.labels.at(sweep_label));
  const Result<Interruption> signal = sweep.submit_all(requests);
  if (signal) return sweep.go_on(variables, manner, *signal);
  if (!sweep.cancel_all()) return sweep.abandon(signal.error());
  if (!sweep.runs().empty()) {
    say(fmt::format("Cancelled the {} submitted so far\n",
                    counted(std::ssize(sweep.runs()), "run")));
  }
  return Unexpected(signal.error());
}

Result<int> go_on_with_sweep(api::Client& client, std::vector<api::Run> runs,
                             std::span<const std::string> variables, Manner manner,
                             Signals& signals) {
  std::string label = runs.front().labels[sweep_label];
  return SweepAttendant(client, signals, std::move(label), std::move(runs))
      .go_on(variables, manner, signals.take());
}

}  // namespace muster::cli
