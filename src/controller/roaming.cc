#include "controller/roaming.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "storage/ferry.h"
#include "storage/local_files.h"
#include "targets/rented/depot.h"

namespace muster::controller {
namespace {

using spec::Job;
using spec::Roaming;

struct Holding {
  std::string_view name;
  std::string Job::* location;
  Roaming Job::* roaming;
  std::string Stores::* store;

  bool is_checkpoints() const { return location == &Job::checkpoints; }
  bool must_cross(const Job& job, const spec::Place& place) const {
    return place.rental && job.*roaming != Roaming::stays && !is_in_cloud_of(place, job.*location);
  }
  bool must_return(const Job& job, const Stores& stores) const {
    return job.*roaming == Roaming::returns && !(stores.*store).empty();
  }
};

constexpr std::array<Holding, 2> holdings{{
    {"checkpoints", &Job::checkpoints, &Job::checkpoints_roaming, &Stores::checkpoints},
    {"outputs", &Job::outputs, &Job::outputs_roaming, &Stores::outputs},
}};

/// Takes one load from where the holding is to `store`. Says what is left, if anything is.
Result<std::string> carry(const Voyage& voyage, const Holding& holding, const std::string& store) {
  const Submission& submission = voyage.submission;
  const auto uri_of = [&](const std::string& roamed) {
    return roamed.empty() ? spec::folder_for_run(submission.job.*holding.location, submission.id)
                          : roamed;
  };
  const auto tools = TRY(storage::PartialFolder::make_in(voyage.scratch));
  const auto access_to = [&](const std::string& roamed) {
    return targets::rented::own_access(uri_of(roamed), voyage.env, tools.path());
  };
  storage::Ferry ferry{.scratch = voyage.scratch};
  ferry.from = TRY(access_to(voyage.run.stores.*holding.store));
  ferry.to = TRY(access_to(store));
  const std::int64_t left =
      TRY(holding.is_checkpoints()
              ? ferry.carry_checkpoint(submission.id, submission.job.checkpoint_policy.keep)
              : ferry.carry_files());
  if (left == 0) return "";
  return fmt::format("copying the {} to {}: {} left", holding.name, ferry.to.location,
                     format_size(left));
}

/// What lies where the user has named may be others', and is not needed for going on.
bool needs_no_copy(const Voyage& voyage, const Holding& holding) {
  if (!(voyage.run.stores.*holding.store).empty()) return false;
  return holding.is_checkpoints() ? voyage.submission.fresh && voyage.run.attempts.empty()
                                  : voyage.submission.job.*holding.roaming == Roaming::returns;
}

/// One serves a whole cloud, or else each region that turns the run away would get a copy.
Result<std::string> haven_at(const targets::Target& target, const Job& job, const RunState& run) {
  for (const std::string& haven : run.havens) {
    if (is_in_cloud_of(run.lease->place, haven)) return haven;
  }
  return target.own_bucket(job);
}

}  // namespace

Job located(Job job, const RunState& run) {
  const Stores stores = run.lease_stores.value_or(run.stores);
  for (const Holding& holding : holdings) {
    if (!(stores.*holding.store).empty()) job.*holding.location = stores.*holding.store;
  }
  return job;
}

Submission located(Submission submission, const RunState& run) {
  submission.job = located(std::move(submission.job), run);
  return submission;
}

bool must_cross(const Job& job, const spec::Place& place) {
  return std::ranges::any_of(holdings,
                             [&](const Holding& each) { return each.must_cross(job, place); });
}

bool must_return(const Job& job, const RunState& run) {
  return !run.stays_abroad && std::ranges::any_of(holdings, [&](const Holding& each) {
    return each.must_return(job, run.stores);
  });
}

Result<event::Passage> Voyage::cross_to(const targets::Target& target) const {
  const spec::Place& place = run.lease->place;
  const Job job = located(submission.job, run);
  event::Passage passage{.stores = run.stores};
  for (const Holding& holding : holdings) {
    if (!holding.must_cross(job, place) || !passage.waiting_for.empty()) continue;
    std::string& store = passage.stores.*holding.store;
    store.clear();
    if (!is_in_cloud_of(place, submission.job.*holding.location)) {
      if (passage.haven.empty()) passage.haven = TRY(haven_at(target, job, run));
      store = fmt::format("{}/runs/{}/{}", passage.haven, submission.id, holding.name);
    }
    if (!needs_no_copy(*this, holding)) passage.waiting_for = TRY(carry(*this, holding, store));
  }
  return passage;
}

Result<event::Passage> Voyage::return_home() const {
  event::Passage passage{.stores = run.stores};
  for (const Holding& holding : holdings) {
    if (!holding.must_return(submission.job, run.stores) || !passage.waiting_for.empty()) continue;
    (passage.stores.*holding.store).clear();
    passage.waiting_for = TRY(carry(*this, holding, ""));
  }
  return passage;
}

}  // namespace muster::controller
