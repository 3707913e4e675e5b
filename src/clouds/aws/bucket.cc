#include "clouds/aws/bucket.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/utc.h"
#include "clouds/aws/errors.h"
#include "clouds/aws/s3_requests.h"

namespace muster::clouds::aws {
namespace {

Result<net::Response> call(const Bucket& bucket, std::string_view permission,
                           net::Request request) {
  return bucket.region.session->client().call_s3(bucket.region.name, permission,
                                                 std::move(request));
}

}  // namespace

Result<std::optional<std::string>> Bucket::locate(const std::string& owner) const {
  net::Request request{.method = "HEAD", .url = "/" + name};
  if (!owner.empty()) request.headers["x-amz-expected-bucket-owner"] = owner;
  const net::Response response = TRY(call(*this, "ListBucket", std::move(request)));
  if (response.status == 404) return std::nullopt;
  std::string where = value_of(response.headers, "x-amz-bucket-region");
  if (response.status == 200) return where.empty() ? region.name : where;
  if (!where.empty() && where != region.name) return where;
  return fail(
      fmt::format("AWS refused a look at the bucket {}, with HTTP {}", name, response.status),
      "the identity in use needs the permission s3:ListBucket, and the bucket may be another "
      "account's");
}

Result<> Bucket::create() const {
  const auto made = call(*this, "CreateBucket", bucket_creation("/" + name, region.name));
  // The second is for a call that another run makes at the same time.
  if (made || has_code(made.error(), "BucketAlreadyOwnedByYou OperationAborted")) return {};
  return Unexpected(made.error());
}

Result<> Bucket::expire_broken_uploads() const {
  constexpr const char* rule =
      "<Rule><ID>broken-uploads</ID><Filter><Prefix></Prefix></Filter><Status>Enabled</Status>"
      "<AbortIncompleteMultipartUpload><DaysAfterInitiation>2</DaysAfterInitiation>"
      "</AbortIncompleteMultipartUpload></Rule>";
  TRY(call(*this, "PutLifecycleConfiguration",
           with_checksum(
               xml_request("PUT", "/" + name + "?lifecycle=", "LifecycleConfiguration", rule))));
  return {};
}

Result<std::vector<Object>> Bucket::list(const std::string& prefix,
                                         const std::string& after) const {
  std::vector<Object> objects;
  TRY(read_pages([&](const std::string& token) -> Result<std::string> {
    net::Fields query{{"list-type", "2"}, {"prefix", prefix}};
    if (!token.empty()) query.insert(query.begin(), {"continuation-token", token});
    if (!after.empty()) query.emplace_back("start-after", after);
    const auto page =
        net::parse_xml(TRY(call(*this, "ListBucket",
                                {.url = fmt::format("/{}?{}", name, net::form_encoded(query))}))
                           .body);
    if (!page || page->name != "ListBucketResult") {
      return fail(Remedy::retry, "cannot read S3's list of " + name);
    }
    for (const net::Document& item : page->children) {
      if (item.name == "Contents") {
        objects.push_back({item["Key"].text, parse_timestamp(item["LastModified"].text)});
      }
    }
    return objects.empty() ? (*page)["NextContinuationToken"].text : "";
  }));
  return objects;
}

Result<std::string> Bucket::read(const std::string& key) const {
  return TRY(call(*this, "GetObject", {.url = "/" + name + path_of_key(key)})).body;
}

Result<> Bucket::write(const std::string& key, std::string bytes) const {
  TRY(call(*this, "PutObject",
           {.method = "PUT",
            .url = "/" + name + path_of_key(key),
            .headers = {{"content-type", "application/octet-stream"}},
            .body = std::move(bytes)}));
  return {};
}

Result<> Bucket::remove_all(const std::string& prefix) const {
  for (std::string after;;) {
    const std::vector<Object> objects = TRY(list(prefix, after));
    if (objects.empty()) return {};
    std::string content = "<Quiet>true</Quiet>";
    for (const Object& object : objects)
      content += "<Object>" + xml_element("Key", object.key) + "</Object>";
    TRY(call(*this, "DeleteObject",
             with_checksum(xml_request("POST", "/" + name + "?delete=", "Delete", content))));
    after = objects.back().key;
  }
}

}  // namespace muster::clouds::aws
