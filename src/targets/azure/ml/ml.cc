#include "targets/azure/ml/ml.h"

#include <array>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "net/retry.h"
#include "targets/azure/ml/definitions.h"
#include "targets/azure/ml/stint.h"
#include "targets/azure/ml/workspace.h"
#include "targets/azure/permissions.h"
#include "targets/azure/quota.h"
#include "targets/rented/handover.h"
#include "targets/rented/labels.h"
#include "targets/rented/rented_kind.h"
#include "targets/rented/service_target.h"

namespace muster::targets::azure::ml {
namespace {

using namespace std::chrono_literals;

constexpr apis::Api api = apis::machine_learning;
/// From asking Azure ML to cancel a job until its nodes bill no more.
constexpr Millis stopping_time = 3min + idle_time;
constexpr const char* job_kind = "command job";

Result<> list_belongings(const apis::Session& session, const Workspace& workspace,
                         std::vector<Resource>& all) {
  const Call tagged{api, "GET", workspace.id + "/jobs", "", {{"tag", rented::lease_label}}};
  for (const Document& job : TRY(session.list(tagged))) {
    if (!CommandJob::of(job).is_live()) continue;
    all.push_back(rented::resource_of(job_kind, job["id"].text, true, job["properties"]["tags"]));
  }
  for (const Document& each : TRY(session.list({api, "GET", workspace.id + "/computes"}))) {
    all.push_back(rented::resource_of("compute cluster", each["id"].text, false, each["tags"]));
  }
  return {};
}

class MlTarget final : public rented::ServiceTarget<AzureTarget> {
 public:
  MlTarget(spec::Place place, spec::Block defaults, const Setting& setting)
      : ServiceTarget("Azure ML", std::move(place), std::move(defaults), setting) {}

  Result<> check(const spec::Job& job) const override {
    const Options options = options_of(job);
    TRY(check_machines(job.image.empty() && !options.has("environment") ? "image" : ""));
    if (job.registry_auth) {
      return bad_input("Azure ML takes no `registry_auth`",
                       "push the image to the workspace's registry, or connect yours to it");
    }
    if (!job.image.empty() && options.has("environment")) {
      return bad_input("an `environment` has an image already", "leave out one of the two");
    }
    if (options.has("compute") && options.has("subnet")) {
      return bad_input("a `compute` has its subnet already", "leave out `subnet`");
    }
    if (job.keep > 0ms) {
      return bad_input("Azure ML does not `keep` machines",
                       "name a `compute` with a long idle time, or use `azure-vm`");
    }
    return rented::check_service_files(job, "Azure ML");
  }

  Result<std::vector<Request>> requests(const spec::Job& job) const override {
    const Options options = options_of(job);
    const Lease lease = example_lease(job);
    const Subscription example{.id = options.one("subscription", "<subscription>")};
    const Record record{
        .workspace = example.group(options.one("resource_group", "<group>")) +
                     api.path("workspaces/" + options.one("workspace", "<workspace>")),
        .datastore = options.one("datastore", "<the default>"),
        .cluster = options.one("compute", "muster-<digest>"),
        .longest_run = std::chrono::days(29),
        .tools = "tools/<digest>/"};
    std::vector<Request> requests;
    if (!options.has("compute"))
      requests.push_back(as_request(make_cluster(lease, record, options)));
    requests.push_back(as_request(register_code(record, "", "<where it is uploaded>")));
    if (const auto call = register_environment(record, job, options))
      requests.push_back(as_request(*call));
    requests.push_back(
        as_request(make_job(lease, record, {.job = job}, options, "<secret>", wall_time())));
    return requests;
  }

  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    if (lease.record.empty()) return look_around(lease, launch.job).map_error(as_refusal);
    return TRY(stint_of(lease)).advance(launch, options_of(launch.job), env_);
  }

  Result<Progress> release(const Lease& lease) const override {
    if (lease.record.empty()) return Progress{.lease = lease, .billing_began = 0ms};
    return TRY(stint_of(lease)).release();
  }

