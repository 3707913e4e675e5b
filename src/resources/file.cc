#include "resources/file.h"

#include <fmt/core.h>

#include "base/lists.h"
#include "base/text.h"
#include "spec/characters.h"
#include "spec/vocabulary.h"
#include "spec/yaml.h"

namespace muster::resources {
namespace {

using spec::cite;
using spec::Field;

constexpr std::size_t most_resources = 200;

struct Draft {
  Field fields;
  Resource resource;
};

std::vector<std::string> kind_names() {
  std::vector<std::string> names;
  for (const Kind& kind : all_kinds()) add_once(names, std::string(kind.name));
  return names;
}

Result<std::string> read_kind(const Field& fields) {
  const auto field = fields.find("kind");
  if (field ? field->value().text() == "job" : fields.find("run").has_value()) {
    return fields.refuse("this is a job, which ends", "start it with `muster run`");
  }
  const std::vector<std::string> names = kind_names();
  if (!field) return fields.refuse("`kind` is missing", "it is one of " + join(names, ", "));
  std::string name = to_lower(TRY(field->text()));
  if (std::ranges::count(names, name) > 0) return name;
  return field->refuse("this release has no kind " + cite(name), spec::suggest(name, names));
}

Result<> read_where(const Field& fields, Resource& resource) {
  std::vector<std::string> examples;
  for (const Kind& kind : all_kinds()) {
    if (kind.name != resource.kind) continue;
    if (kind.service.empty() && !fields.find("where")) return {};
    if (!kind.service.empty()) examples.emplace_back(kind.example);
  }
  const std::string hint = "write it like " + join(examples, ", or ");
  const auto field = fields.find("where");
  if (!field) return fields.refuse("`where` is missing", hint);
  const std::string text = to_lower(TRY(field->text()));
  const std::vector<std::string_view> parts = split(text, '/');
  resource.service = parts.front();
  const Result<const Kind*> kind = kind_of(resource);
  if (!kind || resource.service.empty()) {
    return field->refuse(
        fmt::format("this release has no {} at {}", resource.kind, cite(resource.service)), hint);
  }
  if ((*kind)->reads_own_where) {
    if (parts.size() > 1) resource.region = TRY(field->text()).substr(resource.service.size() + 1);
    return {};
  }
  const std::string_view example = (*kind)->example;
  const bool has_zone =
      split(example, '/').size() == 3 || ((*kind)->may_have_zone && parts.size() > 2);
  // Where a zone may be left out, its service has the last word on how it is written.
  const auto lies_in_region = [&] {
    return (*kind)->may_have_zone ? parts[2].starts_with(parts[1])
                                  : is_zone_of(std::string(parts[2]), std::string(parts[1]));
  };
  if (parts.size() != (has_zone ? 3 : 2) || !std::ranges::all_of(parts, is_name) ||
      (has_zone && !lies_in_region())) {
    return field->refuse(has_zone ? "this must name a region, and a zone in it"
                                  : "this must name a region, and no zone",
                         fmt::format("write it like {}", example));
  }
  resource.region = parts[1];
  if (has_zone) resource.zone = parts[2];
  return {};
}

Result<Draft> draft_of(const spec::Node& document) {
  const Field fields(document);
  if (!fields.is_map()) return fields.refuse("a resource is a map, with a `kind` and a `name`");
  Resource resource;
  resource.kind = TRY(read_kind(fields));
  TRY(read_where(fields, resource));

  const Kind* kind = TRY(kind_of(resource));
  spec::Vocabulary vocabulary{.paths = {"kind", "name"}};
  if (!kind->service.empty()) vocabulary.paths.emplace_back("where");
  for (const std::string_view keys : {kind->fields, kind->common_fields}) {
    for (const std::string_view key : split(keys, ' ')) {
      if (!key.empty()) vocabulary.paths.emplace_back(key);
    }
  }
  TRY(fields.check_keys(vocabulary, ""));

  const Field name = TRY(fields.require("name"));
  resource.name = TRY(name.text());
  if (!is_name(resource.name)) {
    return name.refuse(cite(resource.name) + " cannot be a resource's name",
                       "use up to 63 lower-case letters, digits and single inner hyphens, starting "
                       "with a letter");
  }
  return Draft{fields, std::move(resource)};
}

/// `known` are the resources that may be referred to, by key. False if the draft is to be left out.
Result<bool> read_references(Draft& draft, const std::map<std::string, Resource>& known,
                             Purpose purpose) {
  for (const std::string_view kind : split(TRY(kind_of(draft.resource))->refers_to, ' ')) {
    const auto field = draft.fields.find(kind);
    if (!field || !field->is_map()) continue;
    TRY(field->check_keys({.paths = {fmt::format("{}.ref", kind)}}, kind));
    const Field ref = TRY(field->require("ref"));
    const std::string name = TRY(ref.text());
    const auto found = known.find(fmt::format("{}/{}", kind, name));
    if (found != known.end()) {
      draft.resource.referents.push_back(found->second);
      continue;
    }
    if (purpose == Purpose::destroy) return false;
    std::vector<std::string> names;
    for (const auto& [key, each] : known) {
      if (each.kind == kind) names.push_back(each.name);
    }
    return ref.refuse(
        fmt::format("no {} called {} is declared here, or has been applied", kind, cite(name)),
        names.empty() ? "" : spec::suggest(name, names));
  }
  return true;
}

/// A file may take a resource over from another, as when it is renamed, but not move it too.
Result<> check_claim(const Draft& draft, const Record& record, const std::string& file) {
  const Resource& applied = record.resource;
  if (record.file.empty() || record.file == file ||
      (applied.where() == draft.resource.where() &&
       std::ranges::includes(applied.scope, draft.resource.scope)))
    return {};
  return TRY(draft.fields.require("name"))
      .refuse(fmt::format("{} has declared another {}, elsewhere", printable(record.file),
                          applied.key()),
              fmt::format("give this another name, or run `muster destroy {}`", applied.key()));
}

}  // namespace

Result<File> load_file(const spec::Source& source, const Scene& scene, const RecordMap& records,
                       Purpose purpose) {
  return load_documents(TRY(spec::parse_yaml_documents(source, most_resources)), source.path, scene,
                        records, purpose);
}

Result<File> load_documents(std::span<const spec::Node> documents, const std::string& path,
                            const Scene& scene, const RecordMap& records, Purpose purpose) {
  std::vector<Draft> drafts;
  for (const spec::Node& document : documents) {
    Draft draft = TRY(draft_of(document));
    const auto is_namesake = [&](const Draft& each) {
      return each.resource.key() == draft.resource.key();
    };
    if (std::ranges::any_of(drafts, is_namesake))
      return TRY(draft.fields.require("name")).refuse(draft.resource.key() + " is declared twice");
    drafts.push_back(std::move(draft));
  }
  // Or else a file that was cut short would delete all that it had.
  if (drafts.empty()) {
    return bad_input(printable(path) + " declares nothing",
                     "`muster destroy KIND/NAME` removes what it had");
  }
  std::ranges::sort(drafts, comes_before, &Draft::resource);

  std::error_code unknown;
  File file;
  if (fs::is_regular_file(path, unknown)) file.path = fs::canonical(path, unknown);
  const fs::path folder =
      file.path.empty() ? fs::current_path(unknown) : fs::path(file.path).parent_path();
  std::map<std::string, Resource> known;
  for (const auto& [key, record] : records) {
    if (record.file != file.path || file.path.empty()) known.emplace(key, record.resource);
  }
  for (Draft& draft : drafts) {
    Resource& resource = draft.resource;
    if (!TRY(read_references(draft, known, purpose))) continue;
    Declaration declaration{draft.fields, folder};
    const auto record = records.find(resource.key());
    if (record != records.end()) {
      declaration.previous = &record->second.resource;
      declaration.was_declared = !record->second.file.empty();
    }
    TRY(TRY(scene.adapter_for(resource))->read(declaration, resource));
    if (record != records.end()) TRY(check_claim(draft, record->second, file.path));
    known[resource.key()] = resource;
    file.resources.push_back(resource);
  }
  return file;
}

bool declares_resources(const spec::Source& source) {
  const auto documents = spec::parse_yaml_documents(source, most_resources);
  if (!documents || documents->empty()) return false;
  const Field first(documents->front());
  const auto kind = first.find("kind");
  const std::string name = kind ? to_lower(kind->value().text()) : "job";
  // A misspelt kind beside a `run` is taken for a job's, unless only a service has such a field.
  return name != "job" && (!first.find("run") || first.find("weights") || first.find("replicas") ||
                           std::ranges::count(kind_names(), name) > 0);
}

bool is_name(std::string_view text) {
  return text.size() <= 63 && spec::is_word(text, "-") && spec::is_letter(text.front()) &&
         text.back() != '-' && text.find("--") == std::string_view::npos && text == to_lower(text);
}

}  // namespace muster::resources
