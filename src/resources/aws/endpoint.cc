// A real-time endpoint of SageMaker. Each version is a model, and a variant of the endpoint.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "clouds/aws/event_stream.h"
#include "net/retry.h"
#include "resources/aws/autoscaling.h"
#include "resources/aws/aws_adapter.h"
#include "resources/aws/kinds.h"
#include "resources/scene.h"
#include "resources/services/managed.h"
#include "resources/services/service_adapter.h"
#include "resources/services/weights.h"
#include "spec/characters.h"
#include "storage/bucket_uri.h"
#include "targets/aws/aws_target.h"
#include "targets/aws/facts.h"
#include "targets/aws/roles.h"
#include "targets/registry.h"

namespace muster::resources::aws {
namespace {

using namespace std::chrono_literals;
using namespace services;
using Json = nlohmann::ordered_json;
using clouds::aws::Bucket;
using Condition = Sighting::Condition;

constexpr clouds::aws::Service runtime{"sagemaker", "runtime.sagemaker", "", "sagemaker_runtime"};
constexpr clouds::aws::Service cloudwatch_logs{"logs", "logs", "Logs_20140328", "cloudwatch_logs"};
constexpr const char* model_folder = "/opt/ml/model";
constexpr Millis role_patience = 2min;

std::string variant_of(const std::string& version) { return "v" + version; }
int number_in(const Document& value) {
  return static_cast<int>(std::lround(parse_number<double>(value.text).value_or(0)));
}

/// One service, in its region. Each function blocks.
class Hosting {
 public:
  Hosting(const Scene& scene, const Resource& service, Region region)
      : scene_(scene),
        service_(service),
        own_(Definition::of(service)),
        region_(std::move(region)) {}

  Result<std::optional<Endpoint>> find() const {
    const Document found = TRY(describe());
    if (found.children.empty()) return std::nullopt;
    const std::string& status = found["EndpointStatus"].text;
    Endpoint endpoint{
        .url = TRY(region_.session->client().url_of(runtime, region_.name, path("invocations")))};
    const Document tags = TRY(send("ListTags", {{"ResourceArn", found["EndpointArn"].text}}));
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
      endpoint.releases.push_back(
          {.version = variant.substr(variant.starts_with('v') ? 1 : 0),
           .share =
               weights > 0 ? static_cast<int>(std::lround(100 * weight_of(each) / weights)) : 0,
           .is_ready = number_in(each["CurrentInstanceCount"]) > 0 && status != "OutOfService",
           .scale = TRY(autoscaling(variant).find()).value_or(Scale{{wanted, wanted}}),
           .replicas = number_in(each["CurrentInstanceCount"])});
    }
    return endpoint;
  }

  Result<> launch(bool is_canary) const {
    Document before = TRY(await_rest());
    if (before["EndpointStatus"].text == "Failed") {
      TRY(delete_endpoint());
      before = {};
    }
    TRY(make_model(before));
    Json variants =
        is_canary ? TRY(variants_of(before,
                                    [&](const std::string& each) { return each != own_.version; }))
                  : Json::array();
    variants.push_back(own_variant(is_canary ? 0 : 100));
    return deploy(before, variants);
  }

  Result<> scale(const std::string& version, Scale scale) const {
    const Autoscaling own = autoscaling(variant_of(version));
    if (!scale.is_elastic()) TRY(own.remove());
    const Document found = TRY(await_rest());
    for (const Document& each : found["ProductionVariants"].children) {
      const int now = number_in(each["DesiredInstanceCount"]);
      const int count = std::clamp(now, scale.replicas.least, scale.replicas.most);
      if (each["VariantName"].text == variant_of(version) && count != now)
        TRY(adjust(Json::array(
            {{{"VariantName", variant_of(version)}, {"DesiredInstanceCount", count}}})));
    }
    return scale.is_elastic() ? own.set(scale) : Result<>();
  }

  Result<> route(const Shares& shares) const {
    Json weights = Json::array();
    bool differs = false;
    for (const Release& each : TRY(find()).value_or(Endpoint{}).releases) {
      const int share = shares.contains(each.version) ? shares.at(each.version) : 0;
      weights.push_back({{"VariantName", variant_of(each.version)}, {"DesiredWeight", share}});
      differs = differs || share != each.share;
    }
    return differs ? adjust(weights) : Result<>();
  }

