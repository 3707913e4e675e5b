// The command line's own messages, from one who is logged in. Only those listed here get through.

#include "base/codec.h"
#include "cli/web/budget.h"
#include "cli/web/routes.h"

namespace muster::cli::web {
namespace {

/// Less than proxies usually allow.
constexpr Millis longest_wait = std::chrono::seconds(25);

using Passed = Result<std::optional<api::Reply>>;

Result<api::Run> own_run(Call& call, const std::string& id, std::string_view action) {
  call.subject = id;
  call.action = action;
  if (id.empty()) return bad_input("the request names no run");
  return call.own_run();
}

Passed pass(Call& call, const api::List& list) {
  if (!list.reference.empty()) return api::Runs{TRY(call.runs_called(list.reference))};
  return TRY(list_all(call.client, {.live_only = list.live_only, .labels = list.labels}));
}

Passed pass(Call& call, const api::Watch& watch) {
  return call.await(watch, uptime() + longest_wait);
}

Passed pass(Call& call, const api::Measure& measure) { return TRY(call.client.call(measure)); }

Passed pass(Call& call, const api::Recall& recall) {
  return TRY(call.client.call(api::Recall{TRY(own_run(call, recall.id, "")).id}));
}

Passed pass(Call& call, api::Cancel cancel) {
  cancel.id = TRY(own_run(call, cancel.id, "cancel")).id;
  return TRY(call.client.call(cancel));
}

Passed pass(Call& call, api::Extend extend) {
  const api::Run run = TRY(own_run(call, extend.id, "extend"));
  extend.id = run.id;
  constexpr Millis longest = std::chrono::years(100);
  if ((extend.budget && !(*extend.budget > 0)) || extend.time > longest || extend.keep > longest) {
    return bad_input("a limit is out of range");
  }
  return TRY(extend_within_budget(call, extend, run));
}

template <class Other>
Passed pass(Call& call, const Other& /*other*/) {
  return call.refuse(403, "that cannot be asked of a server");
}

}  // namespace

Answer relay(Call& call) {
  // Decoding recurses, and each byte may open another level.
  constexpr std::int64_t largest_request = 16 * kib;
  const Result<api::Request> request = decode<api::Request>(TRY(call.body(largest_request)));
  if (!request)
    return bad_input("the server does not understand the request",
                     "use the same release of Muster as it does");
  const Passed reply = std::visit([&](const auto& each) { return pass(call, each); }, *request);
  Response response{.type = "application/octet-stream"};
  if (!reply) return Unexpected(reply.error());
  if (!*reply) return response;
  if (!call.client.data().empty())
    append_frame(response.body, Frame::Kind::data, call.client.data());
  append_frame(response.body, Frame::Kind::message, encode(**reply));
  return response;
}

}  // namespace muster::cli::web
