#include <limits>

#include "base/version.h"
#include "cli/web/body.h"
#include "cli/web/budget.h"
#include "cli/web/routes.h"

namespace muster::cli::web {
namespace {

using server::Team;
using server::User;

Result<Team*> team_of(Call& call) {
  if (call.site.team) return call.site.team.get();
  return call.refuse(404, "this is one user's dashboard, and no team's server");
}

Result<User> named_user(Call& call) {
  std::optional<User> user = TRY(TRY(team_of(call))->find(call.subject));
  if (user) return std::move(*user);
  return call.refuse(404, fmt::format("there is no user `{}`", printable(call.subject)));
}

Result<Json> of_user(Call& call, const User& user) {
  const Account account = TRY(Account::of(call.client, user));
  const std::vector<server::Token> tokens = TRY(call.site.team->tokens_of(user.name));
  const auto of_token = [](const server::Token& token) -> Json {
    return {{"id", token.id}, {"made_at", timestamp(token.made_at)}};
  };
  return Json{{"name", user.name},
              {"role", name_of(user.role)},
              {"monthly_budget", or_null(user.monthly_budget)},
              {"spent_usd", account.spent_usd},
              {"reserved_usd", account.reserved_usd},
              {"tokens", array_of(tokens, of_token)}};
}

Result<> store(Call& call, const Body& body, User& user) {
  if (const std::string role = TRY(body.text("role")); !role.empty())
    user.role = TRY(server::parse_role(role));
  if (body.mentions("monthly_budget")) user.monthly_budget = TRY(body.amount("monthly_budget"));
  call.subject =
      fmt::format("{} ({}, {})", user.name, name_of(user.role),
                  user.monthly_budget ? fmt::format("${}", *user.monthly_budget) : "no budget");
  return call.site.team->put(user);
}

Json of_deed(const server::Deed& deed) {
  return {{"number", deed.number},      {"time", timestamp(deed.at)},
          {"user", or_null(deed.user)}, {"address", or_null(deed.address)},
          {"action", deed.action},      {"subject", or_null(deed.subject)},
          {"status", deed.status}};
}

}  // namespace

Answer show_self(Call& call) {
  Json self = call.site.team ? TRY(of_user(call, call.user))
                             : Json{{"name", nullptr}, {"role", name_of(call.user.role)}};
  self["version"] = version();
  return reply_with(self);
}

Answer list_users(Call& call) {
  Json users = Json::array();
  for (const User& user : TRY(TRY(team_of(call))->users()))
    users.push_back(TRY(of_user(call, user)));
  return reply_with({{"users", users}});
}

Answer add_user(Call& call) {
  Team& team = *TRY(team_of(call));
  const Body body = TRY(Body::of(call, "name role monthly_budget"));
  User user{.name = TRY(body.text("name"))};
  if (TRY(team.find(user.name))) {
    call.subject = user.name;
    return call.refuse(409, fmt::format("there is a user `{}` already", user.name));
  }
  TRY(store(call, body, user));
  const std::string token = TRY(team.issue_token(user.name));
  Json added = TRY(of_user(call, user));
  added["token"] = token;
  return reply_with(added, 201);
}

Answer change_user(Call& call) {
  User user = TRY(named_user(call));
  TRY(store(call, TRY(Body::of(call, "role monthly_budget")), user));
  return reply_with(TRY(of_user(call, user)));
}

Answer remove_user(Call& call) {
  const User user = TRY(named_user(call));
  TRY(call.site.team->remove(user.name));
  return reply_with(Json::object());
}

Answer issue_token(Call& call) {
  const User user = TRY(named_user(call));
  const std::string token = TRY(call.site.team->issue_token(user.name));
  return reply_with({{"token", token}}, 201);
}

Answer revoke_token(Call& call) {
  // A whole token will do, and must not reach the audit log.
  if (const auto parts = split(call.subject, '_'); parts.size() == 3)
    call.subject = std::string(parts[1]);
  if (TRY(TRY(team_of(call))->revoke(call.subject))) return reply_with(Json::object());
  return call.refuse(404, fmt::format("there is no token `{}`", printable(call.subject)),
                     "`muster team list` gives their ids");
}

Answer read_audit(Call& call) {
  constexpr int any = std::numeric_limits<int>::max();
  const int before = TRY(call.number("before", 1, any)).value_or(any);
  const int limit = TRY(call.number("limit", 1, 10'000)).value_or(100);
  const std::vector<server::Deed> deeds = TRY(TRY(team_of(call))->deeds(before, limit));
  return reply_with({{"entries", array_of(deeds, of_deed)}});
}

}  // namespace muster::cli::web
