#include "targets/slurm/allocation.h"

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "base/units.h"
#include "spec/characters.h"
#include "spec/gpu.h"
#include "targets/clusters/cluster_target.h"
#include "targets/rented/rented_target.h"
#include "targets/slurm/submission.h"

namespace muster::targets::slurm {
namespace {

using namespace std::chrono_literals;

/// Slurm's main scheduler may look only once a minute.
constexpr Millis queue_patience = 2min;
/// It may have to boot a node, or to import an image.
constexpr Millis start_patience = 1h;
/// Less than the time for which a job waits for the controller.
constexpr Millis long_absence = 20min;

/// Keeps what a job wrote, and a journal that no controller has read.
constexpr const char* tidying =
    R"(for each in "$1".*/; do [ -e "$each/agent/tags.json" ] || rm -rf "$each/agent"; )"
    R"(rmdir "$each" 2>/dev/null; done; rm -f "$1".log "$1".*.facts "$1".*.new)";

/// A shared cluster is asked the less often, the longer that the job has waited.
Millis pause_after(Millis waited) { return std::clamp<Millis>(waited / 5, 200ms, 30s); }

Result<> describe(Machine& machine, std::span<const std::string_view> cells) {
  const auto facts = TRY(decode_json<protocol::HostFacts>(cells[3]));
  machine.id = machine.name = cells[1];
  machine.address = cells[2].empty() ? facts.address : std::string(cells[2]);
  if (machine.gpus.empty() || facts.gpus.size() < machine.gpus.size()) return {};
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) machine.gpus[i] = facts.gpus[i].index;
  const protocol::Gpu& gpu = facts.gpus.front();
  if (machine.gpu_model.empty() || spec::is_gpu_model(machine.gpu_model, gpu.name, gpu.memory_mib))
    return {};
  return fail(Remedy::try_elsewhere,
              fmt::format("Slurm gave {}, whose GPU is {}", machine.name, printable(gpu.name)),
              "choose the nodes with `slurm.constraint`, or another partition");
}

}  // namespace

bool BatchJob::is_live() const {
  return !spec::is_listed(
      state,
      "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT");
}

protocol::Tags BatchJob::tags() const {
  return decode_json<protocol::Tags>(comment).value_or(protocol::Tags{});
}

Result<std::vector<BatchJob>> list_jobs(const Login& login) {
  const std::string listed =
      TRY(login.run("squeue --noheader --me --all --states=all "
                    "--Format='JobID:|,Name:|,State:|,RestartCnt:|,Reason:|,Comment:|'"));
  std::vector<BatchJob> jobs;
  for (const std::string_view line : split(listed, '\n')) {
    const std::vector<std::string_view> cells = split(line, '|');
    if (cells.size() < 6 || !cells[1].starts_with("muster-")) continue;
    jobs.push_back({std::string(cells[0]), std::string(cells[1]), printable(cells[2]),
                    parse_number<int>(cells[3]).value_or(0), printable(cells[4]),
                    std::string(cells[5])});
  }
  return jobs;
}

Start Start::of(const Machine& machine) {
  // LEASE.JOB.RESTARTS.RANK
  const std::string name = fs::path(machine.folder).filename();
  std::vector<std::string_view> parts = split(name, '.');
  parts.resize(4);
  return {std::string(parts[1]), std::string(parts[2])};
}

Progress Allocation::progress(std::string waiting_for, Millis pause) const {
  return rented::progress_of(lease, encode_json(record), std::move(waiting_for), pause);
}

/// By its name, since the reply that told its id may have been lost.
Result<std::optional<BatchJob>> Allocation::find() const {
  const std::vector<BatchJob> jobs = TRY(list_jobs(login).map_error(rented::as_passing));
  const auto own = std::ranges::find(jobs, lease.name, &BatchJob::name);
  return own == jobs.end() ? std::nullopt : std::optional(*own);
}

