#include "targets/aws/sagemaker/sagemaker.h"

#include <array>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "base/units.h"
#include "clouds/aws/ecr.h"
#include "clouds/aws/errors.h"
#include "net/retry.h"
#include "spec/characters.h"
#include "targets/aws/facts.h"
#include "targets/aws/sagemaker/definition.h"
#include "targets/aws/sagemaker/stint.h"
#include "targets/aws/sagemaker/submitting.h"
#include "targets/aws/sagemaker/training_job.h"
#include "targets/rented/handover.h"
#include "targets/rented/rented_kind.h"
#include "targets/rented/service_target.h"

namespace muster::targets::aws::sagemaker {
namespace {

using namespace std::chrono_literals;

constexpr std::ptrdiff_t most_quotas_shown = 8;
constexpr const char* job_kind = "training job";
constexpr const char* pool_kind = "warm pool";

Result<rented::JobStanding> standing_of(const Region& region, const rented::Postbox& postbox) {
  const std::optional<TrainingJob> job = TRY(describe(region, postbox.job));
  if (!job) return fail("SageMaker does not know the job " + postbox.job);
  return rented::JobStanding{.ending = job->ending(region.session->world().now(), postbox.wait),
                             .waiting_for = job->waiting_since ? job->remark() : "",
                             .has_deputies = job->stage == "Training" || job->stage == "Uploading",
                             .can_be_stopped = job->status == "InProgress"};
}

class SageMakerTarget final : public rented::ServiceTarget<AwsTarget> {
 public:
  SageMakerTarget(spec::Place place, spec::Block defaults, const Setting& setting)
      : ServiceTarget("SageMaker", std::move(place), std::move(defaults), setting) {}

  Result<> check(const spec::Job& job) const override {
    if (!zone_name().empty()) {
      return bad_input("SageMaker chooses the zone itself", "leave it out, or name a `subnet`");
    }
    if (place_.rental &&
        spec::is_listed(place_.rental->instance_type, facts().text("sagemaker.lacks"))) {
      return bad_input("SageMaker has no " + place_.rental->instance_type);
    }
    const auto image = clouds::aws::EcrImage::parse(job.image);
    if (!job.image.empty() && (!image || job.registry_auth)) {
      return bad_input("SageMaker pulls images only from ECR, with the job's role",
                       "push the image there, or leave out `image` for AWS's own with PyTorch");
    }
    if (image && !place_.path.empty() && image->region != region_name()) {
      return bad_input(fmt::format(
          "SageMaker pulls images only within a region, and this one is in {}", image->region));
    }
    if (job.image.empty()) TRY(check_own_images_suit("image"));
    if (job.keep > longest_warm_pool) {
      return bad_input("SageMaker keeps machines for " + format_duration(longest_warm_pool) +
                       " at most");
    }
    if (job.keep > 0ms && (is_spot() || job.spot == spec::Spot::always)) {
      return bad_input("SageMaker does not `keep` spot machines",
                       "leave out `spot`, or else `keep` and `--debug`");
    }
    const Options options = options_of(job);
    if (options.has("subnet") != options.has("security_groups")) {
      return bad_input("SageMaker takes `subnet` and `security_groups` only together");
    }
    return rented::check_service_files(job, "SageMaker");
  }

  Result<std::vector<Request>> requests(const spec::Job& given) const override {
    const Options options = options_of(given);
    const Lease lease = example_lease(given);
    Record record{.job = lease.name, .wait = rented::wait_in(options), .tools = "tools/<digest>"};
    const spec::Job job = with_example_bucket(given, record.account);
    for (const protocol::Input& input : job.inputs) {
      if (input.from.starts_with("s3://")) record.channels.push_back(folder_channel(input));
    }
    std::vector<Call> calls;
    if (!options.has("role")) calls = make_role_calls(lease, record, job, options);
    calls.push_back(create_job(lease, record, job, options, "<secret>", wall_time()));
    std::vector<Request> requests(calls.size());
    std::ranges::transform(calls, requests.begin(), as_request);
    return requests;
  }

  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    const Options options = options_of(launch.job);
    Stint stint = TRY(stint_of(lease));
    if (stint.record.tags.run_id == lease.tags.run_id) return stint.advance(launch, options, env_);
    if (lease.record.empty()) {
      stint.record.account = TRY(open_account(stint.region, options).map_error(as_refusal));
    }
    Progress planned = TRY(stint.plan(launch, options));
    TRY(remember_region());
    return planned;
  }

  Result<Progress> release(const Lease& lease) const override {
    if (lease.record.empty()) return Progress{.lease = lease, .billing_began = 0ms};
    return TRY(stint_of(lease)).release();
  }

  Result<std::optional<Error>> ending_of(const Lease& lease,
                                         const Machine& machine) const override {
    const Stint stint = TRY(stint_of(lease));
    const std::optional<TrainingJob> job = TRY(describe(stint.region, stint.record.job));
    if (!job) return Error{Remedy::retry, "the training job has been deleted"};
    // A journal that is whole tells better, and is only out of reach for now.
    const auto postbox = TRY(decode_json<rented::Postbox>(machine.folder));
    const S3Depot depot(stint.record.account, stint.region);
    if (TRY(depot.has(postbox.prefix + protocol::end_file(postbox.node)))) return std::nullopt;
    return job->ending(wall_time(), stint.record.wait);
  }

