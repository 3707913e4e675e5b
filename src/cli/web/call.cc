#include "cli/web/call.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/selection.h"
#include "cli/timer.h"

namespace muster::cli::web {

Unexpected Call::refuse(int code, std::string what, std::string hint) {
  status = code;
  return fail(std::move(what), std::move(hint));
}

Result<> Call::read_body(std::int64_t limit, const server::BodySink& sink) {
  if (TRY(request.read_body(limit, sink))) return {};
  return refuse(413, "the request is larger than the server's limit of " + format_size(limit));
}

Result<std::string> Call::body(std::int64_t limit) {
  std::string whole;
  TRY(read_body(limit, [&](std::string_view piece) {
    whole += piece;
    return Result<>();
  }));
  return whole;
}

std::string Call::text(std::string_view parameter) const {
  const auto found = request.query.find(parameter);
  return found == request.query.end() ? "" : found->second;
}

Result<std::optional<int>> Call::number(std::string_view parameter, int least, int most) const {
  const std::string given = text(parameter);
  const auto parsed = parse_number<int>(given);
  if (given.empty() || (parsed >= least && parsed <= most)) return parsed;
  return bad_input(fmt::format("`{}` takes a whole number from {} to {}", parameter, least, most));
}

Result<std::vector<api::Run>> Call::runs_called(const std::string& reference) {
  std::vector<api::Run> runs =
      TRY(client.call(api::List{.reference = reference, .limit = 200})).runs;
  const auto is_own = [&](const api::Run& run) {
    return run.user == user.name && run.name == reference;
  };
  if (std::ranges::any_of(runs, is_own)) std::erase_if(runs, std::not_fn(is_own));
  return runs;
}

Result<api::Run> Call::run() {
  std::vector<api::Run> matches = TRY(runs_called(subject));
  if (matches.empty()) return refuse(404, fmt::format("there is no run `{}`", printable(subject)));
  api::Run chosen = TRY(choose_run(subject, std::move(matches), Prefer::newest));
  subject = chosen.id;
  return chosen;
}

Result<> Call::check_owner(const api::Run& run) {
  if (is_admin() || (user.role == server::Role::member && run.user == user.name)) return {};
  return refuse(
      403, fmt::format("only the member who submitted run {}, or an admin, may do that", run.id));
}

Result<api::Run> Call::own_run() {
  api::Run found = TRY(run());
  TRY(check_owner(found));
  return found;
}

Result<std::optional<api::Reply>> Call::await(const api::Request& ask, Millis deadline) {
  const Fd timer = TRY(start_timer(deadline - uptime()));
  return client.exchange(ask, std::array{pollfd{.fd = timer.get(), .events = POLLIN},
                                         pollfd{.fd = request.socket, .events = POLLRDHUP}});
}

Result<api::Runs> list_all(api::Client& client, api::List request) {
  // These apply after the limit, and would hide where a page ends.
  const auto labels = std::exchange(request.labels, {});
  request.limit = 100;
  api::Runs all;
  for (;;) {
    api::Runs page = TRY(client.call(request));
    if (request.before.empty()) all.revision = page.revision;
    if (page.runs.empty()) return all;
    request.before = page.runs.back().id;
    for (api::Run& run : page.runs) {
      if (std::ranges::includes(run.labels, labels)) all.runs.push_back(std::move(run));
    }
  }
}

Result<std::vector<api::Run>> runs_since(api::Client& client, const std::string& user,
                                         Instant since) {
  // The live ones first, so that one that ends meanwhile is among the others.
  std::vector<api::Run> runs = TRY(list_all(client, {.live_only = true, .user = user})).runs;
  std::set<std::string> ids;
  for (const api::Run& run : runs) ids.insert(run.id);
  api::Runs changed =
      TRY(list_all(client, {.user = user, .changed_after = since.time_since_epoch().count()}));
  for (api::Run& run : changed.runs) {
    if (!ids.contains(run.id)) runs.push_back(std::move(run));
  }
  return runs;
}

}  // namespace muster::cli::web
