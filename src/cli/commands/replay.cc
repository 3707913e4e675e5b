#include "spot/replay.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/planning/json.h"
#include "cli/planning/replay_input.h"
#include "cli/text/quantities.h"
#include "cli/text/table.h"

namespace muster::cli {
namespace {

std::string format_scores(std::span<const spot::Score> scores, int starts, Palette palette) {
  const auto usd_of = [&](std::string_view policy) {
    return std::ranges::find(scores, policy, &spot::Score::policy)->usd;
  };
  std::vector<Row> rows =
      headed({"POLICY", "MEAN COST", "OF ON-DEMAND", "OVER OPTIMUM", "MISSED"}, palette);
  for (const spot::Score& score : scores) {
    rows.push_back(
        {std::string(score.policy), format_usd(score.usd),
         fmt::format("{:.1f}%", 100 * score.usd / usd_of("on_demand")),
         fmt::format("{:.1f}%", std::max(100 * (score.usd / usd_of("optimum") - 1), 0.0)),
         fmt::format("{} of {}", score.missed, starts)});
  }
  return format_table(rows);
}

Result<int> perform(const Arguments& arguments) {
  const auto [market, task, starts] = TRY(read_replay_input(arguments));
  const std::vector<spot::Score> scores = spot::replay(market, task, starts);
  return report(arguments.has("--json") ? replay_json(scores, starts)
                                        : format_scores(scores, starts, stdout_palette()));
}

}  // namespace

Subcommand replay_command() {
  return {
      .name = "replay",
      .summary = "Run the policy of `spot: auto` over recorded availability",
      .details =
          "Sets it beside greedy, Uniform Progress, on-demand, and the optimum with hindsight.\n"
          "The policy sees nothing of the future, nor of the time before the job starts.",
      .operands = {{.name = "TRACE",
                    .help = "One JSON file for each zone",
                    .count = Operand::Count::any,
                    .completes = Completes::files}},
      .flags =
          {{.name = "--work", .value = "DURATION", .help = "How long the job runs"},
           {.name = "--deadline", .value = "DURATION", .help = "By when it must finish"},
           {.name = "--changeover",
            .value = "DURATION",
            .help = "Paid for without progress at each new place"},
           {.name = "--nodes", .value = "N", .help = "Machines needed in one zone; default 1"},
           {.name = "--prices",
            .value = "FILE",
            .help = "CSV of each zone's spot and on-demand prices",
            .completes = Completes::files},
           {.name = "--price-ratio",
            .value = "N",
            .help = "Or: spot costs $1 an hour, and on-demand this"},
           {.name = "--starts", .value = "N", .help = "Evenly spaced runs to average; default 300"},
           {.name = "--from", .value = "DURATION", .help = "Use the traces only from this far in"},
           {.name = "--to", .value = "DURATION", .help = "Use them only up to this far in"},
           json_flag("Print each policy's result as JSON")},
      .examples = {{"Replay a two-day job with half a day to spare",
                    "muster replay zones/*.json --work 48h --deadline 60h --changeover 12m "
                    "--price-ratio 3"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
