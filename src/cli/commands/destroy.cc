#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/resources/changes.h"
#include "cli/text/diagnostic.h"

namespace muster::cli {
namespace {

using resources::Resource;

/// Among several, one that is not there may have gone before the command was cut off.
Result<std::vector<Resource>> resources_in(const std::string& operand, const Estate& estate,
                                           const Arguments& arguments) {
  if (const auto record = estate.known.find(operand); record != estate.known.end())
    return std::vector{record->second.resource};
  const std::string kind = operand.substr(0, operand.find('/'));
  if (!path_exists(operand) &&
      std::ranges::count(resources::all_kinds(), kind, &resources::Kind::name) > 0) {
    std::vector<std::string> keys;
    for (const auto& [key, record] : estate.known) keys.push_back(key);
    const Unexpected unknown =
        bad_input(fmt::format("there is no {}", printable(operand)),
                  did_you_mean(operand, keys, "`muster ps --resources` lists what there is"));
    if (arguments.operands().size() == 1) return unknown;
    say(format_warning(unknown.value(), stderr_palette()));
    return {};
  }
  const resources::File file = TRY(estate.load(operand, arguments, resources::Purpose::destroy));
  std::vector<Resource> all = dropped_from(file, estate.known);
  all.insert(all.end(), file.resources.begin(), file.resources.end());
  return all;
}

Result<int> perform(const Arguments& arguments) {
  if (arguments.operands().empty())
    return bad_input("nothing is named", "give a file, or KIND/NAME");
  const Estate estate = TRY(Estate::open(Estate::Use::change));
  std::vector<Resource> doomed;
  for (const std::string& operand : arguments.operands())
    std::ranges::move(TRY(resources_in(operand, estate, arguments)), std::back_inserter(doomed));
  if (!arguments.has("--forget")) {
    return carry_out(TRY(plan_to_destroy(doomed, *estate.scene, estate.known,
                                         {.force = arguments.has("--force")})),
                     estate, "", arguments);
  }
  std::vector<resources::Step> steps;
  for (const auto& [key, record] : estate.known) {
    if (std::ranges::count(doomed, key, &Resource::key) > 0)
      steps.push_back({.action = resources::Action::forget,
                       .resource = record.resource,
                       .note = "it stays, and bills"});
  }
  return carry_out(steps, estate, "", arguments);
}

}  // namespace

Subcommand destroy_command() {
  return {
      .name = "destroy",
      .summary = "Delete what `apply` has made",
      .details =
          "Shows what would go, and asks. It never deletes what is not ours. If it is cut\n"
          "off, run it again.",
      .operands = {{.name = "WHAT",
                    .help = "A file, or KIND/NAME",
                    .count = Operand::Count::any,
                    .completes = Completes::files}},
      .flags = with_translation_flags(
          {yes_flag(),
           deletion_force_flag(),
           {.name = "--forget", .help = "Only stop listing it; nothing is deleted"},
           json_flag("Print the changes as JSON")}),
      .examples = {{"Delete all that a file declares", "muster destroy infra.yaml"},
                   {"Delete one pool", "muster destroy pool/a100s"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
