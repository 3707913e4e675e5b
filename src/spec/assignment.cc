#include "spec/assignment.h"

#include "protocol/location.h"

namespace muster::spec {

protocol::Assignment assignment_of(const Job& job, const std::string& run_id) {
  const auto destination = [&](const std::string& location) -> protocol::Destination {
    const std::string own = folder_for_run(location, run_id);
    if (protocol::is_in_place(own)) return {.in_place = own};
    return {.store = own};
  };
  protocol::Assignment assignment{
      .run_id = run_id,
      .inputs = job.inputs,
      .checkpoints = destination(job.checkpoints),
      .outputs = destination(job.outputs),
      .checkpoint_policy = job.checkpoint_policy,
      .setup = job.setup,
      .run_text = job.run.text,
      .run_argv = job.run.argv,
      .starter = starter_of(job),
      .env = {job.env.begin(), job.env.end()},
      .recovery = job.recovery,
      .idle_limit = job.limits.idle,
      .profile = job.profile,
  };
  for (protocol::Input& input : assignment.inputs) input.from = folder_for_run(input.from, run_id);
  for (const std::string& name : job.secrets) assignment.secrets[name];
  return assignment;
}

}  // namespace muster::spec
