#include "cli/remote/commands.h"

#include <fcntl.h>

#include <thread>

#include <fmt/core.h>

#include "archive/tar.h"
#include "base/crypto.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/json_values.h"
#include "cli/remote/parcel.h"
#include "cli/selection.h"
#include "cli/submission.h"
#include "cli/sweep/flags.h"
#include "cli/sweep/launch.h"
#include "cli/text/diagnostic.h"
#include "cli/web/intake.h"
#include "storage/local_files.h"

namespace muster::cli {
namespace {

Result<Json> post(const api::Login& server, const std::string& path, std::string body) {
  Json reply =
      Json::parse(TRY(server.send("POST", "/api/v1" + path, std::move(body))), nullptr, false);
  if (reply.is_object()) return reply;
  return fail(server.url + " does not answer as a Muster server does");
}

std::string text_at(Json& object, const char* key) {
  return object.is_object() && object[key].is_string() ? object[key].get<std::string>() : "";
}

void say_warnings_in(Json& reply, const Json& said_already = {}) {
  for (Json& warning : reply["warnings"]) {
    if (std::find(said_already.begin(), said_already.end(), warning) != said_already.end())
      continue;
    const Error error = warning.is_string() ? Error{.what = warning.get<std::string>()}
                                            : Error{.what = text_at(warning, "message"),
                                                    .hint = text_at(warning, "hint")};
    say(format_warning(error, stderr_palette()));
  }
}

/// Sends the work folder, and gives the rest as a request's body.
Result<Json> body_for(const Parcel& parcel, const api::Login& server) {
  Json body{{"flags", parcel.flags}, {"command", parcel.command}};
  if (parcel.file) body.update({{"job", parcel.file->text}, {"file", parcel.file->path}});
  if (parcel.file || !parcel.command.empty()) {
    Json stored = TRY(post(server, "/folders", TRY(parcel.pack())));
    body.update({{"folder", stored["folder"]}, {"folder_name", parcel.workdir.filename()}});
  }
  return body;
}

/// Has the server try `body` dry, asks if it costs money, and then submits it.
Result<int> submit_to(const api::Login& server, const std::string& path, Json body,
                      const Arguments& arguments) {
  const Manner manner = TRY(manner_in(arguments));
  const std::optional<SweepArguments> sweep = TRY(sweep_in(arguments));
  body["dry_run"] = true;
  Json trial = TRY(post(server, path, dump(body)));
  say_warnings_in(trial);
  say(text_at(trial, "summary"));
  if (const std::string quote = text_at(trial, "quote"); !quote.empty()) {
    say(quote);
    TRY(ask_to_spend(arguments));
  }

  body.update({{"dry_run", false}, {"key", random_token(26)}});
  // From here on a run may exist, so no signal may end this process before it has said so.
  Signals signals = TRY(Signals::hold());
  Result<Json> reply = post(server, path, dump(body));
  // Kept machines take a moment to be ready for the next run.
  for (int tries = 0; tries < 15 && !reply && reply.error().remedy == Remedy::retry; ++tries) {
    std::this_thread::sleep_for(Millis(200) * tries);
    reply = post(server, path, dump(body));
  }
  if (!reply && reply.error().remedy == Remedy::retry) {
    reply.error().hint = "the run may have started anyway: `muster ps` tells";
  }
  Json submitted = TRY(std::move(reply));
  say_warnings_in(submitted, trial["warnings"]);

  api::Client client(server);
  std::vector<api::Run> runs;
  for (Json& run : submitted["runs"]) {
    runs.push_back(TRY(client.call(api::Watch{.id = text_at(run, "id")})).run);
  }
  if (runs.empty()) return fail("the server started no run");
  if (!sweep) return go_on_with(client, runs.front(), manner, signals, signals.take());
  std::vector<std::string> variables;
  for (const Axis& axis : sweep->axes) variables.push_back(axis.variable);
  return go_on_with_sweep(client, std::move(runs), variables, manner, signals);
}

}  // namespace

Result<int> run_at_server(const Arguments& arguments, const api::Login& server) {
  const Parcel parcel = TRY(Parcel::of(run_command(), arguments));
  Json body = TRY(body_for(parcel, server));
  body["secrets"] = parcel.secrets;
  if (const auto reference = arguments.value("--on")) {
    api::Client client(server);  // Through it, a name means the user's own run.
    body["flags"].push_back("--on=" + TRY(find_run(client, *reference, Prefer::kept)).id);
  }
  return submit_to(server, "/runs", std::move(body), arguments);
}

Result<int> resume_at_server(const Arguments& arguments, const api::Login& server) {
  api::Client client(server);
  const api::Run run = TRY(find_run(client, arguments.operands().front()));
  spec::Job job = TRY(client.call(api::Recall{.id = run.id})).job;
  restore_password_name(job);
  if (job.registry_auth) job.secrets.push_back(job.registry_auth->password_env);
  return submit_to(server, fmt::format("/runs/{}/resume", run.id),
                   {{"flags", flags_for_server(resume_command(), arguments)},
                    {"secrets", values_of(job.secrets)}},
                   arguments);
}

Result<int> check_at_server(const Arguments& arguments, const api::Login& server) {
  const Parcel parcel = TRY(Parcel::of(check_command(), arguments));
  Json body = TRY(body_for(parcel, server));
  for (const auto& [name, value] : parcel.secrets) body["secrets"][name] = "set";
  Result<Json> verdict = post(server, "/checks", dump(body));
  if (!verdict) {
    if (arguments.has("--json")) TRY(print(check_json(Unexpected(verdict.error()))));
    return Unexpected(verdict.error());
  }
  if (arguments.has("--json")) return report(dump(*verdict));
  say_warnings_in(*verdict);
  return report(fmt::format("Job {} is {} at {}\n", printable(text_at((*verdict)["job"], "name")),
                            stdout_palette().good("valid"), server.url));
}

Result<int> plan_at_server(const Arguments& arguments, const api::Login& server) {
  if (arguments.has("--requests")) return refuse_at_server(arguments, server);
  const Parcel parcel = TRY(Parcel::of(plan_command(), arguments));
  Json plan = TRY(post(server, "/plans", dump(TRY(body_for(parcel, server)))));
  const std::string text = text_at(plan, "text");
  const std::string hint = text_at(plan, "hint");
  plan.erase("text");
  plan.erase("hint");
  TRY(print(arguments.has("--json") ? dump(plan) : text));
  if (!arguments.has("--json")) say_warnings_in(plan);
  if (plan["candidates"].empty()) return bad_input("no offer will do", hint);
  return exit_status::ok;
}

Result<int> refuse_at_server(const Arguments& /*arguments*/, const api::Login& server) {
  return bad_input(
      fmt::format("this cannot be done through the server {}", server.url),
      "an admin can do it on that machine; with MUSTER_SERVER=off it acts on your own");
}

Result<Fetched> download(const api::Login& server, const api::Run& run, Wanted wanted,
                         const fs::path& folder) {
  TRY(make_folder(folder));
  const auto scratch = TRY(storage::PartialFolder::make_in(folder));
  const fs::path archive = scratch.path() / "files.tar.zst";
  const Fd file = TRY(open_file(archive, O_WRONLY | O_CREAT));
  const std::string path =
      fmt::format("/api/v1/runs/{}/{}{}", run.id, wanted.checkpoint ? "checkpoint" : "outputs",
                  wanted.node ? fmt::format("?node={}", *wanted.node) : "");
  TRY(server.send("GET", path, "", [&](std::string_view bytes) {
    return write_all(file.get(), bytes, archive.native());
  }));
  const Fd whole = TRY(open_file(archive, O_RDONLY));
  TRY(archive::unpack(whole.get(), folder));
  return Fetched{.location = server.url,
                 .checkpoint = wanted.checkpoint ? run.checkpoint : std::nullopt,
                 .saved_by = run.id};
}

}  // namespace muster::cli
