#include "foreign/foreign.h"

#include <algorithm>

#include <fmt/core.h>

#include "foreign/format.h"
#include "foreign/narrowing.h"
#include "spec/overrides.h"
#include "spec/yaml.h"

namespace muster::foreign {
namespace {

constexpr std::size_t most_documents = 200;
constexpr std::size_t most_values = 1000;

struct Recognised {
  Format format;
  std::vector<spec::Node> documents;

  Field file() const { return Field(documents.front()); }
};

/// With this the readers need no bounds of their own.
Result<> check_size(const spec::Node& node, std::size_t& room) {
  if (room-- == 0)
    return node.origin().refuse(fmt::format("the file has more than {} values", most_values));
  for (const spec::Node& item : node.items()) TRY(check_size(item, room));
  for (const spec::Entry& entry : node.entries()) TRY(check_size(entry.value, room));
  return {};
}

/// A pipeline starts with a document that only names it. With one task, it is that task.
std::vector<spec::Node> without_title(std::vector<spec::Node> documents) {
  const spec::Node& first = documents.front();
  const spec::Entry* name = first.entries().size() == 1 ? first.find("name") : nullptr;
  if (name == nullptr || documents.size() != 2 || !documents.back().is(spec::Node::Kind::map))
    return documents;
  std::vector<spec::Entry> entries{*name};
  std::ranges::copy_if(documents.back().entries(), std::back_inserter(entries),
                       [](const spec::Entry& each) { return each.key.text() != "name"; });
  return {spec::Node::map(documents.back().origin(), std::move(entries))};
}

std::optional<Recognised> recognise(const spec::Source& source) {
  const auto documents = spec::parse_yaml_documents(source, most_documents);
  if (!documents) return std::nullopt;
  const auto has_kind = [](const spec::Node& document) { return document.find("kind") != nullptr; };
  if (std::ranges::any_of(*documents, has_kind)) return std::nullopt;
  for (const Format& format :
       {dstack_format(), training_job_format(), command_job_format(), skypilot_format()}) {
    const auto is_its = [&](const spec::Node& each) { return format.recognises(Field(each)); };
    if (std::ranges::any_of(*documents, is_its))
      return Recognised{format, without_title(*documents)};
  }
  return std::nullopt;
}

}  // namespace

Result<std::optional<Translation>> translate(const spec::JobInput& input, Wanted wanted) {
  const auto found = input.file ? recognise(*input.file) : std::nullopt;
  if (!found) return std::nullopt;
  if (found->documents.size() > 1) {
    return found->documents[1].origin().refuse(
        "this file holds several tasks, and a run is one",
        "put each in a file of its own; `muster run a.yaml && muster run b.yaml` makes a pipeline");
  }
  const Field file = found->file();
  std::size_t room = most_values;
  TRY(check_size(file.value(), room));
  Kind kind = found->format.kind_of(file);
  if (kind == Kind::hosts && wanted != Wanted::whatever_it_declares) {
    return file.refuse(
        "this file lists SSH hosts, which are kept in the config file",
        "`muster apply` adds them there, for `--where ssh/NAME`; to drop them, edit that file");
  }
  if (wanted == Wanted::resource && kind == Kind::job)
    return file.refuse("this file is a job, and declares nothing that stays",
                       "`muster run` takes it");
  if (wanted == Wanted::job && kind != Kind::job) {
    if (kind != Kind::service || !found->format.runs_its_services) {
      return file.refuse(fmt::format("this file declares a {}, and is no job", name_of(kind)),
                         "`muster diff` and `muster apply` take it");
    }
    kind = Kind::job;
  }

  Draft draft(input, kind, file);
  TRY(found->format.read(file, draft));
  Translation translation{.tree = draft.tree(), .warnings = draft.warnings()};
  if (kind == Kind::service || kind == Kind::pool) {
    const spec::Node with_flags = TRY(spec::apply_overrides(translation.tree, input));
    translation.tree = TRY(narrow(with_flags, kind, translation.warnings));
  }
  std::ranges::stable_sort(translation.warnings, {}, [](const Error& each) {
    return each.location ? each.location->line : 0;
  });
  return translation;
}

bool declares_hosts(const spec::Source& source) {
  const auto found = recognise(source);
  return found && found->format.kind_of(found->file()) == Kind::hosts;
}

bool declares_resources(const spec::Source& source) {
  const auto found = recognise(source);
  return found && found->format.kind_of(found->file()) != Kind::job;
}

}  // namespace muster::foreign
