#include "storage/rclone_program.h"

#include <sys/stat.h>

#include <fmt/core.h>

#include "base/text.h"
#include "storage/local_files.h"

namespace muster::storage {
namespace {

constexpr RcloneVersion oldest_supported{1, 60};

/// Empty if it does not run. Starting rclone takes a tenth of a second, so the answer is kept in
/// `tools` for as long as the file stays the same.
std::string ask_version(const fs::path& path, const fs::path& tools) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return "";
  const fs::path note = tools / fmt::format("version-{}-{}-{}.{}", file.st_ino, file.st_size,
                                            file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  if (auto known = read_file(note); known && !tools.empty()) return std::move(*known);
  const auto ran = capture({.argv = {path, "version"}, .env = {{"RCLONE_CONFIG", "/dev/null"}}},
                           std::chrono::minutes(1));
  if (!ran || !ran->status.ok()) return "";
  if (!tools.empty() && make_folder(tools)) std::ignore = write_file_atomically(note, ran->out);
  return ran->out;
}

/// Empty if it does not run here, or is too old.
std::optional<RcloneProgram> try_program(const fs::path& path, const fs::path& tools) {
  const std::string said = ask_version(path, tools);
  constexpr std::string_view start = "rclone v";
  if (!said.starts_with(start)) return std::nullopt;
  const std::vector<std::string_view> parts =
      split(std::string_view(said).substr(start.size()), '.');
  RcloneProgram program{.path = path};
  if (parts.size() < 2) return std::nullopt;
  std::from_chars(parts[0].begin(), parts[0].end(), program.version.major);
  std::from_chars(parts[1].begin(), parts[1].end(), program.version.minor);
  return program.version >= oldest_supported ? std::optional(program) : std::nullopt;
}

Result<> fetch_program(const fs::path& to, Context& context) {
  const auto source = TRY(link_remote("rclone", context));
  const std::vector<File> files = TRY(source->files({}));
  if (files.size() != 1) return fail("the controller's machine has none");
  const PartialFolder scratch = TRY(PartialFolder::make_in(to.parent_path()));
  TRY(source->download(paths_of(files), scratch.path()));
  const fs::path copy = scratch.path() / files.front().path;
  ::chmod(copy.c_str(), S_IRWXU);
  return rename_file(copy, to);
}

}  // namespace

Result<RcloneProgram> find_rclone(const Access& access, const Environment& own, Context& context) {
  if (const auto installed = find_program("rclone", own)) {
    if (auto program = try_program(*installed, access.tools)) return std::move(*program);
  }
  const std::string lack = fmt::format("{} needs rclone {}.{} or later", access.location,
                                       oldest_supported.major, oldest_supported.minor);
  if (access.tools.empty()) return fail(lack, "install it");

  const fs::path kept = fs::path(access.tools) / "rclone";
  if (auto program = try_program(kept, access.tools)) return std::move(*program);
  context.progress.begin("copying rclone to the node");
  const Result<> fetched = fetch_program(kept, context);
  if (!fetched) {
    return fail(fetched.error().remedy,
                fmt::format("{}, which this node lacks: {}", lack, fetched.error().what),
                "install it on the node, or on the machine that runs `muster`");
  }
  if (auto program = try_program(kept, access.tools)) return std::move(*program);
  return fail(lack + ", and the controller's copy is older or does not run on this node",
              "install it on the node");
}

}  // namespace muster::storage
