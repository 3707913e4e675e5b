#include "resources/azure/autoscale.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace muster::resources::azure {

Result<std::optional<services::Scale>> Autoscale::find() const {
  const Document found = TRY(subscription.find(monitor, id));
  if (found["properties"]["enabled"].text != "true") return std::nullopt;
  const Document& profile = found["properties"]["profiles"][""];
  const auto number = [](const Document& value) {
    return static_cast<int>(parse_number<double>(value.text).value_or(0));
  };
  return services::Scale{
      {number(profile["capacity"]["minimum"]), number(profile["capacity"]["maximum"])},
      number(profile["rules"][""]["metricTrigger"]["threshold"])};
}

Result<> Autoscale::set(services::Scale scale, const std::string& region, bool has_gpus) const {
  using Json = nlohmann::ordered_json;
  const auto rule = [&](const char* comparison, double threshold, const char* direction) {
    return Json{
        {"metricTrigger",
         {{"metricName", has_gpus ? "GpuUtilizationPercentage" : "CpuUtilizationPercentage"},
          {"metricResourceUri", deployment},
          {"timeGrain", "PT1M"},
          {"statistic", "Average"},
          {"timeWindow", "PT5M"},
          {"timeAggregation", "Average"},
          {"operator", comparison},
          {"threshold", threshold}}},
        {"scaleAction",
         {{"direction", direction},
          {"type", "ChangeCount"},
          {"value", "1"},
          {"cooldown", "PT5M"}}}};
  };
  const std::string least = std::to_string(scale.replicas.least);
  // Two replicas below half the target would be one at the target.
  const Json profile{
      {"name", "muster"},
      {"capacity",
       {{"minimum", least}, {"maximum", std::to_string(scale.replicas.most)}, {"default", least}}},
      {"rules", Json::array({rule("GreaterThan", scale.load, "Increase"),
                             rule("LessThan", scale.load / 2.0, "Decrease")})}};
  const Json body{{"location", region},
                  {"properties",
                   {{"enabled", true},
                    {"targetResourceUri", deployment},
                    {"profiles", Json::array({profile})}}}};
  TRY(subscription.session->send({monitor, "PUT", id, body.dump()}));
  return {};
}

Result<> Autoscale::remove() const {
  TRY(subscription.session->send({monitor, "DELETE", id}, apis::missing_codes));
  return {};
}

}  // namespace muster::resources::azure
