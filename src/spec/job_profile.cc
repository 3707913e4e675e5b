#include "spec/job_profile.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/lists.h"
#include "base/text.h"
#include "spec/characters.h"
#include "spec/job_keys.h"

namespace muster::spec {
namespace {

using namespace std::chrono_literals;
using protocol::Profiler;

constexpr int highest_rank = 1'000'000;

Result<Profiler> parse_tool(const std::string& text) {
  const std::string tool = to_lower(trim(text));
  if (tool == "nsys" || tool == "nsight") return Profiler::nsys;
  if (tool == "torch" || tool == "pytorch") return Profiler::torch;
  return bad_input(fmt::format("unknown profiler {}", cite(text)), "write `nsys` or `torch`");
}

/// Nothing if that is not known yet. PyTorch's profiler goes by RANK, whoever sets it.
std::optional<int> most_ranks(const Job& job, Profiler tool) {
  const int nodes = job.most_nodes.value_or(job.nodes);
  if (!tells_ranks_apart(starter_of(job))) {
    return tool == Profiler::nsys ? std::optional(nodes) : std::nullopt;
  }
  if (job.picks_gpus) return std::nullopt;
  const int gpus = std::ranges::max(job.gpus, {}, &GpuNeed::count).count;
  return nodes * job.processes_per_node.value_or(std::max(gpus, 1));
}

Result<std::vector<int>> read_ranks(const Field& field, std::optional<int> count) {
  std::vector<int> ranks;
  if (to_lower(trim(field.value().text())) == "all") return ranks;
  for (const Field& item : field.items()) {
    const int rank = TRY(item.integer(0, highest_rank));
    if (count && rank >= *count) {
      return item.refuse(fmt::format("the job has no rank {}", rank),
                         fmt::format("Muster starts {}, numbered from 0", counted(*count, "rank")));
    }
    add_once(ranks, rank);
  }
  if (ranks.empty()) return field.refuse("`ranks` is empty", "list some, or write `all`");
  return ranks;
}

Result<std::string> read_trace(const Field& field) {
  std::vector<std::string> apis;
  for (const Field& item : field.items()) {
    const std::string text = to_lower(TRY(item.text()));
    for (const std::string_view api : split(text, ',')) {
      if (is_word(apis.emplace_back(trim(api)), "-")) continue;
      return item.refuse(fmt::format("{} is nothing to trace", cite(api)),
                         "list what `nsys --trace` takes, such as cuda, nvtx and osrt");
    }
  }
  return join(apis, ",");
}

Result<protocol::Profile> read_settings(const Field& map, const Job& job) {
  TRY(map.check_keys(job_vocabulary(), "profile"));
  protocol::Profile profile;
  if (const auto field = map.find("tool")) profile.tool = TRY(field->as(parse_tool));
  if (const auto field = map.find("ranks")) {
    profile.ranks = TRY(read_ranks(*field, most_ranks(job, profile.tool)));
  }
  if (const auto field = map.find("delay")) profile.delay = TRY(field->duration(0s));
  if (const auto field = map.find("duration")) profile.duration = TRY(field->duration(1s));
  if (const auto field = map.find("trace")) {
    if (profile.tool != Profiler::nsys) return field->refuse_key("`trace` is only for `nsys`");
    profile.trace = TRY(read_trace(*field));
  }
  return profile;
}

}  // namespace

Result<> read_profile(const Field& file, Job& job) {
  const auto field = file.find("profile");
  if (!field || field->is_off()) return {};
  if (field->is_map()) {
    job.profile = TRY(read_settings(*field, job));
  } else {
    job.profile = {.tool = field->boolean() ? Profiler::nsys : TRY(field->as(parse_tool))};
  }
  return {};
}

}  // namespace muster::spec