Result<Progress> Allocation::advance(const spec::Job& job, const Options& options) {
  const std::optional<BatchJob> batch = TRY(find());
  const Instant now = wall_time();
  const Millis unwatched = now - std::exchange(record.looked_at, now).value_or(now);
  if (!batch && record.job.empty()) return submit(job, options);
  if (std::ranges::count(lease.machines, "", &Machine::id) == 0) {
    if (batch && batch->is_live() && rented::are_outdated(record.tags, lease.tags)) {
      TRY(login.run(R"(scontrol update "JobId=$1" "Comment=$2")",
                    {batch->id, comment_of(lease.tags)}));
      record.tags = lease.tags;
    }
    return progress("");
  }
  if (!batch || !batch->is_live()) return after_end(batch, unwatched);
  record.job = batch->id;
  if (batch->state != "RUNNING") {
    return await_start(*batch, clusters::patience_for(lease, job, options, queue_patience));
  }
  if (batch->restarts == record.used_start) {
    return clusters::spent(progress("the run goes on in a new batch job"));
  }
  if (std::ranges::count(lease.machines, "", &Machine::id) < job.nodes) {
    return progress("waiting for the job's former nodes to end", 1s);
  }
  return adopt_nodes(*batch);
}

Result<Progress> Allocation::submit(const spec::Job& job, const Options& options) {
  Submission submission = submission_for(lease, record, job, options, stem(), wall_time());
  submission.flags.insert(submission.flags.begin(), record.root + "/runs");
  const std::string said =
      TRY(login.run(R"(mkdir -p "$1" && shift && sbatch "$@")", submission.flags, submission.script)
              .map_error(rented::as_refusal));
  record.job = split(last_line(said), ';').front();
  record.tags = lease.tags;
  return rented::free_of_charge(progress("submitted the job " + record.job, pause_after(0ms)));
}

Result<Progress> Allocation::await_start(const BatchJob& batch, Millis patience) {
  const Instant now = wall_time();
  record.started_at.reset();
  if (!record.waiting_since) record.waiting_since = now;
  const Millis waited = now - *record.waiting_since;
  const std::string standing =
      fmt::format("the job {} is {} ({})", batch.id, to_lower(batch.state), batch.reason);
  // These say that the job asks for more than it may ever have.
  const bool is_hopeless =
      spec::is_listed(batch.reason,
                      "BadConstraints InvalidAccount InvalidQOS PartitionConfig PartitionNodeLimit "
                      "PartitionTimeLimit") ||
      batch.reason.find("PerJob") != std::string::npos;
  if (batch.reason.find("requeued held") != std::string::npos ||
      batch.reason == "JobHoldMaxRequeue") {
    return fail(Remedy::try_elsewhere, standing,
                "Slurm could not start it: ask the cluster's administrator");
  }
  if (is_hopeless || waited > (batch.state == "PENDING" ? patience : start_patience)) {
    return fail(Remedy::try_elsewhere,
                fmt::format("after {}, {}", format_duration(waited), standing),
                is_hopeless ? "ask for less, or set `slurm.time`, `slurm.qos` or `slurm.account`"
                            : "raise `slurm.wait`");
  }
  return rented::free_of_charge(progress(standing, pause_after(waited)));
}

