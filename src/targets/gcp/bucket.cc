#include "targets/gcp/bucket.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/utc.h"
#include "clouds/calls.h"
#include "net/retry.h"
#include "spec/characters.h"

namespace muster::targets::gcp {
namespace {

using Json = nlohmann::ordered_json;
constexpr clouds::gcp::Api api = clouds::gcp::storage;

constexpr const char* nodes_role = "roles/storage.objectAdmin";

/// False if the policy has the binding already.
bool add_binding(Json& policy, const std::string& member) {
  for (const Json& binding : policy["bindings"]) {
    if (!binding.is_object() || binding.contains("condition")) continue;
    const Json members = binding.value("members", Json::array());
    if (binding.value("role", Json()) == nodes_role &&
        std::ranges::any_of(members, [&](const Json& each) { return each == member; })) {
      return false;
    }
  }
  policy["bindings"].push_back({{"role", nodes_role}, {"members", {member}}});
  return true;
}

}  // namespace

std::string Bucket::own_name(const std::string& project, const std::string& region) {
  // A bucket's name may hold neither "google" nor the colon of an old organisation's project.
  const bool fits = spec::is_word(project, "-<>") && project.find("goog") == std::string::npos;
  return fmt::format("muster-{}-{}", fits ? project : digest_of(project).substr(0, 16), region);
}

Result<std::vector<rented::StoredObject>> Bucket::list(const std::string& prefix,
                                                       const std::string& after) const {
  Call call{.api = api,
            .action = "objects.list",
            .path = fmt::format("b/{}/o", name_),
            .query = {{"prefix", prefix}}};
  if (!after.empty()) call.query.emplace_back("startOffset", after);
  std::vector<rented::StoredObject> objects;
  TRY(clouds::read_pages([&](const std::string& token) -> Result<std::string> {
    Call next = call;
    if (!token.empty()) next.query.emplace_back("pageToken", token);
    const Document page = TRY(project_.session->send(next));
    for (const Document& item : page["items"].children) {
      if (item["name"].text > after) {
        objects.push_back({item["name"].text, parse_timestamp(item["updated"].text)});
      }
    }
    return objects.empty() ? page["nextPageToken"].text : "";
  }));
  return objects;
}

Call Bucket::reading(const std::string& key) const {
  return {.api = api,
          .action = "objects.get",
          .path = fmt::format("b/{}/o/{}", name_, net::percent_encoded(key)),
          .query = {{"alt", "media"}}};
}

Result<std::string> Bucket::read(const std::string& key) const {
  return project_.session->fetch(reading(key));
}

Result<> Bucket::write(const std::string& key, std::string bytes) const {
  TRY(project_.session->send({.api = api,
                              .action = "objects.insert",
                              .method = "POST",
                              .path = fmt::format("b/{}/o", name_),
                              .query = {{"uploadType", "media"}, {"name", key}},
                              .body = std::move(bytes),
                              .is_upload = true}));
  return {};
}

Result<> Bucket::remove_all(const std::string& prefix) const {
  return remove_each(prefix, [this](const std::string& key) -> Result<> {
    const Call deletion{
        .api = api, .action = "objects.delete", .method = "DELETE", .path = reading(key).path};
    TRY(project_.session->send(deletion, missing_codes));
    return {};
  });
}

/// A bucket that can be read may still be a stranger's, since anyone can take a name.
Result<bool> Bucket::is_in_project() const {
  const std::vector<Document> buckets =
      TRY(project_.session->list({.api = api,
                                  .action = "buckets.list",
                                  .path = "b",
                                  .query = {{"project", project_.id}, {"prefix", name_}}}));
  return std::ranges::any_of(buckets,
                             [&](const Document& each) { return each["name"].text == name_; });
}

Result<> Bucket::make_in(const std::string& region) const {
  if (TRY(is_in_project())) return {};
  const Json body{
      {"name", name_},
      {"location", region},
      {"iamConfiguration",
       {{"uniformBucketLevelAccess", {{"enabled", true}}}, {"publicAccessPrevention", "enforced"}}},
      // By default, each checkpoint that is replaced would bill for another week.
      {"softDeletePolicy", {{"retentionDurationSeconds", "0"}}}};
  const Document made = TRY(project_.session->send({.api = api,
                                                    .action = "buckets.insert",
                                                    .method = "POST",
                                                    .path = "b",
                                                    .query = {{"project", project_.id}},
                                                    .body = body.dump()},
                                                   clouds::gcp::taken_codes));
  if (!made.children.empty() || TRY(is_in_project())) return {};
  return fail(fmt::format("the bucket {} belongs to another project", name_),
              "name one of your own with `bucket`");
}

Result<> Bucket::admit(const std::string& service_account) const {
  const std::string path = fmt::format("b/{}/iam", name_);
  const clouds::gcp::Session& session = *project_.session;
  return net::with_retries(
      session.world(),
      [&]() -> Result<> {
        Json policy =
            Json::parse(TRY(session.fetch({.api = api,
                                           .action = "buckets.getIamPolicy",
                                           .path = path,
                                           .query = {{"optionsRequestedPolicyVersion", "3"}}})),
                        nullptr, false);
        if (!policy.is_object() || !policy.value("bindings", Json::array()).is_array()) {
          return fail("the answer to buckets.getIamPolicy is no policy");
        }
        if (!add_binding(policy, "serviceAccount:" + service_account)) return {};
        const auto set = session.send({.api = api,
                                       .action = "buckets.setIamPolicy",
                                       .method = "PUT",
                                       .path = path,
                                       .body = policy.dump()});
        if (set) return {};
        // Its etag shows that another run has changed it meanwhile.
        const bool has_changed = has_code(set.error(), "conditionNotMet conflict");
        return has_changed ? fail(Remedy::retry, set.error().what) : Unexpected(set.error());
      },
      3);
}

}  // namespace muster::targets::gcp