  Result<std::optional<Error>> ending_of(const Lease& lease,
                                         const Machine& machine) const override {
    const Stint stint = TRY(stint_of(lease));
    const auto postbox = TRY(decode_json<rented::Postbox>(machine.folder));
    const rented::JobStanding standing = TRY(standing_of(stint.subscription, wallet_, postbox));
    // A journal that is whole tells better, and is only out of reach for now.
    const bool is_whole =
        TRY(stint.bucket().has(postbox.prefix + protocol::end_file(postbox.node)));
    return is_whole ? std::nullopt : standing.ending;
  }

 private:
  /// Only the workspace's region is of use, and only the machines of a cluster that the job names.
  Result<> settle(spec::Job& job, const Subscription& subscription) const override {
    const Options options = options_of(job);
    const Workspace workspace = TRY(find_workspace(subscription, options));
    TRY(resolve_datastores(subscription, workspace, job));
    std::optional<Cluster> cluster;
    if (options.has("compute")) {
      cluster = TRY(find_cluster(subscription, workspace, options.one("compute")));
    } else if (const Datastore store =
                   TRY(find_datastore(subscription, workspace, options.one("datastore")));
               !store.has_credentials) {
      return fail(
          fmt::format("the datastore {} has no key, and Muster's own cluster no identity",
                      store.name),
          "name an `azureml.compute` whose identity is a Storage Blob Data Contributor there");
    }

    Error why{
        .what = fmt::format("the workspace {} is in {}", name_in(workspace.id), workspace.region),
        .hint =
            fmt::format("write `where: azureml/{}`, with machines that it has", workspace.region)};
    std::vector<spec::Place> places = job.where;
    std::erase_if(places, [&](const spec::Place& place) {
      if (place.target != kind.name || !place.rental) return false;
      if (to_lower(place.path.front()) != workspace.region) return true;
      const Result<> suits = cluster ? cluster->suits(*place.rental, job.nodes) : Result<>();
      if (!suits) why = suits.error();
      return !suits;
    });
    if (std::ranges::count(places, kind.name, &spec::Place::target) == 0) {
      return fail(places.empty() ? Remedy::fix_input : Remedy::ask_user, why.what, why.hint);
    }
    job.where = std::move(places);
    return {};
  }

  /// The first step of acquiring, which makes nothing.
  Result<Progress> look_around(const Lease& lease, const spec::Job& job) const {
    const Options options = options_of(job);
    Stint stint{TRY(subscription_for(job)), wallet_, lease};
    const Subscription& here = stint.subscription;
    const Workspace workspace = TRY(find_workspace(here, options));
    if (workspace.region != region_name()) return fail("the workspace is in " + workspace.region);
    const bool owns_cluster = !options.has("compute");
    TRY(owns_cluster ? check_quota(here, workspace, lease)
                     : TRY(find_cluster(here, workspace, options.one("compute")))
                           .suits(*place_.rental, job.nodes));
    const Datastore store = TRY(find_datastore(here, workspace, options.one("datastore")));
    stint.record = {.account = {here.id, store.uri},
                    .workspace = workspace.id,
                    .datastore = store.name,
                    .cluster = options.one("compute", own_cluster_name(lease)),
                    .owns_cluster = owns_cluster,
                    .wait = rented::wait_in(options),
                    .longest_run = TRY(wallet_.stock(*here.session, store.uri, job))};
    TRY(stint.bucket().check_writable(prefix_of(lease)));
    TRY(remember(here));
    reprice(stint.lease, here, job);
    return stint.unbilled("sending the job's files to " + store.name);
  }

  Result<std::shared_ptr<const rented::JobMailbox>> open_mailbox(
      const rented::Postbox& postbox) const override {
    const Subscription here{.session = TRY(session())};  // The job's id is whole.
    return std::make_shared<rented::JobMailbox>(
        std::make_unique<Container>(here.session, wallet_, postbox.bucket), postbox,
        rented::JobMailbox::Service{
            .ask = [here, wallet = wallet_, postbox] { return standing_of(here, wallet, postbox); },
            .stop = [here, postbox] { return cancel(here, postbox.job); }});
  }

  Lease blank_lease(const spec::Job& /*job*/) const override {
    return {.release_time = stopping_time, .self_governing = true, .leaves_journals = true};
  }

  double extra_usd_per_hour(const spec::Job& /*job*/) const override {
    return facts().number("azureml.disk_gb") * facts().number("disk_usd_gb_month") /
           rented::hours_per_month;
  }