Result<Progress> Allocation::adopt_nodes(const BatchJob& batch) {
  const Instant now = wall_time();
  if (!record.started_at) record.started_at = now;
  const std::string own = fmt::format("{}.{}.{}", stem(), batch.id, batch.restarts);
  const std::string told =
      TRY(login.run(R"(cat "$1".*.facts 2>/dev/null; true)", {own}).map_error(rented::as_passing));
  const std::vector<std::string_view> lines = split(told, '\n');
  if (told.empty() || lines.size() < lease.machines.size()) {
    const Millis waited = now - *record.started_at;
    // The others would wait for a node whose task has failed.
    const std::string failed =
        login.run(R"(grep -E 'srun: error: .* tasks? .*: (Exited|Killed)' "$1".log)", {stem()})
            .value_or("");
    if (waited > start_patience || (!failed.empty() && batch.restarts == 0))
      return fail("Muster's agent has not started on every node: " + end_of_log());
    return progress("waiting for the job's nodes to start", pause_after(waited));
  }
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> cells = split(line, '|');
    const auto rank = parse_number<std::size_t>(cells[0]);
    if (cells.size() != 4 || !rank || *rank >= lease.machines.size())
      return fail("a node said " + printable(line));
    Machine& machine = lease.machines[*rank];
    TRY(describe(machine, cells));
    machine.agent = record.agent;
    machine.folder = fmt::format("{}.{}", own, *rank);
  }
  record.used_start = batch.restarts;
  record.waiting_since = record.started_at = std::nullopt;
  lease.remark = fmt::format("Slurm's job is {}", batch.id);
  return progress("");
}

std::string Allocation::end_of_log() const {
  constexpr const char* without_colours =
      R"(tail -n 5 "$1".log | sed "s/$(printf '\033')\[[0-9;]*m//g")";
  const std::string tail = login.run(without_colours, {stem()}).value_or("");
  std::vector<std::string> lines;
  for (const std::string_view line : split(trim(tail), '\n')) lines.push_back(printable(line));
  return join(lines, "; ");
}

Result<Progress> Allocation::after_end(const std::optional<BatchJob>& batch,
                                       Millis unwatched) const {
  const std::string state = batch ? batch->state : "";
  if (state == "CANCELLED") {
    return bad_input(fmt::format("the job {} was cancelled from outside Muster", record.job),
                     "`muster resume` goes on from its last checkpoint");
  }
  if (state == "OUT_OF_MEMORY")
    return bad_input("a node ran out of memory", "ask for more with `memory`");
  const std::string ended =
      fmt::format("the job {} has ended{}{}", record.job, batch ? " as " : "", state);
  if (record.used_start >= 0) return clusters::spent(progress(ended));
  if (unwatched > long_absence) {
    return clusters::spent(rented::free_of_charge(progress(ended + " while Muster was away")));
  }
  if (batch && !spec::is_listed(state, "COMPLETED FAILED"))
    return fail(Remedy::try_elsewhere, ended);
  return fail(
      fmt::format("the job {} ended before its agents started: {}", record.job, end_of_log()),
      fmt::format("every node must see {}; `slurm.folder` names another", record.root));
}

Result<std::optional<Error>> Allocation::ending_of(const Machine& machine) const {
  const std::optional<BatchJob> batch = TRY(find());
  if (batch && batch->state == "RUNNING" &&
      std::to_string(batch->restarts) == Start::of(machine).restarts) {
    return std::nullopt;
  }
  // Its journal tells better, and `connect` can have it.
  if (!TRY(login.run(R"(ls "$1"/agent/tags.json 2>/dev/null; true)", {machine.folder})).empty())
    return std::nullopt;
  return Error{Remedy::retry, "Slurm has ended its job"};
}

Result<Progress> Allocation::release() {
  const std::optional<BatchJob> batch = TRY(find());
  if (batch && batch->is_live()) {
    // One that is completing may be on its way back to the queue.
    TRY(login.run(R"(scancel --quiet "$1")", {batch->id}));
    const Instant now = wall_time();
    if (!record.releasing_since) record.releasing_since = now;
    // A node that does not answer keeps a job completing until someone mends it.
    if (batch->state != "COMPLETING" || now < *record.releasing_since + 2min) {
      return progress("waiting for Slurm to end the job " + batch->id,
                      pause_after(now - *record.releasing_since));
    }
  }
  TRY(login.run(tidying, {stem()}));
  const Progress done = progress("");
  return record.used_start < 0 && !record.started_at ? rented::free_of_charge(done) : done;
}

}  // namespace muster::targets::slurm
