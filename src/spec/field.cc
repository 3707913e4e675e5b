#include "spec/field.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "spec/characters.h"

namespace muster::spec {

Result<std::string> Field::literal() const {
  if (is_list()) return refuse(fmt::format("{} takes a single value here, not a list", name()));
  if (is_map()) {
    return refuse(fmt::format("{} takes a single value here, not a map", name()),
                  "quote a value that holds `: ` or starts with `{`");
  }
  return value_.text();
}

Result<std::string> Field::text() const {
  std::string text = TRY(literal());
  if (trim(text).empty()) return refuse(fmt::format("{} needs a value", name()));
  return text;
}

Result<int> Field::integer(int least, int most) const {
  const std::string typed = TRY(text());
  std::string_view digits = trim(typed);
  if (digits.ends_with(".0")) digits.remove_suffix(2);  // As programs write a whole number.
  const auto number = parse_number<int>(digits);
  if (number && *number >= least && *number <= most) return *number;
  return refuse(fmt::format("{} must be a whole number from {} to {}, not {}", name(), least, most,
                            cite(typed)));
}

Result<bool> Field::boolean() const {
  const std::string typed = TRY(text());
  if (is_listed(to_lower(typed), "true yes on")) return true;
  if (is_listed(to_lower(typed), "false no off")) return false;
  return refuse(fmt::format("{} must be `true` or `false`, not {}", name(), cite(typed)));
}

Result<Millis> Field::duration(std::chrono::seconds least) const {
  const Millis span = TRY(as(parse_duration));
  if (span < least) return refuse(fmt::format("{} must be at least {}s", name(), least.count()));
  if (span > std::chrono::years(10)) return refuse(fmt::format("{} is over ten years", name()));
  return span;
}

bool Field::is_off() const { return is_listed(to_lower(value_.text()), "off false no none never"); }

std::vector<Field> Field::items() const {
  if (value_.is(Node::Kind::null)) return {};
  if (!is_list()) return {*this};
  std::vector<Field> items;
  for (const Node& item : value_.items()) items.emplace_back(key_, item);
  return items;
}

Result<std::vector<Field>> Field::entries() const {
  if (!is_map() && !value_.is(Node::Kind::null)) {
    return refuse(fmt::format("{} must be a map, not {}", name(), is_list() ? "a list" : "text"),
                  "write `KEY: VALUE` on each line, with a space after the colon");
  }
  std::vector<Field> entries;
  for (const auto& [key, value] : value_.entries()) entries.emplace_back(key, value);
  return entries;
}

Result<> Field::check_keys(const Vocabulary& vocabulary, std::string_view section) const {
  for (const Field& entry : TRY(entries())) {
    const Result<> known = vocabulary.check(section, entry.key_.text());
    if (!known) return Unexpected(entry.key_.origin().blame(known.error()));
  }
  return {};
}

std::optional<Field> Field::find(std::string_view key) const {
  const Entry* entry = value_.find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->value.is(Node::Kind::null) && !entry->value.text().empty()) return std::nullopt;
  return Field(entry->key, entry->value);
}

Result<Field> Field::require(std::string_view key) const {
  if (auto field = find(key)) return *std::move(field);
  return refuse(fmt::format("{} needs `{}`", name(), key));
}

Field Field::with_text(std::string_view text) const {
  return {key_, Node::scalar(value_.origin(), std::string(text))};
}

std::string Field::name() const { return key_.text().empty() ? "the file" : cite(key_.text()); }

Unexpected Field::refuse(std::string what, std::string hint) const {
  return (is_blank() ? key_ : value_).origin().refuse(std::move(what), std::move(hint));
}

Unexpected Field::refuse_key(std::string what, std::string hint) const {
  return key_.origin().refuse(std::move(what), std::move(hint));
}

}  // namespace muster::spec
