#include "targets/gcp/vertex/vertex.h"

#include <array>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "clouds/images.h"
#include "net/retry.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/labels.h"
#include "targets/gcp/prices.h"
#include "targets/gcp/vertex/definition.h"
#include "targets/gcp/vertex/packages.h"
#include "targets/gcp/vertex/quota.h"
#include "targets/gcp/vertex/stint.h"
#include "targets/hosts/at_once.h"
#include "targets/rented/handover.h"
#include "targets/rented/rented_kind.h"
#include "targets/rented/service_target.h"

namespace muster::targets::gcp::vertex {
namespace {

using namespace std::chrono_literals;

/// From asking Vertex AI to cancel a job until it bills no more.
constexpr Millis stopping_time = 3min;

Result<std::vector<std::string>> all_regions(const Project& project) {
  std::vector<std::string> regions;
  for (const Document& each : TRY(project.session->list({.api = clouds::gcp::aiplatform,
                                                         .action = "locations.list",
                                                         .path = project.path("locations"),
                                                         .region = project.session->home_region()},
                                                        "locations"))) {
    // It also lists "global", "us" and "eu", where no job runs.
    if (const std::string& id = each["locationId"].text; id.find('-') != std::string::npos)
      regions.push_back(id);
  }
  return regions;
}

class VertexTarget final : public rented::ServiceTarget<GcpTarget> {
 public:
  VertexTarget(spec::Place place, spec::Block defaults, const Setting& setting)
      : ServiceTarget("Vertex AI", std::move(place), std::move(defaults), setting) {}

  Result<> check(const spec::Job& job) const override {
    if (!zone_name().empty()) return bad_input("Vertex AI chooses the zone itself", "leave it out");
    if (const auto& rental = place_.rental;
        rental && (spec::is_listed(rental->instance_type, facts().text("vertex.lacks")) ||
                   (rental->gpus_fitted > 0 && accelerator_of(*rental).empty()))) {
      return bad_input("Vertex AI has no " + rental->instance_type);
    }
    const bool is_pullable = job.image.empty() || is_in_artifact_registry(job.image) ||
                             clouds::ImageName::parse(job.image).registry.ends_with("docker.io");
    if (!is_pullable || job.registry_auth) {
      return bad_input(
          "Vertex AI pulls images only from Artifact Registry, and public ones from Docker Hub",
          "push the image to Artifact Registry, and leave out `registry_auth`");
    }
    if (job.keep > 0ms) {
      return bad_input("Vertex AI does not `keep` machines",
                       "leave out `keep` and `--debug`, or use `gce`");
    }
    TRY(check_purchase(job, job.image.empty() ? "image" : ""));
    const auto own = job.blocks.find(place_.target);
    for (const std::string& package : options_of(job).all("package")) {
      if (!is_uploaded(package) && (own == job.blocks.end() || !own->second.contains("package"))) {
        return bad_input("a `package` in the config must be in Cloud Storage",
                         "name one of the work folder in the job file");
      }
      TRY(check_package(package, job));
    }
    return rented::check_service_files(job, "Vertex AI");
  }

  Result<std::vector<Request>> requests(const spec::Job& given) const override {
    const Lease lease = example_lease(given);
    Record record{
        .wait = rented::wait_in(options_of(given)), .name = lease.name, .tools = "tools/<digest>"};
    spec::Job job = with_example_bucket(given, record.account);
    job.where = {place_};
    for (std::string& package : packages_of(job)) {
      if (!is_uploaded(package))
        package = fmt::format("{}/packages/<{}>", record.account.uri(), package);
    }
    return std::vector{
        as_request(create_job(lease, record, job, options_of(job), "<secret>", wall_time()))};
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
    const Project here = TRY(stint_of(lease)).project;
    const auto postbox = TRY(decode_json<rented::Postbox>(machine.folder));
    const rented::JobStanding standing = TRY(standing_of(here, postbox));
    // A journal that is whole tells better, and is only out of reach for now.
    const bool is_whole =
        TRY(Bucket(here, postbox.bucket).has(postbox.prefix + protocol::end_file(postbox.node)));
    return is_whole ? std::nullopt : standing.ending;
  }

