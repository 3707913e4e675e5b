#include "agent/keeper.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <map>

#include "agent/keeper_messages.h"
#include "agent/launch/desk.h"
#include "agent/launch/launch.h"
#include "agent/launch/shims.h"
#include "agent/output_pipe.h"
#include "agent/process_tree.h"
#include "agent/profiling/profiler.h"
#include "base/channel.h"
#include "base/socket.h"
#include "base/units.h"
#include "health/processes.h"
#include "health/save_signal.h"
#include "protocol/output.h"

namespace muster::agent {
namespace {

/// A process that is stuck in the kernel outlives even KILL, and must not hold up the run.
constexpr Millis kill_patience = std::chrono::seconds(30);
constexpr std::size_t most_backlog = 256 * kib;

/// Under Docker the job runs as root, and the host's user could neither read nor remove its files.
void hand_back(const fs::path& files, const NodeFolder& folder) {
  struct stat owner{};
  if (::stat(folder.path().c_str(), &owner) != 0 || owner.st_uid == ::geteuid()) return;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(files, error), end; entry != end;
       entry.increment(error)) {
    struct stat file{};
    // Even a change to the same owner would make the file look new.
    if (::lstat(entry->path().c_str(), &file) != 0 || file.st_uid == owner.st_uid) continue;
    std::ignore = ::lchown(entry->path().c_str(), owner.st_uid, owner.st_gid);
  }
}

class Keeper {
 public:
  Keeper(EventLoop& loop, const NodeFolder& folder, Fd socket)
      : loop_(loop),
        folder_(folder),
        child_signal_(loop.on_signal(SIGCHLD, [this] { reap(); })),
        agent_(loop, std::move(socket),
               {.on_frame = on_message<ToKeeper>([this](const ToKeeper& message) -> Result<> {
                  std::visit([this](const auto& each) { obey(each); }, message);
                  return {};
                }),
                .on_closed = [this](const Error&) { leave(); },
                .on_drained = [this] { resume_output(); }}) {}

 private:
  void obey(const Launch& launch) {
    const std::vector<pid_t> earlier = descendants();
    spared_ = {earlier.begin(), earlier.end()};
    all_well_ = true;
    launchers_.clear();
    is_launcher_muted_ = false;
    processes_.emplace(ranks_, spared_);
    const Result<> prepared = prepare(launch);
    for (const Process& process : launch.processes) {
      const Exited identity{.rank = process.rank, .is_launcher = process.is_launcher};
      if (prepared) {
        start(identity, command_for(process, current_environment(), folder_.work()));
      } else {
        report_unstarted(identity, prepared.error(), 126);
      }
    }
  }

  Result<> prepare(const Launch& launch) {
    desk_.reset();
    profiling_ = launch.profiling;
    if (profiling_) TRY(install_profiler(*profiling_, folder_));
    if (!launch.shims.empty()) TRY(install_shims(launch.shims, folder_));
    if (!launch.directory) return {};
    Directory directory = *launch.directory;
    directory.launcher_env = launch.processes.front().variables.applied_to(current_environment());
    desk_.emplace(loop_, TRY(listen_unix(folder_.desk_socket())), std::move(directory),
                  Desk::Handlers{.start =
                                     [this](int rank, const Command& command) {
                                       return start({.rank = rank}, command);
                                     },
                                 .on_abandoned = [this](pid_t rank) { dismiss(rank); }});
    return {};
  }

  void obey(const Halt& halt) {
    if (halt.with_evidence && processes_) {
      for (const auto& [rank, text] : processes_->gather_evidence()) {
        forward(protocol::Output::helper_rank, text);
      }
    }
    if (halt.with_daemons) spared_.clear();
    if (halt.spares_launcher) {
      spared_.merge(bystanders());
    } else {
      mute_launcher();
    }
    stop(halt.grace);
  }

  void obey(const Clear& clear) {
    spared_.clear();
    clearing_ = true;
    mute_launcher();
    stop(clear.grace);
  }

  void obey(const Sample& sample) {
    answer(processes_ ? Findings{.vitals = processes_->sample(sample.thorough)} : Findings{});
  }

  void obey(const FindOpenFiles& find) {
    answer(processes_ ? Findings{.open_files = processes_->open_for_writing(find.folder)}
                      : Findings{});
  }

  void obey(const Signal& signal) {
    if (!processes_) return answer({});
    const std::vector<int> ranks = processes_->ask_to_save(signal.number, bystanders());
    if (desk_ && !ranks.empty()) desk_->hold_stand_ins();
    answer({.signalled_ranks = ranks});
  }

  void obey(const HandBack& request) {
    hand_back(request.folder, folder_);
    answer({});
  }

  void answer(Findings findings) { agent_.send(FromKeeper(std::move(findings))); }

  void stop(Millis grace) {
    halting_ = true;
    exits_.clear();
    if (desk_) desk_->hold_stand_ins();
    if (grace > Millis(0)) {
      signal_all(SIGTERM);
      signal_all(SIGCONT);  // A stopped process would not act on TERM.
    }
    escalation_ = loop_.after(grace, [this] {
      killing_ = true;
      escalation_ = loop_.after(kill_patience, [this] { finish_halt(true); });
      continue_halt();
    });
    continue_halt();
  }

