#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/hardware.h"
#include "foreign/skypilot/task.h"
#include "spec/path_reader.h"
#include "spec/paths.h"

namespace muster::foreign::skypilot {
namespace {

/// SkyPilot's paths start at the caller's folder, and Muster's at the file's.
std::string beside_file(const std::string& path, const Draft& draft) {
  const auto file = spec::job_file_path(draft.input());
  if (!file || path.starts_with('/') || path.starts_with('~')) return path;
  const fs::path whole = (draft.input().caller_folder / path).lexically_normal();
  const std::string relative = spec::tidy_path(whole.lexically_relative(file->parent_path()));
  return relative.empty() ? "." : relative;
}

/// A bucket that the job writes to, as a folder.
struct WrittenBucket {
  std::string name;
  std::string uri;  ///< Empty if the file does not say where it is.
  std::string path;
  Field from;

  bool holds_checkpoints() const {
    const std::string words = to_lower(path + " " + name);
    return holds(words, "checkpoint") || holds(words, "ckpt");
  }
};

class MountReader {
 public:
  MountReader(const Variables& variables, Draft& draft) : variables_(variables), draft_(draft) {}

  Result<> read(const Field& mounts) {
    const std::vector<Field> entries = TRY(mounts.entries());
    for (const Field& entry : entries) {
      const std::string path = TRY(filled_in(Field(entry.key(), entry.key()), variables_));
      TRY(entry.is_map() ? read_storage(entry, path) : add_copy(entry, path));
    }
    link_written_buckets();
    return {};
  }

  Links& links() { return links_; }

 private:
  Result<> add_copy(const Field& source, const std::string& path) {
    const std::string text = TRY(filled_in(source, variables_));
    const std::string location =
        holds(text, "://") ? text : own_location(beside_file(text, draft_));
    links_.add_input(location, "copy", path_word(path), source, draft_);
    return {};
  }

  Result<std::string> setting(const Field& storage, std::string_view key) const {
    const auto field = stated(storage, key);
    return field ? filled_in(*field, variables_) : "";
  }

  Result<> read_storage(const Field& storage, const std::string& path) {
    TRY(draft_.account_for(
        storage, "name source store mode persistent",
        {{"type config mount_options", Gap::harmless, "it tunes SkyPilot's mounts"}}));
    const bool is_copied = to_lower(TRY(setting(storage, "mode"))) == "copy";
    const auto source = stated(storage, "source");
    if (!source) return read_named(storage, path, is_copied);
    if (source->is_list()) {
      for (const Field& item : source->items()) {
        TRY(add_copy(
            item,
            path + "/" +
                fs::path(spec::tidy_path(TRY(filled_in(item, variables_)))).filename().native()));
      }
    } else if (const std::string text = TRY(filled_in(*source, variables_));
               holds(text, "://") && !is_copied) {
      links_.add_input(text, "mount", path_word(path), *source, draft_);
      draft_.warn(*source, fmt::format("{} is mounted read-only", cite(path)),
                  "write results to $MUSTER_OUTPUT_DIR, and give `--outputs`");
      return {};
    } else {
      TRY(add_copy(*source, path));
    }
    if (!is_copied || stated(storage, "name")) {
      draft_.warn(*source, fmt::format("{} is copied straight to the nodes: no bucket is made, and "
                                       "what is written there is not kept",
                                       cite(path)));
    }
    return {};
  }

  Result<> read_named(const Field& storage, const std::string& path, bool is_copied) {
    const Field name =
        stated(storage, "name").value_or(storage);  // Recipes leave it to be filled in.
    WrittenBucket bucket{.name = TRY(setting(storage, "name")), .path = path, .from = name};
    const Cloud* cloud = find_cloud(TRY(setting(storage, "store")));
    if (cloud != nullptr && !cloud->bucket_scheme.empty() && !bucket.name.empty())
      bucket.uri = fmt::format("{}{}", cloud->bucket_scheme, bucket.name);
    if (!is_copied) {
      written_.push_back(bucket);
    } else if (!bucket.uri.empty()) {
      links_.add_input(bucket.uri, "copy", path_word(path), name, draft_);
    } else {
      return name.refuse("this does not say where the bucket is", "write its URI as `source`");
    }
    return {};
  }

  /// Muster mounts no bucket for writing. Checkpoints must outlive a node, and the rest the run.
  void link_written_buckets() {
    const auto checkpoints = std::ranges::find_if(written_, &WrittenBucket::holds_checkpoints);
    if (checkpoints != written_.end()) {
      links_.add("\"$MUSTER_CHECKPOINT_DIR\"", path_word(checkpoints->path));
      warn_of(*checkpoints, "is restored after a preemption, and stored as the run's checkpoints",
              "`muster resume` starts another run from them");
      written_.erase(checkpoints);
    }
    for (const WrittenBucket& bucket : written_) {
      const bool is_alone = written_.size() == 1;
      const bool is_found = is_alone && !bucket.uri.empty();
      const std::string part =
          "/" + shell_quote(fs::path(spec::tidy_path(bucket.path)).filename().native());
      links_.add("\"$MUSTER_OUTPUT_DIR\"" + (is_alone ? "" : part), path_word(bucket.path));
      if (is_found) draft_.set({"outputs"}, bucket.uri, bucket.from);
      warn_of(bucket,
              is_found ? "is copied to the bucket when the run ends"
                       : "is stored with the run's outputs when it ends",
              is_found ? "the bucket must exist"
                       : "`muster get` fetches them, and `--outputs` names a bucket");
    }
  }

  void warn_of(const WrittenBucket& bucket, std::string_view fate, std::string_view hint) {
    draft_.warn(bucket.from,
                fmt::format("{} is no mount, but a folder on each node that starts empty and {}",
                            cite(bucket.path), fate),
                fmt::format("{}. To read what the bucket holds, write its URI as `source`", hint));
  }

  const Variables& variables_;
  Draft& draft_;
  Links links_;
  std::vector<WrittenBucket> written_;
};

/// Gives the shell text that fetches a repository.
Result<std::string> read_workdir(const Field& workdir, const Variables& variables, Draft& draft) {
  if (!workdir.is_map()) {
    draft.set_workdir(beside_file(TRY(filled_in(workdir, variables)), draft), ".skyignore",
                      workdir);
    return "";
  }
  TRY(draft.account_for(workdir, "url ref"));
  const auto ref = stated(workdir, "ref");
  return clone(TRY(filled_in(TRY(workdir.require("url")), variables)),
               ref ? TRY(filled_in(*ref, variables)) : "");
}

}  // namespace

Result<std::string> read_folders(const Field& task, const Variables& variables, Draft& draft) {
  const auto workdir = stated(task, "workdir");
  const std::string fetching = workdir ? TRY(read_workdir(*workdir, variables, draft)) : "";
  MountReader mounts(variables, draft);
  if (mentions(task, "sky_workdir")) mounts.links().add("\"$PWD\"", path_word("~/sky_workdir"));
  if (const auto field = stated(task, "file_mounts")) TRY(mounts.read(*field));
  return fetching + mounts.links().script();
}

}  // namespace muster::foreign::skypilot
