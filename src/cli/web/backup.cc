#include "cli/web/backup.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/core.h>

#include "api/client.h"
#include "server/team.h"
#include "spec/characters.h"
#include "spec/paths.h"

namespace muster::cli::web {
namespace {

/// The databases are copied in another way, and the rest means nothing to another process.
bool is_left_out(const fs::path& path) {
  const std::string& name = path.native();
  return name.starts_with("muster.db") || name.starts_with("team.db") ||
         name.starts_with("controller.") ||
         spec::is_listed(name, "scratch uploads login.json targets/local");
}

/// Files come and go meanwhile. Those that have been copied stay as they are.
Result<> copy_below(const fs::path& from, const fs::path& to, const fs::path& folder,
                    bool with_runs) {
  TRY(make_folder(to / folder));
  std::error_code error;
  for (fs::directory_iterator entry(from / folder, error), end; entry != end;
       entry.increment(error)) {
    const fs::path path = folder / entry->path().filename();
    if (is_left_out(path) || (path == "runs" && !with_runs)) continue;
    const fs::file_status status = entry->symlink_status(error);
    if (fs::is_directory(status)) TRY(copy_below(from, to, path, with_runs));
    if (!fs::is_regular_file(status)) continue;
    fs::copy_file(from / path, to / path, fs::copy_options::skip_existing, error);
    if (error && error != std::errc::no_such_file_or_directory) {
      return fail(fmt::format("cannot copy {}: {}", (from / path).native(), error.message()));
    }
  }
  if (!error || error == std::errc::no_such_file_or_directory) return {};
  return fail(fmt::format("cannot read {}: {}", (from / folder).native(), error.message()));
}

Result<> fill(const Home& home, const Home& copy) {
  TRY(make_private_folder(copy.state));
  // A journal's copy must not be ahead of the database, or its events would be skipped. Runs that
  // begin meanwhile need their snapshots and keys.
  TRY(copy_below(home.state, copy.state, {}, true));
  TRY(api::Client(home).call(api::CopyStore{copy.database()}));
  TRY(TRY(server::Team::open(home))->copy_to(server::Team::file_in(copy)));
  TRY(copy_below(home.state, copy.state, {}, false));
  if (path_exists(home.config))
    TRY(write_file_atomically(copy.config, TRY(read_file(home.config))));
  const Fd folder = TRY(open_file(copy.state, O_RDONLY));
  if (::syncfs(folder.get()) != 0) return fail_errno("write", copy.state.native());
  return {};
}

}  // namespace

Result<> back_up(const Home& home, const fs::path& folder) {
  std::error_code error;
  const fs::path whole =
      fs::weakly_canonical(fs::absolute(folder, error) / "x", error).parent_path();
  if (path_exists(whole)) return bad_input(whole.native() + " exists", "name a new folder");
  if (spec::is_within(fs::weakly_canonical(home.state, error), whole)) {
    return bad_input("a backup cannot lie in the folder that it is of");
  }
  const fs::path partial = whole.native() + ".partial";
  if (path_exists(partial))
    return bad_input(partial.native() + " exists", "if a backup left it, remove it");
  Result<> made = fill(home, TRY(Home::of({{"MUSTER_HOME", partial}})));
  if (made && ::rename(partial.c_str(), whole.c_str()) != 0)
    made = fail_errno("create", whole.native());
  if (!made) remove_tree(partial);
  return made;
}

}  // namespace muster::cli::web
