#include "agent/preparation.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include <fmt/core.h>

#include "agent/variables.h"
#include "archive/patch.h"
#include "archive/tar.h"
#include "base/text.h"
#include "storage/locations.h"

namespace muster::agent {
namespace {

using storage::is_bucket;

/// A rented machine's rights are given for each run, and take a while to hold everywhere.
constexpr Millis new_rights_patience = std::chrono::minutes(1);
constexpr Millis new_rights_pause = std::chrono::seconds(2);

Result<> write_file(const fs::path& path, std::string_view text) {
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_TRUNC));
  return write_all(file.get(), text, path.native());
}

struct Search {
  ContainerEngine engine;
  std::optional<protocol::Image> to_pull;  ///< With its password.
};

Result<Search> look_for(protocol::Image image, const Environment& env) {
  const ContainerEngine engine = TRY(ContainerEngine::find(env));
  if (engine.has_image(image.name)) return Search{engine};
  if (image.password_command.empty()) return Search{engine, image};
  const Captured asked = TRY(capture(
      {.argv = {"/bin/sh", "-c", image.password_command}, .env = env}, std::chrono::minutes(2)));
  if (!asked.status.ok()) {
    return fail(fmt::format("`{}` failed: {}", image.password_command, last_line(asked.err)));
  }
  image.password = trim(asked.out);
  return Search{engine, image};
}

/// Empties `folder` into `aside`. On a shared disk, other nodes do the same at the same time.
Result<bool> move_aside(const fs::path& folder, const fs::path& aside) {
  std::error_code error;
  bool moved = false;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    TRY(make_folder(aside));
    const fs::path to = aside / entry->path().filename();
    if (std::rename(entry->path().c_str(), to.c_str()) != 0 && errno != ENOENT) {
      return fail_errno("move the old checkpoints to", aside.native());
    }
    moved = true;
  }
  return moved;
}

}  // namespace

Preparation::Preparation(EventLoop& loop, const protocol::Assignment& assignment,
                         const NodeFolder& folder, Recorder& recorder, Errands& errands,
                         const Plan& plan, OnDone on_done)
    : loop_(loop),
      assignment_(assignment),
      folder_(folder),
      recorder_(recorder),
      errands_(errands),
      on_done_(std::move(on_done)) {
  steps_.emplace_back([this] { return rehearse(); });
  if (!plan.archive.empty()) steps_.emplace_back([this, plan] { return unpack(plan); });
  for (const protocol::Mount& mount : assignment.mounts) {
    if (!mount.is_share()) continue;
    steps_.emplace_back([this, &mount] {
      return run_errand(
          storage::MountShare{.from = mount.from, .to = mount.to, .read_only = mount.read_only});
    });
  }
  steps_.emplace_back([this] { return make_folders().map([this] { proceed({}); }); });
  steps_.emplace_back([this] { return stage_inputs(); });
  if (assignment.image && plan.needs_image) steps_.emplace_back([this] { return find_image(); });
  waiting_ = loop_.after(Millis(0), [this] { proceed({}); });
}

void Preparation::proceed(const Result<>& last) {
  if (!last) return on_done_(Unexpected(last.error()));
  if (steps_.empty()) return on_done_(engine_);
  const Step step = std::move(steps_.front());
  steps_.pop_front();
  if (const Result<> begun = step(); !begun) on_done_(Unexpected(begun.error()));
}

Result<> Preparation::run_helper(const Command& command, std::string purpose) {
  auto on_exit = [this, purpose = std::move(purpose)](const Result<>& ran) {
    forget_login();
    proceed(ran ? ran : fail(fmt::format("cannot {}: {}", purpose, ran.error().what)));
  };
  helper_ = TRY(HelperProcess::start(loop_, recorder_, command, std::move(on_exit)));
  return {};
}

Result<> Preparation::run_errand(storage::Errand errand) {
  waiting_ = errands_.run(std::move(errand), [this](const storage::Answer& answer) {
    proceed(answer.error ? Unexpected(*answer.error) : Result<>());
  });
  return {};
}

/// A store that cannot be used must show now, and not after hours of work. This also brings rclone
/// to the node while there is a controller to send it.
Result<> Preparation::rehearse() {
  const std::string& checkpoints = assignment_.checkpoints.store;
  const std::string& outputs = assignment_.outputs.store;
  if (is_bucket(checkpoints)) try_out(checkpoints, false, "checkpoints");
  // Claiming the checkpoints is a write, and so tries out a folder that is the run's own.
  const bool is_tried_anyway =
      is_bucket(checkpoints) && storage::is_runs_own(checkpoints, assignment_.run_id) &&
      fs::path(outputs).parent_path() == fs::path(checkpoints).parent_path();
  if (!outputs.empty() && !is_tried_anyway && (assignment_.node == 0 || is_bucket(outputs))) {
    try_out(outputs, true, "outputs");
  }
  if (assignment_.farewell && !is_bucket(checkpoints) && !is_bucket(outputs)) {
    try_out(assignment_.farewell->store, false, "bucket");
  }
  if (trials_.empty()) proceed({});
  return {};
}

