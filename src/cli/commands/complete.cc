// What the scripts in completions/ call: `muster complete -- WORDS...`. The first line of the
// answer is `files`, `folders` or `words`. After `words`, each line is a word, a tab and its
// description.

#include <set>

#include <fmt/core.h>

#include "api/client.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/completion.h"
#include "cli/selection.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

using Candidates = std::vector<Candidate>;

Candidates subcommands() {
  Candidates candidates;
  for (const Subcommand& subcommand : all_commands()) {
    if (subcommand.is_hidden()) continue;
    candidates.push_back({std::string(subcommand.name), std::string(subcommand.summary)});
  }
  return candidates;
}

Result<Candidates> runs(Completes which) {
  api::Client client = TRY(own_client());
  Candidates candidates;
  const Home home = TRY(Home::of(current_environment()));
  if (client.server() == nullptr && !path_exists(home.database())) return candidates;
  const api::List request{.live_only = which != Completes::runs};
  const api::Runs listed = TRY(client.call(request));
  std::set<std::string> names{""};
  for (const api::Run& run : listed.runs) {
    if (which == Completes::kept_runs && !run.kept_until) continue;
    const std::string_view state = name_of(run.state);
    candidates.push_back({run.id, fmt::format("{}, {}", run.name, state)});
    if (names.insert(run.name).second) {
      candidates.push_back({run.name, fmt::format("{}, {}", run.id, state)});
    }
  }
  return candidates;
}

Result<Candidates> places() {
  const Home home = TRY(Home::of(current_environment()));
  const targets::Context context = TRY(targets::current_context(home));
  const std::vector<spec::Place> known = TRY(targets::known_places(context));
  Candidates candidates;
  for (const spec::Place& place : known) candidates.push_back({to_string(place)});
  return candidates;
}

Result<Candidates> candidates_for(const Slot& slot) {
  switch (slot.completes) {
    case Completes::subcommands: return subcommands();
    case Completes::runs:
    case Completes::live_runs:
    case Completes::kept_runs: return runs(slot.completes);
    case Completes::places: return places();
    default: return slot.choices;
  }
}

Result<int> perform(const Arguments& arguments) {
  const Slot slot = slot_at_end(all_commands(), arguments.operands());
  if (slot.completes == Completes::files) return report("files\n");
  if (slot.completes == Completes::folders) return report("folders\n");
  std::string answer = "words\n";
  for (const Candidate& candidate : TRY(candidates_for(slot))) {
    if (!candidate.word.starts_with(slot.typed)) continue;
    answer += fmt::format("{}\t{}\n", printable(candidate.word), printable(candidate.description));
  }
  return report(answer);
}

}  // namespace

Subcommand complete_command() {
  return {.name = "complete",
          .operands = {{.name = "WORD", .count = Operand::Count::any}},
          .perform = perform};
}

}  // namespace muster::cli
