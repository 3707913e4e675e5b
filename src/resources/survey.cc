#include "resources/survey.h"

#include <fmt/core.h>

#include "base/text.h"
#include "targets/hosts/at_once.h"

namespace muster::resources {
namespace {

using targets::hosts::ask_at_once;

template <class T>
Result<T> naming(const Resource& resource, Result<T> result) {
  if (!result) result.error().what.insert(0, resource.key() + ": ");
  return result;
}

Result<Finding> look_at(const Resource& resource, const Scene& scene) {
  const Adapter* adapter = TRY(scene.adapter_for(resource));
  Finding finding{.resource = resource, .price = adapter->price(resource)};
  finding.kind = TRY(kind_of(resource));
  finding.seen = TRY(adapter->look(resource));
  finding.resource.outputs = finding.seen ? finding.seen->outputs : Settings();
  if (!finding.seen) return finding;
  finding.is_ours = scene.owns(finding.seen->owner);
  Resource present = resource;
  for (const auto& [setting, value] : finding.seen->settings) present.settings[setting] = value;
  finding.seen_price = adapter->price(present);
  for (const auto& [setting, value] : resource.settings) present.settings[setting] = value;
  finding.price = adapter->price(present);
  return finding;
}

/// What is to be removed is looked at only from outside, so nothing wrong inside it is in the way.
Resource without_wishes(Resource resource) {
  resource.settings.clear();
  return resource;
}

Result<Case> case_to_apply(Resource resource, const Scene& scene, const RecordMap& records) {
  Case found;
  if (const auto record = records.find(resource.key()); record != records.end())
    found.record = record->second;
  // A change of the caller's default account must not move what stands.
  if (found.record && !found.record->resource.outputs.empty() &&
      found.record->resource.where() == resource.where()) {
    const Resource& applied = found.record->resource;
    resource.scope.insert(applied.scope.begin(), applied.scope.end());
    resource.outputs = applied.outputs;
  }
  TRY(TRY(scene.adapter_for(resource))->settle(resource));
  found.wanted = TRY(look_at(resource, scene));
  if (found.record && !found.record->resource.lies_with(resource))
    found.former = TRY(look_at(without_wishes(found.record->resource), scene));
  return found;
}

Result<Case> case_to_destroy(Resource resource, const Scene& scene, const RecordMap& records) {
  Case found;
  if (const auto record = records.find(resource.key()); record != records.end()) {
    found.record = record->second;
    resource = record->second.resource;
  }
  if (const Kind* kind = TRY(kind_of(resource)); kind->is_only_forgotten) {
    found.former = {.resource = resource, .kind = kind};
    return found;
  }
  const Result<> settled =
      found.record ? Result<>() : TRY(scene.adapter_for(resource))->settle(resource);
  if (!settled && settled.error().remedy == Remedy::fix_input)
    return found;  // It has nowhere to be.
  if (!settled) return Unexpected(settled.error());
  found.former = TRY(look_at(without_wishes(resource), scene));
  // From outside, an endpoint does not show what it runs on.
  if (found.record && !found.former->seen_price.is_known)
    found.former->seen_price = found.record->price;
  return found;
}

/// All of one kind at once, once it is known how what they refer to stands.
Result<std::vector<Case>> gather(const std::vector<Resource>& resources, const Scene& scene,
                                 const RecordMap& records, decltype(case_to_apply) case_of) {
  std::vector<Case> cases;
  std::map<std::string, Resource> known;
  for (auto next = resources.begin(); next != resources.end();) {
    std::vector<Resource> wave{*next++};
    while (next != resources.end() && (next->referents.empty() || next->kind == wave.front().kind))
      wave.push_back(*next++);
    for (Resource& resource : wave) {
      for (Resource& referent : resource.referents) {
        if (known.contains(referent.key())) referent = known[referent.key()];
      }
    }
    for (Result<Case>& each : ask_at_once(wave, [&](const Resource& resource) {
           return naming(resource, case_of(resource, scene, records));
         })) {
      const Case& found = cases.emplace_back(TRY(std::move(each)));
      if (const auto& own = found.wanted ? found.wanted : found.former)
        known[own->resource.key()] = own->resource;
    }
  }
  return cases;
}

Result<std::vector<Step>> with_contents(std::vector<Step> steps, const Scene& scene, bool force) {
  const auto all = ask_at_once(steps, [&](const Step& step) -> Result<std::string> {
    if (!step.doomed) return "";
    return naming(*step.doomed, TRY(scene.adapter_for(*step.doomed))->contents(*step.doomed));
  });
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (step.action == Action::replace && !step.refusal) {
      const Adapter* adapter = TRY(scene.adapter_for(step.resource));
      if (const Result<> able = naming(step.resource, adapter->check_replacement(step.resource));
          !able)
        step.refusal = able.error();
    }
    if (!all[i] && force) continue;
    step.contents = TRY(Result<std::string>(all[i]));
    if (!step.contents.empty() && !force && !step.refusal)
      step.refusal = refusal_to_lose(step.resource, step.contents);
  }
  return steps;
}

}  // namespace

