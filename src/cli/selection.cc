#include "cli/selection.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/text/diagnostic.h"

namespace muster::cli {
namespace {

std::string some_ids(std::span<const api::Run> runs) {
  constexpr std::size_t most = 5;
  std::vector<std::string> ids;
  for (const api::Run& run : runs.first(std::min(runs.size(), most))) ids.push_back(run.id);
  if (runs.size() > most) ids.emplace_back("...");
  return join(ids, ", ");
}

Result<api::Run> refuse_unknown(api::Client& client, const std::string& reference) {
  const api::Runs all = TRY(client.call(api::List{}));
  std::vector<std::string> known;
  for (const api::Run& run : all.runs) known.insert(known.end(), {run.name, run.id});
  return bad_input(fmt::format("there is no run `{}`", reference),
                   did_you_mean(reference, known, "`muster ps -a` lists the runs"));
}

Result<std::vector<api::Run>> find_each(api::Client& client,
                                        std::span<const std::string> references, Prefer prefer) {
  std::vector<api::Run> runs;
  for (const std::string& reference : references) {
    api::Run run = TRY(find_run(client, reference, prefer));
    if (std::ranges::count(runs, run.id, &api::Run::id) == 0) runs.push_back(std::move(run));
  }
  return runs;
}

/// A run may outlast the temporary keys that it was submitted with.
void offer_credentials(api::Client& client, const api::Run& run) {
  if (client.server() != nullptr || !run.is_rented || (api::is_final(run.state) && !run.kept_until))
    return;
  std::ignore = client.call(api::Renew{.id = run.id, .caller_env = current_environment()});
}

}  // namespace

Result<api::Client> own_client() {
  const Environment env = current_environment();
  if (std::optional<api::Login> login = TRY(api::Login::of(env)))
    return api::Client(std::move(*login));
  return api::Client(TRY(Home::of(env)));
}

Operand run_operand(Completes completes) {
  return {.name = "RUN",
          .help = "An id, the start of one, or a name (its newest run)",
          .completes = completes};
}

Flag label_flag() {
  return {.name = "--label",
          .value = "KEY=VALUE",
          .help = "Select the runs with this label; repeat to require several"};
}

Result<api::Run> choose_run(const std::string& reference, std::vector<api::Run> matches,
                            Prefer prefer) {
  api::Run newest = matches.front();
  if (matches.size() == 1) return newest;
  if (newest.name != reference) {
    return bad_input(fmt::format("`{}` is the start of {} runs' ids", reference, matches.size()),
                     "type more of the one you mean: " + some_ids(matches));
  }
  if (prefer == Prefer::newest) return newest;
  const bool wants_live =
      prefer == Prefer::live && !std::ranges::all_of(matches, api::is_final, &api::Run::state);
  std::erase_if(matches, [&](const api::Run& run) {
    return wants_live ? api::is_final(run.state) : !run.kept_until;
  });
  if (matches.empty()) return newest;
  if (matches.size() == 1 || prefer == Prefer::kept) return matches.front();
  return bad_input(fmt::format("{} {} are named `{}`", matches.size(),
                               wants_live ? "live runs" : "runs that keep machines", reference),
                   "give the ids of those you mean: " + some_ids(matches));
}

Result<api::Run> find_run(api::Client& client, const std::string& reference, Prefer prefer) {
  // To the controller this would mean any run, and it is usually a script's unset variable.
  if (reference.empty()) return bad_input("RUN is empty", "give a run's id or name");
  api::Runs matches = TRY(client.call(api::List{.reference = reference}));
  if (matches.runs.empty()) return refuse_unknown(client, reference);
  api::Run run = TRY(choose_run(reference, std::move(matches.runs), prefer));
  offer_credentials(client, run);
  return run;
}

Result<std::map<std::string, std::string>> labels_in(const Arguments& arguments) {
  std::map<std::string, std::string> labels;
  for (const std::string& label : arguments.values("--label")) {
    const auto equals = label.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return bad_input(fmt::format("`--label` takes KEY=VALUE, not `{}`", label));
    }
    const std::string value = label.substr(equals + 1);
    const auto& [key, first] = *labels.emplace(label.substr(0, equals), value).first;
    if (first != value) {
      return bad_input(fmt::format("`--label` gives `{}` two values", key),
                       "a run is selected only if it has all the labels");
    }
  }
  return labels;
}

Result<std::vector<api::Run>> select_runs(api::Client& client, const Arguments& arguments,
                                          Prefer prefer) {
  const auto labels = TRY(labels_in(arguments));
  const auto& references = arguments.operands();
  if (labels.empty() && references.empty()) {
    return bad_input("RUN is missing", "name the runs, or select them with `--label KEY=VALUE`");
  }
  if (labels.empty()) return find_each(client, references, prefer);
  if (!references.empty()) return bad_input("give either RUN or `--label`, not both");
  const api::List request{.live_only = prefer == Prefer::live, .labels = labels};
  std::vector<api::Run> runs = TRY(client.call(request)).runs;
  std::ranges::reverse(runs);
  for (const api::Run& run : runs) offer_credentials(client, run);
  return runs;
}

Result<std::optional<int>> index_in(const Arguments& arguments, std::string_view flag,
                                    const api::Run& run, int count) {
  const std::optional<int> index = TRY(arguments.number(flag));
  if (!index || *index < count) return index;
  const std::string_view noun = flag.substr(2);
  return bad_input(fmt::format("run {} has no {} {}", run.id, noun, *index),
                   fmt::format("it has {}, numbered from 0", counted(count, noun)));
}

}  // namespace muster::cli
