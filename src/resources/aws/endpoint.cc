// A real-time endpoint of SageMaker. Each version is a model, and a variant of the endpoint.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "clouds/aws/event_stream.h"
#include "resources/aws/kinds.h"
#include "resources/aws/models.h"
#include "resources/aws/variants.h"
#include "resources/scene.h"
#include "resources/services/managed.h"
#include "resources/services/service_adapter.h"
#include "targets/options.h"

namespace muster::resources::aws {
namespace {

using namespace services;
using Json = nlohmann::ordered_json;

constexpr clouds::aws::Service runtime{"sagemaker", "runtime.sagemaker", "", "sagemaker_runtime"};
constexpr clouds::aws::Service cloudwatch_logs{"logs", "logs", "Logs_20140328", "cloudwatch_logs"};

std::string path_of(const Resource& service, std::string_view rest) {
  return fmt::format("/endpoints/{}/{}", service.name, rest);
}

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
    const Hosting at = TRY(hosting(service));
    std::optional<Endpoint> found = TRY(find_endpoint(at));
    if (found) {
      found->url = TRY(at.region.session->client().url_of(runtime, at.region.name,
                                                          path_of(service, "invocations")));
    }
    return found;
  }

  Result<> launch(const Resource& service, bool is_canary) const override {
    const Hosting at = TRY(hosting(service));
    const Document before = TRY(ready_endpoint(at));
    TRY(make_model(at, versions_in(before)));
    return add_variant(at, before, is_canary);
  }

  Result<> scale(const Resource& service, const std::string& version, Scale scale) const override {
    return scale_variant(TRY(hosting(service)), version, scale);
  }

  Result<> route(const Resource& service, const Shares& shares) const override {
    return weigh_variants(TRY(hosting(service)), shares);
  }

  Result<> keep_only(const Resource& service, const Shares& kept) const override {
    const Hosting at = TRY(hosting(service));
    TRY(keep_variants(at, kept));
    return remove_models(at, kept);
  }

  Result<> close(const Resource& service) const override {
    const Hosting at = TRY(hosting(service));
    TRY(remove_endpoint(at));
    TRY(remove_models(at, {}));
    return remove_supplies(at);
  }

  Result<Logs> logs(const Resource& service, const std::string& version) const override {
    const Region region = TRY(account_.region_of(service));
    const std::string group = "/aws/sagemaker/Endpoints/" + service.name;
    const auto ask = [&](const char* action, Json fields) {
      fields["logGroupName"] = group;
      return region.send({.service = cloudwatch_logs, .action = action, .json = fields.dump()},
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

  Result<net::Response> call(const Resource& service, const Question& question,
                             const net::Sink& sink) const override {
    const Hosting at = TRY(hosting(service));
    TRY(refuse_other_paths(service, question));
    const net::Request request = TRY(at.region.session->client().signed_request(
        runtime, at.region.name,
        {.method = "POST",
         .url = path_of(service, "invocations-response-stream"),
         .headers = {{"content-type", question.content_type}},
         .body = question.body,
         .patience = at.own.timeout}));
    return net::stream(request, scene_.context().env, clouds::aws::payloads_of_events(sink));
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
    return account_.region_of(service).map([&](const Region& region) {
      return Hosting{scene_, service, Definition::of(service), region};
    });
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
