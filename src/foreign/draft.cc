#include "foreign/draft.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/path_reader.h"
#include "spec/paths.h"

namespace muster::foreign {
namespace {

using spec::Node;

/// Pointing at a line takes time, and nobody reads more.
constexpr std::size_t most_warnings = 64;

/// As people write a file: what it is, where it runs, and then what it does.
constexpr std::string_view field_order =
    "kind name labels where nodes replicas gpus instance_type cpus memory disk spot image "
    "registry_auth workdir mounts inputs checkpoints outputs ports port health predict env secrets";

std::size_t rank_of(const std::string& key) {
  const std::vector<std::string_view> order = split(field_order, ' ');
  const auto place = static_cast<std::size_t>(std::ranges::find(order, key) - order.begin());
  return place + (key == "setup" ? 1 : 0) + (key == "run" ? 2 : 0);
}

std::string fit_for(Kind kind, std::string_view typed) {
  const bool stays = kind != Kind::job;
  std::string name;
  for (const char c : stays ? to_lower(typed) : std::string(typed)) {
    const bool is_kept = name.empty()
                             ? spec::is_letter(c) || (!stays && is_digit(c))
                             : spec::is_alphanumeric(c) || (!stays && spec::is_one_of(c, "._"));
    if (is_kept) {
      name += c;
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  name.resize(std::min<std::size_t>(name.size(), stays ? 30 : 63));
  if (name.ends_with('-')) name.pop_back();
  return name;
}

}  // namespace

std::string_view name_of(Kind kind) {
  if (kind == Kind::job) return "job";
  return kind == Kind::service ? "service" : "pool";
}

std::optional<Field> stated(const Field& map, std::string_view key) {
  std::optional<Field> field = map.find(key);
  if (!field) return field;
  const Node& value = field->value();
  const bool is_empty =
      trim(value.text()).empty() && value.items().empty() && value.entries().empty();
  return is_empty ? std::nullopt : field;
}

std::vector<Field> items_at(const Field& map, std::string_view key) {
  const auto field = stated(map, key);
  return field ? field->items() : std::vector<Field>();
}

std::string text_at(const Field& map, std::string_view key) {
  const auto field = stated(map, key);
  return field ? std::string(trim(field->value().text())) : "";
}

bool is_same(const Node& one, const Node& other) {
  return one.text() == other.text() && std::ranges::equal(one.items(), other.items(), is_same) &&
         one.entries().size() == other.entries().size() &&
         std::ranges::all_of(one.entries(), [&](const spec::Entry& entry) {
           const spec::Entry* match = other.find(entry.key.text());
           return match != nullptr && is_same(entry.value, match->value);
         });
}

bool holds(std::string_view text, std::string_view phrase) {
  return text.find(phrase) != std::string_view::npos;
}

bool mentions(const Field& field, std::string_view phrase) {
  const auto& file = field.value().origin().file;
  return file && holds(file->text, phrase);
}

Draft::Draft(const spec::JobInput& input, Kind kind, const Field& file)
    : input_(input), kind_(kind), file_(file), root_{.origin = file.value().origin()} {
  if (kind != Kind::hosts) set({"kind"}, std::string(name_of(kind)), file);
  if (kind == Kind::job) set({"workdir"}, "false", file);
}

bool Draft::has_flag_for(std::string_view field) const {
  return std::ranges::count(input_.overrides, field, &spec::Override::field) > 0;
}

Draft::Branch& Draft::branch_at(Path path, const spec::Origin& origin) {
  Branch* branch = &root_;
  for (const std::string_view key : path) {
    const auto found = std::ranges::find(branch->branches, key, &Branch::key);
    branch =
        found != branch->branches.end()
            ? &*found
            : &branch->branches.emplace_back(Branch{.key = std::string(key), .origin = origin});
  }
  return *branch;
}

void Draft::set(Path path, std::string text, const Field& from) {
  graft(path, Node::scalar(from.value().origin(), std::move(text)));
}

void Draft::graft(Path path, const Node& value) { branch_at(path, value.origin()).value = value; }

void Draft::add(Path path, const std::string& text, const Field& from) {
  std::vector<Node>& items = branch_at(path, from.value().origin()).items;
  if (std::ranges::count(items, text, &Node::text) > 0) return;
  items.push_back(Node::scalar(from.value().origin(), text));
}

void Draft::copy(const Field& map, std::string_view key, Path path) {
  if (const auto field = stated(map, key)) graft(path, field->value());
}

const Node* Draft::find(Path path) const {
  const Branch* branch = &root_;
  for (const std::string_view key : path) {
    const auto found = std::ranges::find(branch->branches, key, &Branch::key);
    if (found == branch->branches.end()) return nullptr;
    branch = &*found;
  }
  if (branch->value) return &*branch->value;
  return branch->items.empty() ? nullptr : &branch->items.front();
}

void Draft::set_name(const std::optional<Field>& name) {
  if (name || kind_ != Kind::job) set({"name"}, fit_name(name), name.value_or(file_));
}

std::string Draft::fit_name(const std::optional<Field>& name) {
  const fs::path path = spec::job_file_path(input_).value_or("");
  // Files of one name in many folders are the rule, and must not take each other's place.
  const std::string typed =
      name ? name->value().text()
           : fmt::format("{}-{}", path.parent_path().filename().native(), path.stem().native());
  std::string fit = fit_for(kind_, typed);
  if (fit.empty()) fit = name_of(kind_);

  if (name && fit != trim(typed) && !has_flag_for("name"))
    warn(*name, fmt::format("here its name is {}", cite(fit)));
  return fit;
}

void Draft::set_workdir(const std::string& path, std::string_view own_ignore_file,
                        const Field& from) {
  // A folder that is called `false` would read as none.
  set({"workdir"}, to_lower(path) == "false" ? "./" + path : path, from);
  const auto file = spec::job_file_path(input_);
  const auto folder = spec::read_own_path(
      from.with_text(path), file ? file->parent_path() : input_.caller_folder, input_.caller_env);
  if (folder && kind_ != Kind::job && path.starts_with('~')) set({"workdir"}, *folder, from);
  if (!folder || !spec::is_within(input_.fence, *folder)) return;
  if (path_exists(fs::path(*folder) / own_ignore_file) &&
      !path_exists(fs::path(*folder) / ".musterignore")) {
    warn(from,
         fmt::format("`{}` is not read, so the files that it lists are sent", own_ignore_file),
         "copy it to `.musterignore`");
  }
}

Result<> Draft::choose_among(std::string_view field, std::span<const Alternative> alternatives) {
  if (has_flag_for(field) || alternatives.empty()) return {};
  const bool is_hopeless =
      std::ranges::none_of(alternatives, [](const auto& each) { return each.value.has_value(); });
  for (const auto& [value, from] : alternatives) {
    if (value) {
      add({field}, *value, from);
    } else if (is_hopeless) {
      const std::string& hint = value.error().hint;
      return from.refuse(value.error().what, fmt::format("{}{}`--{}` takes the place of this", hint,
                                                         hint.empty() ? "" : "; ", field));
    } else {
      warn(from, value.error().what + ", so only the others are tried");
    }
  }
  return {};
}

Result<> Draft::account_for(const Field& map, std::string_view read_keys,
                            std::initializer_list<Gap> gaps) {
  for (const Field& entry : TRY(map.entries())) {
    const std::string& key = entry.key().text();
    if (spec::is_listed(key, read_keys)) continue;
    const auto* gap = std::ranges::find_if(
        gaps, [&](const Gap& each) { return spec::is_listed(key, each.keys); });
    if (gap == gaps.end()) {
      std::vector<std::string> known;
      for (const std::string_view each : split(read_keys, ' ')) known.emplace_back(each);
      return entry.refuse_key(fmt::format("unknown key {}", cite(key)), spec::suggest(key, known));
    }
    if (!stated(map, key) || entry.boolean() == false) continue;
    if (gap->effect == Gap::fatal) {
      return entry.refuse_key(
          fmt::format("{} has no equivalent, and this would not be the same {} without it",
                      cite(key), name_of(kind_)),
          std::string(gap->hint));
    }
    warn(Field(entry.key(), entry.key()),
         fmt::format("{} has no equivalent, and is left out", cite(key)), std::string(gap->hint));
  }
  return {};
}

Result<> Draft::account_for_price_cap(const std::optional<Field>& cap) {
  if (!cap) return {};
  if (kind_ != Kind::job || !has_flag_for("limits.budget")) {
    return cap->refuse_key(
        fmt::format("{} has no equivalent, and without it this could cost more", cap->name()),
        kind_ == Kind::job ? "cap the whole run with `--budget USD`, or remove it"
                           : "remove it; `apply` shows the price, and asks first");
  }
  warn(*cap, fmt::format("`--budget` takes the place of {}", cap->name()));
  return {};
}

bool Draft::wants(const std::string& warning) const {
  return warnings_.size() <= most_warnings &&
         std::ranges::count(warnings_, warning, &Error::what) == 0;
}

void Draft::warn(const Field& field, std::string what, std::string hint) {
  if (wants(what)) warn(field.refuse(std::move(what), std::move(hint)).value());
}

void Draft::warn(Error warning) {
  if (!wants(warning.what)) return;
  if (warnings_.size() == most_warnings)
    warning = {.what = "there are more warnings, which are not shown"};
  warnings_.push_back(std::move(warning));
}

Node Draft::Branch::node() const {
  if (value) return *value;
  if (!items.empty()) return Node::list(origin, items);
  std::vector<spec::Entry> entries;
  entries.reserve(branches.size());
  for (const Branch& branch : branches)
    entries.push_back({Node::scalar(branch.origin, branch.key), branch.node()});
  return Node::map(origin, std::move(entries));
}

Node Draft::tree() const {
  Branch root = root_;
  std::ranges::stable_sort(root.branches, {}, [](const Branch& each) { return rank_of(each.key); });
  return root.node();
}

}  // namespace muster::foreign
