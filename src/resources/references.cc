#include "resources/references.h"

#include <fmt/core.h>

#include "base/text.h"
#include "resources/machines.h"
#include "resources/records.h"
#include "resources/scene.h"
#include "spec/vocabulary.h"
#include "targets/registry.h"

namespace muster::resources {
namespace {

using spec::Field;
using spec::Override;

struct Reference {
  std::string field;
  std::string kind;
  std::string name;
  std::string path;  ///< Within a bucket.
  spec::Origin origin;
};

bool is_overridden(const spec::JobInput& input, const std::string& field) {
  return std::ranges::any_of(input.overrides, [&](const Override& flag) {
    return flag.field == field || field.starts_with(flag.field + ".to") ||
           (flag.field == "inputs" &&
            (field + ".")
                .starts_with("inputs." + flag.value.substr(0, flag.value.find('=')) + "."));
  });
}

bool has_field(const Field& map, std::string_view path) {
  const std::size_t dot = path.find('.');
  const auto inner = map.find(path.substr(0, dot));
  return inner && (dot == std::string_view::npos || has_field(*inner, path.substr(dot + 1)));
}

Result<> add_if_reference(const std::optional<Field>& value, const std::string& field,
                          const std::string& kind, std::vector<Reference>& references) {
  const auto ref = value && value->is_map() ? value->find("ref") : std::nullopt;
  if (!value || !ref) return {};
  spec::Vocabulary keys{.paths = {kind + ".ref"}};
  if (kind == "bucket") keys.paths.emplace_back("bucket.path");
  TRY(value->check_keys(keys, kind));
  Reference reference{.field = field, .kind = kind, .origin = ref->value().origin()};
  reference.name = TRY(ref->text());
  if (const auto path = value->find("path")) reference.path = TRY(path->text());
  references.push_back(std::move(reference));
  return {};
}

Result<std::vector<Reference>> references_in(const Field& job) {
  std::vector<Reference> references;
  const auto add_location = [&](const std::optional<Field>& value, const std::string& field,
                                const std::string& inner) -> Result<> {
    TRY(add_if_reference(value, field, "bucket", references));
    if (!value || !value->is_map()) return {};
    return add_if_reference(value->find(inner), field + "." + inner, "bucket", references);
  };
  TRY(add_if_reference(job.find("image"), "image", "image", references));
  TRY(add_if_reference(job.find("outputs"), "outputs", "bucket", references));
  TRY(add_location(job.find("checkpoints"), "checkpoints", "to"));
  if (const auto inputs = job.find("inputs"); inputs && inputs->is_map()) {
    for (const Field& input : TRY(inputs->entries()))
      TRY(add_location(input, "inputs." + input.key().text(), "from"));
  }
  for (const Field& block : job.entries().value_or(std::vector<Field>())) {
    const std::string& target = block.key().text();
    if (block.is_map() && targets::is_rented({target}))
      TRY(add_if_reference(block.find("network"), target + ".network", "network", references));
  }
  return references;
}

/// Each as a reference to a pool, though only those of the kind "pool" are. The flags' places, if
/// there are any, replace the file's.
std::vector<Reference> places_in(const Field& job, const spec::JobInput& input) {
  std::vector<Reference> places;
  const auto add = [&](std::string_view typed, const spec::Origin& origin) {
    const std::string text = to_lower(trim(typed));
    const std::size_t slash = std::min(text.find('/'), text.size());
    places.push_back({"where", text.substr(0, slash), text.substr(std::min(slash + 1, text.size())),
                      "", origin});
  };
  for (const Override& flag : input.overrides) {
    if (flag.field != "where") continue;
    for (const std::string_view each : split(flag.value, ',')) add(each, {.flag = flag.flag});
  }
  if (const auto where = job.find("where"); where && places.empty()) {
    for (const Field& each : where->items()) add(each.value().text(), each.value().origin());
  }
  return places;
}

/// Anywhere else, the job would start without it.
Result<> check_machine_image(const Resource& image, const std::vector<Reference>& places) {
  for (const Reference& place : places) {
    if (image.kind != "image" || image.service.empty() || place.kind == image.service) continue;
    return place.origin.refuse(
        fmt::format("{} is a machine image, for {}", image.key(), image.where()),
        place.kind == "pool" ? "give it to the pool as its `image`" : "name that in `where`");
  }
  return {};
}

Result<Resource> resource_for(const Reference& reference, const RecordMap& records) {
  const auto found = records.find(reference.kind + "/" + reference.name);
  if (found != records.end() && found->second.is_made) return found->second.resource;
  if (found != records.end())
    return reference.origin.refuse(found->first + " is not whole", "apply its file again");
  std::vector<std::string> names;
  for (const auto& [key, record] : records) {
    if (record.resource.kind == reference.kind) names.push_back(record.resource.name);
  }
  return reference.origin.refuse(
      fmt::format("no {} called {} has been applied", reference.kind, spec::cite(reference.name)),
      names.empty() ? "declare it in a file, and run `muster apply FILE`"
                    : spec::suggest(reference.name, names));
}

/// Or else the run would wait for ever.
Result<> check_size(const Field& job, const spec::JobInput& input, const Reference& reference,
                    const Resource& pool) {
  std::string nodes = job.find("nodes").value_or(job).value().text();
  for (const Override& flag : input.overrides) {
    if (flag.field == "nodes") nodes = flag.value;
  }
  const auto asked = Bounds::parse(nodes);
  const auto held = Bounds::parse(pool.setting("nodes"));
  if (!asked || !held || asked->most <= held->most) return {};
  return reference.origin.refuse(
      fmt::format("{} has {} at most", pool.key(), counted(held->most, "node")),
      "ask for fewer, or raise its `nodes` and apply its file again");
}

}  // namespace

Result<> resolve_references(spec::JobInput& input, const targets::Context& context,
                            const Home& home) {
  // Loading the job says what is wrong with a file that is no map.
  const auto tree = input.tree();
  if (!tree) return {};
  const Field job(*tree);
  std::vector<Reference> references = TRY(references_in(job));
  std::erase_if(references,
                [&](const Reference& each) { return is_overridden(input, each.field); });
  const std::vector<Reference> places = places_in(job, input);
  std::ranges::copy_if(places, std::back_inserter(references),
                       [](const Reference& place) { return place.kind == "pool"; });
  if (references.empty()) return {};

  const RecordMap records = TRY(Records(home).all());
  const Scene scene(context, home, {});
  for (const Reference& reference : references) {
    const Resource resource = TRY(resource_for(reference, records));
    TRY(check_machine_image(resource, places));
    auto [demands, defaults] = TRY(scene.adapter_for(resource))->for_job(resource, reference.field);
    if (resource.kind == "pool") {
      // One that is a place of its own can stand among others, and then brings no defaults.
      if (places.size() > 1 && demands["where"] == resource.key()) continue;
      if (places.size() > 1)
        return reference.origin.refuse("this pool must be the only place in `where`");
      TRY(check_size(job, input, reference, resource));
      std::erase_if(input.overrides, [](const Override& flag) { return flag.field == "where"; });
    }
    if (!reference.path.empty())
      demands[reference.field] += (reference.path.starts_with('/') ? "" : "/") + reference.path;
    for (const auto& [field, value] : defaults) {
      if (!has_field(job, field) && !is_overridden(input, field)) demands.emplace(field, value);
    }
    for (const auto& [field, value] : demands)
      input.overrides.push_back({resource.key(), field, value});
  }
  return {};
}

}  // namespace muster::resources