  bool has_own_registry(const Options& /*options*/) const override { return true; }

  Result<std::string> open_bucket(const Subscription& subscription,
                                  const Options& options) const override {
    const Workspace workspace = TRY(find_workspace(subscription, options));
    return TRY(find_datastore(subscription, workspace, options.one("datastore"))).uri;
  }

  /// Another team's workspace may be listed, and yet be closed.
  Result<Inventory> belongings(const Subscription& subscription) const override {
    Inventory all;
    for (const Workspace& workspace : TRY(list_workspaces(subscription))) {
      if (!region_name().empty() && workspace.region != region_name()) continue;
      Result<> listed = list_belongings(*subscription.session, workspace, all.resources);
      if (listed) continue;
      listed.error().what.insert(0, fmt::format("in the workspace {}, ", name_in(workspace.id)));
      all.problems.push_back(listed.error());
    }
    return all;
  }

  Result<> remove_from(const Subscription& subscription, const Resource& resource) const override {
    const auto is_gone = [&]() -> Result<bool> {
      if (resource.kind != job_kind) return remove_cluster(subscription, resource.id);
      const std::optional<CommandJob> job = TRY(find_job(subscription, resource.id));
      if (job && job->can_be_cancelled()) TRY(cancel(subscription, resource.id));
      return !job || !job->is_live();
    };
    if (resource.kind != job_kind) {
      // A cluster could be deleted under a job, and its own expiry is never raised.
      const std::string workspace = resource.id.substr(0, resource.id.rfind("/computes/"));
      const auto job =
          TRY(find_job(subscription, workspace + "/jobs/" + net::percent_encoded(resource.lease)));
      if (job && job->is_live()) return fail("a job still uses it");
    }
    return net::poll_until_done(
        subscription.session->world(), 4 * stopping_time,
        [&]() -> Result<std::string> { return TRY(is_gone()) ? "" : "Azure ML to end it"; });
  }

  std::vector<Finding> examine_in(const Subscription& subscription) const override {
    const Result<Workspace> workspace = find_workspace(subscription, options_of({}));
    if (!workspace)
      return {finding_on("workspace", Unexpected(workspace.error()), Health::warning)};
    const std::string& region = workspace->region;
    const auto quota = Quotas::read(subscription, api, region).map([&](const Quotas& all) {
      return all.describe(region, spot_quota);
    });
    const Finding found{.detail = fmt::format("{}, in {}", name_in(workspace->id), region)};
    return {finding_on("workspace", found, Health::warning),
            finding_on("permissions", examine_permissions(subscription, workspace->id, place_),
                       Health::warning),
            finding_on("quota", quota, Health::warning)};
  }

  Result<Stint> stint_of(const Lease& lease) const {
    Record record = TRY(decode_json<Record>(lease.record));
    return Stint{TRY(subscription(record.account.subscription)), wallet_, lease, std::move(record)};
  }
};

Result<std::string> read_environment(const spec::Field& field) {
  std::string name = TRY(read_name(field, "", "-_.:", "my-environment:3"));
  if (name.starts_with("azureml:"))
    name.erase(0, name.find(':') + 1);  // As Azure ML's own files have it.
  if (std::ranges::count(name, ':') == 1) return name;
  return field.refuse("an `environment` needs its version", "write one such as my-environment:3");
}

constexpr std::array<Option, 9> options{{
    {"compute", [](const spec::Field& field) { return read_name(field, "", "-", "gpu-cluster"); }},
    {"datastore",
     [](const spec::Field& field) { return read_name(field, "", "-_", "workspaceblobstore"); }},
    {"environment", read_environment},
    {"experiment",
     [](const spec::Field& field) { return read_name(field, "", "-_", "llm-finetune"); }},
    {"resource_group",
     [](const spec::Field& field) { return read_name(field, "", "-_.()", "ml-rg"); }},
    {"subnet", read_subnet},
    {"subscription", read_subscription},
    {"wait", rented::read_wait},
    {"workspace",
     [](const spec::Field& field) { return read_name(field, "", "-_", "ml-workspace"); }},
}};

}  // namespace

constinit const Kind kind = rented::rented_kind<MlTarget, kind, facts>("azureml", "azure", options);

}  // namespace muster::targets::azure::ml