  /// A process that cannot be started is reported as one that has exited.
  std::optional<pid_t> start(const Exited& identity, const Command& command) {
    const Result<pid_t> child =
        spawn_logged(identity, profiling_ && !identity.is_launcher
                                   ? with_profiler(command, identity.rank, *profiling_, folder_)
                                   : command);
    if (!child) {
      // As in a shell, 126 is for a program that is there and cannot be run.
      const bool is_there = command.argv[0].find('/') != std::string::npos &&
                            path_exists(fs::path(command.folder) / command.argv[0]);
      report_unstarted(identity, child.error(), is_there ? 126 : 127);
      return std::nullopt;
    }
    ranks_[*child] = identity.rank;
    processes_->add(*child, identity.rank);
    if (identity.is_launcher) launchers_.insert(*child);
    return *child;
  }

  Result<pid_t> spawn_logged(const Exited& identity, const Command& command) {
    Pipe pipe = TRY(make_pipe());
    const pid_t child = TRY(spawn(command, {.out = pipe.writer.get(), .err = pipe.writer.get()}));
    pipes_.emplace_back(loop_, std::move(pipe.reader), [this, identity](auto bytes) {
      if (!identity.is_launcher || !is_launcher_muted_) forward(identity.rank, bytes);
    });
    return child;
  }

  void report_unstarted(Exited identity, const Error& why, int code) {
    forward(identity.rank, "muster: " + why.what + "\n");
    identity.status = {.code = code};
    agent_.send(FromKeeper(identity));
    all_well_ = false;
  }

  /// The launcher has given the rank up, and will say why.
  void dismiss(pid_t rank) {
    if (ranks_.erase(rank) > 0) ::kill(-rank, SIGKILL);
  }

  /// When it is stopped after its ranks, it would fill the end of the log with alarm.
  void mute_launcher() {
    drain_output();
    is_launcher_muted_ = desk_ && desk_->has_served();
  }

  /// Those of the launchers that have no rank below them.
  std::set<pid_t> bystanders() const {
    return desk_ && desk_->has_served() ? launchers_ : std::set<pid_t>();
  }

  void forward(std::int32_t rank, std::string_view bytes) {
    std::string header;
    append_integer(header, rank);
    agent_.send_data(header, bytes);
    if (agent_.backlog() < most_backlog || orphaned_) return;
    for (OutputPipe& pipe : pipes_) pipe.pause();
  }

  void resume_output() {
    for (OutputPipe& pipe : pipes_) pipe.resume();
  }

  void drain_output() {
    for (OutputPipe& pipe : pipes_) pipe.drain();
  }

  void reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      spared_.erase(pid);
      const bool is_launcher = launchers_.erase(pid) > 0;
      const auto ended = ranks_.extract(pid);
      if (!ended) continue;
      const Exited exited{ended.mapped(), ExitStatus::from_wait(status), is_launcher};
      all_well_ = all_well_ && (is_launcher || exited.status.ok());
      if (desk_) desk_->hear_exit(pid, exited.status);
      if (!halting_) exits_.push_back(exited);
    }
    if (halting_) return continue_halt();
    // A wrapper may pass the signal to save on, and leave before its child is done.
    if (exits_.empty() || processes_->is_saving()) return;
    drain_output();
    for (const Exited& exited : std::exchange(exits_, {})) agent_.send(FromKeeper(exited));
  }

  void signal_all(int signal) const {
    for (const pid_t pid : descendants(spared_)) {
      const auto task = profiling_ && signal == SIGTERM ? health::read_task(pid) : std::nullopt;
      if (!task || !health::is_profiler(*task)) ::kill(pid, signal);
    }
  }

  /// The last process to go is always our own child, so SIGCHLD is enough to get here in time.
  void continue_halt() {
    if (killing_) signal_all(SIGKILL);
    if (descendants(spared_).empty()) finish_halt(false);
  }

  void finish_halt(bool stuck) {
    drain_output();
    const bool saw_the_ranks = !desk_ || desk_->has_served();
    agent_.send(clearing_
                    ? FromKeeper(Cleared{})
                    : Halted{.clean = all_well_ && saw_the_ranks && !killing_, .stuck = stuck});
    for (const pid_t launcher : launchers_) spared_.erase(launcher);
    mute_launcher();
    ranks_.clear();
    processes_.reset();
    halting_ = false;
    escalation_.reset();
    killing_ = false;
    if (orphaned_) loop_.stop();
  }

  void leave() {
    orphaned_ = true;
    resume_output();
    obey(Clear{});
  }

  EventLoop& loop_;
  const NodeFolder& folder_;
  Subscription child_signal_;
  Channel agent_;
  std::list<OutputPipe> pipes_;
  std::map<pid_t, int> ranks_;
  std::set<pid_t> spared_;
  std::set<pid_t> launchers_;
  bool is_launcher_muted_ = false;
  std::optional<Desk> desk_;
  std::optional<Profiling> profiling_;
  std::optional<health::JobProcesses> processes_;
  std::vector<Exited> exits_;  ///< Not yet reported.
  bool all_well_ = true;
  bool halting_ = false;
  bool clearing_ = false;
  Subscription escalation_;
  bool killing_ = false;
  bool orphaned_ = false;
};

}  // namespace

Result<> keep_processes(const NodeFolder& folder) {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return fail_errno("adopt orphaned processes");
  const Fd alive = TRY(lock_file(folder.keeper_lock()));
  EventLoop loop;
  // A scheduler may give notice to every process. It is for the agent to act on.
  const Subscription notice = loop.on_signal(SIGTERM, [] {});
  Keeper keeper(loop, folder, TRY(connect_unix(folder.keeper_socket())));
  loop.run();
  hand_back(folder.path(), folder);
  return {};
}

}  // namespace muster::agent
