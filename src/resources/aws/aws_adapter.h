#pragma once

#include "clouds/aws/errors.h"
#include "clouds/aws/session.h"
#include "resources/adapter.h"

namespace muster::resources::aws {

using clouds::aws::has_code;
using clouds::aws::Region;
using net::Document;

/// The caller's. A resource's scope has its `account`.
class AwsAccount {
 public:
  explicit AwsAccount(const Environment& env) : session_(clouds::aws::Session::of(env)) {}

  Result<std::string> home_region() const { return TRY(Session(session_))->client().home_region(); }

  Result<> settle(Resource& resource) const {
    resource.scope.emplace("account", TRY(TRY(Session(session_))->identity()).account);
    return {};
  }

  /// Fails if the caller is in another account, where the resource would seem to be gone.
  Result<Region> region_of(const Resource& resource) const {
    const auto session = TRY(Session(session_));
    const std::string account = TRY(session->identity()).account;
    if (account == resource.scoped("account")) return Region{session, resource.region};
    return fail("it is in the account " + resource.scoped("account") +
                    ", and these credentials are for " + account,
                "choose the profile with AWS_PROFILE");
  }

 private:
  using Session = Result<std::shared_ptr<const clouds::aws::Session>>;

  Session session_;
};

class AwsAdapter : public Adapter, protected AwsAccount {
 public:
  explicit AwsAdapter(const Scene& scene) : Adapter(scene), AwsAccount(env()) {}

  Result<> settle(Resource& resource) const final { return AwsAccount::settle(resource); }

 protected:
  /// From a list whose items have a `Key` and a `Value`.
  static Settings tags_in(const Document& list) {
    Settings tags;
    for (const Document& tag : list.children) tags[tag["Key"].text] = tag["Value"].text;
    return tags;
  }
};

}  // namespace muster::resources::aws
