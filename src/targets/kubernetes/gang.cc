#include "targets/kubernetes/gang.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "base/utc.h"
#include "targets/hosts/at_once.h"
#include "targets/hosts/host.h"
#include "targets/kubernetes/manifests.h"
#include "targets/kubernetes/nodes.h"
#include "targets/kubernetes/pods.h"
#include "targets/kubernetes/pull_login.h"
#include "targets/rented/labels.h"
#include "targets/rented/rented_target.h"

namespace muster::targets::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr const char* entry_text =
#include "pod.sh.inc"
    ;

/// The size shows a copy that broke off. Takes the agent's path and its size.
constexpr const char* install_line =
    R"([ -x "$0" ] && exec cat >/dev/null; cat >"$0.new" && [ $(wc -c <"$0.new") -eq "$1" ] && chmod 755 "$0.new" && mv "$0.new" "$0")";

Result<> install_agent(const Kubectl& kubectl, const std::string& pod) {
  const fs::path agent = TRY(hosts::own_agent());
  const Fd file = TRY(open_file(agent, O_RDONLY));
  std::error_code unknown;
  TRY(kubectl.run({"exec", "--stdin", pod, "--container", container_name, "--", "/bin/sh", "-c",
                   install_line, agent_path, std::to_string(fs::file_size(agent, unknown))},
                  file.get()));
  return {};
}

}  // namespace

Progress Gang::progress(std::string waiting_for, Millis pause) const {
  const Progress made =
      rented::progress_of(lease, encode_json(record), std::move(waiting_for), pause);
  return record.has_billed ? made : rented::free_of_charge(made);
}

Result<std::vector<Document>> Gang::list_pods() const {
  return kubectl.list("pods", {fmt::format("--selector={}={}", rented::lease_label, lease.name)});
}

Result<Progress> Gang::advance(const Launch& launch, const Options& options) {
  if (!record.has_job) {
    if (record.not_before > wall_time())
      return progress("its pods could not all be placed; waiting to start over", 1s);
    TRY(create(launch, options).map_error(rented::as_refusal));
    record.has_job = true;
    return progress("waiting for the Job's pods");
  }
  const Document job = TRY(kubectl.find("job", lease.name).map_error(rented::as_passing));
  if (job.children.empty() || is_leaving(job)) {
    return bad_input(fmt::format("the Job {} was deleted from outside Muster", lease.name),
                     "`muster resume` goes on from its last checkpoint");
  }
  if (rented::are_outdated(record.tags, lease.tags)) TRY(retag(job));
  if (std::ranges::count(lease.machines, "", &Machine::id) == 0) return progress("");
  return fill_vacancies(job, launch.job, options);
}

Result<> Gang::create(const Launch& launch, const Options& options) const {
  const Site& site = record.site;
  const Objects objects{lease.name, rented::labels_of(lease.name, lease.tags), launch.job, site,
                        options};
  const Json entry{{"command",
                    {"/bin/sh", "-c", unexpanded(entry_script(entry_text)), "muster",
                     unexpanded(site.fabric.script())}}};
  Json job = objects.indexed_job(objects.pod(entry, site.queue.empty()));
  // The run counts its own failures. Counted for the whole Job, they would delay every replacement.
  job["spec"]["backoffLimitPerIndex"] = 1'000'000;
  job["spec"]["ttlSecondsAfterFinished"] =
      std::chrono::days(30) / 1s;  // Its pods' logs may hold journals.
  TRY(kubectl.create(job.dump()));

  const Document made = TRY(kubectl.find("job", lease.name));
  const Json owner{{"apiVersion", "batch/v1"},
                   {"kind", "Job"},
                   {"name", lease.name},
                   {"uid", made["metadata"]["uid"].text}};
  std::vector<Json> owned;
  owned.push_back(objects.service());
  if (const auto& image = launch.assignment.image; launch.job.registry_auth && image) {
    const std::string login = pull_login(image->name, image->username, image->password);
    owned.push_back(
        objects.secret("kubernetes.io/dockerconfigjson", {{".dockerconfigjson", login}}));
  }
  for (Json& each : owned) {
    each["metadata"]["ownerReferences"] = Json::array({owner});
    TRY(kubectl.create(each.dump()));
  }
  return {};
}

/// The cluster itself ends the pods at the lease's expiry.
Result<> Gang::retag(const Document& job) {
  Json changes{{"metadata", {{"labels", rented::labels_of(lease.name, lease.tags)}}}};
  if (const std::optional<Instant>& expiry = lease.tags.expires_at) {
    const Instant start = parse_timestamp(job["status"]["startTime"].text).value_or(wall_time());
    changes["spec"]["activeDeadlineSeconds"] = std::max<std::int64_t>((*expiry - start) / 1s, 1);
  }
  TRY(kubectl.patch("job", lease.name, changes.dump()));
  record.tags = lease.tags;
  return {};
}

Result<Progress> Gang::adopt(const Newcomers& pods, const spec::Job& job, const Options& options) {
  for (const Result<>& copied : hosts::ask_at_once(
           pods, [&](const Document* pod) { return install_agent(kubectl, name_of(*pod)); })) {
    if (copied) continue;
    const bool is_image = copied.error().what.find("exit code 127") != std::string::npos;
    return is_image ? fail("the agent cannot be copied into the image",
                           "it needs cat, chmod, mv, sleep and wc")
                    : Unexpected(copied.error());
  }
  record.nodes.resize(lease.machines.size());
  for (const Document* pod : pods) {
    Machine& machine = lease.machines[rank_of(*pod)];
    machine.id = PodName{kubectl.scope(), name_of(*pod)}.id();
    machine.name = record.nodes[rank_of(*pod)] = (*pod)["spec"]["nodeName"].text;
    machine.address = (*pod)["status"]["podIP"].text;
    machine.agent = agent_path;
    machine.folder = node_folder;
  }
  lease.fabric_ports = record.site.fabric.rdma_ports();
  lease.remark = "the Job is " + lease.name;
  if (job.outputs.empty() && record.site.gpus > 0 && !lease.tags.expires_at) {
    lease.remark +=
        "; with neither `outputs` nor a limit, its pods keep their GPUs until Muster has fetched "
        "what they wrote";
  }
  if (!record.site.sees_nodes) {
    lease.remark += "; its pods are not placed by topology, since you may not list nodes";
    return progress("");
  }
  std::vector<NetworkPath> paths(record.nodes.size());
  for (const Document& node : kubectl.list("nodes").value_or(std::vector<Document>())) {
    const auto own = std::ranges::find(record.nodes, name_of(node));
    if (own != record.nodes.end())
      paths[own - record.nodes.begin()] = path_of(node, options.all("topology"));
  }
  if (!paths.front().empty())
    lease.remark += "; its nodes lie in " + printable(draw_placement(paths));
  return progress("");
}

Result<Progress> Gang::make_anew(const std::string& why, Millis pause) {
  TRY(release());
  record.has_job = false;
  record.tags = {};
  record.partial_since.reset();
  record.not_before = wall_time() + pause;
  return progress(why, 1s);
}

Result<Progress> Gang::release() const {
  // The Job owns the rest. Its pods would otherwise have their whole grace.
  TRY(kubectl.run({"delete", "job", lease.name, "--wait=false", "--ignore-not-found"}));
  const bool are_gone = TRY(delete_pods(kubectl, TRY(list_pods())));
  return progress(are_gone ? "" : "waiting for the pods to end", 500ms);
}

}  // namespace muster::targets::kubernetes