  Result<> keep_only(const Shares& kept) const {
    const Document before = TRY(await_rest());
    const Json variants =
        TRY(variants_of(before, [&](const std::string& each) { return kept.contains(each); }));
    if (variants.size() < before["ProductionVariants"].children.size())
      TRY(deploy(before, variants));
    return sweep(kept, TRY(describe())["EndpointConfigName"].text);
  }

  /// A config must outlast its endpoint, and a role the models that name it.
  Result<> close() const {
    TRY(delete_endpoint());
    TRY(sweep({}, ""));
    TRY(targets::aws::remove_role(region_, role_lease().name));
    TRY(image_home().remove());
    const Bucket bucket = own_bucket();
    return TRY(bucket.locate(service_.scoped("account")))
               ? bucket.remove_all(staging_prefix(service_) + "/")
               : Result<>();
  }

  Result<Logs> logs(const std::string& version) const {
    const std::string group = "/aws/sagemaker/Endpoints/" + service_.name;
    const auto ask = [&](const char* action, Json fields) {
      fields["logGroupName"] = group;
      return region_.send({.service = cloudwatch_logs, .action = action, .json = fields.dump()},
                          "ResourceNotFound");
    };
    Logs all;
    const Document listed =
        TRY(ask("DescribeLogStreams", {{"logStreamNamePrefix", variant_of(version) + "/"}}));
    for (const Document& stream : listed["logStreams"].children) {
      const std::string& name = stream["logStreamName"].text;
      const Document latest =
          TRY(ask("GetLogEvents", {{"logStreamName", name}, {"limit", most_log_lines}}));
      for (const Document& event : latest["events"].children)
        all[name].push_back(event["message"].text);
    }
    return all;
  }

  Result<net::Response> call(const Question& question, const net::Sink& sink) const {
    TRY(refuse_other_paths(service_, question));
    const net::Request request = TRY(region_.session->client().signed_request(
        runtime, region_.name,
        {.method = "POST",
         .url = path("invocations-response-stream"),
         .headers = {{"content-type", question.content_type}},
         .body = question.body,
         .patience = own_.timeout}));
    return net::stream(request, scene_.context().env, clouds::aws::payloads_of_events(sink));
  }

 private:
  static bool is_passing(const std::string& status) {
    return spec::is_listed(status, "Creating Updating SystemUpdating RollingBack Deleting");
  }

  std::string path(std::string_view rest) const {
    return fmt::format("/endpoints/{}/{}", service_.name, rest);
  }
  Json tags() const {
    return Json::array({{{"Key", owner_tag}, {"Value", scene_.installation()}}});
  }
  Autoscaling autoscaling(const std::string& variant) const {
    return {region_, service_.name, variant, own_.concurrency};
  }
  Bucket own_bucket() const {
    return {region_, fmt::format("muster-{}-{}", service_.scoped("account"), region_.name)};
  }

  ImageHome image_home() const {
    return {scene_,
            service_,
            {"registry", "muster-" + service_.name, "aws", region_.name, "", service_.scope}};
  }

  targets::Lease role_lease() const {
    return {.tags = {scene_.installation(), "service-" + service_.name},
            .name = fmt::format("{}{}-{:.4}", targets::aws::service_role_prefix, service_.name,
                                digest_of(region_.name))};
  }

  /// SageMaker has one code for all refusals. One whose message has `harmless` in it is an empty
  /// reply.
  Result<Document> send(const char* action, const Json& fields,
                        std::string_view harmless = {}) const {
    Result<Document> reply =
        region_.send({.service = clouds::aws::sagemaker, .action = action, .json = fields.dump()});
    if (!reply && !harmless.empty() && reply.error().what.find(harmless) != std::string::npos)
      return Document{};
    return reply;
  }

  Result<Document> describe() const {
    return send("DescribeEndpoint", {{"EndpointName", service_.name}}, "Could not find");
  }

