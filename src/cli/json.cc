#include "cli/json.h"

#include <fmt/core.h>

#include "base/utc.h"
#include "cli/fetching.h"
#include "cli/job_arguments.h"
#include "cli/json_values.h"
#include "cli/ledger/ledger.h"
#include "cli/strays.h"

namespace muster::cli {
namespace {

template <class Enum>
Json name_or_null(const std::optional<Enum>& value) {
  return value ? Json(name_of(*value)) : Json();
}

Json seconds_in(std::optional<Millis> duration) {
  return duration ? Json(std::chrono::duration<double>(*duration).count()) : Json();
}

Json of_host(const api::Node& node) {
  return {{"node", node.rank},
          {"host", node.host},
          {"address", or_null(node.address)},
          {"gpu_model", or_null(node.gpu_model)},
          {"gpus", node.gpus},
          {"kept", or_null(node.kept)}};
}

Json of_port(const api::Port& port) {
  return {{"port", port.port}, {"local_port", port.local_port}};
}

Json of_moment(const api::Moment& moment) {
  return {{"time", timestamp(moment.at)}, {"text", moment.text}, {"warning", moment.is_warning}};
}

Json of_limits(const spec::Limits& limits) {
  return {{"budget", or_null(limits.budget)},
          {"time_seconds", seconds_in(limits.time)},
          {"deadline_seconds", seconds_in(limits.deadline)},
          {"idle_seconds", seconds_in(limits.idle)},
          {"restarts", limits.restarts}};
}

Json of_checkpoint(const std::optional<api::Checkpoint>& checkpoint) {
  if (!checkpoint) return nullptr;
  return {{"name", checkpoint->name},
          {"step", or_null(checkpoint->step)},
          {"bytes", checkpoint->bytes},
          {"time", timestamp(checkpoint->at)}};
}

Json failure_of(const api::Run& run) {
  if (run.state != api::State::failed || !run.outcome) return nullptr;
  const protocol::Outcome& outcome = *run.outcome;
  const bool killed = outcome.status && outcome.status->signal != 0;
  return {{"node", or_null(outcome.node)},
          {"rank", or_null(outcome.rank)},
          {"signal", killed ? Json(outcome.status->signal) : Json()},
          {"cause", name_or_null(outcome.cause)},
          {"fault", name_or_null(outcome.fault)},
          {"last_lines", outcome.last_lines},
          {"hint", or_null(outcome.hint)}};
}

Json of_job(const spec::Job& job) {
  const auto as_text = [](const auto& item) { return spec::to_string(item); };
  Json inputs = Json::object();
  for (const protocol::Input& input : job.inputs) inputs[input.variable] = input.from;
  return {{"name", or_null(job.name)},
          {"where", array_of(job.where, as_text)},
          {"nodes", job.nodes},
          {"gpus", array_of(job.gpus, as_text)},
          {"image", or_null(job.image)},
          {"workdir", job.workdir},
          {"launcher", name_of(job.launcher)},
          {"processes_per_node", or_null(job.processes_per_node)},
          {"env", job.env},
          {"secrets", job.secrets},
          {"labels", job.labels},
          {"inputs", inputs},
          {"checkpoints", or_null(job.checkpoints)},
          {"outputs", or_null(job.outputs)},
          {"limits", of_limits(job.limits)},
          {"keep_seconds", seconds_in(job.keep)}};
}

Json of_finding(const targets::Finding& finding) {
  return {{"subject", finding.subject},
          {"health", name_of(finding.health)},
          {"detail", finding.detail},
          {"hint", or_null(finding.hint)}};
}

Json of_spending(const Spending& spending) {
  return {{"runs", spending.runs},
          {"node_hours", spending.node_hours},
          {"usd", or_null(spending.usd())},
          {"known_usd", spending.known_usd},
          {"unpriced_node_hours", spending.unpriced_node_hours}};
}

Json of_ledger_row(const LedgerRow& row) {
  Json json{{"key", or_null(row.key)}, {"name", or_null(row.name)}};
  json.update(of_spending(row.spending));
  return json;
}

Json of_stray(const Stray& stray) {
  const targets::Resource& resource = stray.resource;
  return {{"where", to_string(stray.place)},
          {"kind", resource.kind},
          {"host", or_null(resource.host)},
          {"id", resource.id},
          {"active", resource.active},
          {"run", or_null(resource.tags.run_id)},
          {"installation", or_null(resource.tags.installation)},
          {"expires_at", timestamp(resource.tags.expires_at)},
          {"removable", is_removable(stray.standing)},
          {"reason", name_of(stray.standing)},
          {"message", explain(stray)},
          {"removed", stray.removed},
          {"error", stray.failure ? Json(to_string(*stray.failure)) : Json()}};
}

Json of_blind_spot(const BlindSpot& spot) {
  return {{"where", to_string(spot.place)},
          {"message", spot.error.what},
          {"hint", or_null(spot.error.hint)}};
}

std::string_view source_of(const protocol::Output& line) {
  if (line.rank == protocol::Output::setup_rank) return "setup";
  return line.rank == protocol::Output::helper_rank ? "muster" : "job";
}

}  // namespace

Json timestamp(std::optional<Instant> instant) {
  if (!instant) return nullptr;
  const auto whole = std::chrono::floor<std::chrono::seconds>(*instant);
  return fmt::format("{}.{:03}Z", format_utc(*instant, "%Y-%m-%dT%H:%M:%S"),
                     (*instant - whole).count());
}

Json of_run(const api::Run& run) {
  return {{"id", run.id},
          {"name", or_null(run.name)},
          {"state", name_of(run.state)},
          {"reason", run.outcome ? Json(name_of(run.outcome->reason)) : Json()},
          {"exit_code", or_null(run.exit_code)},
          {"attempts", run.attempts},
          {"usd", or_null(run.usd)},
          {"usd_per_hour", or_null(run.usd_per_hour)},
          {"message", or_null(run.outcome ? run.outcome->what : run.status)},
          {"where", run.where},
          {"nodes", run.node_count},
          {"user", or_null(run.user)},
          {"labels", run.labels},
          {"hosts", array_of(run.nodes, of_host)},
          {"ports", array_of(run.ports, of_port)},
          {"limits", of_limits(run.limits)},
          {"running_seconds", seconds_in(run.running_time)},
          {"step", or_null(run.step)},
          {"step_seconds", or_null(run.step_seconds)},
          {"layout", of_arrangement(run.arrangement)},
          {"checkpoints", or_null(run.checkpoints)},
          {"checkpoint", of_checkpoint(run.checkpoint)},
          {"goodput", or_null(run.goodput)},
          {"failure", failure_of(run)},
          {"submitted_at", timestamp(run.submitted_at)},
          {"started_at", timestamp(run.started_at)},
          {"ended_at", timestamp(run.ended_at)},
          {"kept_until", timestamp(run.kept_until)},
          {"timeline", array_of(run.timeline, of_moment)}};
}

Json of_error(const Error& error) {
  const Location at = error.location.value_or(Location{});
  return {{"message", error.what},
          {"hint", or_null(error.hint)},
          {"file", or_null(at.file)},
          {"line", at.line > 0 ? Json(at.line) : Json()},
          {"column", at.line > 0 ? Json(at.column) : Json()}};
}

std::string run_json(const api::Run& run) { return dump(of_run(run)); }

std::string runs_json(std::span<const api::Run> runs) { return dump(array_of(runs, of_run)); }

Json of_log_line(const protocol::Output& line) {
  return {{"time", timestamp(Instant(Millis(line.microseconds / 1000)))},
          {"node", line.node},
          {"rank", line.rank < 0 ? Json() : Json(line.rank)},
          {"source", source_of(line)},
          {"attempt", line.attempt},
          {"text", line.bytes}};
}

std::string log_line_json(const protocol::Output& line) { return dump(of_log_line(line), -1); }

std::string check_json(const Result<CheckedJob>& checked) {
  return dump({{"valid", checked.has_value()},
               {"job", checked && !checked->jobs.empty() ? of_job(checked->jobs.front()) : Json()},
               {"sweep", checked && checked->sweep ? array_of(checked->jobs, of_job) : Json()},
               {"errors", checked ? Json::array() : Json::array({of_error(checked.error())})},
               {"warnings", checked ? array_of(checked->warnings, of_error) : Json::array()}});
}

std::string findings_json(std::span<const targets::Finding> findings) {
  return dump(array_of(findings, of_finding));
}

std::string fetched_json(const std::string& id, const std::string& folder, const Fetched& fetched) {
  return dump({{"id", id},
               {"folder", folder},
               {"nodes", fetched.nodes},
               {"from", or_null(fetched.location)},
               {"checkpoint", of_checkpoint(fetched.checkpoint)}});
}

std::string ledger_json(const Ledger& ledger) {
  return dump({{"by", to_string(ledger.by)},
               {"since", timestamp(ledger.since)},
               {"rows", array_of(ledger.rows, of_ledger_row)},
               {"total", of_spending(ledger.total)}});
}

std::string strays_json(std::span<const Stray> strays, std::span<const BlindSpot> blind_spots) {
  return dump({{"resources", array_of(strays, of_stray)},
               {"problems", array_of(blind_spots, of_blind_spot)}});
}

}  // namespace muster::cli
