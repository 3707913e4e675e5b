#include "resources/execution.h"

#include <future>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "net/retry.h"
#include "resources/survey.h"
#include "spec/characters.h"

namespace muster::resources {
namespace {

using Condition = Sighting::Condition;

/// For a provider's reads to show its own writes.
constexpr Millis consistency_patience = std::chrono::minutes(2);

/// One resource, while its step is taken. Each write follows a fresh look, since the plan may be as
/// old as the user's answer to it.
class Task {
 public:
  Task(const Execution& execution, net::World& clock, Resource resource, const Adapter& adapter,
       const Record* record)
      : execution_(execution),
        clock_(clock),
        adapter_(adapter),
        former_(record),
        record_(record != nullptr ? *record : Record{.since = wall_time()}) {
    record_.resource = std::move(resource);
  }

  Result<> remove() {
    execution_.tell("deleting " + resource().key());
    const std::optional<Sighting> seen = TRY(look_when_settled());
    if (seen && !execution_.scene.owns(seen->owner)) return fail("it is no longer ours, and stays");
    if (seen && !execution_.force) {
      if (const std::string contents = TRY(adapter_.contents(resource())); !contents.empty())
        return Unexpected(refusal_to_lose(resource(), contents));
    }
    record_.is_made = false;
    TRY(execution_.records.write(record_));
    if (seen) TRY(adapter_.remove(resource()));
    adapter_.disconnect(resource());
    TRY(execution_.records.erase(resource()));
    tell_of_end("deleted");
    return {};
  }

  Result<Resource> make(const Step& step) {
    record_.file = execution_.file;
    record_.price = step.after;
    if (step.action != Action::keep) TRY(change(step.action == Action::adopt));
    record_.is_made = true;
    TRY(execution_.records.write(record_));
    TRY(adapter_.connect(resource()));
    return resource();
  }

 private:
  const Resource& resource() const { return record_.resource; }

  Result<> change(bool may_adopt) {
    const Kind& kind = *TRY(kind_of(resource()));
    std::optional<Sighting> seen = TRY(look_when_settled());
    const auto lacks = [&]() -> Result<std::string> {
      if (!seen || !execution_.scene.owns(seen->owner)) return "it to be listed as ours";
      if (seen->condition == Condition::broken) return fail("it has failed: " + seen->trouble);
      const std::vector<Difference> left = differences_between(*seen, resource(), kind);
      if (left.empty()) return "";
      return fmt::format("its {} to be {}", left.front().setting, printable(left.front().to));
    };
    if (seen && ((!may_adopt && !execution_.scene.owns(seen->owner)) ||
                 std::ranges::any_of(differences_between(*seen, resource(), kind),
                                     &Difference::is_fixed))) {
      return fail("it has changed since it was looked at", "apply the file again");
    }
    const bool is_new = !seen;
    execution_.tell((is_new ? "creating " : "updating ") + resource().key());
    if (!TRY(lacks()).empty()) {
      if (is_new) {
        record_.is_made = false;
        record_.since = wall_time();
      }
      TRY(execution_.records.write(record_));
      const Result<> made = adapter_.make(resource(), seen);
      if (!made && !kind.summary.empty()) std::ignore = record_rollback(std::string(kind.summary));
      TRY(Result<>(made));
      TRY(net::poll_until_done(clock_, consistency_patience, [&]() -> Result<std::string> {
        seen = TRY(look_when_settled());
        return lacks();
      }));
    }
    if (seen) record_.resource.outputs = seen->outputs;
    tell_of_end(is_new ? "created" : "updated");
    return {};
  }

  /// One that failed may have been put back as it was, which its summary then shows.
  Result<> record_rollback(const std::string& summary) const {
    const bool had_one = former_ != nullptr && former_->resource.lies_with(resource());
    const std::optional<Sighting> seen =
        TRY(adapter_.look(had_one ? former_->resource : resource()));
    if (!seen) {
      adapter_.disconnect(resource());
      return execution_.records.erase(resource());
    }
    const bool is_as_before =
        had_one && value_of(seen->settings, summary) == former_->resource.setting(summary);
    return is_as_before ? execution_.records.write(*former_) : Result<>();
  }

  Result<std::optional<Sighting>> look_when_settled() const {
    std::optional<Sighting> seen;
    TRY(net::poll_until_done(clock_, patience, [&]() -> Result<std::string> {
      seen = TRY(adapter_.look(resource()));
      return seen && seen->condition == Condition::changing ? "a change that is under way" : "";
    }));
    return seen;
  }

  void tell_of_end(const char* verb) const {
    execution_.tell(
        fmt::format("{} {} in {}", verb, resource().key(), format_duration(uptime() - start_)));
  }

