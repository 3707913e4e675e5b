#pragma once

#include <fmt/core.h>

#include "base/text.h"
#include "cli/json_values.h"
#include "cli/web/call.h"
#include "spec/characters.h"

namespace muster::cli::web {

/// A request's JSON object. A key that is null counts as absent.
class Body {
 public:
  /// `keys` are those that it may have, separated by spaces.
  static Result<Body> of(Call& call, std::string_view keys) {
    constexpr int deepest = 64;
    const std::string text = TRY(call.body(call.site.settings.request_size));
    bool is_too_deep = false;
    const auto keeps = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      return !(is_too_deep |= depth > deepest);
    };
    Body body;
    body.json_ = text.empty() ? Json::object() : Json::parse(text, keeps, false);
    if (is_too_deep || !body.json_.is_object()) return bad_input("the body is not a JSON object");
    for (const auto& [key, value] : body.json_.items()) {
      if (spec::is_listed(key, keys)) continue;
      return bad_input(fmt::format("unknown key `{}`", printable(key)),
                       fmt::format("the keys are: {}", keys));
    }
    return body;
  }

  /// Even if it is null.
  bool mentions(const char* key) const { return json_.contains(key); }
  Json operator[](const char* key) const { return json_.value(key, Json()); }

  /// `what` is for the error: "a list of strings".
  template <class T>
  Result<std::optional<T>> find(const char* key, std::string_view what) const {
    try {
      return (*this)[key].is_null() ? std::nullopt : std::optional((*this)[key].get<T>());
    } catch (const Json::type_error&) {
      return bad_input(fmt::format("`{}` must be {}", key, what));
    }
  }
  Result<std::string> text(const char* key) const {
    return TRY(find<std::string>(key, "a string")).value_or("");
  }
  Result<bool> flag(const char* key) const {
    return TRY(find<bool>(key, "true or false")).value_or(false);
  }
  Result<std::optional<double>> amount(const char* key) const {
    const std::optional<double> number = TRY(find<double>(key, "a number"));
    if (!number || (*number >= 0 && *number <= 1e9)) return number;
    return bad_input(fmt::format("`{}` must be from 0 to 1,000,000,000", key));
  }

 private:
  Json json_ = Json::object();
};

inline Response reply_with(const Json& json, int status = 200) {
  return {.status = status, .body = dump(json, -1)};
}

}  // namespace muster::cli::web
