#include "health/checkup.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "health/nvidia_smi.h"
#include "health/words.h"

namespace muster::health {
namespace {

/// A field of `nvidia-smi --query-gpu` that is a count, or Yes or No. A GPU that lacks the feature
/// gives "[N/A]".
struct Symptom {
  std::string_view field;
  std::string_view meaning;
};

constexpr std::array<Symptom, 4> symptoms{{
    {"remapped_rows.failure", "has bad memory that it can no longer remap"},
    {"remapped_rows.pending", "needs a reset, to remap bad memory"},
    {"retired_pages.pending", "needs a reset, to retire bad memory"},
    {"ecc.errors.uncorrected.volatile.total", "has had memory errors that it could not correct"},
}};

using Fields = std::vector<std::string_view>;

std::map<int, Fields> rows_by_index(std::string_view table) {
  std::map<int, Fields> rows;
  for (const std::string_view line : split(table, '\n')) {
    Fields fields = split(line, ',');
    if (const auto index = parse_number<int>(trim(fields[0]))) rows[*index] = std::move(fields);
  }
  return rows;
}

std::string_view ailment_in(const Fields& row) {
  const bool has_symptoms = row.size() == symptoms.size() + 1;
  for (std::size_t column = 1; column < row.size(); ++column) {
    const std::string value = to_lower(trim(row[column]));
    if (contains(value, "lost") || contains(value, "reset") || contains(value, "unknown error")) {
      return "does not answer its driver";
    }
    const bool is_present = value == "yes" || parse_number<std::int64_t>(value) > 0;
    if (has_symptoms && is_present) return symptoms[column - 1].meaning;
  }
  return {};
}

}  // namespace

std::string check_gpus(const std::vector<int>& indexes, const Environment& env) {
  std::string fields = "index";
  for (const Symptom& symptom : symptoms) fields.append(",").append(symptom.field);
  auto answer = query_gpus(fields, env);
  // An old driver refuses the whole query for one field that it does not know.
  if (answer && rows_by_index(answer->out).empty()) answer = query_gpus(identifying_fields, env);
  if (!answer) return answer.error().what;

  const std::map<int, Fields> rows = rows_by_index(answer->out);
  if (rows.empty()) return "nvidia-smi finds no GPU: " + complaint_in(*answer);
  for (const int index : indexes) {
    const std::string_view ailment =
        rows.contains(index) ? ailment_in(rows.at(index)) : "is missing";
    if (!ailment.empty()) return fmt::format("GPU {} {}", index, ailment);
  }
  return {};
}

int count_fabric_ports(const fs::path& devices) {
  int active = 0;
  std::error_code error;
  for (fs::directory_iterator device(devices, error), end; device != end; device.increment(error)) {
    for (fs::directory_iterator port(device->path() / "ports", error); port != end;
         port.increment(error)) {
      if (contains(read_file(port->path() / "state").value_or(""), "ACTIVE")) ++active;
    }
  }
  return active;
}

bool SocketWatch::read(std::string_view bytes) {
  // The first comes with NCCL_DEBUG=INFO as a communicator starts, and the second for each link.
  constexpr std::array<std::string_view, 2> signs{"Using network Socket", "via NET/Socket"};
  constexpr std::size_t overlap = signs[0].size();
  const std::string seam = tail_ + std::string(bytes.substr(0, overlap));
  const bool is_found = std::ranges::any_of(
      signs, [&](std::string_view sign) { return contains(seam, sign) || contains(bytes, sign); });
  tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), overlap));
  tail_.erase(0, is_found ? tail_.size() : tail_.size() - std::min(tail_.size(), overlap));
  return is_found;
}

}  // namespace muster::health
