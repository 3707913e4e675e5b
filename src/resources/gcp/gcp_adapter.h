#pragma once

#include "resources/adapter.h"
#include "targets/gcp/project.h"

namespace muster::resources::gcp {

using clouds::gcp::Call;
using clouds::gcp::has_code;
using clouds::gcp::missing_codes;
using clouds::gcp::taken_codes;
using net::Document;
using targets::gcp::last_part;
using targets::gcp::Project;

/// The caller's. A resource's scope has its `project`.
class GcpAccount {
 public:
  explicit GcpAccount(const Environment& env) : session_(clouds::gcp::Session::of(env)) {}

  Result<std::string> home_region() const {
    return session_.map([](const auto& session) { return session->home_region(); });
  }
  Result<> settle(Resource& resource) const;
  Result<Project> project_of(const Resource& resource) const;
  /// One like `pattern` in the caller's project, for each item of a listing that has our label. An
  /// API that was never enabled has none.
  Result<std::vector<Resource>> search_in(Resource pattern, Call (*listing)(const Resource&),
                                          std::string_view items) const;

 private:
  Result<std::shared_ptr<const clouds::gcp::Session>> session_;
};

class GcpAdapter : public Adapter, protected GcpAccount {
 public:
  explicit GcpAdapter(const Scene& scene) : Adapter(scene), GcpAccount(env()) {}

  Result<> settle(Resource& resource) const override { return GcpAccount::settle(resource); }

 protected:
  static Result<> read_project(const Declaration& declaration, Resource& resource);
  /// `held`, with ours.
  Settings with_own_label(const Document& held = {}) const;
};

/// Has Compute Engine make or delete something. What an earlier try began may not be ready yet, and
/// what was deleted a moment ago may still be using it.
Result<> carry_out(const Project& project, const Call& call, Millis limit);

/// Makes a call of GKE, Artifact Registry or Vertex AI, and follows its operation to the end. A
/// refusal with one of the `harmless` codes is no error.
Result<> complete(const Project& project, const Call& call, std::string_view harmless = {},
                  Millis limit = patience);

}  // namespace muster::resources::gcp
