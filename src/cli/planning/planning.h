#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/home.h"
#include "catalog/catalog.h"
#include "planner/plan.h"
#include "targets/context.h"

namespace muster::cli {

/// A plan, with all that it points into: the catalog's offers, the user's own hosts, and what
/// earlier runs measured.
class Planning {
 public:
  struct Sources {
    const targets::Context& context;
    const Home& home;
    const catalog::Catalog* catalog = nullptr;  ///< Needed only for places on clouds.
    bool may_connect = false;                   ///< To the user's hosts, to see what they have.
    bool recalls_runs = true;
    bool is_to_run = false;  ///< Leaves out the offers of services that could not run the job.
  };
  static Result<std::unique_ptr<Planning>> make(spec::Job job, const Sources& sources);

  const spec::Job& job() const { return job_; }
  const planner::Plan& plan() const { return plan_; }
  /// For a job that differs from the planned one in nothing that the plan rests on.
  planner::Request request_for(const spec::Job& job) const {
    return {job, offers_, clouds_, measurements_, constants_};
  }

 private:
  Result<> add_own_offers(const spec::Place& place, const Sources& sources);
  Result<> recall_runs(const Home& home);
  /// Plans again without the offers that cannot run the job. If none is left, says why the best
  /// could not.
  Result<> keep_runnable(const Sources& sources);

  spec::Job job_;
  std::deque<std::string> own_places_;
  std::deque<catalog::MachineType> own_machines_;
  std::vector<std::vector<catalog::Offer>> offers_;
  std::vector<const catalog::Cloud*> clouds_;
  std::vector<planner::Measurement> measurements_;
  performance::Constants constants_;
  planner::Plan plan_;
};

/// A plan ranks all that is listed. This says if `run` would pass over the machine that it ranks
/// first, as for one that is not sold on demand.
std::optional<Error> doubt_about_best(const Planning& planning, const Planning::Sources& sources);

/// Refuses a region, machine type or GPU that a cloud does not have.
Result<> check_in_catalog(const spec::Place& place, const spec::Job& job,
                          const catalog::Catalog& catalog);

catalog::LivePrices live_prices_in(const Home& home);
Result<catalog::Catalog> load_catalog(const targets::Context& context);

}  // namespace muster::cli
