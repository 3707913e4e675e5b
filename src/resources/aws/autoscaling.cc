#include "resources/aws/autoscaling.h"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace muster::resources::aws {
namespace {

using Json = nlohmann::ordered_json;
using net::Document;

constexpr clouds::aws::Service service{"application-autoscaling", "application-autoscaling",
                                       "AnyScaleFrontendService", "application_auto_scaling"};

std::string id_of(const Autoscaling& own) {
  return fmt::format("endpoint/{}/variant/{}", own.endpoint, own.variant);
}

Result<Document> send(const Autoscaling& own, const char* action, Json fields,
                      std::string_view harmless = {}) {
  fields.update({{"ServiceNamespace", "sagemaker"},
                 {"ScalableDimension", "sagemaker:variant:DesiredInstanceCount"}});
  if (!fields.contains("ResourceIds")) fields["ResourceId"] = id_of(own);
  return own.region.send({.service = service, .action = action, .json = fields.dump()}, harmless);
}

}  // namespace

Result<std::optional<services::Scale>> Autoscaling::find() const {
  const Document target = TRY(send(*this, "DescribeScalableTargets",
                                   {{"ResourceIds", {id_of(*this)}}}))["ScalableTargets"][""];
  if (target.children.empty()) return std::nullopt;
  const Document policy =
      TRY(send(*this, "DescribeScalingPolicies", Json::object()))["ScalingPolicies"][""];
  const double requests =
      parse_number<double>(policy["TargetTrackingScalingPolicyConfiguration"]["TargetValue"].text)
          .value_or(0);
  return services::Scale{{parse_number<int>(target["MinCapacity"].text).value_or(0),
                          parse_number<int>(target["MaxCapacity"].text).value_or(0)},
                         static_cast<int>(std::lround(100 * requests / concurrency))};
}

Result<> Autoscaling::set(services::Scale scale) const {
  TRY(send(*this, "RegisterScalableTarget",
           {{"MinCapacity", scale.replicas.least}, {"MaxCapacity", scale.replicas.most}}));
  const Json tracking{
      {"TargetValue", concurrency * scale.load / 100.0},
      {"PredefinedMetricSpecification",
       {{"PredefinedMetricType", "SageMakerVariantConcurrentRequestsPerModelHighResolution"}}}};
  TRY(send(*this, "PutScalingPolicy",
           {{"PolicyName", "muster"},
            {"PolicyType", "TargetTrackingScaling"},
            {"TargetTrackingScalingPolicyConfiguration", tracking}}));
  return {};
}

Result<> Autoscaling::remove() const {
  TRY(send(*this, "DeregisterScalableTarget", Json::object(), "ObjectNotFound"));
  return {};
}

}  // namespace muster::resources::aws
