#include "clouds/aws/client.h"

#include <cctype>

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/aws/errors.h"
#include "clouds/aws/profile.h"
#include "net/retry.h"

namespace muster::clouds::aws {
namespace {

std::string joined(std::string_view endpoint, std::string_view path) {
  if (endpoint.ends_with('/')) endpoint.remove_suffix(1);
  return fmt::format("{}{}", endpoint, path);
}

bool has_no_result(std::string_view action) {
  return action.starts_with("Stop") || action.starts_with("Delete");
}

}  // namespace

Client::Client(net::World& world, Environment env, Keys keys)
    : world_(world),
      env_(std::move(env)),
      profile_(read_profile(env_, profile_name(env_))),
      keys_(std::move(keys)) {}

std::string Client::setting(std::initializer_list<std::string> variables,
                            std::initializer_list<std::string> keys) const {
  for (const auto& [names, values] : {std::pair(variables, &env_), std::pair(keys, &profile_)}) {
    for (const std::string& name : names) {
      if (std::string value = value_of(*values, name); !value.empty()) return value;
    }
  }
  return {};
}

std::string Client::home_region() const {
  const std::string region = setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, {"region"});
  return region.empty() ? "us-east-1" : region;
}

/// The one that the user has set; else empty.
std::string Client::own_endpoint(std::string_view id) const {
  if (to_lower(setting({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"},
                       {"ignore_configured_endpoint_urls"})) == "true") {
    return {};
  }
  std::string variable = fmt::format("AWS_ENDPOINT_URL_{}", id);
  for (char& c : variable) c = static_cast<char>(std::toupper(c));
  return setting({variable, "AWS_ENDPOINT_URL"},
                 {fmt::format("{}.endpoint_url", id), "endpoint_url"});
}

Result<std::string> Client::endpoint(const Service& service, const std::string& region) const {
  TRY(check_region(region));
  if (std::string url = own_endpoint(service.id); !url.empty()) return url;
  if (service.name == iam.name) return "https://iam.amazonaws.com/";
  return fmt::format("https://{}.{}.amazonaws.com{}/", service.host, region,
                     region.starts_with("cn-") ? ".cn" : "");
}

Result<std::string> Client::url_of(const Service& service, const std::string& region,
                                   std::string_view path) const {
  return joined(TRY(endpoint(service, region)), path);
}

Result<> Client::sign(net::Request& request, const Service& service,
                      const std::string& region) const {
  request.ca_bundle = ca_bundle();
  const Credentials credentials = TRY(keys_());
  // IAM is one for all regions.
  const std::string_view scope = service.name == iam.name ? "us-east-1" : std::string_view(region);
  if (credentials.key_id.empty()) return {};
  return sign_request(request, credentials, {scope, service.name, world_.now()});
}

Result<net::Request> Client::signed_request(const Service& service, const std::string& region,
                                            net::Request request) const {
  request.url = TRY(url_of(service, region, request.url));
  TRY(sign(request, service, region));
  return request;
}

Result<net::Response> Client::send_signed(net::Request request, const Service& service,
                                          const std::string& region) const {
  TRY(sign(request, service, region));
  return world_.send(request);
}

Result<net::Response> Client::call_s3(const std::string& region, std::string_view permission,
                                      net::Request request) const {
  request.url = TRY(url_of(s3, region, request.url));
  return net::with_retries(world_, [&]() -> Result<net::Response> {
    net::Response response = TRY(send_signed(request, s3, region));
    if (response.status < (request.method == "HEAD" ? 500 : 300)) return response;
    return Unexpected(error_in(response, fmt::format("s3:{}", permission)));
  });
}

Result<std::string> Client::own_address() const {
  const std::string own = own_endpoint("checkip");
  return clouds::own_address(
      world_, own.empty() ? "https://checkip.amazonaws.com/" : joined(own, "/checkip"),
      ca_bundle());
}

Result<net::Document> Client::call_form(const Service& service, const std::string& region,
                                        std::string_view action, net::Fields fields) const {
  fields.insert(fields.begin(),
                {{"Action", std::string(action)}, {"Version", std::string(service.api)}});
  net::Document reply =
      TRY(call(service, region, action,
               {.headers = {{"content-type", "application/x-www-form-urlencoded; charset=utf-8"}},
                .body = net::form_encoded(fields)},
               net::parse_xml));
  if (reply.name == fmt::format("{}Response", action)) return reply;
  return fail(fmt::format("the answer to {}:{} is not AWS's", service.name, action),
              "is a proxy in the way?");
}

Result<net::Document> Client::call_json(const Service& service, const std::string& region,
                                        std::string_view action, std::string body) const {
  return call(service, region, action,
              {.headers = {{"content-type", "application/x-amz-json-1.1"},
                           {"x-amz-target", fmt::format("{}.{}", service.api, action)}},
               .body = std::move(body)},
              net::parse_json);
}

Result<net::Document> Client::call(const Service& service, const std::string& region,
                                   std::string_view action, net::Request request,
                                   Parse parse) const {
  request.method = "POST";
  request.url = TRY(endpoint(service, region));
  const std::string name = fmt::format("{}:{}", service.name, action);
  return net::with_retries(world_, [&]() -> Result<net::Document> {
    const net::Response response = TRY(send_signed(request, service, region));
    if (response.status != 200) return Unexpected(error_in(response, name));
    // Some operations that take JSON have no result.
    auto reply = parse(response.body.empty() && has_no_result(action) ? "{}" : response.body);
    if (reply) return reply;
    return fail(Remedy::retry,
                fmt::format("cannot read AWS's answer to {}: {}", name, reply.error().what));
  });
}

}  // namespace muster::clouds::aws
