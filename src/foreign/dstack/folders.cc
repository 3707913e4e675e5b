#include <fmt/core.h>

#include "base/text.h"
#include "foreign/dstack/run.h"
#include "spec/paths.h"

namespace muster::foreign::dstack {
namespace {

struct Mapping {
  std::string source;
  std::string path;
};

bool is_url(std::string_view source) {
  return holds(source, "://") || holds(source.substr(0, source.find(':')), "@");
}

/// "SOURCE[:PATH]", where a URL has a colon of its own.
Result<Mapping> parse_mapping(const Field& field) {
  const std::string text = TRY(field.text());
  const std::size_t colon = text.find(':', is_url(text) ? text.find(':') + 1 : 0);
  return Mapping{text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

class FolderReader {
 public:
  FolderReader(const Field& file, Draft& draft)
      : file_(file), draft_(draft), working_dir_(text_at(file, "working_dir")) {
    // Before its release 0.20, that was relative to the repository.
    if (!is_anchored(working_dir_)) std::swap(working_dir_, below_repository_);
  }

  Result<Layout> read() {
    const std::vector<Field> repos = items_at(file_, "repos");
    const std::vector<Field> files = items_at(file_, "files");
    const std::vector<Field> volumes = items_at(file_, "volumes");
    if (repos.size() > 1) return repos[1].refuse("a run has one repository at most");
    for (const Field& repo : repos) TRY(read_repo(repo));
    for (const Field& file : files) TRY(read_file(file));
    for (const Field& volume : volumes) TRY(read_volume(volume));

    std::string entry = "export DSTACK_REPO_DIR=\"$PWD\"\n";
    if (!below_repository_.empty()) entry += fmt::format("cd {}\n", path_word(below_repository_));
    if (!working_dir_.empty())
      entry += fmt::format("mkdir -p {0}\ncd {0}\n", path_word(working_dir_));
    if (const auto image = stated(file_, "image");
        image && !stated(file_, "working_dir") && stated(file_, "commands")) {
      draft_.warn(*image, "the commands start in the work folder, and not in the image's own",
                  "if they need that, name it in `working_dir`");
    }
    return Layout{fetching_ + links_.script(), entry};
  }

 private:
  static bool is_anchored(std::string_view path) {
    return path.starts_with('/') || path.starts_with('~');
  }

  /// A relative path starts at the working directory.
  std::string resolved(const std::string& path) const {
    return is_anchored(path) || working_dir_.empty()
               ? spec::tidy_path(path)
               : spec::tidy_path(fs::path(working_dir_) / path);
  }

  Result<> show_work_folder(const std::string& path, const Field& from) {
    has_work_folder_ = true;
    const std::string place = resolved(path);
    if (is_anchored(place)) {
      links_.add("\"$PWD\"", path_word(place));
    } else if (!place.empty() && place != ".") {
      return from.refuse("this path needs a `working_dir`", "name one, or make the path absolute");
    }
    return {};
  }

  Result<> read_repo(const Field& repo) {
    if (repo.is_map())
      TRY(draft_.account_for(
          repo, "local_path url branch hash path",
          {{"if_exists", Gap::harmless, "what is at the path already is an error"}}));
    const Mapping mapping = repo.is_map()
                                ? Mapping{text_at(repo, stated(repo, "url") ? "url" : "local_path"),
                                          text_at(repo, "path")}
                                : TRY(parse_mapping(repo));
    if (mapping.source.empty()) return repo.refuse("a repository needs `local_path` or `url`");
    const std::string revision = text_at(repo, stated(repo, "hash") ? "hash" : "branch");
    if (is_url(mapping.source)) {
      fetching_ = clone(mapping.source, revision);
    } else if (revision.empty()) {
      draft_.set_workdir(mapping.source, ".dstackignore", repo);
    } else {
      return repo.refuse("a folder is sent as it is, and not at another revision",
                         "check that out, or give the repository's `url`");
    }
    return show_work_folder(mapping.path, repo);
  }

  Result<> read_file(const Field& file) {
    if (file.is_map()) TRY(draft_.account_for(file, "local_path path"));
    Mapping mapping =
        file.is_map() ? Mapping{TRY(TRY(file.require("local_path")).text()), text_at(file, "path")}
                      : TRY(parse_mapping(file));
    if (mapping.path.empty()) mapping.path = mapping.source;
    if (!has_work_folder_ &&
        (spec::tidy_path(mapping.path) == "." || spec::tidy_path(mapping.source) == ".")) {
      draft_.set_workdir(mapping.source, ".dstackignore", file);
      return show_work_folder(mapping.path, file);
    }
    links_.add_input(own_location(mapping.source), "copy", path_word(resolved(mapping.path)), file,
                     draft_);
    return {};
  }

  Result<> read_volume(const Field& volume) {
    if (volume.is_map()) TRY(draft_.account_for(volume, "instance_path name path optional"));
    const Mapping mapping = volume.is_map()
                                ? Mapping{text_at(volume, "instance_path"), text_at(volume, "path")}
                                : TRY(parse_mapping(volume));
    if (!mapping.source.starts_with('/')) {
      return volume.refuse(
          "a network volume has no equivalent",
          "remove it; `--mount` takes NFS or Lustre, and `--checkpoints` a bucket");
    }
    const auto optional = stated(volume, "optional");
    if (optional && TRY(optional->boolean())) {
      draft_.warn(volume, "an optional volume is left out",
                  "`--mount` adds it where the hosts have that folder");
    } else if (draft_.find({"image"}) != nullptr || draft_.has_flag_for("image")) {
      draft_.add({"mounts"}, mapping.source + ":" + mapping.path, volume);
    } else if (mapping.source != mapping.path) {
      links_.add(path_word(mapping.source), path_word(mapping.path));
    }
    return {};
  }

  const Field& file_;
  Draft& draft_;
  std::string working_dir_;
  std::string below_repository_;
  std::string fetching_;
  Links links_;
  bool has_work_folder_ = false;
};

}  // namespace

Result<Layout> read_folders(const Field& file, Draft& draft) {
  return FolderReader(file, draft).read();
}

}  // namespace muster::foreign::dstack
