#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/home.h"
#include "spec/config.h"
#include "spec/job_file.h"
#include "targets/context.h"
#include "targets/finding.h"

/// The one place that knows which targets there are.
namespace muster::targets {

class Target;

Result<spec::Config> read_config(const Context& context);

/// The clouds' services that the place stands for, of those that this release has.
std::vector<spec::Place> services_at(const spec::Place& place);
/// Whether the planner must choose its machines from the catalog.
inline bool is_rented(const spec::Place& place) { return !services_at(place).empty(); }
/// For a place of a planned job: whether it has a cloud's machines, rented or in a pool.
bool is_in_cloud(const spec::Place& place);

/// Reads the config, and makes no connection.
Result<std::shared_ptr<const Target>> open_target(const spec::Place& place, const Context& context,
                                                  const Home& home);

/// Checks the whole config, and gives what loading a job needs to know about targets.
Result<spec::TargetRules> job_rules(const Context& context, const Home& home);

/// Refuses a job that one of its places cannot run. Loading a job checks this already.
Result<> check_places(const spec::Job& job, const Context& context, const Home& home);

/// Gives a job that may cost money, and has neither a budget nor a time limit, the config's
/// `limits.default_time`.
Result<> apply_default_limits(spec::Job& job, const Context& context, const Home& home);

/// The most that the job can cost an hour at any place in its `where`, if one has a price above 0.
std::optional<double> highest_usd_per_hour(const spec::Job& job, const Context& context,
                                           const Home& home);

/// Blocks. Has each of a planned job's clouds check what the job names; the first that will do
/// gives it a bucket, and pins its image. A cloud that is out of reach is left out of `where` if
/// another is not, and gives a warning.
Result<std::vector<Error>> prepare(spec::Job& job, const Context& context, const Home& home);

/// The user's own places, and those of the clouds that they have used or set up.
Result<std::vector<spec::Place>> known_places(const Context& context);

/// Looks a place over, which may take as long as connecting to its hosts.
std::vector<Finding> examine(const spec::Place& place, const Context& context, const Home& home);

}  // namespace muster::targets