void Preparation::try_out(const std::string& store, bool writes, std::string_view field) {
  const storage::Rehearse errand{.place = errands_.access_to(store), .writes = writes};
  const auto trial = trials_.emplace(trials_.end());
  *trial = errands_.run(errand, [this, trial, field](const storage::Answer& answer) {
    // A run that is under way has used the store, and must outlast a passing outage.
    if (!answer.error || assignment_.attempt > 0) {
      trials_.erase(trial);
      return trials_.empty() ? proceed({}) : void();
    }
    const Result<> failure =
        fail(fmt::format("cannot use `{}`: {}", field, answer.error->what), answer.error->hint);
    trials_.clear();
    if (!assignment_.farewell || uptime() >= began_at_ + new_rights_patience) {
      return proceed(failure);
    }
    steps_.emplace_front([this] { return rehearse(); });
    waiting_ = loop_.after(new_rights_pause, [this] { proceed({}); });
  });
}

Result<> Preparation::unpack(const Plan& plan) {
  // The run's own link to the archive outlives the cache, and later tells `tidy` what was ours.
  const fs::path cached = folder_.snapshot_cache() / plan.archive;
  const fs::path own = folder_.archives() / plan.archive;
  TRY(make_folder(folder_.archives()));
  std::error_code error;
  if (::link(cached.c_str(), own.c_str()) != 0 && errno != EEXIST &&
      !fs::copy_file(cached, own, error)) {
    return fail(fmt::format("cannot copy {}: {}", cached.native(), error.message()));
  }
  return run_helper(
      agent_command({plan.is_patch ? "patch" : "unpack", folder_.path(), plan.archive}),
      "unpack the work folder");
}

Result<> Preparation::make_folders() {
  for (const protocol::Mount& mount : assignment_.mounts) {
    if (!mount.is_share() && !path_exists(in_home(mount.from))) {
      return fail_errno("mount", mount.from);
    }
  }
  const fs::path checkpoints = checkpoint_folder(assignment_, folder_);
  if (assignment_.fresh && !assignment_.checkpoints.in_place.empty()) {
    const std::string aside = checkpoints.native() + ".before-" + assignment_.run_id;
    if (TRY(move_aside(checkpoints, aside))) {
      recorder_.event(protocol::Remark{"moved the earlier checkpoints to " + aside});
    }
  }
  TRY(make_folder(checkpoints));
  TRY(make_folder(output_folder(assignment_, folder_)));
  return write_hostfile(assignment_, folder_);
}

Result<> Preparation::stage_inputs() {
  storage::Stage stage{.for_container = assignment_.image.has_value()};
  for (const protocol::Input& input : assignment_.inputs) {
    const fs::path path = input_folder(input, folder_);
    if (!is_used_in_place(input)) {
      stage.inputs.push_back({.name = "$" + input.variable,
                              .from = errands_.access_to(input.from),
                              .mode = input.mode,
                              .folder = path});
    } else if (!path_exists(in_home(input.from))) {
      return fail_errno("find the input", input.from);
    }
  }
  if (stage.inputs.empty()) {
    proceed({});
    return {};
  }
  recorder_.event(protocol::Remark{"fetching inputs"});
  return run_errand(std::move(stage));
}

Result<> Preparation::find_image() {
  image_ = assignment_.image->name;
  waiting_ = loop_.in_background(
      [image = *assignment_.image, env = current_environment()] { return look_for(image, env); },
      [this](const Result<Search>& found) {
        if (!found) return proceed(Unexpected(found.error()));
        engine_ = found->engine;
        if (found->to_pull) {
          steps_.emplace_front([this, image = *found->to_pull] { return pull(image); });
        }
        proceed({});
      });
  return {};
}

Result<> Preparation::pull(const protocol::Image& image) {
  std::optional<fs::path> login;
  if (!image.username.empty()) {
    login = folder_.registry_login();
    TRY(make_private_folder(*login));
    TRY(write_file(*login / "config.json", login_text(image)));
  }
  recorder_.event(protocol::Remark{"pulling " + image.name});
  image_ = qualified_image(image.name);
  return run_helper(engine_->pull(image_, login), "pull " + image.name);
}

Command Preparation::keeper_command() const {
  if (engine_) return engine_->run_keeper(assignment_, image_, folder_, own_executable());
  Command keeper = agent_command({"keep", folder_.path()});
  keeper.argv = with_fabric_kit(assignment_, std::move(keeper.argv));
  return keeper;
}

void Preparation::forget_login() {
  std::error_code ignored;
  fs::remove_all(folder_.registry_login(), ignored);
}

Result<> write_hostfile(const protocol::Assignment& assignment, const NodeFolder& folder) {
  return write_file(folder.hostfile(), hostfile_text(assignment));
}

Result<> unpack_work(const NodeFolder& folder, const std::string& archive, bool is_patch) {
  const Fd file = TRY(open_file(folder.archives() / archive, O_RDONLY));
  if (is_patch) return archive::apply_patch(file.get(), folder.work());
  TRY(archive::unpack(file.get(), folder.unpacking()));
  if (std::rename(folder.unpacking().c_str(), folder.work().c_str()) != 0) {
    return fail_errno("create", folder.work().native());
  }
  return {};
}

}  // namespace muster::agent
