#include "health/save_signal.h"

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "health/words.h"

namespace muster::health {
namespace {

/// By its program, since a script gives the shell its own name.
bool is_shell(const Task& process) {
  const fs::path program = proc_link(process.id, "exe");
  return is_one_of(program.empty() ? process.name : program.filename().native(),
                   {"sh", "bash", "dash", "ash", "busybox", "zsh", "ksh"});
}

/// Go's runtime, and bash once it has an EXIT trap, catch every fatal signal, and then die of it.
bool catches_everything(const Task& process) {
  return process.handles(SIGXCPU) && process.handles(SIGVTALRM);
}

/// A worker of PyTorch's DataLoader catches these and SIGTERM, only to die in its own words, and
/// takes the job with it. Python's faulthandler and the like catch SIGILL too.
bool is_data_loader(const Task& process) {
  return process.name == "pt_data_worker" || (process.handles(SIGBUS) && process.handles(SIGSEGV) &&
                                              process.handles(SIGFPE) && !process.handles(SIGILL));
}

class Search {
 public:
  Search(const std::vector<Task>& processes, int signal) : processes_(processes), signal_(signal) {}

  /// `is_helper` if a program that would not save started it, rather than a shell.
  void visit(const Task& process, bool is_helper) {
    if (is_helper && (is_data_loader(process) || catches_everything(process))) return;
    const bool shell = is_shell(process);
    if (is_profiler(process)) {
      for (const Task& child : processes_) {
        if (child.parent == process.id) visit(child, is_helper);
      }
      return;
    }
    if (!shell && handles(process)) {
      // Python always handles SIGINT, by raising KeyboardInterrupt. A job that names that signal
      // saves by catching the exception, so it is rightly asked.
      chosen_.push_back(process.id);
      return;
    }
    const std::size_t chosen_before = chosen_.size();
    for (const Task& child : processes_) {
      if (child.parent == process.id) visit(child, is_helper || !shell);
    }
    if (!shell || !handles(process)) return;
    // Shells catch SIGINT with no trap. Where a trap is in doubt, the shell's death must not cut
    // short a save below it.
    const bool surely_has_trap = signal_ != SIGINT && !catches_everything(process);
    if (surely_has_trap || chosen_.size() == chosen_before) chosen_.push_back(process.id);
  }

  const std::vector<pid_t>& chosen() const { return chosen_; }

 private:
  bool handles(const Task& process) const {
    // `stat` leaves out the real-time signals.
    if (signal_ < 32) return process.handles(signal_);
    const auto mask = proc_number(proc_file(process.id, "status"), "SigCgt", 16).value_or(0);
    return Task{.handlers = static_cast<std::uint64_t>(mask)}.handles(signal_);
  }

  const std::vector<Task>& processes_;
  int signal_;
  std::vector<pid_t> chosen_;
};

}  // namespace

bool is_profiler(const Task& process) { return process.name.starts_with("nsys"); }

std::vector<pid_t> processes_to_ask(const std::vector<Task>& processes, int signal) {
  if (signal < 1 || signal >= NSIG) return {};
  Search search(processes, signal);
  for (const Task& process : processes) {
    const bool is_topmost = std::ranges::count(processes, process.parent, &Task::id) == 0;
    if (is_topmost) search.visit(process, /*is_helper=*/false);
  }
  return search.chosen();
}

}  // namespace muster::health
