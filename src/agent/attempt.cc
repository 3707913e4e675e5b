#include "agent/attempt.h"

#include <algorithm>

#include "agent/failure.h"
#include "agent/launch/launch.h"

namespace muster::agent {
namespace {

/// How long the rank at fault gets to exit, before a peer that it took down is blamed.
constexpr Millis echo_delay = std::chrono::seconds(5);
/// Likewise, before a launcher is blamed that left because a rank aborted.
constexpr Millis launcher_delay = std::chrono::seconds(1);

}  // namespace

Attempt::Attempt(EventLoop& loop, const protocol::Assignment& assignment,
                 const Surroundings& around, Workload& workload, Recorder& recorder,
                 OnReport report)
    : loop_(loop),
      assignment_(assignment),
      recorder_(recorder),
      report_(std::move(report)),
      host_(assignment.gpus, around.folder.path()),
      meter_(loop, assignment.gpus, around.folder.path(), recorder,
             [this](const protocol::Sample& sample) { report_gpus(sample); }) {
  Launch launch = launch_for(assignment, around);
  for (const Process& process : launch.processes) running_.insert(process.rank);
  if (assignment.profile) {
    launch.profiling = {.profile = *assignment.profile,
                        .folder = output_folder(assignment, around.folder) / "profiles",
                        .attempt = around.attempt};
  }
  workload.launch(std::move(launch));
}

void Attempt::on_output(int rank, std::string_view bytes) {
  if (rank < 0) return;
  if (expects_fabric_ && socket_watches_[rank].read(bytes)) report_sockets();
  const auto reader = readers_.try_emplace(rank, assignment_.recovery.step_pattern).first;
  const health::Reading reading = reader->second.read(bytes, uptime());
  printed_ = printed_ || reading.shows_life;
  if (reading.loss) loss_ = reading.loss;
  if (!reading.step) return;
  report_(StepSeen{.rank = rank,
                   .step = *reading.step,
                   .total_steps = reading.total_steps,
                   .loss = std::exchange(loss_, std::nullopt)});
}

/// A GPU that does not answer, or cannot tell, may be at work.
void Attempt::report_gpus(const protocol::Sample& sample) {
  if (!assignment_.idle_limit || assignment_.gpus.empty()) return;
  const auto idle = std::ranges::count(sample.gpus, 0, &protocol::GpuSample::use_percent);
  report_(GpusSeen{.idle = idle == std::ssize(assignment_.gpus), .span = sample.span()});
}

void Attempt::report_sockets() {
  expects_fabric_ = false;
  const std::string what = "NCCL is using TCP sockets between the nodes, and not their fast fabric";
  const std::string remedy =
      "check that the job's environment has the fabric's libraries and NCCL plugin, and that "
      "NCCL_NET and NCCL_IB_DISABLE do not rule it out";
  if (!assignment_.requires_fabric) {
    return recorder_.event(protocol::Remark{.text = what + "; " + remedy, .is_warning = true});
  }
  report_(Failed{{.reason = protocol::Reason::start_failed,
                  .what = what,
                  .hint = remedy,
                  .cause = protocol::Cause::no_fabric}});
}

void Attempt::on_exited(const Exited& exited) {
  if (silent_) return;
  if (exited.is_launcher) return on_launcher_exited(exited);
  if (savers_ && savers_->erase(exited.rank) > 0) {
    saved_cleanly_ =
        saved_cleanly_ &&
        left_in_good_order(exited.status, assignment_.recovery.signal, recorder_.tail(exited.rank));
    if (savers_->empty()) report_(Done{.clean = saved_cleanly_});
    return;
  }
  if (!exited.status.ok()) return report_failure(exited);
  running_.erase(exited.rank);
  if (running_.empty() && !is_central(assignment_.starter)) report_(Done{});
}

void Attempt::on_launcher_exited(const Exited& exited) {
  if (!exited.status.ok()) return report_failure(exited);
  if (assignment_.node == 0) report_(Done{});
}

void Attempt::report_failure(const Exited& exited) {
  const protocol::Outcome failure =
      health::diagnose(describe_failure(assignment_, exited, recorder_.last_lines(exited.rank)),
                       recorder_.tail(exited.rank), host_.signs());
  const bool may_be_echo =
      exited.is_launcher || (assignment_.rank_count() > 1 && !failure.cause && is_echo(failure));
  if (!may_be_echo) return report_(Failed{failure});
  if (echo_) return;
  echo_ = loop_.after(exited.is_launcher ? launcher_delay : echo_delay,
                      [this, failure] { report_(Failed{failure}); });
}

void Attempt::check_host() {
  protocol::Outcome hang =
      health::diagnose({.reason = protocol::Reason::hung,
                        .what = "the job hung on " + assignment_.name_of_node(assignment_.node),
                        .node = assignment_.node},
                       "", host_.signs());
  if (hang.fault != protocol::Fault::node) return;
  hang.reason = protocol::Reason::node_lost;
  report_(Failed{hang});
}

void Attempt::fall_silent() {
  silent_ = true;
  echo_.reset();
}

health::Vitals Attempt::take_vitals() {
  const auto is_at_debugger = [](const auto& entry) { return entry.second.is_at_debugger(); };
  return {.printed = std::exchange(printed_, false),
          .at_debugger = std::ranges::any_of(readers_, is_at_debugger)};
}

}  // namespace muster::agent
