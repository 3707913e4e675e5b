#include "targets/gcp/gcp_target.h"

#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/gcp/variables.h"
#include "spec/characters.h"
#include "storage/bucket_uri.h"
#include "storage/buckets.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/permissions.h"
#include "targets/gcp/vertex/packages.h"
#include "targets/rented/accounts.h"
#include "targets/rented/preparing.h"

namespace muster::targets::gcp {
namespace {

/// A node would find this out too, but only once it is paid for. It may see what the user may not.
Result<> check_location(const std::string& location, bool is_input, const Project& project) {
  const auto uri = storage::BucketUri::parse(location);
  if (!uri || uri->service != storage::Service::gcs) return {};
  const Bucket bucket(project, uri->bucket);
  const Result<bool> has_files = bucket.has(uri->key);
  if (!has_files && has_code(has_files.error(), missing_codes)) {
    return rented::no_such_bucket(bucket.uri());
  }
  return is_input && has_files && !*has_files ? rented::empty_input(location) : Result<>();
}

}  // namespace

Result<Project> GcpTarget::project(const std::string& id) const {
  std::unique_lock lock(mutex_);
  if (!session_) session_ = TRY(clouds::gcp::Session::of(env_));
  lock.unlock();
  const std::string chosen = id.empty() ? TRY(session_->project()) : id;
  return Project{session_, chosen};
}

Result<Account> GcpTarget::open_account(const Options& options) const {
  const Project here = TRY(project(options.one("project")));
  Account account{here.id, options.one("bucket", Bucket::own_name(here.id, region_name()))};
  const Bucket bucket(here, account.bucket);
  if (!options.has("bucket")) {
    TRY(bucket.make_in(region_name()));
  } else if (const auto reached = bucket.has(rented::tools_folder); !reached) {
    if (!has_code(reached.error(), missing_codes)) return Unexpected(reached.error());
    return bad_input(fmt::format("the `bucket` {} does not exist", account.bucket));
  }
  return account;
}

Result<> GcpTarget::remember(const Account& account) const {
  TRY(make_folder(folder_ / "projects" / account.project));
  return remember_region();
}

Result<> GcpTarget::pin_image(spec::Job& job, const Project& project) const {
  if (!rented::has_unpinned_image(job)) return {};
  clouds::Login login = rented::login_of(job, env_);
  if (!job.registry_auth && is_in_artifact_registry(job.image)) {
    login = {token_user, TRY(project.session->token()).text};
  }
  return rented::pin_image(job, {.digest = find_digest(project.session->world(),
                                                       clouds::ImageName::parse(job.image), login),
                                 .is_private = job.registry_auth.has_value(),
                                 .may_be_on_machines = options_of(job).has("boot_image")});
}

Result<> GcpTarget::prepare(spec::Job& job) const {
  TRY(rented::require_rclone(env_));
  const Project here = TRY(project(options_of(job).one("project")));
  TRY(here.session->token());
  TRY(pin_image(job, here));
  TRY(check_location(job.checkpoints, false, here));
  TRY(check_location(job.outputs, false, here));
  for (const protocol::Input& input : job.inputs) TRY(check_location(input.from, true, here));

  const std::span<std::string> packages = vertex::packages_of(job);
  if (!rented::lacks_locations(job) && packages.empty()) return {};
  const Account account =
      TRY(open_account(options_of(job)).map_error(rented::as_refusal_unless_bad_input));
  rented::give_default_locations(job, account.uri());
  for (std::string& package : packages) {
    TRY(check_location(package, true, here));
    package = TRY(vertex::upload_package(package, job, Bucket(here, account.bucket), env_));
  }
  return {};
}

Result<std::string> GcpTarget::own_bucket(const spec::Job& job) const {
  return TRY(open_account(options_of(job))).uri();
}

std::optional<Environment> GcpTarget::renewal(const Lease& lease, const Environment& caller) const {
  const Document account = net::parse_json(lease.record).value_or(Document{})["account"];
  if (account.children.empty()) return std::nullopt;
  const auto look_with = [&](const Environment& env) -> Result<bool> {
    const Project there{TRY(clouds::gcp::Session::of(env)), account["project"].text};
    return Bucket(there, account["bucket"].text).has(prefix_of(lease));
  };
  return rented::renewed(env_, caller, clouds::gcp::credential_variables(),
                         [&](const Environment& env) { return look_with(env).has_value(); });
}

spec::Job GcpTarget::with_example_bucket(spec::Job job, Account& account) const {
  const Options options = options_of(job);
  account.project = options.one("project", "<project>");
  account.bucket = options.one("bucket", Bucket::own_name(account.project, region_name()));
  rented::give_default_locations(job, account.uri());
  return job;
}

Result<> GcpTarget::check_purchase(const spec::Job& job, std::string_view image_field) const {
  const Options options = options_of(job);
  const int ways = (job.spot != spec::Spot::never ? 1 : 0) + (is_flex(options) ? 1 : 0) +
                   (options.has("reservation") ? 1 : 0);
  if (ways > 1) {
    return bad_input("`spot`, `flex_start` and `reservation` are different ways to get machines",
                     "keep only one of them");
  }
  if (!place_.rental) return {};
  const spec::Rental& rental = *place_.rental;
  if (is_flex(options) && rental.gpus_fitted == 0) {
    return bad_input("`flex_start` is only for machines with GPUs");
  }
  const auto has_gpu_among = [&](const char* list) {
    return spec::is_listed(rental.gpu_model, facts().text(place_.target + list));
  };
  if (is_flex(options) && has_gpu_among(".flex_lacks")) {
    return bad_input(fmt::format("`flex_start` is not offered there for a {}", rental.gpu_model));
  }
  if (!image_field.empty() && rental.gpus > 0 && has_gpu_among(".image_lacks")) {
    return bad_input(fmt::format("the default image cannot use a {}", rental.gpu_model),
                     fmt::format("name one that can with `{}`", image_field));
  }
  return {};
}

std::string GcpTarget::policy(std::span<const spec::Place> places) const {
  return role_for(places);
}

Inventory GcpTarget::inventory() const {
  const auto usual =
      project(options_of({}).one("project")).map([](const Project& own) { return own.id; });
  return rented::inventory_of_accounts(
      usual, folder_ / "projects",
      [&](const std::string& id) -> Result<Inventory> { return inventory_of(TRY(project(id))); });
}

Result<> GcpTarget::remove(const Resource& resource) const {
  const std::vector<std::string_view> parts = split(resource.id, '/');
  if (parts.size() < 2) return fail(resource.id + " names no project");
  return remove_from(TRY(project(std::string(parts[1]))), resource);
}

std::vector<Finding> GcpTarget::examine() const {
  const Result<Project> here = project(options_of({}).one("project"));
  const auto identity = here.and_then([](const Project& each) { return each.session->identity(); });
  if (!identity) return {finding_on("identity", Unexpected(identity.error()), Health::error)};
  const std::string region = place_.path.empty() ? here->session->home_region() : region_name();
  return {
      finding_on("identity", Finding{.detail = fmt::format("{}; project {}", *identity, here->id)},
                 Health::error),
      finding_on("permissions", examine_permissions(*here, place_), Health::warning),
      finding_on("quota", examine_quota(*here, region), Health::warning)};
}

Result<std::string> read_bucket(const spec::Field& field) {
  return rented::read_bucket(field, "gs", "Cloud Storage");
}

Result<std::string> read_project(const spec::Field& field) {
  std::string id = TRY(read_name(field, "", "-.:", "my-project-1234"));
  if (id == to_lower(id) && spec::is_letter(id.front())) return id;
  return field.refuse(fmt::format("{} is not the id of a project", spec::cite(id)),
                      "`gcloud projects list` shows the id of each, beside its name and number");
}

Result<std::string> read_service_account(const spec::Field& field) {
  constexpr const char* example = "trainer@my-project.iam.gserviceaccount.com";
  std::string address = TRY(read_name(field, "", "-._@", example));
  if (std::ranges::count(address, '@') == 1) return address;
  return field.refuse(
      fmt::format("{} is not the address of a service account", spec::cite(address)),
      fmt::format("write one such as {}", example));
}

Result<std::string> read_path(const spec::Field& field, std::string_view example) {
  std::string path = TRY(read_name(field, "", "-.:/", example));
  // The console and gcloud show a resource as a URL.
  if (const std::size_t at = path.find("/projects/"); at != std::string::npos)
    path.erase(0, at + 1);
  const bool is_name = spec::is_word(path, "-");
  if (is_name || (path.starts_with("projects/") && path.find("..") == std::string::npos))
    return path;
  return field.refuse(fmt::format("{} is not valid for {}", spec::cite(path), field.name()),
                      fmt::format("write one such as {}", example));
}

bool is_in_artifact_registry(std::string_view image) {
  const std::string registry = clouds::ImageName::parse(image).registry;
  return registry.ends_with("-docker.pkg.dev") || ("." + registry).ends_with(".gcr.io");
}

void withhold_credentials(protocol::Assignment& assignment, const Account& account,
                          const Environment& caller) {
  assignment.storage_env.merge(storage::bucket_environment({account.uri()}, caller));
  clouds::gcp::drop_credentials(assignment.storage_env);
}

Result<> admit_nodes(const Project& project, const Account& account, spec::Job job,
                     const std::string& service_account) {
  if (service_account.empty()) return {};
  std::vector<std::string> locations{account.uri(), job.checkpoints, job.outputs};
  std::ranges::copy(vertex::packages_of(job), std::back_inserter(locations));
  std::set<std::string> buckets;
  for (const std::string& location : locations) {
    if (!location.starts_with("gs://" + Bucket::own_name(project.id, ""))) continue;
    buckets.insert(TRY(storage::BucketUri::parse(location)).bucket);
  }
  for (const std::string& bucket : buckets) {
    const Result<> admitted = Bucket(project, bucket).admit(service_account);
    if (!admitted && !has_code(admitted.error(), clouds::gcp::forbidden_codes)) return admitted;
  }
  return {};
}

Result<> excuse(const Result<>& removal, Millis tried, Lease& lease) {
  if (removal || has_code(removal.error(), missing_codes)) return {};
  const Error& why = removal.error();
  return rented::excuse(why, has_code(why, clouds::gcp::forbidden_codes), tried, lease);
}

Request as_request(const Call& call) {
  return {fmt::format("{}.{}", call.api.name, call.action), call.body};
}

}  // namespace muster::targets::gcp
