#include <algorithm>
#include <future>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/lists.h"
#include "cli/places.h"
#include "cli/resources/pools.h"
#include "cli/selection.h"
#include "cli/strays.h"
#include "cli/text/diagnostic.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::cli {
namespace {

struct Census {
  std::vector<Sighting> sightings;
  std::vector<BlindSpot> blind_spots;
};

Result<std::vector<spec::Place>> places_in(const Arguments& arguments,
                                           const targets::Context& context) {
  return places_named(listed_in(arguments, "--where"), context);
}

/// Looks at all the places at once.
Census take_census(std::span<const spec::Place> places, const targets::Context& context,
                   const Home& home) {
  const auto look_at = [&](const spec::Place& place) {
    const auto target = targets::open_target(place, context, home);
    return target ? (*target)->inventory() : targets::Inventory{.problems = {target.error()}};
  };
  std::vector<std::future<targets::Inventory>> looks;
  for (const spec::Place& place : places) {
    looks.push_back(std::async(std::launch::async, look_at, place));
  }
  Census census;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const auto [resources, problems] = looks[i].get();
    for (const auto& resource : resources) census.sightings.push_back({places[i], resource});
    for (const Error& problem : problems) census.blind_spots.push_back({places[i], problem});
  }
  return census;
}

/// A run that the store does not know is named by its whole id.
Result<std::set<std::string>> ids_of(std::span<const std::string> references, const Census& census,
                                     api::Client& client) {
  std::set<std::string> ids;
  for (const std::string& reference : references) {
    const auto is_tagged = [&](const Sighting& sighting) {
      return !reference.empty() && sighting.resource.tags.run_id == reference;
    };
    const bool was_seen = std::ranges::any_of(census.sightings, is_tagged);
    ids.insert(was_seen ? reference : TRY(find_run(client, reference)).id);
  }
  return ids;
}

/// False if one could not be removed.
bool remove_all(std::span<Stray> strays, const targets::Context& context, const Home& home) {
  bool all_gone = true;
  for (Stray& stray : strays) {
    if (!is_removable(stray.standing)) continue;
    const auto target = targets::open_target(stray.place, context, home);
    const Result<> removed =
        target ? (*target)->remove(stray.resource) : Unexpected(target.error());
    stray.removed = removed.has_value();
    if (!removed) stray.failure = removed.error();
    all_gone = all_gone && stray.removed;
  }
  return all_gone;
}

void say_blind_spots(const Census& census) {
  for (const auto& [place, error] : census.blind_spots) {
    const std::string what =
        fmt::format("could not look at all of {}: {}", to_string(place), error.what);
    say(format_error({.what = what, .hint = error.hint}, stderr_palette()));
  }
}

Result<int> perform(const Arguments& arguments) {
  const Home home = TRY(Home::of(current_environment()));
  const targets::Context context = TRY(targets::current_context(home));
  const std::vector<spec::Place> places = TRY(places_in(arguments, context));
  TRY(make_private_folder(home.state));
  Census census = take_census(places, context, home);
  const std::set<std::string> pools = TRY(leases_of_pools(home));
  std::erase_if(census.sightings,
                [&](const Sighting& each) { return pools.contains(each.resource.lease); });
  say_blind_spots(census);

  api::Client client(home);
  Records records;
  records.holdings = TRY(client.call(api::ListHoldings{}));
  records.runs = TRY(client.call(api::List{})).runs;
  const std::set<std::string> named = TRY(ids_of(arguments.operands(), census, client));
  std::vector<Stray> strays = find_strays(census.sightings, records, named, wall_time());

  const bool removes = arguments.has("--remove");
  const bool went_well = !removes || remove_all(strays, context, home);
  const bool saw_all = census.blind_spots.empty();
  const int status = went_well && saw_all ? exit_status::ok : exit_status::could_not;
  if (arguments.has("--json")) return report(strays_json(strays, census.blind_spots), status);
  if (strays.empty()) {
    say(saw_all ? "Nothing is left without an owner\n" : "Nothing was found elsewhere\n");
    return status;
  }
  TRY(print(format_strays(strays, stdout_palette())));
  if (!removes && std::ranges::any_of(strays, is_removable, &Stray::standing)) {
    say(format_hint("add `--remove` to remove what is removable", stderr_palette()));
  }
  return status;
}

}  // namespace

Subcommand gc_command() {
  return {
      .name = "gc",
      .summary = "Find what runs have left behind, and remove it",
      .details =
          "Lists what carries Muster's tags but is held by no run. It never removes stored\n"
          "data, or what is another installation's. Exits with 125 if a place could not be\n"
          "looked at.",
      .operands = {{.name = "RUN",
                    .help = "Only what this run left; it may then go before its expiry",
                    .count = Operand::Count::any,
                    .completes = Completes::runs}},
      .flags = {{.name = "--where",
                 .value = "PLACE,...",
                 .help = "Look only there; default: every place",
                 .completes = Completes::places},
                {.name = "--remove", .help = "Stop and remove what is removable"},
                json_flag("Print what was found as JSON")},
      .examples = {{"See whether anything is left", "muster gc"},
                   {"Tidy one pool of hosts", "muster gc --where ssh/lab --remove"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