  const Execution& execution_;
  net::World& clock_;
  const Adapter& adapter_;
  const Record* former_;
  Record record_;
  Millis start_ = uptime();
};

using Pending = std::shared_future<Result<Resource>>;

/// Starts each step's work, in an order in which whatever it waits for has been started.
class Schedule {
 public:
  Schedule(const Execution& execution, net::World& clock, RecordMap records)
      : execution_(execution), clock_(clock), records_(std::move(records)) {}

  /// The deletions that have failed, by key.
  std::map<std::string, Error> remove_all(const std::vector<Step>& steps) const {
    std::vector<Resource> doomed;
    for (const Step& step : steps) {
      if (step.doomed) doomed.push_back(*step.doomed);
    }
    std::ranges::sort(doomed, comes_before);
    std::ranges::reverse(doomed);
    std::map<std::string, Pending> started;
    for (const Resource& resource : doomed) {
      std::map<std::string, Pending> referrers;
      for (const Resource& other : doomed) {
        if (started.contains(other.key()) && may_refer_to(other, resource))
          referrers[other.key()] = started[other.key()];
      }
      started[resource.key()] =
          std::async(std::launch::async, [this, resource, referrers]() -> Result<Resource> {
            TRY(await(referrers));
            TRY(TRY(task_for(resource)).remove());
            return resource;
          });
    }
    std::map<std::string, Error> failures;
    for (const auto& [key, removal] : started) {
      if (!removal.get()) failures.emplace(key, removal.get().error());
    }
    return failures;
  }

  std::map<std::string, Pending> finish_all(const std::vector<Step>& steps,
                                            const std::map<std::string, Error>& failures) const {
    std::map<std::string, Pending> started;
    for (const Step& step : steps) {
      std::map<std::string, Pending> referents;
      for (const Step& other : steps) {
        const std::string key = other.resource.key();
        if (step.makes() && started.contains(key) && step.resource.depends_on(other.resource))
          referents[key] = started[key];
      }
      started[step.resource.key()] =
          std::async(std::launch::async, [this, &step, &failures, referents]() -> Result<Resource> {
            const auto failure = failures.find(step.resource.key());
            if (failure != failures.end()) return Unexpected(failure->second);
            TRY(await(referents));
            return step.makes() ? make(step, referents) : forget(step);
          });
    }
    return started;
  }

 private:
  static Result<> await(const std::map<std::string, Pending>& others) {
    for (const auto& [key, other] : others) {
      if (!other.get()) return fail("it waits for " + key + ", which has failed");
    }
    return {};
  }

  /// One that was found by its tags may refer to more than its record says.
  bool may_refer_to(const Resource& one, const Resource& other) const {
    const auto record = records_.find(one.key());
    const Resource& applied = record == records_.end() ? one : record->second.resource;
    const Result<const Kind*> kind = kind_of(one);
    return one.depends_on(other) || applied.depends_on(other) ||
           (kind && applied.referents.empty() && one.region == other.region &&
            spec::is_listed(other.kind, (*kind)->refers_to));
  }

  Result<Task> task_for(const Resource& resource) const {
    const auto record = records_.find(resource.key());
    const Adapter* adapter = TRY(execution_.scene.adapter_for(resource));
    return Task(execution_, clock_, resource, *adapter,
                record == records_.end() ? nullptr : &record->second);
  }

  Result<Resource> make(const Step& step, const std::map<std::string, Pending>& referents) const {
    Resource resource = step.resource;
    for (Resource& referent : resource.referents) {
      if (referents.contains(referent.key())) referent = *referents.at(referent.key()).get();
    }
    return TRY(task_for(resource)).make(step);
  }

  Result<Resource> forget(const Step& step) const {
    if (step.resource.outputs.empty())  // So it does not exist.
      TRY(execution_.scene.adapter_for(step.resource))->disconnect(step.resource);
    TRY(execution_.records.erase(step.resource));
    return Resource{};
  }

  const Execution& execution_;
  net::World& clock_;
  RecordMap records_;
};

}  // namespace

Result<std::vector<Outcome>> Execution::take(const std::vector<Step>& steps) const {
  const std::unique_ptr<net::World> clock = TRY(net::open_real_world(scene.context().env));
  const Schedule schedule(*this, *clock, TRY(records.all()));
  const std::map<std::string, Error> failures = schedule.remove_all(steps);
  const std::map<std::string, Pending> started = schedule.finish_all(steps, failures);
  std::vector<Outcome> outcomes;
  for (const Step& step : steps) {
    const Result<Resource>& done = started.at(step.resource.key()).get();
    outcomes.push_back(done ? Outcome{done->outputs} : Outcome{.failure = done.error()});
  }
  return outcomes;
}

}  // namespace muster::resources
