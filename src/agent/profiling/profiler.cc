#include "agent/profiling/profiler.h"

#include <sys/stat.h>

#include <algorithm>

#include <fmt/core.h>

namespace muster::agent {
namespace {

constexpr const char* nsys_script =
#include "under_nsys.sh.inc"
    ;
constexpr const char* torch_script =
#include "sitecustomize.py.inc"
    ;

fs::path scripts_in(const NodeFolder& folder) { return folder.own() / "profiler"; }

/// It is run as a program, so that its process has this name. See `health::is_profiler`.
fs::path nsys_wrapper(const NodeFolder& folder) { return scripts_in(folder) / "nsys-window"; }

std::string in_seconds(Millis span) {
  return std::to_string(std::chrono::ceil<std::chrono::seconds>(span).count());
}

}  // namespace

Result<> install_profiler(const Profiling& profiling, const NodeFolder& folder) {
  TRY(make_folder(profiling.folder));
  TRY(make_folder(scripts_in(folder)));
  if (profiling.profile.tool == protocol::Profiler::torch) {
    return write_file_atomically(scripts_in(folder) / "sitecustomize.py", torch_script);
  }
  TRY(write_file_atomically(nsys_wrapper(folder), nsys_script));
  if (::chmod(nsys_wrapper(folder).c_str(), 0755) != 0)
    return fail_errno("make executable", nsys_wrapper(folder).native());
  return {};
}

Command with_profiler(Command command, int rank, const Profiling& profiling,
                      const NodeFolder& folder) {
  const auto& [tool, ranks, delay, duration, trace] = profiling.profile;
  command.env["MUSTER_PROFILE_DIR"] = profiling.folder;
  if (tool == protocol::Profiler::torch) {
    // Each Python decides for itself, since `run` may be a launcher that starts several ranks.
    std::string& window = command.env["MUSTER_PROFILE_WINDOW"];
    window = fmt::format("{} {}", in_seconds(delay), in_seconds(duration));
    for (const int chosen : ranks) window += fmt::format(" {}", chosen);
    std::string& path = command.env["PYTHONPATH"];
    path = scripts_in(folder).native() + (path.empty() ? "" : ":") + path;
  } else if (ranks.empty() || std::ranges::count(ranks, rank) > 0) {
    const std::string report =
        fmt::format("{}/rank-{}-attempt-{}", profiling.folder, rank, profiling.attempt);
    command.argv.insert(command.argv.begin(), {nsys_wrapper(folder), report, in_seconds(delay),
                                               in_seconds(duration), trace});
  }
  return command;
}

}  // namespace muster::agent
