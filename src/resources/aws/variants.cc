#include "resources/aws/variants.h"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "net/retry.h"
#include "resources/aws/autoscaling.h"
#include "resources/services/managed.h"
#include "spec/characters.h"
#include "targets/aws/facts.h"

namespace muster::resources::aws {
namespace {

using namespace std::chrono_literals;
using namespace services;
using Json = nlohmann::ordered_json;
using Condition = Sighting::Condition;

std::string version_of(const std::string& variant) {
  return variant.substr(variant.starts_with('v') ? 1 : 0);
}

int number_in(const Document& value) {
  return static_cast<int>(std::lround(parse_number<double>(value.text).value_or(0)));
}

bool is_passing(const std::string& status) {
  return spec::is_listed(status, "Creating Updating SystemUpdating RollingBack Deleting");
}

Autoscaling autoscaling(const Hosting& at, const std::string& variant) {
  return {at.region, at.service.name, variant, at.own.concurrency};
}

Result<Document> describe(const Hosting& at) {
  return at.send("DescribeEndpoint", {{"EndpointName", at.service.name}}, "Could not find");
}

Result<Document> await_rest(const Hosting& at) {
  Document found;
  TRY(net::poll_until_done(
      at.region.session->world(), at.own.startup + patience, [&]() -> Result<std::string> {
        found = TRY(describe(at));
        return is_passing(found["EndpointStatus"].text) ? "SageMaker to finish with the endpoint"
                                                        : "";
      }));
  return found;
}

Result<> adjust(const Hosting& at, const Json& changes) {
  TRY(await_rest(at));
  TRY(at.send("UpdateEndpointWeightsAndCapacities",
              {{"EndpointName", at.service.name}, {"DesiredWeightsAndCapacities", changes}}));
  TRY(await_rest(at));
  return {};
}

Result<> delete_endpoint(const Hosting& at) {
  const Document found = TRY(await_rest(at));
  if (found.children.empty()) return {};
  for (const Document& each : found["ProductionVariants"].children)
    TRY(autoscaling(at, each["VariantName"].text).remove());
  TRY(at.send("DeleteEndpoint", {{"EndpointName", at.service.name}}, "Could not find"));
  return net::poll_until_done(at.region.session->world(), patience, [&]() -> Result<std::string> {
    return TRY(describe(at)).children.empty() ? "" : "SageMaker to delete the endpoint";
  });
}

Json own_variant(const Hosting& at, int weight) {
  const auto seconds = std::clamp<std::int64_t>(at.own.startup / 1s, 60, 3600);
  Json variant{{"VariantName", variant_of(at.own.version)},
               {"ModelName", name_of_version(at.service, at.own.version)},
               {"InstanceType", "ml." + at.service.setting("instance_type")},
               {"InitialInstanceCount", at.own.scale.replicas.least},
               {"InitialVariantWeight", weight},
               {"ModelDataDownloadTimeoutInSeconds", seconds},
               {"ContainerStartupHealthCheckTimeoutInSeconds", seconds},
               {"RoutingConfig", {{"RoutingStrategy", "LEAST_OUTSTANDING_REQUESTS"}}}};
  // The default one's driver stops at an old CUDA.
  if (rental_for(at.service).gpus > 0)
    variant["InferenceAmiVersion"] = targets::aws::facts().text("sagemaker.inference_ami");
  return variant;
}

/// Those that are to stay, with the weights and sizes that they have now.
Result<Json> variants_of(const Hosting& at, const Document& endpoint,
                         const std::function<bool(const std::string&)>& stays) {
  Json variants = Json::array();
  if (endpoint.children.empty()) return variants;
  const Document config = TRY(at.send(
      "DescribeEndpointConfig", {{"EndpointConfigName", endpoint["EndpointConfigName"].text}}));
  for (const Document& now : endpoint["ProductionVariants"].children) {
    const std::string& name = now["VariantName"].text;
    for (const Document& made : config["ProductionVariants"].children) {
      if (made["VariantName"].text != name || !stays(version_of(name))) continue;
      Json& variant = variants.emplace_back();
      for (const Document& field : made.children) {
        if (field.name.ends_with("Seconds")) variant[field.name] = number_in(field);
        if (spec::is_listed(field.name, "VariantName ModelName InstanceType InferenceAmiVersion"))
          variant[field.name] = field.text;
      }
      variant["RoutingConfig"] = own_variant(at, 0)["RoutingConfig"];
      variant["InitialInstanceCount"] = std::max(number_in(now["DesiredInstanceCount"]), 1);
      variant["InitialVariantWeight"] = parse_number<double>(now["CurrentWeight"].text).value_or(1);
    }
  }
  return variants;
}

/// SageMaker starts a new fleet, checks it, and only then shifts the traffic. If that fails, the
/// endpoint keeps its config. A variant that scales by itself cannot be left out.
Result<> deploy(const Hosting& at, const Document& before, const Json& variants) {
  const std::string config = fmt::format("{}-{:.6}", name_of_version(at.service, at.own.version),
                                         digest_of(variants.dump()));
  TRY(at.send(
      "CreateEndpointConfig",
      {{"EndpointConfigName", config}, {"ProductionVariants", variants}, {"Tags", at.tags()}},
      "already existing"));
  for (const Document& each : before["ProductionVariants"].children) {
    const auto is_it = [&](const Json& variant) {
      return variant["VariantName"] == each["VariantName"].text;
    };
    if (std::none_of(variants.begin(), variants.end(), is_it))
      TRY(autoscaling(at, each["VariantName"].text).remove());
  }
  Json fields{{"EndpointName", at.service.name}, {"EndpointConfigName", config}};
  if (before.children.empty()) {
    fields["Tags"] = at.tags();
    TRY(at.send("CreateEndpoint", fields, "already existing"));
  } else if (before["EndpointConfigName"].text != config) {
    TRY(at.send("UpdateEndpoint", fields, "in-progress"));
  }
  const Document after = TRY(await_rest(at));
  if (after["EndpointStatus"].text == "InService" && after["EndpointConfigName"].text == config)
    return {};
  const std::string& why = after["FailureReason"].text;
  return fail(why.empty() ? "the endpoint is " + printable(after["EndpointStatus"].text)
                          : printable(why));
}

Result<> remove_other_configs(const Hosting& at, const std::string& config) {
  for (const Document& each : TRY(at.list_versioned("ListEndpointConfigs", "EndpointConfigs"))) {
    const std::string& name = each["EndpointConfigName"].text;
    if (version_in(at.service, name) && name != config)
      TRY(at.send("DeleteEndpointConfig", {{"EndpointConfigName", name}}, "Could not find"));
  }
  return {};
}

}  // namespace

Result<std::optional<Endpoint>> find_endpoint(const Hosting& at) {
  const Document found = TRY(describe(at));
  if (found.children.empty()) return std::nullopt;
  const std::string& status = found["EndpointStatus"].text;
  Endpoint endpoint;
  const Document tags = TRY(at.send("ListTags", {{"ResourceArn", found["EndpointArn"].text}}));
  for (const Document& tag : tags["Tags"].children) {
    if (tag["Key"].text == owner_tag) endpoint.owner = tag["Value"].text;
  }
  if (is_passing(status)) endpoint.condition = Condition::changing;
  if (status == "Failed") endpoint.condition = Condition::broken;
  endpoint.trouble = printable(found["FailureReason"].text);

  double weights = 0;
  const auto weight_of = [](const Document& each) {
    return parse_number<double>(each["CurrentWeight"].text).value_or(0);
  };
  for (const Document& each : found["ProductionVariants"].children) weights += weight_of(each);
  for (const Document& each : found["ProductionVariants"].children) {
    const std::string& variant = each["VariantName"].text;
    const int wanted = number_in(each["DesiredInstanceCount"]);
    const std::optional<Scale> elastic = TRY(autoscaling(at, variant).find());
    endpoint.releases.push_back(
        {.version = version_of(variant),
         .share = weights > 0 ? static_cast<int>(std::lround(100 * weight_of(each) / weights)) : 0,
         .is_ready = number_in(each["CurrentInstanceCount"]) > 0 && status != "OutOfService",
         .scale = elastic.value_or(Scale{{wanted, wanted}}),
         .replicas = number_in(each["CurrentInstanceCount"])});
  }
  return endpoint;
}

Result<Document> ready_endpoint(const Hosting& at) {
  Document found = TRY(await_rest(at));
  if (found["EndpointStatus"].text != "Failed") return found;
  TRY(delete_endpoint(at));
  return Document{};
}

std::vector<std::string> versions_in(const Document& endpoint) {
  std::vector<std::string> versions;
  for (const Document& each : endpoint["ProductionVariants"].children)
    versions.push_back(version_of(each["VariantName"].text));
  return versions;
}

Result<> add_variant(const Hosting& at, const Document& endpoint, bool is_canary) {
  const auto is_other = [&](const std::string& each) { return each != at.own.version; };
  Json variants = is_canary ? TRY(variants_of(at, endpoint, is_other)) : Json::array();
  variants.push_back(own_variant(at, is_canary ? 0 : 100));
  return deploy(at, endpoint, variants);
}

Result<> scale_variant(const Hosting& at, const std::string& version, Scale scale) {
  const Autoscaling own = autoscaling(at, variant_of(version));
  if (!scale.is_elastic()) TRY(own.remove());
  const Document found = TRY(await_rest(at));
  for (const Document& each : found["ProductionVariants"].children) {
    const int now = number_in(each["DesiredInstanceCount"]);
    const int count = std::clamp(now, scale.replicas.least, scale.replicas.most);
    if (each["VariantName"].text == variant_of(version) && count != now)
      TRY(adjust(at, Json::array({{{"VariantName", variant_of(version)},
                                   {"DesiredInstanceCount", count}}})));
  }
  return scale.is_elastic() ? own.set(scale) : Result<>();
}

Result<> weigh_variants(const Hosting& at, const Shares& shares) {
  Json weights = Json::array();
  bool differs = false;
  for (const Release& each : TRY(find_endpoint(at)).value_or(Endpoint{}).releases) {
    const int share = shares.contains(each.version) ? shares.at(each.version) : 0;
    weights.push_back({{"VariantName", variant_of(each.version)}, {"DesiredWeight", share}});
    differs = differs || share != each.share;
  }
  return differs ? adjust(at, weights) : Result<>();
}

Result<> keep_variants(const Hosting& at, const Shares& kept) {
  const Document before = TRY(await_rest(at));
  const Json variants =
      TRY(variants_of(at, before, [&](const std::string& each) { return kept.contains(each); }));
  if (variants.size() < before["ProductionVariants"].children.size())
    TRY(deploy(at, before, variants));
  return remove_other_configs(at, TRY(describe(at))["EndpointConfigName"].text);
}

/// A config must outlast its endpoint.
Result<> remove_endpoint(const Hosting& at) {
  TRY(delete_endpoint(at));
  return remove_other_configs(at, "");
}

}  // namespace muster::resources::aws
