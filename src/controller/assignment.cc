#include "controller/assignment.h"

#include <algorithm>

#include "spec/assignment.h"
#include "storage/buckets.h"

namespace muster::controller {
namespace {

using protocol::LocationKind;

/// Turns users' locations into those that an agent can reach, and notes what that takes.
struct Routes {
  bool sees_our_files = false;
  Roots roots;
  std::vector<std::string> buckets;

  std::string to(const std::string& location, const std::string& root, bool writable) {
    const LocationKind kind = protocol::kind_of(location);
    if (kind == LocationKind::bucket) buckets.push_back(location);
    if (kind != LocationKind::controller_folder) return location;
    std::string path = location.substr(protocol::controller_scheme.size());
    if (sees_our_files) return path;
    roots[root] = {.path = std::move(path), .writable = writable};
    return std::string(protocol::link_scheme) + root;
  }

  protocol::Destination destination(const std::string& location, const std::string& root) {
    if (location.empty() || protocol::is_in_place(location)) return {.in_place = location};
    return {.store = to(location, root, true)};
  }
};

}  // namespace

std::string checkpoint_location(const Submission& submission, const RunFolder& folder) {
  if (submission.job.checkpoints.empty()) {
    return std::string(protocol::controller_scheme) + folder.checkpoints().native();
  }
  return spec::folder_for_run(submission.job.checkpoints, submission.id);
}

Briefing brief(const Submission& submission, const RunSecrets& secrets, const RunFolder& folder,
               targets::Capabilities capabilities) {
  const spec::Job& job = submission.job;
  const Environment& caller = secrets.context.env;
  Routes routes{.sees_our_files = capabilities.sees_caller_files};
  protocol::Assignment assignment = spec::assignment_of(job, submission.id);
  assignment.gang_key = secrets.gang_key;
  assignment.snapshot = submission.snapshot;
  assignment.patch = submission.patch;
  assignment.fresh = submission.fresh;
  assignment.checkpoints =
      routes.destination(checkpoint_location(submission, folder), "checkpoints");
  assignment.outputs =
      routes.destination(spec::folder_for_run(job.outputs, submission.id), "outputs");
  for (protocol::Input& input : assignment.inputs) {
    input.from = routes.to(input.from, input.variable, false);
  }
  // A member's variables are passed on as they are: a file that one names would be the server's.
  assignment.storage_env = secrets.own_secrets
                               ? *secrets.own_secrets
                               : storage::bucket_environment(routes.buckets, caller);
  routes.roots["rclone"] = {find_program("rclone", caller).value_or(folder.path() / "no-rclone")};
  for (auto& [name, value] : assignment.secrets) {
    value = value_of(secrets.own_secrets ? *secrets.own_secrets : caller, name);
  }
  for (const spec::Mount& mount : job.mounts) {
    assignment.mounts.push_back({.from = mount.from, .to = mount.to, .read_only = mount.read_only});
  }
  if (!job.image.empty()) assignment.image = {.name = pinned_image(job)};
  if (job.registry_auth) {
    assignment.image->username = job.registry_auth->username;
    assignment.image->password = value_of(caller, job.registry_auth->password_env);
  }
  return {.common = std::move(assignment), .roots = std::move(routes.roots)};
}

protocol::Assignment for_node(protocol::Assignment common, const spec::Job& job,
                              const RunState& run, int serial) {
  const NodeState& node = run.nodes[serial];
  common.tags = run.lease->tags;
  common.node = node.rank;
  common.attempt = static_cast<int>(run.attempts.size());
  common.fresh = common.fresh && run.attempts.empty();
  common.gpus = node.machine.gpus;
  common.notice = node.machine.notice;
  common.processes_per_node = processes_per_node(job, node.machine);
  if (job.nodes > 1) {
    const bool has_gpus = !node.machine.gpus.empty();
    common.preflight = job.preflight && has_gpus;
    common.requires_fabric = job.require_fabric;
    common.fabric_ports =
        std::max(has_gpus ? run.lease->fabric_ports : 0, job.require_fabric ? 1 : 0);
  }
  for (const targets::Machine& machine : run.lease->machines) {
    common.peers.push_back({.host = machine.name, .address = machine.address});
  }
  return common;
}

int processes_per_node(const spec::Job& job, const targets::Machine& machine) {
  return job.processes_per_node.value_or(std::max(static_cast<int>(machine.gpus.size()), 1));
}

}  // namespace muster::controller