  Result<Document> await_rest() const {
    Document found;
    TRY(net::poll_until_done(
        region_.session->world(), own_.startup + patience, [&]() -> Result<std::string> {
          found = TRY(describe());
          return is_passing(found["EndpointStatus"].text) ? "SageMaker to finish with the endpoint"
                                                          : "";
        }));
    return found;
  }

  Result<> adjust(const Json& changes) const {
    TRY(await_rest());
    TRY(send("UpdateEndpointWeightsAndCapacities",
             {{"EndpointName", service_.name}, {"DesiredWeightsAndCapacities", changes}}));
    TRY(await_rest());
    return {};
  }

  Result<> delete_endpoint() const {
    const Document found = TRY(await_rest());
    if (found.children.empty()) return {};
    for (const Document& each : found["ProductionVariants"].children)
      TRY(autoscaling(each["VariantName"].text).remove());
    TRY(send("DeleteEndpoint", {{"EndpointName", service_.name}}, "Could not find"));
    return net::poll_until_done(region_.session->world(), patience, [&]() -> Result<std::string> {
      return TRY(describe()).children.empty() ? "" : "SageMaker to delete the endpoint";
    });
  }

  /// As a container's `ModelDataSource`. Null if the model has no files.
  Result<Json> data_of(const std::string& model) const {
    const Document found = TRY(send("DescribeModel", {{"ModelName", model}}));
    const Document& container = found["PrimaryContainer"].children.empty()
                                    ? found["Containers"][""]
                                    : found["PrimaryContainer"];
    const Document& source = container["ModelDataSource"]["S3DataSource"];
    if (!source.children.empty())
      return data_at(source["S3Uri"].text, source["S3DataType"].text,
                     source["CompressionType"].text);
    const std::string& archive = container["ModelDataUrl"].text;
    return archive.empty() ? Json() : data_at(archive, "S3Object", "Gzip");
  }

  static Json data_at(const std::string& uri, const std::string& type,
                      const std::string& compression) {
    return {
        {"S3DataSource", {{"S3Uri", uri}, {"S3DataType", type}, {"CompressionType", compression}}}};
  }

  /// SageMaker reads only from a bucket of its own region.
  Result<Json> own_data() const {
    if (const auto model = Weights::of(service_).model()) return data_of(*model);
    std::string location = TRY(locate_weights(scene_, service_));
    if (location.empty()) return Json();
    const auto uri = storage::BucketUri::parse(location);
    const bool is_near = uri && uri->service == storage::Service::s3 &&
                         TRY(Bucket(region_, uri->bucket).locate()) == region_.name;
    if (!is_near) {
      const Bucket bucket = own_bucket();
      if (!TRY(bucket.locate(service_.scoped("account")))) TRY(bucket.create());
      location =
          TRY(stage_weights(scene_, service_, location,
                            fmt::format("s3://{}/{}", bucket.name, staging_prefix(service_))));
    }
    return data_at(location + "/", "S3Prefix", "None");
  }

  /// The versions that it has already may still start replicas, and so keep their rights.
  Result<std::string> make_role(const Document& endpoint, const Json& data,
                                const Resource& registry) const {
    if (service_.settings.contains("role")) return service_.setting("role");
    const std::string image =
        fmt::format("{}.dkr.ecr.{}.amazonaws.com/{}", registry.scoped("account"), registry.region,
                    registry.name);
    std::vector<Json> sources{data};
    for (const Document& each : endpoint["ProductionVariants"].children)
      sources.push_back(
          data_of(name_of_version(service_, each["VariantName"].text.substr(1))).value_or(Json()));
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
    const targets::Lease lease = role_lease();
    TRY(net::with_retries(region_.session->world(), [&] {
      return targets::aws::make_role(
          region_, lease, targets::aws::role_calls(lease, clouds::aws::sagemaker, needs));
    }));
    return targets::aws::role_arn(service_.scoped("account"), lease);
  }

