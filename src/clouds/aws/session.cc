#include "clouds/aws/session.h"

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/aws/credentials.h"
#include "clouds/aws/errors.h"
#include "clouds/keeping.h"

namespace muster::clouds::aws {

Result<std::shared_ptr<const Session>> Session::of(const Environment& env) {
  return shared_session<Session>(env);
}

Session::Session(std::shared_ptr<net::World> world, const Environment& env)
    : world_(std::move(world)),
      keys_(fresh_credentials(*world_, env)),
      client_(*world_, env, keys_) {}

Result<Identity> Session::identity() const {
  const std::string key_id = TRY(keys_()).key_id;
  const std::scoped_lock lock(mutex_);
  if (known_.first == key_id) return known_.second;
  const net::Document reply =
      TRY(client_.call_form(sts, client_.home_region(), "GetCallerIdentity"));
  const net::Document& result = reply["GetCallerIdentityResult"];
  if (!parse_number<std::int64_t>(result["Account"].text)) {
    return fail(Remedy::retry, "AWS did not say whose the credentials are");
  }
  known_ = {key_id, {result["Account"].text, result["Arn"].text}};
  return known_.second;
}

Result<Environment> Session::key_variables() const {
  const Credentials keys = TRY(keys_());
  return Environment{{"AWS_ACCESS_KEY_ID", keys.key_id},
                     {"AWS_SECRET_ACCESS_KEY", keys.secret},
                     {"AWS_SESSION_TOKEN", keys.token}};
}

Result<net::Document> Region::send(const Call& call, std::string_view harmless) const {
  const Client& client = session->client();
  auto reply = call.json.empty() ? client.call_form(call.service, name, call.action, call.fields)
                                 : client.call_json(call.service, name, call.action, call.json);
  if (!reply && has_code(reply.error(), harmless)) return net::Document{};
  return reply;
}

Result<std::vector<net::Document>> Region::list(const Call& call, std::string_view set) const {
  const bool is_iam = call.service.name == iam.name;
  std::vector<net::Document> items;
  TRY(read_pages([&](const std::string& token) -> Result<std::string> {
    Call next = call;
    if (!token.empty() && call.json.empty()) {
      next.fields.emplace_back(is_iam ? "Marker" : "NextToken", token);
    } else if (!token.empty()) {
      next.json.insert(1, fmt::format(R"("NextToken":{}{})", net::json_string(token),
                                      call.json == "{}" ? "" : ","));
    }
    const net::Document reply = TRY(send(next));
    const net::Document& page = is_iam ? reply[call.action + "Result"] : reply;
    items.insert(items.end(), page[set].children.begin(), page[set].children.end());
    return page[is_iam ? "Marker" : call.json.empty() ? "nextToken" : "NextToken"].text;
  }));
  return items;
}

}  // namespace muster::clouds::aws
