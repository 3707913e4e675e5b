#include "cli/submission.h"

#include <unistd.h>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/attendant.h"
#include "cli/consent.h"
#include "cli/exit_status.h"
#include "cli/json.h"
#include "cli/quote.h"
#include "cli/terminal.h"
#include "cli/text/diagnostic.h"
#include "cli/waiting.h"
#include "protocol/location.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

constexpr Millis longest_wait_for_machines = std::chrono::minutes(1);
constexpr Millis ask_again_after{50};

}  // namespace

std::vector<Flag> submission_flags() {
  return {{.name = "--detach", .letter = 'd', .help = "Print the run's id and return at once"},
          {.name = "--yes", .letter = 'y', .help = "Do not ask before spending money"},
          {.name = "--json", .help = "With --detach, print the run as JSON"}};
}

Result<Manner> manner_in(const Arguments& arguments) {
  const bool json = arguments.has("--json");
  if (arguments.has("--detach")) return json ? Manner::print_json : Manner::print_ids;
  if (!json) return Manner::follow;
  return bad_input("`--json` needs `--detach`, since stdout otherwise carries the job's output",
                   "`muster wait --json RUN` then tells how the run ended");
}

Result<> require_secrets(const spec::Job& job, const Environment& env) {
  const auto require = [&](const std::string& name, std::string_view role) -> Result<> {
    if (!value_of(env, name).empty()) return {};
    return bad_input(
        fmt::format("{} `{}` is {}", role, name, env.contains(name) ? "empty" : "not set"),
        fmt::format("its value comes from your environment: export {}=...", name));
  };
  for (const std::string& name : job.secrets) TRY(require(name, "the secret"));
  if (job.registry_auth) TRY(require(job.registry_auth->password_env, "the registry password"));
  return {};
}

Result<> check_fresh_start(const spec::Job& job) {
  if (!protocol::is_in_place(job.checkpoints)) return {};
  const auto refuse = [&](std::string_view what) {
    return bad_input(fmt::format("`--fresh` would move aside all that is in {}, and with it {}",
                                 printable(job.checkpoints), what),
                     "give `checkpoints` a folder of their own");
  };
  const auto holds = [&](const std::string& path) {
    return (path + "/").starts_with(job.checkpoints + "/");
  };
  if (job.checkpoints == "~" || job.checkpoints == "/") return refuse("Muster's own files");
  if (holds(job.workdir)) return refuse("the work folder");
  for (const protocol::Input& input : job.inputs) {
    if (holds(input.from)) return refuse("the input $" + input.variable);
  }
  for (const spec::Mount& mount : job.mounts) {
    const bool is_share = !protocol::is_in_place(mount.from);
    if (is_share ? holds(mount.to) : holds(mount.from) && mount.from != job.checkpoints) {
      return refuse("the mount " + printable(mount.to));
    }
  }
  return {};
}

std::string quote_for(const Draft& draft, Palette palette) {
  const CheckedJob& checked = draft.checked;
  // The jobs of a sweep differ in nothing that has a price.
  const spec::Job& job = checked.jobs.front();
  const auto price = targets::highest_usd_per_hour(job, checked.context, checked.home);
  if (!price) return "";
  return format_quote({.job = job, .usd_per_hour = *price, .sweep = checked.sweep}, palette);
}

Result<std::vector<api::Submit>> confirm_and_prepare(const Arguments& arguments,
                                                     const Draft& draft) {
  if (const std::string quote = quote_for(draft, stderr_palette()); !quote.empty()) {
    say(quote);
    TRY(ask_to_spend(arguments));
  }
  std::vector<Error> warnings;
  auto requests = requests_for(draft, warnings);
  for (const Error& warning : warnings) say(format_warning(warning, stderr_palette()));
  return requests;
}

Result<> ask_to_spend(const Arguments& arguments) {
  return get_consent(arguments, "Start it?", "the cost was not agreed to, so nothing was started");
}

Result<std::optional<api::Run>> submit(api::Client& client, const api::Submit& request,
                                       Signals& signals, Interruption& signal) {
  const Millis deadline = uptime() + longest_wait_for_machines;
  for (;;) {
    auto reply = call_through_signal(client, request, signals, signal);
    if (reply) return std::move(reply->run);
    if (reply.error().remedy != Remedy::retry) return Unexpected(reply.error());
    if (signal || !request.reuse) {
      return fail(
          to_string(reply.error()),
          fmt::format("the run may have started anyway: `muster show {}` tells", request.id));
    }
    if (uptime() > deadline) return Unexpected(reply.error());
    signal = signals.await(ask_again_after);
    if (signal) return std::nullopt;
  }
}

Result<int> announce(std::span<const api::Run> runs, std::string_view json) {
  std::vector<std::string> ids;
  for (const api::Run& run : runs) ids.push_back(run.id);
  const std::string lines = join(ids, "\n") + "\n";
  const auto written = write_all(STDOUT_FILENO, json.empty() ? lines : json, "to stdout");
  if (written) return exit_status::ok;
  return fail(written.error().what,
              ids.size() == 1 ? "the run was submitted, and its id is " + ids.front()
                              : "the runs were submitted, and their ids are " + join(ids, ", "));
}

Result<int> launch(api::Client& client, const api::Submit& request, Manner manner) {
  // From here on a run may exist, so no signal may end this process before it has said so.
  Signals signals = TRY(Signals::hold());
  Interruption signal;
  std::optional<api::Run> run = TRY(submit(client, request, signals, signal));
  if (!run) {
    say("Nothing was started\n");
    return exit_status::of_signal(*signal);
  }
  return go_on_with(client, std::move(*run), manner, signals, signal);
}

Result<int> go_on_with(api::Client& client, api::Run run, Manner manner, Signals& signals,
                       Interruption signal) {
  if (manner == Manner::follow || signal)
    return Attendant(client, signals, std::move(run)).attend(signal);
  return announce({&run, 1}, manner == Manner::print_json ? run_json(run) : "");
}

}  // namespace muster::cli
