#include "resources/aws/models.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "clouds/aws/bucket.h"
#include "net/retry.h"
#include "resources/scene.h"
#include "resources/services/managed.h"
#include "resources/services/weights.h"
#include "storage/bucket_uri.h"
#include "targets/aws/roles.h"

namespace muster::resources::aws {
namespace {

using namespace services;
using Json = nlohmann::ordered_json;
using clouds::aws::Bucket;

constexpr const char* model_folder = "/opt/ml/model";
constexpr Millis role_patience = std::chrono::minutes(2);

Bucket own_bucket(const Hosting& at) {
  return {at.region, fmt::format("muster-{}-{}", at.service.scoped("account"), at.region.name)};
}

ImageHome image_home(const Hosting& at) {
  return {at.scene,
          at.service,
          {"registry", "muster-" + at.service.name, "aws", at.region.name, "", at.service.scope}};
}

targets::Lease role_lease(const Hosting& at) {
  return {.tags = {at.scene.installation(), "service-" + at.service.name},
          .name = fmt::format("{}{}-{:.4}", targets::aws::service_role_prefix, at.service.name,
                              digest_of(at.region.name))};
}

Json data_at(const std::string& uri, const std::string& type, const std::string& compression) {
  return {
      {"S3DataSource", {{"S3Uri", uri}, {"S3DataType", type}, {"CompressionType", compression}}}};
}

/// As a container's `ModelDataSource`. Null if the model has no files.
Result<Json> data_of(const Hosting& at, const std::string& model) {
  const Document found = TRY(at.send("DescribeModel", {{"ModelName", model}}));
  const Document& container = found["PrimaryContainer"].children.empty()
                                  ? found["Containers"][""]
                                  : found["PrimaryContainer"];
  const Document& source = container["ModelDataSource"]["S3DataSource"];
  if (!source.children.empty())
    return data_at(source["S3Uri"].text, source["S3DataType"].text, source["CompressionType"].text);
  const std::string& archive = container["ModelDataUrl"].text;
  return archive.empty() ? Json() : data_at(archive, "S3Object", "Gzip");
}

/// SageMaker reads only from a bucket of its own region.
Result<Json> own_data(const Hosting& at) {
  if (const auto model = Weights::of(at.service).model()) return data_of(at, *model);
  std::string location = TRY(locate_weights(at.scene, at.service));
  if (location.empty()) return Json();
  const auto uri = storage::BucketUri::parse(location);
  const bool is_near = uri && uri->service == storage::Service::s3 &&
                       TRY(Bucket(at.region, uri->bucket).locate()) == at.region.name;
  if (!is_near) {
    const Bucket bucket = own_bucket(at);
    if (!TRY(bucket.locate(at.service.scoped("account")))) TRY(bucket.create());
    location =
        TRY(stage_weights(at.scene, at.service, location,
                          fmt::format("s3://{}/{}", bucket.name, staging_prefix(at.service))));
  }
  return data_at(location + "/", "S3Prefix", "None");
}

/// The `standing` versions may still start replicas, and so keep their rights.
Result<std::string> make_role(const Hosting& at, const std::vector<std::string>& standing,
                              const Json& data, const Resource& registry) {
  if (at.service.settings.contains("role")) return at.service.setting("role");
  const std::string image = fmt::format("{}.dkr.ecr.{}.amazonaws.com/{}",
                                        registry.scoped("account"), registry.region, registry.name);
  std::vector<Json> sources{data};
  for (const std::string& version : standing)
    sources.push_back(data_of(at, name_of_version(at.service, version)).value_or(Json()));
  std::vector<std::string> read;
  for (const Json& source : sources) {
    if (!source.is_null()) read.push_back(source["S3DataSource"]["S3Uri"]);
  }
  std::vector<targets::aws::Statement> needs =
      targets::aws::needs_of_nodes({.image = image}, "", {}, read);
  needs.push_back({"cloudwatch:PutMetricData"});
  needs.push_back(
      {"logs:CreateLogGroup logs:CreateLogStream logs:DescribeLogStreams logs:PutLogEvents",
       {"arn:aws:logs:*:*:log-group:/aws/sagemaker/*"}});
  const targets::Lease lease = role_lease(at);
  TRY(net::with_retries(at.region.session->world(), [&] {
    return targets::aws::make_role(at.region, lease,
                                   targets::aws::role_calls(lease, clouds::aws::sagemaker, needs));
  }));
  return targets::aws::role_arn(at.service.scoped("account"), lease);
}

}  // namespace

Result<> make_model(const Hosting& at, const std::vector<std::string>& standing) {
  const Json data = TRY(own_data(at));
  const Resource registry = TRY(image_home(at).open());
  const std::string image =
      TRY(publish_image(at.scene, at.service, &registry, {data.is_null() ? "" : model_folder}));
  const std::string role = TRY(make_role(at, standing, data, registry));
  Json model{{"ModelName", name_of_version(at.service, at.own.version)},
             {"ExecutionRoleArn", role},
             {"PrimaryContainer", {{"Image", image}}},
             {"Tags", at.tags()}};
  if (!data.is_null()) model["PrimaryContainer"]["ModelDataSource"] = data;
  return net::poll_until_done(
      at.region.session->world(), role_patience, [&]() -> Result<std::string> {
        const Result<Document> made = at.send("CreateModel", model, "already existing");
        if (made) return "";
        const bool may_be_new =
            made.error().what.find("Could not a") != std::string::npos;  // "assume", or "access".
        return may_be_new ? "its role: " + made.error().what
                          : Result<std::string>(Unexpected(made.error()));
      });
}

Result<> remove_models(const Hosting& at, const Shares& kept) {
  for (const Document& each : TRY(at.list_versioned("ListModels", "Models"))) {
    const std::optional<std::string> version = version_in(at.service, each["ModelName"].text);
    if (version && !kept.contains(*version))
      TRY(at.send("DeleteModel", {{"ModelName", each["ModelName"].text}}, "Could not find"));
  }
  return {};
}

Result<> remove_supplies(const Hosting& at) {
  TRY(targets::aws::remove_role(at.region, role_lease(at).name));
  TRY(image_home(at).remove());
  const Bucket bucket = own_bucket(at);
  if (!TRY(bucket.locate(at.service.scoped("account")))) return {};
  return bucket.remove_all(staging_prefix(at.service) + "/");
}

}  // namespace muster::resources::aws
