#include <fcntl.h>

#include "archive/git.h"
#include "archive/ignore_rules.h"
#include "archive/snapshot.h"
#include "archive/tree.h"
#include "base/text.h"

namespace muster::archive {
namespace {

/// Empty if no regular file is there.
Result<std::string> read_ignore_file(const Place& place, int flags = 0) {
  const Fd file(
      ::openat(place.folder, place.name.c_str(), flags | O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && vanished()) return "";
  Status status{};
  if (!file || ::fstat(file.get(), &status) != 0) return place.cannot("read");
  if (!S_ISREG(status.st_mode)) return "";
  return read_at(file.get(), 0, status.st_size, printable(place.full_path));
}

bool is_packable(const Status& status) {
  return S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode);
}

/// Lists one folder of `tree`, under the ignore files of that folder and of all above it there.
class Lister {
 public:
  Lister(Tree tree, const fs::path& except) : tree_(std::move(tree)) {
    if (Status status{}; ::stat(except.c_str(), &status) == 0) except_ = status;
  }

  Result<> add_exclude_file(const fs::path& file) {
    rules_.add({}, TRY(read_ignore_file({.folder = AT_FDCWD, .name = file, .full_path = file})));
    return {};
  }

  Result<std::vector<Entry>> list(const fs::path& folder) {
    TRY(descend_to(folder));
    std::vector<Entry> entries;
    TRY(tree_.walk(folder, [&](const fs::path& path, const Status& status) -> Result<bool> {
      rules_.move_to(path);
      if (!takes(path, status)) return false;
      entries.push_back({.path = path.lexically_relative(folder),
                         .size = S_ISREG(status.st_mode) ? status.st_size : 0});
      if (S_ISDIR(status.st_mode)) TRY(add_rules_of(path));
      return true;
    }));
    return entries;
  }

 private:
  Result<> descend_to(const fs::path& folder) {
    fs::path above;
    for (const fs::path& name : folder) {
      TRY(add_rules_of(above));
      above /= name;
    }
    if (!folder.empty()) rules_.spare(folder);
    return add_rules_of(folder);
  }

  Result<> add_rules_of(const fs::path& folder) {
    if (const auto place = TRY(tree_.find(folder / ".gitignore"))) {
      rules_.add(folder, TRY(read_ignore_file(*place, O_NOFOLLOW)));  // As git does.
    }
    if (const auto place = TRY(tree_.find(folder / ".musterignore"))) {
      rules_.add(folder, TRY(read_ignore_file(*place)));
    }
    return {};
  }

  bool takes(const fs::path& path, const Status& status) const {
    if (!is_packable(status) || path.filename() == ".git") return false;
    if (except_ && status.st_dev == except_->st_dev && status.st_ino == except_->st_ino) {
      return false;
    }
    return !rules_.excludes(path, S_ISDIR(status.st_mode));
  }

  Tree tree_;
  std::optional<Status> except_;
  IgnoreRules rules_;
};

Result<fs::path> canonical_folder(const fs::path& folder) {
  std::error_code error;
  fs::path path = fs::canonical(folder / ".", error);  // The dot makes a file an error.
  if (!error) return path;
  errno = error.value();
  return fail_errno("open", folder.native());
}

}  // namespace

Result<std::vector<Entry>> list_work_folder(const fs::path& folder, const fs::path& except) {
  if (folder.empty()) return {};
  const fs::path path = TRY(canonical_folder(folder));
  const auto work_tree = find_work_tree(path);
  const fs::path top = work_tree ? work_tree->root : path;
  Lister lister(TRY(Tree::open(top)), except);
  if (work_tree) TRY(lister.add_exclude_file(work_tree->exclude_file));
  return lister.list(path == top ? fs::path() : path.lexically_relative(top));
}

}  // namespace muster::archive
