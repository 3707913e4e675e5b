#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "api/run.h"
#include "protocol/output.h"

/// Private to the files that make up `--json`.
namespace muster::cli {

using Json = nlohmann::ordered_json;

inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

/// RFC 3339, in UTC.
Json timestamp(std::optional<Instant> instant);
Json of_run(const api::Run& run);
Json of_error(const Error& error);
Json of_log_line(const protocol::Output& line);

inline Json of_arrangement(const std::optional<spec::Arrangement>& arrangement) {
  if (!arrangement) return nullptr;
  const performance::Layout& layout = arrangement->layout;
  return {{"tp", layout.tp},
          {"pp", layout.pp},
          {"cp", layout.cp},
          {"virtual_stages", layout.virtual_stages},
          {"sequence_parallel", layout.sequence_parallel},
          {"zero_stage", layout.zero_stage},
          {"offload", layout.offload},
          {"activation_checkpointing", name_of(layout.recompute)},
          {"precision", name_of(arrangement->precision)},
          {"micro_batch", layout.micro_batch},
          {"global_batch", arrangement->global_batch}};
}

}  // namespace muster::cli
