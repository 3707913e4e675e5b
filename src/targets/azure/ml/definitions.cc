#include "targets/azure/ml/definitions.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "clouds/azure/periods.h"
#include "targets/azure/azure_target.h"
#include "targets/rented/handover.h"
#include "targets/rented/labels.h"

namespace muster::targets::azure::ml {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr apis::Api api = apis::machine_learning;

/// Azure ML puts a path in the place of each.
constexpr const char* command_text =
    "sh ${{inputs.start}}/start.sh ${{inputs.start}} ${{inputs.tools}} ${{outputs.report}} "
    "${{outputs.rescued}}";

Call putting(std::string id, const Json& properties) {
  return {api, "PUT", std::move(id), Json{{"properties", properties}}.dump()};
}

std::string image_of(const spec::Job& job) {
  return job.image.empty() ? facts().text("azureml.image") : pinned_image(job);
}

std::string environment_id(const Record& record, const spec::Job& job, const Options& options) {
  const std::string named = options.one("environment", "muster-" + digest_of(image_of(job)) + ":1");
  const std::vector<std::string_view> parts = split(named, ':');
  return fmt::format("{}/environments/{}/versions/{}", record.workspace, parts.front(),
                     parts.back());
}

std::string report_prefix(std::string_view mailbox_prefix) {
  return fmt::format("{}report/", mailbox_prefix);
}

Json folder(const Record& record, const char* kind, const char* mode, const std::string& prefix) {
  return {{kind, "uri_folder"},
          {"uri", fmt::format("azureml://datastores/{}/paths/{}", record.datastore, prefix)},
          {"mode", mode}};
}

}  // namespace

std::string own_cluster_name(const Lease& lease) {
  return "muster-" + digest_of(lease.name).substr(0, 16);
}

std::string job_id(const Lease& lease, const Record& record) {
  return record.workspace + "/jobs/" + lease.name;
}

Call make_cluster(const Lease& lease, const Record& record, const Options& options) {
  const spec::Rental& rental = *lease.place.rental;
  Json own{{"vmSize", rental.instance_type},
           {"vmPriority", rental.spot ? "LowPriority" : "Dedicated"},
           {"osType", "Linux"},
           {"remoteLoginPortPublicAccess", "Disabled"},
           {"scaleSettings",
            {{"minNodeCount", 0},
             {"maxNodeCount", lease.machines.size()},
             {"nodeIdleTimeBeforeScaleDown", apis::period_text(idle_time)}}}};
  if (options.has("subnet")) own["subnet"] = {{"id", options.one("subnet")}};
  const Json body{{"location", to_lower(lease.place.path.front())},
                  {"tags", rented::labels_of(lease.name, lease.tags)},
                  {"properties", {{"computeType", "AmlCompute"}, {"properties", own}}}};
  return {api, "PUT", record.cluster_id(), body.dump()};
}

std::string code_id(const Record& record, const std::string& snapshot) {
  return fmt::format("{}/codes/muster-{}/versions/1", record.workspace, digest_of(snapshot));
}

Call register_code(const Record& record, const std::string& snapshot, const std::string& uri) {
  return putting(code_id(record, snapshot), {{"codeUri", uri}, {"isAnonymous", true}});
}

std::optional<Call> register_environment(const Record& record, const spec::Job& job,
                                         const Options& options) {
  if (options.has("environment")) return std::nullopt;
  return putting(environment_id(record, job, options),
                 {{"image", image_of(job)}, {"osType", "Linux"}});
}

Call make_job(const Lease& lease, const Record& record, const Launch& launch,
              const Options& options, const std::string& mandate_key, Instant now) {
  const auto input = [&](const std::string& prefix) {
    return folder(record, "jobInputType", "Download", prefix);
  };
  const auto output = [&](const std::string& prefix) {
    return folder(record, "jobOutputType", "ReadWriteMount", prefix);
  };
  const Millis left = lease.tags.expires_at.value_or(Instant::max()) - now;
  const Millis timeout = std::min(left, std::max<Millis>(record.longest_run - record.wait, 1h));
  Json job{
      {"jobType", "Command"},
      {"experimentName", options.one("experiment", "muster")},
      {"displayName", fmt::format("{} ({})", launch.job.name, lease.tags.run_id)},
      {"tags", rented::labels_of(lease.name, lease.tags)},
      {"computeId", record.cluster_id()},
      {"codeId", code_id(record, launch.snapshot.filename())},
      {"environmentId", environment_id(record, launch.job, options)},
      {"command", command_text},
      {"environmentVariables", {{protocol::mandate_key_variable, mandate_key}}},
      {"resources",
       {{"instanceCount", lease.machines.size()},
        {"shmSize", facts().text("azureml.shared_memory")}}},
      {"limits",
       {{"jobLimitsType", "Command"},
        {"timeout", apis::period_text(std::max<Millis>(timeout, 1s))}}},
      {"inputs",
       {{"start", input(rented::start_prefix(lease, lease.name))}, {"tools", input(record.tools)}}},
      {"outputs",
       {{"report", output(report_prefix(rented::mailbox_prefix(lease, lease.name)))},
        {"rescued", output("runs/" + lease.tags.run_id + "/rescued/")}}}};
  // It starts one agent on each node, and tells each where the first is.
  if (lease.machines.size() > 1) {
    job["distribution"] = {{"distributionType", "PyTorch"}, {"processCountPerInstance", 1}};
  }
  return putting(job_id(lease, record), job);
}

std::string failure_key(std::string_view mailbox_prefix) {
  return report_prefix(mailbox_prefix) + "failure";
}

protocol::Mandate mandate_for(const Lease& lease, const Record& record, const Launch& launch,
                              const Wallet& wallet) {
  const std::string& bucket = record.account.bucket;
  protocol::Mandate mandate =
      rented::mandate_of(launch, rented::uri_in(bucket, rented::mailbox_prefix(lease, lease.name)));
  wallet.hand_over(bucket, mandate.assignment);
  mandate.assignment.fabric_ports = fabric_ports_of(lease);
  if (mandate.assignment.fabric_ports > 0) {
    mandate.assignment.env.insert(
        {{"NCCL_SOCKET_IFNAME", "eth0"}, {"NCCL_IB_PCI_RELAXED_ORDERING", "1"}});
  }
  // `command.sh` links these to the job's outputs.
  mandate.failure_file = "/tmp/muster/report/failure";
  mandate.rescue_folder = "/tmp/muster/rescued";
  mandate.is_restarted = lease.place.rental->spot;
  return mandate;
}

}  // namespace muster::targets::azure::ml
