#include "targets/azure/ml/command_job.h"

#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "base/utc.h"
#include "clouds/azure/periods.h"
#include "spec/characters.h"
#include "targets/rented/symptoms.h"

namespace muster::targets::azure::ml {
namespace {

constexpr auto symptoms = std::to_array<rented::Symptom>({
    {"preempt", Remedy::retry, "its machines were evicted", ""},
    {"capacity", Remedy::retry, "no capacity", rented::shortage_hint},
    {"quota", Remedy::retry, "the quota is used up", apis::used_quota_hint},
    {"serviceerror", Remedy::retry, "Azure ML had a fault of its own", ""},
    {"systemerror", Remedy::retry, "Azure ML had a fault of its own", ""},
    {"diskfull", Remedy::ask_user, "a node's disk is full",
     "choose a size with a larger local disk, or give large inputs `mode: mount`"},
    {"out of memory", Remedy::ask_user, "a node ran out of memory",
     "ask for more with `memory`, or load less at once"},
    {"image", Remedy::ask_user, "the image could not be used",
     "check its name, and that the workspace may pull from its registry"},
    {"", Remedy::ask_user, "the job failed", "its own logs in Azure ML's studio may say more"},
});

/// Resource Manager tells neither a job's times nor its error.
Result<Document> read_history(const Subscription& subscription, const std::string& id) {
  const apis::Session& session = *subscription.session;
  const auto get = [&](const std::string& url, std::optional<apis::Audience> audience) {
    return session.fetch({.url = url}, "GET history", audience)
        .and_then([](const net::Response& response) { return net::parse_json(response.body); });
  };
  const std::string workspace = id.substr(0, id.rfind("/jobs/"));
  const std::string discovery =
      TRY(session.send({apis::machine_learning, "GET", workspace}))["properties"]["discoveryUrl"]
          .text;
  const std::string api = TRY(get(discovery, std::nullopt))["api"].text;
  return get(fmt::format("{}/history/v1.0{}/runs/{}/details", api, workspace, name_in(id)),
             apis::Audience::management);
}

}  // namespace

CommandJob CommandJob::of(const Document& description) {
  const Document& properties = description["properties"];
  return {printable(properties["status"].text),
          apis::parse_period(properties["limits"]["timeout"].text)};
}

bool CommandJob::is_live() const { return !spec::is_listed(status, "Completed Failed Canceled"); }

bool CommandJob::is_waiting() const {
  return spec::is_listed(status, "NotStarted Starting Provisioning Preparing Queued");
}

bool CommandJob::is_stalled() const {
  return spec::is_listed(status, "NotResponding Paused Unknown");
}

std::optional<Error> CommandJob::ending() const {
  if (is_live()) return std::nullopt;
  if (has_timed_out) {
    return Error{Remedy::retry, "the job has reached its timeout"};
  }
  if (status == "Canceled") {
    return Error{.what = "the job was cancelled from outside Muster",
                 .hint = "`muster resume` goes on from its last checkpoint"};
  }
  if (status == "Completed") return Error{.what = "the job ended without starting Muster's agent"};
  // Without its history, the likeliest cause is one that another job need not meet.
  if (error.empty()) return Error{Remedy::retry, "the job failed, and Azure ML has not said why"};
  return rented::diagnose(symptoms, error, error);
}

Result<std::optional<CommandJob>> find_job(const Subscription& subscription,
                                           const std::string& id) {
  const Document found = TRY(subscription.find(apis::machine_learning, id));
  if (found.children.empty()) return std::nullopt;
  CommandJob job = CommandJob::of(found);
  if (job.is_live()) return job;
  const Document history = read_history(subscription, id).value_or(Document{});
  const Document& error = history["error"]["error"];
  if (!error.children.empty()) {
    job.error = rented::brief(error["code"].text + ": " + error["message"].text);
  }
  job.started_at = parse_timestamp(history["startTimeUtc"].text);
  job.ended_at = parse_timestamp(history["endTimeUtc"].text);
  // Without a history, its age must do.
  const std::optional<Instant> start = history.children.empty()
                                           ? parse_timestamp(found["systemData"]["createdAt"].text)
                                           : job.started_at;
  job.has_timed_out =
      start && job.timeout && job.ended_at.value_or(subscription.now()) - *start >= *job.timeout;
  return job;
}

Result<> cancel(const Subscription& subscription, const std::string& id) {
  const auto cancelled =
      subscription.session->send({apis::machine_learning, "POST", id + "/cancel"});
  if (cancelled) return {};
  const std::optional<CommandJob> job = TRY(find_job(subscription, id));
  return job && job->can_be_cancelled() ? Unexpected(cancelled.error()) : Result<>();
}

}  // namespace muster::targets::azure::ml
