// A bucket of S3.

#include "clouds/aws/bucket.h"

#include <charconv>

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/aws/s3_requests.h"
#include "resources/aws/aws_adapter.h"
#include "resources/aws/kinds.h"
#include "spec/characters.h"

namespace muster::resources::aws {
namespace {

using clouds::aws::xml_element;

constexpr std::array blocks{"BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy",
                            "RestrictPublicBuckets"};

std::string tags_xml(const Settings& tags) {
  std::string xml;
  for (const auto& [key, value] : tags)
    xml += "<Tag>" + xml_element("Key", key) + xml_element("Value", value) + "</Tag>";
  return xml;
}

/// As a listing with `encoding-type=url` has it.
std::string decoded(std::string_view key) {
  std::string bytes;
  for (std::size_t i = 0; i < key.size(); ++i) {
    unsigned char byte = key[i] == '+' ? ' ' : key[i];
    if (key[i] == '%' && i + 2 < key.size()) {
      std::from_chars(key.data() + i + 1, key.data() + i + 3, byte, 16);
      i += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

/// Calls to one bucket. `permission` is for errors.
struct Calls {
  Region region;
  const Resource& bucket;

  /// A refusal with one of the `harmless` codes gives an empty reply.
  Result<Document> send(std::string_view permission, net::Request request,
                        std::string_view harmless = {}) const {
    request.url.insert(0, "/" + bucket.name);
    if (permission != "CreateBucket")
      request.headers["x-amz-expected-bucket-owner"] = bucket.scoped("account");
    const auto reply = region.session->client().call_s3(region.name, permission, request);
    if (reply) return trim(reply->body).empty() ? Document{} : net::parse_xml(reply->body);
    if (has_code(reply.error(), harmless)) return Document{};
    return Unexpected(reply.error());
  }

  Result<Document> write(std::string_view permission, const char* method, std::string query,
                         std::string_view root, std::string_view content) const {
    return send(permission, clouds::aws::with_checksum(
                                clouds::aws::xml_request(method, std::move(query), root, content)));
  }

  Result<Document> tag_set() const {
    return TRY(send("GetBucketTagging", {.url = "?tagging="}, "NoSuchTagSet"))["TagSet"];
  }

  /// The first of its objects' versions and deletion markers.
  Result<std::vector<Document>> versions(int most) const {
    Document page =
        TRY(send("ListBucketVersions",
                 {.url = fmt::format("?encoding-type=url&max-keys={}&versions=", most)}));
    std::erase_if(page.children, [](const Document& each) {
      return !spec::is_listed(each.name, "Version DeleteMarker");
    });
    return page.children;
  }

  Result<> erase(const std::vector<Document>& doomed) const {
    std::string objects;
    for (const Document& each : doomed) {
      const std::string key = decoded(each["Key"].text);
      const std::string& id = each["VersionId"].text;
      if (!spec::has_control(key)) {
        objects +=
            "<Object>" + xml_element("Key", key) + xml_element("VersionId", id) + "</Object>";
        continue;
      }
      // XML cannot carry such a key.
      const std::string url =
          clouds::aws::path_of_key(key) + "?versionId=" + net::percent_encoded(id);
      TRY(send("DeleteObjectVersion", {.method = "DELETE", .url = url}));
    }
    if (objects.empty()) return {};
    const Document refused = TRY(write("DeleteObjectVersion", "POST", "?delete=", "Delete",
                                       "<Quiet>true</Quiet>" + objects))["Error"];
    if (refused.children.empty()) return {};
    return fail(printable(
        fmt::format("S3 will not delete {}: {}", refused["Key"].text, refused["Message"].text)));
  }
};

class S3Bucket final : public BucketAdapter<AwsAdapter> {
 public:
  using BucketAdapter::BucketAdapter;

  Result<> read(const Declaration& declaration, Resource& bucket) const override {
    bucket.settings = {
        {"access", "private"}, {"region", bucket.region}, {"broken_uploads", "expire"}};
    return declaration.check_name(3, 63);
  }

  Result<std::optional<Sighting>> look(const Resource& bucket) const override {
    Calls calls{TRY(region_of(bucket)), bucket};
    const auto region =
        TRY(clouds::aws::Bucket{calls.region, bucket.name}.locate(bucket.scoped("account")));
    if (!region) return std::nullopt;
    calls.region.name = *region;
    const Document block =
        TRY(calls.send("GetBucketPublicAccessBlock", {.url = "?publicAccessBlock="},
                       "NoSuchPublicAccessBlockConfiguration"));
    const bool is_private =
        std::ranges::all_of(blocks, [&](const char* each) { return block[each].text == "true"; });
    // Rules that the user has written are left to them.
    const Document rules = TRY(calls.send("GetLifecycleConfiguration", {.url = "?lifecycle="},
                                          "NoSuchLifecycleConfiguration"));
    const std::string owner = value_of(tags_in(TRY(calls.tag_set())), owner_tag);
    return Sighting{.owner = owner,
                    .settings = {{"access", is_private ? "private" : "may be public"},
                                 {"region", *region},
                                 {"broken_uploads", rules.children.empty() ? "stay" : "expire"}},
                    .outputs = {{"uri", "s3://" + bucket.name}}};
  }

  Result<> make(const Resource& bucket, const std::optional<Sighting>& seen) const override {
    const Calls calls{TRY(region_of(bucket)), bucket};
    if (!seen) TRY(create(calls));
    if (seen && seen->owner != installation()) {
      Settings tags = tags_in(TRY(calls.tag_set()));
      tags[owner_tag] = installation();
      TRY(calls.write("PutBucketTagging", "PUT", "?tagging=", "Tagging",
                      "<TagSet>" + tags_xml(tags) + "</TagSet>"));
    }
    if (seen && value_of(seen->settings, "access") != "private") {  // A new one is.
      std::string all;
      for (const char* each : blocks) all += xml_element(each, "true");
      TRY(calls.write("PutBucketPublicAccessBlock", "PUT",
                      "?publicAccessBlock=", "PublicAccessBlockConfiguration", all));
    }
    if (seen && value_of(seen->settings, "broken_uploads") == "expire") return {};
    return clouds::aws::Bucket{calls.region, bucket.name}.expire_broken_uploads();
  }

  Result<std::string> contents(const Resource& bucket) const override {
    return TRY(TRY(calls_to(bucket)).versions(1)).empty() ? "" : "data in it";
  }

  Result<> remove(const Resource& bucket) const override {
    const Calls calls = TRY(calls_to(bucket));
    for (;;) {
      const std::vector<Document> page = TRY(calls.versions(1000));
      if (page.empty()) break;
      TRY(calls.erase(page));
    }
    TRY(calls.send("DeleteBucket", {.method = "DELETE"}, "NoSuchBucket"));
    return {};
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    Resource bucket = pattern;
    TRY(settle(bucket));
    const Region region = TRY(region_of(bucket));
    std::vector<Resource> found;
    TRY(clouds::read_pages([&](const std::string& token) -> Result<std::string> {
      net::Fields query{{"bucket-region", region.name}};
      if (!token.empty()) query.emplace_back("continuation-token", token);
      const Document page = TRY(net::parse_xml(
          TRY(region.session->client().call_s3(region.name, "ListAllMyBuckets",
                                               {.url = "/?" + net::form_encoded(query)}))
              .body));
      for (const Document& each : page["Buckets"].children) {
        bucket.name = each["Name"].text;
        // One whose policy shuts the caller out is not theirs.
        const auto tags = Calls{region, bucket}.tag_set();
        if (!tags && !has_code(tags.error(), "AccessDenied")) return Unexpected(tags.error());
        if (tags && tags_in(*tags).contains(owner_tag)) found.push_back(bucket);
      }
      return page["ContinuationToken"].text;
    }));
    return found;
  }

 private:
  /// In the region that it is really in.
  Result<Calls> calls_to(const Resource& bucket) const {
    Calls calls{TRY(region_of(bucket)), bucket};
    calls.region.name =
        TRY(clouds::aws::Bucket{calls.region, bucket.name}.locate()).value_or(bucket.region);
    return calls;
  }

  Result<> create(const Calls& calls) const {
    const std::string tags = "<Tags>" + tags_xml({{owner_tag, installation()}}) + "</Tags>";
    TRY(calls.send("CreateBucket", clouds::aws::bucket_creation("", calls.region.name, tags),
                   "BucketAlreadyOwnedByYou"));
    // Someone else in the account may have been quicker.
    if (value_of(tags_in(TRY(calls.tag_set())), owner_tag) == installation()) return {};
    return fail("it exists, and does not have our tag", "apply the file again");
  }
};

}  // namespace

constinit const Kind bucket{.name = "bucket",
                            .service = "aws",
                            .cloud = "aws",
                            .example = "aws/us-east-1",
                            .fixed = "region",
                            .open = open_as<S3Bucket>};

}  // namespace muster::resources::aws
