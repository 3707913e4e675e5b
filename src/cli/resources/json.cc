#include "cli/resources/json.h"

#include "base/utc.h"
#include "cli/json_values.h"
#include "cli/resources/price_json.h"
#include "cli/resources/text.h"
#include "targets/rented/facts.h"

namespace muster::cli {
namespace {

using resources::Step;

Json of_resource(const resources::Resource& resource) {
  return {{"kind", resource.kind},
          {"name", resource.name},
          {"where", or_null(resource.where())},
          {"outputs", resource.outputs}};
}

Json of_difference(const resources::Difference& each) {
  return {{"setting", each.setting},
          {"from", each.from},
          {"to", each.to},
          {"replaces", each.is_fixed},
          {"drift", each.is_drift}};
}

Json of_records(const resources::RecordMap& records) {
  return array_of(records, [](const auto& entry) {
    const resources::Record& record = entry.second;
    Json json = of_resource(record.resource);
    json.update({{"state", record.is_made ? "applied" : "unfinished"},
                 {"machines", record.machines ? Json(*record.machines) : Json()},
                 {"file", or_null(record.file)},
                 {"since", format_utc(record.since)},
                 {"usd_per_hour", of_price(record.price, 1)},
                 {"billed_by_use", record.price.is_metered}});
    return json;
  });
}

}  // namespace

std::string steps_json(std::span<const Step> steps, std::span<const resources::Outcome> outcomes) {
  Json all = Json::array();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const std::optional<Error>& error = outcomes.empty() ? step.refusal : outcomes[i].failure;
    Json json = of_resource(step.resource);
    if (!outcomes.empty()) json["outputs"] = outcomes[i].outputs;
    json.update({{"action", verb_of(step.action)},
                 {"changes", array_of(step.differences, of_difference)},
                 {"note", or_null(step.note)},
                 {"usd_per_hour", of_price(step.after, 1)},
                 {"error", error ? Json(to_string(*error)) : Json()}});
    all.push_back(std::move(json));
  }
  const resources::Price change = change_in_price(steps);
  return dump({{"differs", has_changes(steps)},
               {"resources", all},
               {"change_usd_per_hour", of_price(change, 1)},
               {"change_usd_per_month", of_price(change, targets::rented::hours_per_month)}});
}

std::string records_json(const resources::RecordMap& records) { return dump(of_records(records)); }

std::string with_records(const std::string& object, const resources::RecordMap& records) {
  Json json = Json::parse(object);
  json["resources"] = of_records(records);
  return dump(json);
}

}  // namespace muster::cli
