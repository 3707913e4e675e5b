#include "resources/plan.h"

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"

namespace muster::resources {
namespace {

using Condition = Sighting::Condition;

Step removal_of(const Finding& former) {
  Step step{.action = Action::forget, .resource = former.resource};
  if (former.kind->is_only_forgotten) {
    step.note = "what was pushed stays as long as its registry does";
  } else if (!former.seen) {
    step.note = "it does not exist";
  } else if (!former.is_ours) {
    step.note = "it is not ours, and stays";
  } else {
    step.action = Action::remove;
    step.doomed = former.resource;
    step.before = former.seen_price;
  }
  return step;
}

void replace(Step& step, const Resource& doomed, std::string note) {
  step.action = Action::replace;
  step.doomed = doomed;
  step.note = std::move(note);
}

std::optional<Error> refusal_to_adopt(const Step& step, const Sighting& seen, const Kind& kind,
                                      bool is_asked) {
  const std::string key = step.resource.key();
  if (!kind.can_be_retagged && (is_asked || seen.owner.empty())) {
    return Error{.what = key + " exists, is not ours, and cannot be given our tag",
                 .hint = "give yours another name"};
  }
  if (!is_asked && seen.owner.empty()) {
    return Error{.what = key + " exists, and Muster did not make it",
                 .hint = fmt::format("give yours another name, or add `--adopt {}`", key)};
  }
  if (!is_asked) {
    return Error{
        .what = fmt::format("{} belongs to the installation {}", key, printable(seen.owner)),
        .hint =
            fmt::format("if that is yours, run `muster adopt {}`; `--adopt {}` takes this alone",
                        printable(seen.owner), key)};
  }
  const auto fixed = std::ranges::find(step.differences, true, &Difference::is_fixed);
  if (fixed != step.differences.end()) {
    return Error{.what = fmt::format("{} has the {} {}, which cannot be changed", key,
                                     fixed->setting, printable(fixed->from)),
                 .hint = "declare it as it is: what is adopted is never replaced in the same step"};
  }
  if (seen.condition == Condition::broken)
    return Error{.what = key + " has failed: " + seen.trouble};
  return std::nullopt;
}

/// Says what lies behind a change of the kind's summary.
void add_unseen_differences(Step& step, const Sighting& seen, const Resource& applied) {
  Settings all = applied.settings;
  all.insert(step.resource.settings.begin(), step.resource.settings.end());
  for (const auto& [setting, unused] : all) {
    const std::string from = applied.setting(setting);
    const std::string to = step.resource.setting(setting);
    if (from != to && !seen.settings.contains(setting))
      step.differences.push_back({setting, from, to.empty() ? "none" : to});
  }
}

void compare(Step& step, const Finding& wanted, const Sighting& seen, const Record* applied) {
  step.before = wanted.seen_price;
  step.differences = differences_between(seen, wanted.resource, *wanted.kind);
  for (Difference& each : step.differences)
    each.is_drift = applied != nullptr && applied->resource.setting(each.setting) == each.to;
  if (applied != nullptr &&
      std::ranges::count(step.differences, wanted.kind->summary, &Difference::setting) > 0)
    add_unseen_differences(step, seen, applied->resource);
  if (seen.condition == Condition::broken) {
    replace(step, wanted.resource, "it has failed: " + seen.trouble);
  } else if (std::ranges::any_of(step.differences, &Difference::is_fixed)) {
    replace(step, wanted.resource, "");
  } else if (seen.condition == Condition::changing) {
    step.action = Action::update;
    step.note = "a change to it is under way";
  } else {
    step.action = step.differences.empty() ? Action::keep : Action::update;
  }
}

/// Where names are global, a scope that is put right moves nothing.
bool is_same_thing(const Finding& former, const Finding& wanted) {
  const std::string uri = wanted.resource.output("uri");
  return !uri.empty() && uri == former.resource.output("uri") &&
         former.resource.where() == wanted.resource.where();
}

Step step_for(const Case& known, const Finding& wanted, bool may_adopt) {
  Step step{.action = Action::create, .resource = wanted.resource, .after = wanted.price};
  const Record* applied = known.record && known.record->is_made ? &*known.record : nullptr;
  if (wanted.seen) {
    compare(step, wanted, *wanted.seen, applied);
  } else if (applied != nullptr && !known.former) {
    step.note = "it was deleted outside Muster";
  }
  if (wanted.seen && !wanted.is_ours) {
    step.action = Action::adopt;
    step.doomed.reset();
    step.refusal = refusal_to_adopt(step, *wanted.seen, *wanted.kind, may_adopt);
  }
  if (const auto& former = known.former;
      former && removal_of(*former).doomed && !is_same_thing(*former, wanted)) {
    if (step.action == Action::adopt) {
      step.refusal = {.what = fmt::format("{} is in {} now, and another of that name is in its way",
                                          step.resource.key(), former->resource.where()),
                      .hint = "destroy or rename one of the two"};
    }
    replace(step, former->resource, "it moves from " + former->resource.where());
    step.before = former->seen_price;
    for (const auto& [part, value] : former->resource.scope) {
      if (value != step.resource.scoped(part))
        step.differences.push_back({part, value, step.resource.scoped(part), true});
    }
  }
  return step;
}

/// What lies in a resource, or on it, goes with it.
void follow_replacements(Step& step, std::span<const Step> earlier) {
  for (const Step& other : earlier) {
    const std::string key = other.resource.key();
    if (other.action != Action::replace || !other.doomed ||
        !step.resource.depends_on(*other.doomed))
      continue;
    if (step.action == Action::keep || step.action == Action::update)
      replace(step, step.resource, key + " is replaced");
    if (step.action == Action::adopt && !step.refusal)
      step.refusal = {.what = fmt::format("{} would be deleted with {}", step.resource.key(), key)};
  }
}

void protect_dependants(Step& step, const Resource& doomed, const std::vector<Step>& steps,
                        const RecordMap& records) {
  for (const auto& [key, record] : records) {
    const auto own =
        std::ranges::find(steps, key, [](const Step& each) { return each.resource.key(); });
    const bool has_step = own != steps.end();
    if (has_step && own->action != Action::keep && own->action != Action::update) continue;
    if (!(has_step ? own->resource : record.resource).depends_on(doomed)) continue;
    step.refusal = {
        .what = fmt::format("{} cannot be deleted while {} refers to it", doomed.key(), key),
        .hint = fmt::format("run `muster destroy {}` first", key)};
  }
}

/// Deletions come first, and what was set up by hand would be lost before it was copied.
void protect_source(Step& step, const Resource& doomed, const std::vector<Step>& steps) {
  for (const Step& other : steps) {
    if (!other.makes() || other.action == Action::keep ||
        other.resource.setting("from") != doomed.key())
      continue;
    step.refusal = {.what = fmt::format("{} would be deleted before {} is taken from it",
                                        doomed.key(), other.resource.key()),
                    .hint = "take the image first, and change the pool in a later `apply`"};
  }
}

}  // namespace

std::vector<Difference> differences_between(const Sighting& seen, const Resource& wanted,
                                            const Kind& kind) {
  std::vector<Difference> differences;
  for (const auto& [setting, value] : seen.settings) {
    if (wanted.settings.contains(setting) && value != wanted.setting(setting)) {
      const bool is_fixed = kind.changeable.empty() ? spec::is_listed(setting, kind.fixed)
                                                    : !spec::is_listed(setting, kind.changeable);
      differences.push_back({setting, value, wanted.setting(setting), is_fixed});
    }
  }
  return differences;
}

std::vector<Step> plan_steps(const std::vector<Case>& cases, const RecordMap& records,
                             const std::set<std::string>& adoptions) {
  std::vector<Step> steps;
  for (const Case& each : cases) {
    if (each.wanted) {
      Step step = step_for(each, *each.wanted, adoptions.contains(each.wanted->resource.key()));
      follow_replacements(step, steps);
      steps.push_back(std::move(step));
    } else if (each.former) {
      steps.push_back(removal_of(*each.former));
    }
  }
  for (Step& step : steps) {
    if (!step.doomed) continue;
    protect_dependants(step, *step.doomed, steps, records);
    protect_source(step, *step.doomed, steps);
  }
  return steps;
}

}  // namespace muster::resources