 private:
  Result<std::shared_ptr<const rented::JobMailbox>> open_mailbox(
      const rented::Postbox& postbox) const override {
    const Region here = TRY(region());
    const Account account{.bucket = postbox.bucket, .bucket_region = postbox.bucket_region};
    return std::make_shared<rented::JobMailbox>(
        std::make_unique<S3Depot>(account, here), postbox,
        rented::JobMailbox::Service{.ask = [here, postbox] { return standing_of(here, postbox); },
                                    .stop = [here, postbox] { return stop(here, postbox.job); }});
  }

  Lease blank_lease(const spec::Job& /*job*/) const override {
    return {
        .fabric_ports = facts().number("ec2.efa_cards." + place_.rental->instance_type) > 0 ? 1 : 0,
        .release_time = stopping_time,
        .self_governing = true,
        .leaves_journals = true};
  }

  double extra_usd_per_hour(const spec::Job& job) const override {
    return disk_gb_for(job) * facts().number("sagemaker.disk_usd_gb_month") /
           rented::hours_per_month;
  }

  Result<std::vector<Resource>> resources_in(const Region& region) const override {
    std::vector<Resource> resources;
    for (const auto& [what, filter] :
         {std::pair(job_kind, R"("StatusEquals":"InProgress")"),
          std::pair(pool_kind, R"("WarmPoolStatusEquals":"Available")")}) {
      const std::string query =
          fmt::format(R"({{"NameContains":"muster-","MaxResults":100,{}}})", filter);
      for (const net::Document& job : TRY(region.list(
               {.service = clouds::aws::sagemaker, .action = "ListTrainingJobs", .json = query},
               "TrainingJobSummaries"))) {
        if (!job["TrainingJobName"].text.starts_with("muster-")) continue;
        const Call list_tags{
            .service = clouds::aws::sagemaker,
            .action = "ListTags",
            .json = clouds::aws::json_of({{"ResourceArn", job["TrainingJobArn"].text}})};
        resources.push_back(resource_of(what, region, job["TrainingJobName"].text, true,
                                        {.children = TRY(region.list(list_tags, "Tags"))}));
      }
    }
    return resources;
  }

  Result<> remove_from(const Region& region, const Resource& resource) const override {
    const std::string name = id_of(resource);
    return net::poll_until_done(
        region.session->world(), 3 * stopping_time, [&]() -> Result<std::string> {
          const std::optional<TrainingJob> job = TRY(describe(region, name));
          if (!job || (!job->is_live() && job->warm_pool != "Available")) return "";
          if (job->status != "Stopping") {
            TRY(job->is_live() ? stop(region, name) : end_warm_pool(region, name));
          }
          return "SageMaker to end it";
        });
  }

  Result<Finding> examine_quota(const Region& region) const override {
    std::vector<std::string> parts;
    for (const auto& [name, limit] : TRY(training_quotas(region))) {
      if (limit == 0 || !(name.starts_with("ml.g") || name.starts_with("ml.p"))) continue;
      parts.push_back(fmt::format("{} {}{}", limit, name.substr(0, name.find(' ')),
                                  name.find(" spot ") == std::string::npos ? "" : " on spot"));
    }
    std::ranges::reverse(parts);  // The newest and largest then come first.
    if (const std::ptrdiff_t more = std::ssize(parts) - most_quotas_shown; more > 1) {
      parts.resize(most_quotas_shown);
      parts.push_back(fmt::format("and {} more", more));
    }
    if (!parts.empty()) {
      return Finding{.detail = fmt::format("in {}, {}", region.name, join(parts, ", "))};
    }
    return Finding{.health = Health::warning,
                   .detail = fmt::format("in {}, no machine with GPUs", region.name),
                   .hint = std::string(clouds::aws::quota_hint)};
  }

  Result<Stint> stint_of(const Lease& lease) const {
    Record record = lease.record.empty() ? Record{} : TRY(decode_json<Record>(lease.record));
    return Stint{TRY(region_of(record.account)), lease, std::move(record)};
  }
};

constexpr std::array<Option, 6> options{{
    {"bucket", read_bucket},
    {"role",
     [](const spec::Field& field) {
       return read_name(field, "arn:aws:iam::", "+=,.@_-:/",
                        "arn:aws:iam::123456789012:role/training");
     }},
    {"security_groups", read_security_group, true},
    {"subnet", read_subnet, true},
    {"training_plan",
     [](const spec::Field& field) {
       return read_name(field, "arn:aws:sagemaker:", "_-:/",
                        "arn:aws:sagemaker:us-east-1:123456789012:training-plan/june");
     }},
    {"wait", rented::read_wait},
}};

}  // namespace

constinit const Kind kind =
    rented::rented_kind<SageMakerTarget, kind, facts>("sagemaker", "aws", options);

}  // namespace muster::targets::aws::sagemaker
