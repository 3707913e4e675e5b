#include "spec/vocabulary.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/origin.h"

namespace muster::spec {
namespace {

std::string_view key_of(std::string_view path) { return path.substr(path.rfind('.') + 1); }

std::string_view section_of(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return dot == std::string_view::npos ? "" : path.substr(0, dot);
}

std::string place_of(std::string_view section) {
  return section.empty() ? "at the top level" : fmt::format("under `{}`", section);
}

std::vector<std::string> keys_in(std::span<const std::string> paths, std::string_view section) {
  std::vector<std::string> keys;
  for (const std::string& path : paths) {
    if (section_of(path) == section) keys.emplace_back(key_of(path));
  }
  return keys;
}

std::string hint_for(const Vocabulary& vocabulary, std::string_view section, std::string_view key) {
  if (key.find(':') != std::string_view::npos) return "put a space after the colon";
  for (const std::string& path : vocabulary.paths) {
    if (key_of(path) != key && path != key) continue;
    return fmt::format("`{}` belongs {}", key_of(path), place_of(section_of(path)));
  }
  const auto synonym = vocabulary.synonyms.find(key);
  if (synonym == vocabulary.synonyms.end()) {
    return suggest(key, keys_in(vocabulary.paths, section));
  }
  const std::string_view path = synonym->second;
  if (section_of(path) == section) return fmt::format("did you mean `{}`?", key_of(path));
  return fmt::format("did you mean `{}`, {}?", key_of(path), place_of(section_of(path)));
}

}  // namespace

Result<> Vocabulary::check(std::string_view section, std::string_view key) const {
  if (section.empty() && (key == "$schema" || key.starts_with("x-"))) return {};
  const auto is_it = [&](std::string_view path) {
    return key_of(path) == key && section_of(path) == section;
  };
  if (std::ranges::any_of(paths, is_it)) return {};
  const std::string place = section.empty() ? "" : " " + place_of(section);
  return bad_input(fmt::format("unknown key {}{}", cite(key), place),
                   hint_for(*this, section, key));
}

std::string suggest(std::string_view word, std::span<const std::string> choices) {
  if (const auto nearest = nearest_word(word, choices)) {
    return fmt::format("did you mean `{}`?", *nearest);
  }
  return fmt::format("choose from: {}", join(choices, ", "));
}

}  // namespace muster::spec
