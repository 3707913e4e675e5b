#include "cli/job_defaults.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace muster::cli {

bool gives(const spec::JobInput& input, const std::string& field) {
  if (std::ranges::count(input.overrides, field, &spec::Override::field) > 0) return true;
  const auto tree = input.tree();
  const spec::Entry* entry = tree ? tree->find(field) : nullptr;
  return entry != nullptr && !entry->value.is(spec::Node::Kind::null);
}

void add_defaults(spec::JobInput& input, std::span<const spec::Override> defaults) {
  const spec::JobInput given = input;
  for (const spec::Override& fallback : defaults) {
    if (!gives(given, fallback.field)) input.overrides.push_back(fallback);
  }
}

std::vector<spec::Override> defaults_from(const api::Run& run, const spec::Job& job) {
  std::vector<spec::Override> defaults{{"--on", "where", run.where},
                                       {"--on", "nodes", std::to_string(job.nodes)}};
  for (const spec::GpuNeed& need : job.gpus) defaults.push_back({"--on", "gpus", to_string(need)});
  if (job.keep > Millis::zero()) {
    defaults.push_back({"--on", "keep", fmt::format("{}ms", job.keep.count())});
  }
  return defaults;
}

void add_debugging(spec::JobInput& input) {
  add_defaults(input, std::array{spec::Override{"--debug", "keep", "30m"}});
  input.overrides.insert(input.overrides.end(), {{"--debug", "recovery.enabled", "false"},
                                                 {"--debug", "recovery.hang_timeout", "off"},
                                                 {"--debug", "limits.restarts", "0"}});
}

}  // namespace muster::cli
