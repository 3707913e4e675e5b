#include "cli/retrieval.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/core.h>

#include "archive/tar.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "cli/text/diagnostic.h"
#include "cli/text/run_text.h"
#include "protocol/location.h"
#include "storage/local_files.h"

namespace muster::cli {
namespace {

Unexpected no_outputs(const api::Run& run, std::optional<int> node) {
  return bad_input(fmt::format("run {} has no outputs{}{}", title_of(run),
                               node ? fmt::format(" on node {}", *node) : "",
                               api::is_final(run.state) ? "" : " yet"),
                   api::is_final(run.state)
                       ? "outputs are the files that a job writes in $MUSTER_OUTPUT_DIR"
                       : "`muster wait` returns when it has ended, and what it wrote in "
                         "$MUSTER_OUTPUT_DIR is stored");
}

bool holds_anything(const fs::path& folder) {
  std::error_code ignored;
  return path_exists(folder) && !fs::is_empty(folder, ignored);
}

Result<Fetched> get_from_nodes(const api::Run& run, std::vector<api::OutputSource> sources,
                               std::optional<int> node, const fs::path& folder) {
  const std::size_t passed_over = std::erase_if(sources, [&](const api::OutputSource& source) {
    return node ? source.node != node : source.presumed_shared;
  });
  Fetched fetched = TRY(fetch_from_nodes(sources, folder));
  if (sources.empty() || !holds_anything(folder)) return no_outputs(run, node);
  const bool spans_hosts = !run.nodes.empty() && run.nodes.front().host != run.nodes.back().host;
  if (!node && passed_over > 0 && spans_hosts) {
    say(format_hint(
        "`outputs` is taken to be shared, so one node was read; `--node N` reads another",
        stderr_palette()));
  }
  return fetched;
}

/// As `fetch_stored`, but it follows no link that a node has put in `folder`.
Result<Fetched> fetch_over(const std::string& location, const fs::path& folder,
                           const Environment& env) {
  const auto scratch = TRY(storage::PartialFolder::make_in(folder));
  Fetched fetched = TRY(fetch_stored(location, scratch.path() / "files", env));
  if (!path_exists(scratch.path() / "files")) return fetched;
  const Fd packed = TRY(open_file(scratch.path() / "packed", O_RDWR | O_CREAT));
  TRY(archive::pack_folder(scratch.path() / "files", packed.get()));
  ::lseek(packed.get(), 0, SEEK_SET);
  TRY(archive::unpack(packed.get(), folder));
  return fetched;
}

Result<Fetched> get_outputs(api::Client& client, const Home& home, const api::Run& run,
                            std::optional<int> node, const fs::path& folder) {
  const api::FindOutputs request{.id = run.id, .context = TRY(targets::current_context(home))};
  api::OutputSources found = TRY(client.call(request));
  if (found.stored_at.empty()) return get_from_nodes(run, std::move(found.sources), node, folder);
  if (node) {
    return bad_input(fmt::format("all nodes' outputs lie together in {}", found.stored_at),
                     "leave out `--node`");
  }
  // Nodes that were replaced, or could not reach the store, have files that it lacks.
  const bool is_mixed = !found.sources.empty();
  if (is_mixed) TRY(get_from_nodes(run, std::move(found.sources), node, folder));
  Fetched fetched =
      TRY((is_mixed ? fetch_over : fetch_stored)(found.stored_at, folder, request.context.env));
  if (!holds_anything(folder)) return no_outputs(run, node);
  return fetched;
}

Result<Fetched> get_checkpoint(const api::Run& run, const fs::path& folder) {
  if (protocol::is_in_place(run.checkpoints)) {
    return bad_input(
        fmt::format("the checkpoints of run {} are used in place, so Muster has no copy",
                    title_of(run)),
        fmt::format("they lie in {} on {}", run.checkpoints,
                    run.nodes.empty() ? run.where : run.nodes.front().host));
  }
  if (!run.checkpoints.empty()) {
    Fetched fetched = TRY(fetch_checkpoint(run.checkpoints, folder, current_environment()));
    if (fetched.checkpoint) return fetched;
  }
  return bad_input(fmt::format("run {} has no checkpoint{}", title_of(run),
                               api::is_final(run.state) ? "" : " yet"),
                   "checkpoints are made of the files that a job writes in $MUSTER_CHECKPOINT_DIR");
}

}  // namespace

Result<Fetched> retrieve(api::Client& client, const api::Run& run, Wanted wanted,
                         const fs::path& folder) {
  if (wanted.checkpoint) return get_checkpoint(run, folder);
  return get_outputs(client, TRY(Home::of(current_environment())), run, wanted.node, folder);
}

}  // namespace muster::cli
