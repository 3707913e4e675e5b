#include "storage/checkpoint_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "archive/tree.h"
#include "storage/vault.h"

namespace muster::storage {
namespace {

/// Hugging Face's Trainer and Lightning have torch.distributed.checkpoint write a part of their
/// checkpoints, and then write more themselves.
bool is_trainers_folder(const fs::path& name) {
  return name.native().starts_with("checkpoint-") || name.extension() == ".ckpt";
}

/// Whether the file is written after all the rest of a checkpoint, by every rank.
/// docs/checkpoints.md says why some well-known files are not.
bool is_marker(const fs::path& path, const std::string& own_marker) {
  const fs::path name = path.filename();
  if (name == ".metadata" && std::ranges::none_of(path.parent_path(), is_trainers_folder)) {
    return true;
  }
  return name == "latest_checkpointed_iteration.txt" || name == own_marker || path == own_marker;
}

}  // namespace

Result<Glance> CheckpointFolder::glance() const {
  const Scan scan = TRY(Scan::of(*this));
  if (scan.latest_path.empty()) return Glance();
  const auto age_of = [now = folder_time(*this)](std::int64_t time) {
    return std::max(Millis(), std::chrono::floor<Millis>(std::chrono::nanoseconds(now - time)));
  };
  Glance glance{.fingerprint = scan.fingerprint,
                .quiet_for = age_of(scan.latest_change_ns),
                .latest_path = scan.latest_path};
  for (const Entry& entry : scan.entries) {
    if (entry.file.kind == FileKind::folder || !is_marker(entry.file.path, policy.marker)) continue;
    const Millis age = age_of(entry.stamp.changed_ns);
    glance.marker_age = std::min(age, glance.marker_age.value_or(age));
  }
  return glance;
}

void CheckpointFolder::rescue_set_aside(const fs::path& folder) const {
  std::error_code error;
  for (const fs::path& set : Vault(*this).aside_folders()) {
    std::vector<fs::path> files;
    for (fs::recursive_directory_iterator entry(set, error), end; entry != end;
         entry.increment(error)) {
      if (fs::is_regular_file(entry->symlink_status(error))) files.push_back(entry->path());
    }
    for (const fs::path& file : files) {
      const fs::path relative = file.lexically_relative(set);
      if (path_exists(path / relative)) continue;
      fs::create_directories((folder / relative).parent_path(), error);
      fs::rename(file, folder / relative, error);
    }
  }
}

void CheckpointFolder::remove_stored() const {
  auto scan = Scan::of(*this);
  auto tree = archive::Tree::open(path);
  if (!scan || !tree) return;
  Vault(*this).recognize(scan->entries);

  std::set<fs::path> thinned;
  for (const Entry& entry : std::views::reverse(scan->entries)) {
    const fs::path relative = entry.file.path;
    if (!entry.is_stored && !thinned.contains(relative)) continue;
    const auto place = tree->find(relative).value_or(std::nullopt);
    const int flags = entry.file.kind == FileKind::folder ? AT_REMOVEDIR : 0;
    if (place && ::unlinkat(place->folder, place->name.c_str(), flags) == 0) {
      thinned.insert(relative.parent_path());
    }
  }
}

}  // namespace muster::storage
