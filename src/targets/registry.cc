#include "targets/registry.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "targets/aws/ec2/ec2.h"
#include "targets/aws/sagemaker/sagemaker.h"
#include "targets/azure/ml/ml.h"
#include "targets/azure/vm/vm.h"
#include "targets/gcp/gce/gce.h"
#include "targets/gcp/vertex/vertex.h"
#include "targets/kubernetes/kubernetes.h"
#include "targets/local/local.h"
#include "targets/pool/pool_target.h"
#include "targets/slurm/slurm.h"
#include "targets/ssh/ssh.h"

namespace muster::targets {
namespace {

/// The first is the default.
const std::array kinds{local::kind,      ssh::kind,         aws::ec2::kind,  aws::sagemaker::kind,
                       gcp::gce::kind,   gcp::vertex::kind, azure::vm::kind, azure::ml::kind,
                       kubernetes::kind, slurm::kind,       pool::kind};

constexpr std::string_view every_cloud = "any";

std::vector<std::string> usable_names() {
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const Kind& kind : kinds) names.emplace_back(kind.name);
  return names;
}

Result<> check_place(const spec::Place& place, const spec::Job& job, const Context& context,
                     const Home& home) {
  // The planner passes over those of a cloud's services that cannot run the job.
  if (is_rented(place) && std::ranges::count(kinds, place.target, &Kind::name) == 0) return {};
  const auto target = TRY(open_target(place, context, home));
  TRY(target->check(job));
  if (!job.ports.empty() && !target->capabilities().ports) {
    return bad_input(fmt::format("{} cannot forward `ports`", to_string(place)));
  }
  if (is_rented(place)) return {};  // The planner takes no machine without a price.
  if (job.limits.budget && !target->usd_per_hour(job)) {
    return bad_input(
        fmt::format("`limits.budget` cannot be enforced on {}, whose price is not known",
                    to_string(place)),
        fmt::format("give it a `usd_per_hour` in {}, or use `limits.time`", context.config.path));
  }
  if (job.spot == spec::Spot::automatic && job.where.size() > 1 && !target->usd_per_hour(job)) {
    return bad_input(
        fmt::format("`spot: auto` weighs prices, and that of {} is not known", to_string(place)),
        fmt::format("give it a `usd_per_hour` in {}", context.config.path));
  }
  return {};
}

}  // namespace

Result<spec::Config> read_config(const Context& context) {
  std::vector<std::string> sections;
  for (const Kind& kind : kinds) {
    if (kind.has_config) sections.emplace_back(kind.name);
  }
  return spec::parse_config(context.config, sections);
}

std::vector<spec::Place> services_at(const spec::Place& place) {
  std::vector<spec::Place> services;
  for (const Kind& kind : kinds) {
    const bool is_meant =
        place.target == kind.name || place.target == kind.cloud || place.target == every_cloud;
    if (is_meant && !kind.cloud.empty()) services.push_back({std::string(kind.name), place.path});
  }
  return services;
}

bool is_in_cloud(const spec::Place& place) {
  return place.rental || place.target == pool::kind.name;
}

Result<std::shared_ptr<const Target>> open_target(const spec::Place& place, const Context& context,
                                                  const Home& home) {
  const auto* kind = std::ranges::find(kinds, place.target, &Kind::name);
  if (kind == kinds.end()) {
    return bad_input(fmt::format("there is no target `{}`", place.target),
                     fmt::format("jobs run on {}", join(usable_names(), ", ")));
  }
  const spec::Config config = TRY(read_config(context));
  return kind->open(place, {.context = context, .config = config, .home = home});
}

Result<std::vector<spec::Place>> known_places(const Context& context) {
  const spec::Config config = TRY(read_config(context));
  const Home home = TRY(Home::of(context.env));
  std::vector<spec::Place> places;
  for (const Kind& kind : kinds) {
    const auto more = TRY(kind.places({.context = context, .config = config, .home = home}));
    places.insert(places.end(), more.begin(), more.end());
  }
  return places;
}

Result<spec::TargetRules> job_rules(const Context& context, const Home& home) {
  spec::TargetRules rules{.names = usable_names(),
                          .default_place = TRY(known_places(context)).front()};
  rules.names.emplace_back(every_cloud);
  for (const Kind& kind : kinds) {
    if (!kind.cloud.empty() && std::ranges::count(rules.names, kind.cloud) == 0) {
      rules.names.emplace_back(kind.cloud);
    }
    if (kind.options.empty()) continue;
    rules.block_readers[std::string(kind.name)] = [&kind](const spec::Field& block) {
      return read_block(block, kind.options);
    };
  }
  rules.check = [context, home](const spec::Place& place, const spec::Job& job) {
    return check_place(place, job, context, home);
  };
  rules.sees_caller_files = [context, home](const spec::Place& place) {
    const auto target = open_target(place, context, home);
    return target && (*target)->capabilities().sees_caller_files;
  };
  return rules;
}

Result<> check_places(const spec::Job& job, const Context& context, const Home& home) {
  for (const spec::Place& place : job.where) TRY(check_place(place, job, context, home));
  return {};
}

Result<> apply_default_limits(spec::Job& job, const Context& context, const Home& home) {
  const spec::Config config = TRY(read_config(context));
  if (!job.limits.budget && !job.limits.time && highest_usd_per_hour(job, context, home)) {
    job.limits.time = config.default_time;
  }
  return {};
}

std::optional<double> highest_usd_per_hour(const spec::Job& job, const Context& context,
                                           const Home& home) {
  double highest = 0;
  for (const spec::Place& place : job.where) {
    if (const auto target = open_target(place, context, home)) {
      highest = std::max(highest, (*target)->most_usd_per_hour(job).value_or(0));
    }
  }
  return highest > 0 ? std::optional(highest) : std::nullopt;
}

std::vector<Finding> examine(const spec::Place& place, const Context& context, const Home& home) {
  const auto target = open_target(place, context, home);
  if (target) return (*target)->examine();
  return {{.subject = to_string(place),
           .health = Health::error,
           .detail = target.error().what,
           .hint = target.error().hint}};
}

}  // namespace muster::targets
