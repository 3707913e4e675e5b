#include "agent/process_tree.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <utility>

#include "base/text.h"
#include "health/procfs.h"

namespace muster::agent {
namespace {

using health::proc_file;

std::vector<pid_t> all_processes() {
  const std::vector<health::NumberedEntry> entries = health::numbered_entries("/proc");
  std::vector<pid_t> processes(entries.size());
  std::ranges::transform(entries, processes.begin(), &health::NumberedEntry::number);
  return processes;
}

std::optional<pid_t> parent_of(pid_t pid) {
  const std::optional<health::Task> task = health::read_task(pid);
  return task ? std::optional(task->parent) : std::nullopt;
}

bool has_children() {
  siginfo_t ignored{};
  return ::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

std::vector<pid_t> descendants(const std::set<pid_t>& spared) {
  if (!has_children()) return {};
  std::map<pid_t, std::vector<pid_t>> children;
  for (const pid_t pid : all_processes()) {
    if (spared.contains(pid)) continue;
    if (const auto parent = parent_of(pid)) children[*parent].push_back(pid);
  }
  std::vector<pid_t> found = std::exchange(children[::getpid()], {});
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const pid_t child : std::exchange(children[found[next]], {})) found.push_back(child);
  }
  return found;
}

std::vector<std::vector<std::string>> ancestors_arguments() {
  std::vector<std::vector<std::string>> ancestors;
  for (pid_t pid = ::getppid(); pid > 0; pid = parent_of(pid).value_or(0)) {
    const std::string line = proc_file(pid, "cmdline");
    const auto words = split(line, '\0');
    ancestors.emplace_back(words.begin(), words.end() - 1);
  }
  return ancestors;
}

void kill_marked(std::string_view entry) {
  for (const pid_t pid : all_processes()) {
    const std::string environment = proc_file(pid, "environ");
    if (std::ranges::count(split(environment, '\0'), entry) > 0) ::kill(pid, SIGKILL);
  }
}

}  // namespace muster::agent
