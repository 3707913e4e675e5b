#include "clouds/aws/signing.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/utc.h"
#include "clouds/sha256.h"

namespace muster::clouds::aws {
namespace {

std::string hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

/// The path is encoded once in the URL and, for all but S3, again here.
std::string canonical_path(std::string_view path) {
  std::vector<std::string> segments;
  for (const std::string_view segment : split(path, '/')) {
    segments.push_back(net::percent_encoded(segment));
  }
  return join(segments, "/");
}

}  // namespace

std::string checksum_of(std::string_view body) { return to_base64(sha256(body)); }

Result<> sign_request(net::Request& request, const Credentials& credentials, const Scope& scope) {
  const std::size_t mark = request.url.find('?');
  const net::Url url = TRY(net::parse_url(request.url.substr(0, mark)));
  const std::string query = mark == std::string::npos ? "" : request.url.substr(mark + 1);
  const std::string payload = hex(sha256(request.body));
  const bool is_s3 = scope.service == "s3";
  if (is_s3) request.headers["x-amz-content-sha256"] = payload;
  const std::string time = format_utc(scope.time, "%Y%m%dT%H%M%SZ");
  request.headers["host"] = url.authority;
  request.headers["x-amz-date"] = time;
  if (!credentials.token.empty()) request.headers["x-amz-security-token"] = credentials.token;

  std::string headers;
  std::vector<std::string> names;
  for (const auto& [name, value] : request.headers) {
    headers += fmt::format("{}:{}\n", name, trim(value));
    names.push_back(name);
  }
  const std::string canonical = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method,
                                            is_s3 ? url.path : canonical_path(url.path), query,
                                            headers, join(names, ";"), payload);
  const std::string path =
      fmt::format("{}/{}/{}/aws4_request", time.substr(0, 8), scope.region, scope.service);
  std::string key = "AWS4" + credentials.secret;
  for (const std::string_view step : split(path, '/')) key = hmac_sha256(key, step);

  constexpr std::string_view algorithm = "AWS4-HMAC-SHA256";
  const std::string signature = hex(hmac_sha256(
      key, fmt::format("{}\n{}\n{}\n{}", algorithm, time, path, hex(sha256(canonical)))));
  request.headers["authorization"] =
      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", algorithm,
                  credentials.key_id, path, join(names, ";"), signature);
  return {};
}

}  // namespace muster::clouds::aws
