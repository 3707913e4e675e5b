#include "clouds/aws/s3_requests.h"

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/aws/signing.h"

namespace muster::clouds::aws {

std::string path_of_key(std::string_view key) {
  std::string path;
  for (const std::string_view segment : split(key, '/'))
    path += "/" + net::percent_encoded(segment);
  return path;
}

std::string xml_element(std::string_view name, std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    escaped += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return fmt::format("<{0}>{1}</{0}>", name, escaped);
}

net::Request xml_request(const char* method, std::string url, std::string_view root,
                         std::string_view content) {
  return {.method = method,
          .url = std::move(url),
          .headers = {{"content-type", "application/xml"}},
          .body = fmt::format(R"(<{0} xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{1}</{0}>)",
                              root, content)};
}

net::Request with_checksum(net::Request request) {
  request.headers["x-amz-checksum-sha256"] = checksum_of(request.body);
  request.headers["x-amz-sdk-checksum-algorithm"] = "SHA256";
  return request;
}

net::Request bucket_creation(std::string url, const std::string& region, std::string_view more) {
  // S3 refuses to be told its first region.
  std::string content = region == "us-east-1" ? "" : xml_element("LocationConstraint", region);
  content += more;
  if (content.empty()) return {.method = "PUT", .url = std::move(url)};
  return xml_request("PUT", std::move(url), "CreateBucketConfiguration", content);
}

}  // namespace muster::clouds::aws