  Result<> make_model(const Document& endpoint) const {
    const Json data = TRY(own_data());
    const Resource registry = TRY(image_home().open());
    const std::string image =
        TRY(publish_image(scene_, service_, &registry, {data.is_null() ? "" : model_folder}));
    Json model{{"ModelName", name_of_version(service_, own_.version)},
               {"ExecutionRoleArn", TRY(make_role(endpoint, data, registry))},
               {"PrimaryContainer", {{"Image", image}}},
               {"Tags", tags()}};
    if (!data.is_null()) model["PrimaryContainer"]["ModelDataSource"] = data;
    return net::poll_until_done(
        region_.session->world(), role_patience, [&]() -> Result<std::string> {
          const Result<Document> made = send("CreateModel", model, "already existing");
          if (made) return "";
          const bool may_be_new =
              made.error().what.find("Could not a") != std::string::npos;  // "assume", or "access".
          return may_be_new ? "its role: " + made.error().what
                            : Result<std::string>(Unexpected(made.error()));
        });
  }

  Json own_variant(int weight) const {
    const auto seconds = std::clamp<std::int64_t>(own_.startup / 1s, 60, 3600);
    Json variant{{"VariantName", variant_of(own_.version)},
                 {"ModelName", name_of_version(service_, own_.version)},
                 {"InstanceType", "ml." + service_.setting("instance_type")},
                 {"InitialInstanceCount", own_.scale.replicas.least},
                 {"InitialVariantWeight", weight},
                 {"ModelDataDownloadTimeoutInSeconds", seconds},
                 {"ContainerStartupHealthCheckTimeoutInSeconds", seconds},
                 {"RoutingConfig", {{"RoutingStrategy", "LEAST_OUTSTANDING_REQUESTS"}}}};
    // The default one's driver stops at an old CUDA.
    if (rental_for(service_).gpus > 0)
      variant["InferenceAmiVersion"] = targets::aws::facts().text("sagemaker.inference_ami");
    return variant;
  }

  /// Those that are to stay, with the weights and sizes that they have now.
  Result<Json> variants_of(const Document& endpoint,
                           const std::function<bool(const std::string&)>& stays) const {
    Json variants = Json::array();
    if (endpoint.children.empty()) return variants;
    const Document config = TRY(send(
        "DescribeEndpointConfig", {{"EndpointConfigName", endpoint["EndpointConfigName"].text}}));
    for (const Document& now : endpoint["ProductionVariants"].children) {
      const std::string& name = now["VariantName"].text;
      for (const Document& made : config["ProductionVariants"].children) {
        if (made["VariantName"].text != name || !stays(name.substr(1))) continue;
        Json& variant = variants.emplace_back();
        for (const Document& field : made.children) {
          if (field.name.ends_with("Seconds")) variant[field.name] = number_in(field);
          if (spec::is_listed(field.name, "VariantName ModelName InstanceType InferenceAmiVersion"))
            variant[field.name] = field.text;
        }
        variant["RoutingConfig"] = own_variant(0)["RoutingConfig"];
        variant["InitialInstanceCount"] = std::max(number_in(now["DesiredInstanceCount"]), 1);
        variant["InitialVariantWeight"] =
            parse_number<double>(now["CurrentWeight"].text).value_or(1);
      }
    }
    return variants;
  }

  /// SageMaker starts a new fleet, checks it, and only then shifts the traffic. If that fails, the
  /// endpoint keeps its config. A variant that scales by itself cannot be left out.
  Result<> deploy(const Document& before, const Json& variants) const {
    const std::string config = fmt::format("{}-{:.6}", name_of_version(service_, own_.version),
                                           digest_of(variants.dump()));
    TRY(send("CreateEndpointConfig",
             {{"EndpointConfigName", config}, {"ProductionVariants", variants}, {"Tags", tags()}},
             "already existing"));
    for (const Document& each : before["ProductionVariants"].children) {
      const auto is_it = [&](const Json& variant) {
        return variant["VariantName"] == each["VariantName"].text;
      };
      if (std::none_of(variants.begin(), variants.end(), is_it))
        TRY(autoscaling(each["VariantName"].text).remove());
    }
    Json fields{{"EndpointName", service_.name}, {"EndpointConfigName", config}};
    if (before.children.empty()) {
      fields["Tags"] = tags();
      TRY(send("CreateEndpoint", fields, "already existing"));
    } else if (before["EndpointConfigName"].text != config) {
      TRY(send("UpdateEndpoint", fields, "in-progress"));
    }
    const Document after = TRY(await_rest());
    if (after["EndpointStatus"].text == "InService" && after["EndpointConfigName"].text == config)
      return {};
    const std::string& why = after["FailureReason"].text;
    return fail(why.empty() ? "the endpoint is " + printable(after["EndpointStatus"].text)
                            : printable(why));
  }