 private:
  /// The first step of acquiring, which makes nothing but the bucket.
  Result<Progress> look_around(const Lease& lease, const spec::Job& job) const {
    const Options options = options_of(job);
    Stint stint{TRY(project(options.one("project"))), region_name(), {}, lease};
    // Without this right, it could never be told whether a job is left.
    TRY(list_jobs(stint.project, stint.region,
                  fmt::format("labels.{}={}", lease_label, lease.name)));
    if (!options.has("reservation")) {
      TRY(check_quota(stint.project, stint.region, lease, is_spot() || is_flex(options)));
    }
    stint.record = {.account = TRY(open_account(options)), .wait = rented::wait_in(options)};
    TRY(admit_nodes(stint.project, stint.record.account, job, options.one("service_account")));
    TRY(remember(stint.record.account));

    const spec::Rental& rental = *place_.rental;
    if (rental.most_usd_per_hour > rental.usd_per_hour) {
      if (const auto price = live_price(stint.project, env_, stint.region, rental)) {
        const double fee = facts().number("vertex.fee") * price->on_demand;
        stint.lease.usd_per_hour = (price->as_rented + fee + extra_usd_per_hour(job)) * job.nodes;
      }
    }
    return stint.begin_try();
  }

  Result<std::shared_ptr<const rented::JobMailbox>> open_mailbox(
      const rented::Postbox& postbox) const override {
    // The job's path names its project.
    const Project here = TRY(project("-"));
    return std::make_shared<rented::JobMailbox>(
        std::make_unique<Bucket>(here, postbox.bucket), postbox,
        rented::JobMailbox::Service{.ask = [here, postbox] { return standing_of(here, postbox); },
                                    .stop = [here, postbox] { return cancel(here, postbox.job); }});
  }

  Lease blank_lease(const spec::Job& /*job*/) const override {
    return {.release_time = stopping_time, .self_governing = true, .leaves_journals = true};
  }

  double extra_usd_per_hour(const spec::Job& job) const override {
    return disk_gb_for(job) * facts().number("vertex.disk_usd_gb_month") / rented::hours_per_month;
  }

  Inventory inventory_of(const Project& project) const override {
    const auto regions = place_.path.empty() ? all_regions(project) : std::vector{region_name()};
    if (!regions) return {.problems = {regions.error()}};
    Inventory inventory;
    for (const auto& jobs : hosts::ask_at_once(*regions, [&](const std::string& region) {
           return list_jobs(project, region, fmt::format("labels.{}:*", lease_label));
         })) {
      if (!jobs) inventory.problems.push_back(jobs.error());
      for (const CustomJob& job : jobs.value_or(std::vector<CustomJob>())) {
        if (job.is_live())
          inventory.resources.push_back(resource_of("custom job", job.path, true, job.description));
      }
    }
    return inventory;
  }

  Result<> remove_from(const Project& project, const Resource& resource) const override {
    return net::poll_until_done(
        project.session->world(), 3 * stopping_time, [&]() -> Result<std::string> {
          const std::optional<CustomJob> job = TRY(find_job(project, resource.id));
          if (job && job->can_be_cancelled()) TRY(cancel(project, resource.id));
          return job && job->is_live() ? "Vertex AI to end it" : "";
        });
  }

  Result<Finding> examine_quota(const Project& project, const std::string& region) const override {
    return describe_gpu_quotas(project, region);
  }

  Result<Stint> stint_of(const Lease& lease) const {
    Record record = TRY(decode_json<Record>(lease.record));
    return Stint{TRY(project(record.account.project)), region_name(),
                 folder_ / "leases" / lease.name, lease, std::move(record)};
  }
};

constexpr std::array<Option, 8> options{{
    {"bucket", read_bucket},
    {"flex_start", rented::read_switch},
    {"network",
     [](const spec::Field& field) {
       return read_name(field, "projects/", "-/", "projects/123456789012/global/networks/training");
     }},
    {"package", read_package, true},
    {"project", read_project},
    {"reservation",
     [](const spec::Field& field) {
       return read_name(field, "projects/", "-.:/",
                        "projects/PROJECT/zones/ZONE/reservations/NAME");
     }},
    {"service_account", read_service_account},
    {"wait", rented::read_wait},
}};

}  // namespace

constinit const Kind kind =
    rented::rented_kind<VertexTarget, kind, facts>("vertex", "gcp", options);

}  // namespace muster::targets::gcp::vertex
