#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/lists.h"
#include "cli/resources/changes.h"
#include "cli/resources/json.h"
#include "cli/resources/text.h"
#include "cli/text/diagnostic.h"
#include "spec/characters.h"

namespace muster::cli {
namespace {

using resources::Kind;

struct Region {
  std::string cloud;
  std::string name;
};

Result<std::vector<Region>> regions_in(const Arguments& arguments) {
  std::vector<Region> regions;
  for (const std::string& item : listed_in(arguments, "--where")) {
    const std::string place = to_lower(item);
    const std::vector<std::string_view> parts = split(place, '/');
    if (parts.size() != 2 || !std::ranges::all_of(parts, resources::is_name) ||
        std::ranges::count(resources::all_kinds(), parts[0], &Kind::cloud) == 0) {
      return bad_input(fmt::format("`--where`: `{}` is not a cloud and a region", printable(item)),
                       fmt::format("write it like {}", resources::all_kinds().front().example));
    }
    regions.push_back({std::string(parts[0]), std::string(parts[1])});
  }
  return regions;
}

Result<int> perform(const Arguments& arguments) {
  const std::string& id = arguments.operands().front();
  if (!spec::is_word(id, "") || id != to_lower(id) || id.size() > 63) {
    return bad_input(fmt::format("`{}` is not an installation's id", printable(id)),
                     fmt::format("it is in each resource's tag {}, and `muster diff` names it",
                                 resources::owner_tag));
  }
  const std::vector<Region> regions = TRY(regions_in(arguments));
  Estate estate = TRY(Estate::open(Estate::Use::change));
  const resources::Scene theirs(estate.scene->context(), estate.scene->home(), {id});
  resources::RecordMap found;
  for (const auto& [cloud, name] : regions) {
    for (const resources::Record& record : TRY(find_by_tags(cloud, name, theirs))) {
      const std::string key = record.resource.key();
      const auto& known = estate.known.emplace(key, record).first->second;
      if (known.resource.lies_with(record.resource)) {
        found.emplace(key, known);
        continue;
      }
      say(format_warning(
          {.what = fmt::format("{} at {} is left out: the one at {} has its name", key,
                               record.resource.where(), known.resource.where())},
          stderr_palette()));
    }
  }
  TRY(estate.records.adopt(id));
  for (const auto& [key, record] : found) TRY(estate.records.write(record));
  say(fmt::format("What {} has made counts as ours{}\n", id,
                  !regions.empty() && found.empty() ? "; none of it was found there" : ""));
  return report(arguments.has("--json") ? records_json(found)
                                        : format_records(found, wall_time(), stdout_palette()));
}

}  // namespace

Subcommand adopt_command() {
  return {
      .name = "adopt",
      .summary = "Take over what another installation has applied",
      .details =
          "For a new machine, a lost database, or CI. From now on, what has that\n"
          "installation's tag is ours, and what is made here gets that tag too.",
      .operands = {{.name = "ID", .help = "The installation, as `diff` names it"}},
      .flags = {{.name = "--where",
                 .value = "CLOUD/REGION,...",
                 .help = "Also find its resources there, by their tags"},
                json_flag("Print what was found as JSON")},
      .examples = {{"Find all again", "muster adopt k3f9q2m7x1ab --where gcp/us-central1"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
