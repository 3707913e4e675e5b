#include "resources/gcp/gcp_adapter.h"

#include <cstring>

#include "base/text.h"
#include "net/retry.h"
#include "targets/gcp/gce/operations.h"
#include "targets/gcp/gcp_target.h"

namespace muster::resources::gcp {
namespace {

/// A cluster takes one change at a time.
bool is_busy(const Error& error) {
  const auto says = [&](const char* words) { return error.what.find(words) != std::string::npos; };
  return says("incompatible operation") || says("wait and try again");
}

/// GKE gives an operation's bare name, and the others its path.
Call reading_of(const Document& operation, const Call& call) {
  std::string path = operation["name"].text;
  if (path.find('/') == std::string::npos) {
    const std::size_t location = call.path.find("/locations/") + std::strlen("/locations/");
    path.insert(0, call.path.substr(0, call.path.find('/', location)) + "/operations/");
  }
  return {
      .api = call.api, .action = "operations.get", .path = std::move(path), .region = call.region};
}

}  // namespace

Result<> GcpAccount::settle(Resource& resource) const {
  if (!session_) return Unexpected(session_.error());
  for (const Resource& referent : resource.referents) {
    const std::string theirs = referent.scoped("project");
    if (resource.scope.emplace("project", theirs).first->second != theirs)
      return bad_input(referent.key() + " is in another project, " + theirs);
  }
  if (!resource.scope.contains("project")) resource.scope["project"] = TRY((*session_)->project());
  return {};
}

Result<> GcpAdapter::read_project(const Declaration& declaration, Resource& resource) {
  return declaration.copy("project", resource.scope, targets::gcp::read_project);
}

Result<Project> GcpAccount::project_of(const Resource& resource) const {
  return session_.map(
      [&](const auto& session) { return Project{session, resource.scoped("project")}; });
}

Result<std::vector<Resource>> GcpAccount::search_in(Resource pattern,
                                                    Call (*listing)(const Resource&),
                                                    std::string_view items) const {
  TRY(settle(pattern));
  const auto all = TRY(project_of(pattern)).session->list(listing(pattern), items);
  std::vector<Resource> found;
  if (!all && has_code(all.error(), clouds::gcp::disabled_codes)) return found;
  if (!all) return Unexpected(all.error());
  for (const Document& each : *all) {
    const std::string location = to_lower(each["location"].text);
    if (!each["labels"][owner_tag].text.empty() && (location.empty() || location == pattern.region))
      found.emplace_back(pattern).name = last_part(each["name"].text);
  }
  return found;
}

Settings GcpAdapter::with_own_label(const Document& held) const {
  Settings labels{{owner_tag, installation()}};
  for (const Document& each : held.children) labels.emplace(each.name, each.text);
  return labels;
}

Result<> carry_out(const Project& project, const Call& call, Millis limit) {
  namespace gce = targets::gcp::gce;
  std::string operation;
  const auto is_done = [&]() -> Result<bool> {
    if (operation.empty())
      operation = TRY(gce::begin(project, call, project.now().time_since_epoch().count()));
    if (operation.empty()) return true;
    const gce::Standing standing = TRY(gce::follow(project, operation));
    if (standing.failure) return Unexpected(*standing.failure);
    return standing.is_done;
  };
  return net::poll_until_done(project.session->world(), limit, [&]() -> Result<std::string> {
    const Result<bool> done = is_done();
    if (done) return *done ? "" : "Compute Engine to finish " + call.action;
    if (call.method == "DELETE" && has_code(done.error(), missing_codes)) return "";
    if (!has_code(done.error(), gce::busy_codes)) return Unexpected(done.error());
    operation.clear();
    return "it to be free: " + done.error().what;
  });
}

Result<> complete(const Project& project, const Call& call, std::string_view harmless,
                  Millis limit) {
  Document operation;
  return net::poll_until_done(project.session->world(), limit, [&]() -> Result<std::string> {
    const bool has_begun = !operation.children.empty();
    const Result<Document> reply = has_begun ? project.session->send(reading_of(operation, call))
                                             : project.session->send(call);
    if (!reply && !has_begun && has_code(reply.error(), harmless)) return "";
    if (!reply && is_busy(reply.error())) return "another change to the cluster";
    if (!reply) return Unexpected(reply.error());
    operation = *reply;
    if (operation["done"].text != "true" && operation["status"].text != "DONE")
      return "Google to finish " + call.action;
    if (operation["error"].children.empty()) return "";
    return fail(call.action + " has failed: " + printable(operation["error"]["message"].text));
  });
}

}  // namespace muster::resources::gcp