  Result<> sweep(const Shares& kept, const std::string& config) const {
    const auto own = [&](const char* action, const char* set) {
      const Json filter{{"NameContains", name_of_version(service_, "")}};
      return region_.list(
          {.service = clouds::aws::sagemaker, .action = action, .json = filter.dump()}, set);
    };
    for (const Document& each : TRY(own("ListEndpointConfigs", "EndpointConfigs"))) {
      const std::string& name = each["EndpointConfigName"].text;
      if (version_in(service_, name) && name != config)
        TRY(send("DeleteEndpointConfig", {{"EndpointConfigName", name}}, "Could not find"));
    }
    for (const Document& each : TRY(own("ListModels", "Models"))) {
      const std::optional<std::string> version = version_in(service_, each["ModelName"].text);
      if (version && !kept.contains(*version))
        TRY(send("DeleteModel", {{"ModelName", each["ModelName"].text}}, "Could not find"));
    }
    return {};
  }

  const Scene& scene_;
  const Resource& service_;
  Definition own_;
  Region region_;
};

class SageMaker final : public Platform {
 public:
  explicit SageMaker(const Scene& scene) : scene_(scene), account_(scene.context().env) {}

  Result<> read(const Declaration& declaration, Resource& service) const override {
    TRY(declaration.copy("role", service.settings, [](const spec::Field& field) {
      return targets::read_name(field, "arn:", "+=,.@_-:/",
                                "arn:aws:iam::123456789012:role/serving");
    }));
    return read_managed(declaration, scene_, TRY(account_.home_region()), service);
  }
  Result<> settle(Resource& service) const override { return account_.settle(service); }
  Price price(const Resource& service) const override { return price_of_replicas(scene_, service); }

  Result<std::optional<Endpoint>> find(const Resource& service) const override {
    return TRY(hosting(service)).find();
  }
  Result<> launch(const Resource& service, bool is_canary) const override {
    return TRY(hosting(service)).launch(is_canary);
  }
  Result<> scale(const Resource& service, const std::string& version, Scale scale) const override {
    return TRY(hosting(service)).scale(version, scale);
  }
  Result<> route(const Resource& service, const Shares& shares) const override {
    return TRY(hosting(service)).route(shares);
  }
  Result<> keep_only(const Resource& service, const Shares& kept) const override {
    return TRY(hosting(service)).keep_only(kept);
  }
  Result<> close(const Resource& service) const override { return TRY(hosting(service)).close(); }
  Result<Logs> logs(const Resource& service, const std::string& version) const override {
    return TRY(hosting(service)).logs(version);
  }
  Result<net::Response> call(const Resource& service, const Question& question,
                             const net::Sink& sink) const override {
    return TRY(hosting(service)).call(question, sink);
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    Resource service = pattern;
    TRY(settle(service));
    std::vector<Resource> found;
    for (const Document& each :
         TRY(TRY(account_.region_of(service))
                 .list({.service = clouds::aws::sagemaker, .action = "ListEndpoints", .json = "{}"},
                       "Endpoints")))
      found.emplace_back(service).name = each["EndpointName"].text;
    return found;
  }

 private:
  Result<Hosting> hosting(const Resource& service) const {
    return account_.region_of(service).map(
        [&](const Region& region) { return Hosting(scene_, service, region); });
  }

  const Scene& scene_;
  AwsAccount account_;
};

}  // namespace

constinit const Kind endpoint =
    service_kind({.service = "sagemaker",
                  .cloud = "aws",
                  .example = "sagemaker/us-east-1",
                  .fields = "engine instance_type registry role secrets",
                  .unfit_types = "g4dn.metal p3dn.24xlarge t3.medium",
                  .open = open_on<SageMaker>});

}  // namespace muster::resources::aws