Result<std::vector<Step>> plan_to_apply(const File& file, const Scene& scene,
                                        const RecordMap& records, const Consent& consent) {
  std::vector<Case> cases = TRY(gather(file.resources, scene, records, case_to_apply));
  std::ranges::move(TRY(gather(dropped_from(file, records), scene, records, case_to_destroy)),
                    std::back_inserter(cases));
  return with_contents(plan_steps(cases, records, consent.adoptions), scene, consent.force);
}

Result<std::vector<Step>> plan_to_destroy(std::vector<Resource> doomed, const Scene& scene,
                                          const RecordMap& records, const Consent& consent) {
  std::ranges::sort(doomed, comes_before);
  const auto repeats = std::ranges::unique(doomed, {}, &Resource::key);
  doomed.erase(repeats.begin(), repeats.end());
  std::vector<Case> cases = TRY(gather(doomed, scene, records, case_to_destroy));
  std::erase_if(cases,
                [](const Case& each) { return !each.record && each.former && !each.former->seen; });
  std::ranges::reverse(cases);
  return with_contents(plan_steps(cases, records, {}), scene, consent.force);
}

std::vector<Resource> dropped_from(const File& file, const RecordMap& records) {
  std::vector<Resource> dropped;
  for (const auto& [key, record] : records) {
    if (!file.path.empty() && record.file == file.path &&
        std::ranges::count(file.resources, key, &Resource::key) == 0)
      dropped.push_back(record.resource);
  }
  return dropped;
}

Result<std::vector<Record>> find_by_tags(const std::string& cloud, const std::string& region,
                                         const Scene& scene) {
  std::vector<Resource> candidates;
  for (const Kind& kind : all_kinds()) {
    if (kind.cloud != cloud) continue;
    const Resource pattern{
        .kind = std::string(kind.name), .service = std::string(kind.service), .region = region};
    std::ranges::move(TRY(TRY(scene.adapter_for(pattern))->search(pattern)),
                      std::back_inserter(candidates));
  }
  std::erase_if(candidates, [](const Resource& each) { return !is_name(each.name); });
  std::vector<Record> records;
  for (Result<Finding>& each : ask_at_once(candidates, [&](const Resource& candidate) {
         return naming(candidate, look_at(candidate, scene));
       })) {
    Finding found = TRY(std::move(each));
    if (!found.seen || !found.is_ours) continue;
    found.resource.settings = found.seen->settings;
    records.push_back({.resource = found.resource,
                       .is_made = found.seen->condition == Sighting::Condition::sound,
                       .price = found.seen_price,
                       .since = wall_time()});
  }
  return records;
}

Error refusal_to_lose(const Resource& resource, const std::string& contents) {
  return {.what = fmt::format("{} has {}", resource.key(), contents),
          .hint = "add `--force` to delete it all the same"};
}

}  // namespace muster::resources
