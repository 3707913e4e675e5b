#include "cli/web/site.h"

#include <array>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "cli/json_values.h"
#include "cli/terminal.h"
#include "cli/web/page.h"
#include "cli/web/routes.h"
#include "spec/characters.h"

namespace muster::cli::web {
namespace {

using enum server::Role;

struct Route {
  std::string_view method;
  std::string_view path;  ///< A `*` stands for one segment, the call's subject.
  server::Role least;
  Answer (*handle)(Call&);
  std::string_view action;  ///< For the audit log.
};

Answer describe_api(Call& /*call*/) { return Response{.body = std::string(openapi_document())}; }

constexpr auto routes = std::to_array<Route>({
    {"GET", "/api/v1/runs", viewer, list_runs},
    {"POST", "/api/v1/runs", member, submit_job, "submit"},
    {"GET", "/api/v1/runs/*", viewer, show_run},
    {"GET", "/api/v1/runs/*/logs", viewer, read_logs},
    {"GET", "/api/v1/runs/*/metrics", viewer, read_metrics},
    {"GET", "/api/v1/runs/*/outputs", member, send_outputs, "get_outputs"},
    {"GET", "/api/v1/runs/*/checkpoint", member, send_checkpoint, "get_checkpoint"},
    {"POST", "/api/v1/runs/*/cancel", member, cancel_run, "cancel"},
    {"POST", "/api/v1/runs/*/extend", member, extend_run, "extend"},
    {"POST", "/api/v1/runs/*/resume", member, resume_run, "resume"},
    {"POST", "/api/v1/folders", member, store_folder},
    {"POST", "/api/v1/checks", member, check_job},
    {"POST", "/api/v1/plans", viewer, plan_job},
    {"GET", "/api/v1/resources", viewer, list_resources},
    {"GET", "/api/v1/cost", viewer, show_cost},
    {"GET", "/api/v1/me", viewer, show_self},
    {"GET", "/api/v1/users", admin, list_users},
    {"POST", "/api/v1/users", admin, add_user, "add_user"},
    {"PATCH", "/api/v1/users/*", admin, change_user, "change_user"},
    {"DELETE", "/api/v1/users/*", admin, remove_user, "remove_user"},
    {"POST", "/api/v1/users/*/tokens", admin, issue_token, "issue_token"},
    {"DELETE", "/api/v1/tokens/*", admin, revoke_token, "revoke_token"},
    {"GET", "/api/v1/audit", admin, read_audit},
    {"GET", "/api/v1/openapi.json", viewer, describe_api},
    {"GET", "/metrics", viewer, prometheus},
    {"POST", api::relay_path, viewer, relay},
});

constexpr std::size_t longest_subject = 1000;

/// The subject, if the path is the route's.
std::optional<std::string> match(const Route& route, std::string_view path) {
  const auto wanted = split(route.path, '/');
  const auto given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::string subject;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == "*" && !given[i].empty()) {
      subject = server::percent_decoded(given[i]);
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return subject;
}

Response refusal(int status, const Error& error) {
  Json said = of_error(error);
  if (error.location) said["line_text"] = error.location->line_text;
  Response response{.status = status, .body = dump({{"error", said}}, -1)};
  if (status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (status == 429) response.headers["Retry-After"] = "1";
  return response;
}

Answer dispatch(Call& call) {
  bool has_other_method = false;
  for (const Route& route : routes) {
    const std::optional<std::string> subject = match(route, call.request.path);
    has_other_method = has_other_method || subject;
    if (!subject || route.method != call.request.method) continue;
    call.subject = *subject;
    call.action = route.action;
    if (call.user.role >= route.least) return route.handle(call);
    return call.refuse(403, fmt::format("that needs the role {}, and yours is {}",
                                        name_of(route.least), name_of(call.user.role)));
  }
  if (has_other_method) return call.refuse(405, "that path takes another method");
  return call.refuse(404, "there is no such path", "/api/v1/openapi.json lists them");
}

/// A name that an attacker's DNS has pointed at loopback is none of these. The port may be a
/// tunnel's.
bool is_loopback(const std::string& host) {
  const auto url = net::parse_url("http://" + host);
  return url && spec::is_listed(to_lower(url->host), "localhost 127.0.0.1 ::1");
}

Result<std::optional<server::User>> identify(const Site& site, std::string_view authorization) {
  constexpr std::string_view scheme = "bearer ";
  if (!to_lower(authorization).starts_with(scheme)) return std::nullopt;
  const std::string_view token = trim(authorization.substr(scheme.size()));
  if (site.team) return site.team->holder_of(token);
  // Digests, so that the time taken tells nothing of the token.
  if (digest_of(token) != digest_of(site.token)) return std::nullopt;
  return server::User{.role = admin};
}

Response screen(Site& site, const server::Request& request, bool& is_known) {
  const std::string host = value_of(request.headers, "host");
  if (!site.team && !is_loopback(host)) {
    return refusal(403, {.what = "the dashboard answers only as localhost or 127.0.0.1"});
  }
  const std::string origin = value_of(request.headers, "origin");
  if (!origin.empty() && origin != "http://" + host && origin != "https://" + host) {
    return refusal(403, {.what = "another site's page may not call this one"});
  }
  if (auto page = request.method == "GET" ? page_at(request.path) : std::nullopt) return *page;

  const auto user = identify(site, value_of(request.headers, "authorization"));
  if (!user) return refusal(500, user.error());
  is_known = user->has_value();
  if (is_known ? !site.users.admits((*user)->name, uptime())
               : !site.strangers.admits(request.address, uptime())) {
    return refusal(429, {.what = "there are too many requests", .hint = "wait a moment"});
  }
  if (is_known) return site.respond_to(**user, request);
  return refusal(401, {.what = "the token is missing, wrong or revoked",
                       .hint = site.team ? "an admin makes one with `muster team token`"
                                         : "open the address that `muster dashboard` printed"});
}

}  // namespace

Response Site::respond(const server::Request& request) {
  bool is_known = false;
  Response response = screen(*this, request, is_known);
  response.keeps_connection = is_known;  // Strangers could otherwise hold them all.
  response.headers.insert(
      {{"Cache-Control", "no-store"},
       {"Content-Security-Policy",
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"},
       {"Referrer-Policy", "no-referrer"},
       {"X-Content-Type-Options", "nosniff"}});
  return response;
}

Response Site::respond_to(const server::User& user, const server::Request& request) {
  Call call{*this, request, user};
  Answer answer;
  try {
    answer = dispatch(call);
  } catch (const std::exception& error) {  // One request must not end everyone's server.
    answer = fail(std::string("the server failed: ") + error.what());
  }
  if (!answer && call.status == 0) {
    const Remedy remedy = answer.error().remedy;
    call.status = remedy == Remedy::fix_input ? 400 : remedy == Remedy::retry ? 503 : 500;
  }
  Response response = answer ? std::move(*answer) : refusal(call.status, answer.error());
  if (!team || (call.action.empty() && call.status != 403)) return response;

  const Result<> recorded =
      team->record({.at = wall_time(),
                    .user = user.name,
                    .address = request.address,
                    .action = call.action.empty()
                                  ? request.method + " " + request.path.substr(0, longest_subject)
                                  : call.action,
                    .subject = call.subject.substr(0, longest_subject),
                    .status = call.status != 0 ? call.status : response.status});
  if (!recorded) say(fmt::format("Cannot add to the audit log: {}\n", recorded.error().what));
  return response;
}

}  // namespace muster::cli::web
