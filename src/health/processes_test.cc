#include "health/processes.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>
#include <mutex>
#include <thread>

#include <gmock/gmock.h>

#include "base/process.h"
#include "base/testing.h"
#include "base/units.h"
#include "health/save_signal.h"

namespace muster::health {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

bool eventually(const std::function<bool()>& holds) {
  for (const Millis deadline = uptime() + 60s; uptime() < deadline;) {
    if (holds()) return true;
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

[[noreturn]] void rest() {
  for (;;) ::sleep(100);
}

void catch_only(std::initializer_list<int> signals) {
  for (int signal = 1; signal < 32; ++signal) std::ignore = std::signal(signal, SIG_DFL);
  for (const int signal : signals) std::ignore = std::signal(signal, [](int) {});
}

/// Both ends of a TCP connection over loopback.
std::pair<Fd, Fd> connect_to_self() {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const Fd listener(::socket(AF_INET, SOCK_STREAM, 0));
  Fd client(::socket(AF_INET, SOCK_STREAM, 0));
  if (::bind(listener.get(), generic, size) != 0 || ::listen(listener.get(), 1) != 0 ||
      ::getsockname(listener.get(), generic, &size) != 0 ||
      ::connect(client.get(), generic, size) != 0) {
    throw std::runtime_error("cannot connect over loopback");
  }
  return {std::move(client), Fd(::accept(listener.get(), nullptr, nullptr))};
}

/// The test process plays the keeper.
class Job : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(::prctl(PR_SET_CHILD_SUBREAPER, 1), 0); }

  void TearDown() override {
    EXPECT_TRUE(eventually([] {
      for (const Task& process : Descendants({}).list()) ::kill(process.id, SIGKILL);
      return ::waitpid(-1, nullptr, WNOHANG) < 0;
    }));
    ::prctl(PR_SET_CHILD_SUBREAPER, 0);
  }

  static pid_t fork_to(const std::function<void()>& work) {
    const pid_t child = ::fork();
    if (child != 0) return child;
    work();
    rest();
  }

  pid_t add_rank(pid_t first) {
    ranks.emplace(first, static_cast<int>(ranks.size()));
    return first;
  }

  pid_t start(const std::function<void()>& work) {
    return add_rank(fork_to([&] {
      ::setsid();
      work();
    }));
  }

  pid_t start_shell(const std::string& text) {
    return add_rank(must(
        spawn({.argv = {"bash", "-c", text}, .env = current_environment(), .folder = folder.path()},
              {})));
  }

  /// Waits for a shell to write a process's id to a file.
  pid_t id_in(const std::string& name) const {
    std::string text;
    EXPECT_TRUE(
        eventually([&] { return (text = read_file(folder / name).value_or("")).ends_with('\n'); }));
    return std::stoi(text);
  }

  void announce(const std::string& name) const {
    folder.write(name, std::to_string(::getpid()) + "\n");
  }

  static std::vector<pid_t> asked(int signal) {
    return processes_to_ask(Descendants({}).list(), signal);
  }

  ScratchFolder folder;
  std::map<pid_t, int> ranks;
};

TEST_F(Job, TellsWhichProcessesAreStopped) {
  const pid_t launcher = start([&] {
    fork_to([&] {
      while (std::clock() < CLOCKS_PER_SEC / 5) {
      }
      announce("worker");
    });
  });
  const pid_t worker = id_in("worker");
  JobProcesses job(ranks, {});
  const auto comes_to = [&](Stopped stopped) {
    return eventually([&] { return job.sample(false).at(0).stopped == stopped; });
  };
  EXPECT_TRUE(comes_to(Stopped::none));
  ::kill(launcher, SIGSTOP);
  EXPECT_TRUE(comes_to(Stopped::helper));
  ::kill(worker, SIGSTOP);
  EXPECT_TRUE(comes_to(Stopped::all));
  ::kill(launcher, SIGCONT);
  EXPECT_TRUE(comes_to(Stopped::worker));
  EXPECT_THAT(job.gather_evidence()[0], HasSubstr("): stopped; 1 thread"));
}

TEST_F(Job, TellsTracedFromStopped) {
  const pid_t traced = start([] {
    ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    std::ignore = ::raise(SIGSTOP);
  });
  ASSERT_EQ(::waitpid(traced, nullptr, WUNTRACED), traced);
  const RankVitals vitals = JobProcesses(ranks, {}).sample(false).at(0);
  EXPECT_TRUE(vitals.traced);
  EXPECT_EQ(vitals.stopped, Stopped::none);
}

TEST_F(Job, CountsOrphansTowardsTheirSessionOrTheLowestRank) {
  start_shell("exec sleep 100");
  start_shell("(sleep 100 & echo $! >kin; setsid sleep 100 & echo $! >stray); exec sleep 100");
  const pid_t spared = fork_to([&] { fork_to([&] { announce("below-spared"); }); });
  const auto mentioned = [&](const char* name) {
    return HasSubstr("process " + std::to_string(id_in(name)) + " ");
  };
  const auto stray = mentioned("stray");
  const auto below_spared = mentioned("below-spared");

  JobProcesses job(ranks, {spared});
  EXPECT_TRUE(eventually([&] { return testing::Value(job.gather_evidence()[0], stray); }));
  EXPECT_THAT(job.gather_evidence()[1], mentioned("kin"));
  EXPECT_THAT(job.gather_evidence()[0], Not(below_spared));
}

TEST_F(Job, LeavesOutARankThatHasExited) {
  start_shell("sleep 100 &");
  start([] {});
  JobProcesses job(ranks, {});
  EXPECT_TRUE(eventually([&] { return job.sample(false).size() == 1; }));
  EXPECT_EQ(job.sample(true).at(0).rank, 1);
}

TEST_F(Job, TellsWhatItsRanksWaitOn) {
  const pid_t sleeper = start([] {});
  start([] {
    std::mutex held;
    held.lock();
    held.lock();
  });
  ASSERT_TRUE(eventually([&] { return read_task(sleeper)->state == 'S'; }));
  if (proc_file(sleeper, "wchan").size() <= 1) GTEST_SKIP() << "this kernel does not tell";
  JobProcesses job(ranks, {});
  EXPECT_TRUE(eventually([&] {
    const auto vitals = job.sample(true);
    return vitals.at(0).wait == Wait::timer && vitals.at(1).wait == Wait::lock;
  }));
}

TEST_F(Job, MeasuresEachKindOfEffort) {
  const std::string block(64 * kib, 'x');
  const auto every_few_ms = [](const std::function<void()>& work) {
    for (;; std::this_thread::sleep_for(20ms)) work();
  };
  const auto pump = [&](const Fd& from, const Fd& to, std::size_t size) {
    std::array<char, 4096> buffer;
    every_few_ms([&] {
      must(write_all(from.get(), block.substr(0, size), "one end"));
      must(read_some(to.get(), buffer, "the other"));
    });
  };
  enum Rank { computing, saving, downloading, heartbeats, piping };
  start([] {
    for (volatile unsigned count = 0;;) count = count + 1;
  });
  start([&] {
    const Fd file = must(open_file(folder / "checkpoint", O_WRONLY | O_CREAT));
    every_few_ms([&] { must(write_all(file.get(), block.substr(0, 4096), "checkpoint")); });
  });
  for (const std::size_t size : {4096, 8}) {
    start([&] {
      const auto [one, other] = connect_to_self();
      pump(one, other, size);
    });
  }
  start([&] {
    const Pipe pipe = must(make_pipe());
    pump(pipe.writer, pipe.reader, 4096);
  });

  JobProcesses job(ranks, {});
  std::vector<RankVitals> vitals;
  ASSERT_TRUE(eventually([&] {
    vitals = job.sample(true);
    return vitals.at(computing).busy_processes == 1 && vitals.at(saving).effort.storage_bytes > 0 &&
           vitals.at(downloading).effort.network_bytes > 0;
  }));
  EXPECT_GT(vitals[computing].effort.cpu, 0ms);
  EXPECT_EQ(vitals[computing].effort.polling, 0ms);
  EXPECT_EQ(vitals[saving].effort.network_bytes, 0);
  EXPECT_EQ(vitals[heartbeats].effort.network_bytes, 0);
  EXPECT_EQ(vitals[piping].effort.storage_bytes + vitals[piping].effort.network_bytes, 0);
}

TEST(Effort, TellsPollingFromComputing) {
  const Usage polls{.cpu = 2s, .threads = {{1, {400ms, 1600ms}}}, .tcp_bytes = {{7, 0}}};
  EXPECT_EQ(effort_between({}, polls, 2s).polling, 2s);
  EXPECT_EQ(effort_between({}, polls, 2s).cpu, 0s);

  Usage also_computes = polls;
  also_computes.cpu += 1s;
  also_computes.threads[2] = {1s, 0s};
  EXPECT_EQ(effort_between({}, also_computes, 2s).cpu, 1s);

  std::array<Usage, 3> at_work{polls, polls, polls};
  at_work[0].page_faults = 10'000;
  at_work[1].copied_bytes = gib;
  at_work[2].tcp_bytes.clear();
  for (const Usage& usage : at_work) EXPECT_EQ(effort_between({}, usage, 2s).cpu, 2s);
}

TEST(Effort, LeavesOutTrickles) {
  Usage idle{.cpu = 60ms, .page_faults = 20, .copied_bytes = 200, .offsets = {{1, gib}}};
  for (int socket = 0; socket < 1000; ++socket) idle.tcp_bytes[socket] = 200;
  const Effort effort = effort_between({}, idle, 2s);
  EXPECT_EQ(effort.cpu, 0s);
  EXPECT_EQ(effort.page_faults, 0);
  EXPECT_EQ(effort.storage_bytes, 0);
  EXPECT_EQ(effort.network_bytes, 0);
}

TEST_F(Job, ListsFilesThatAreOpenOrMappedForWriting) {
  for (const char* name : {"in/a b", "in/sub/mapped", "in/private", "in/read", "in/gone", "inn"}) {
    folder.write(name, "x");
  }
  fs::create_symlink("in", folder / "link");
  start([&] {
    for (const char* name : {"in/a b", "in/gone", "inn"}) ::open((folder / name).c_str(), O_WRONLY);
    ::open((folder / "in/read").c_str(), O_RDONLY);
    fs::remove(folder / "in/gone");
    const auto map = [&](const char* name, int sharing) {
      const Fd file = must(open_file(folder / name, O_RDWR));
      std::ignore = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, sharing, file.get(), 0);
    };
    map("in/sub/mapped", MAP_SHARED);
    map("in/private", MAP_PRIVATE);
    announce("ready");
  });
  id_in("ready");
  JobProcesses job(ranks, {});
  EXPECT_THAT(job.open_for_writing(folder / "link"), ElementsAre("a b", "sub/mapped"));
  EXPECT_THAT(job.open_for_writing(folder / "missing"), IsEmpty());
}

TEST_F(Job, AsksOnlyRanksThatCanSave) {
  const pid_t deaf = start_shell("sleep 100 & echo $! >deaf; wait");
  start_shell("trap 'echo $$ >saved' USR1; sleep 100 & echo $$ >ready; wait");
  id_in("deaf");
  id_in("ready");
  EXPECT_THAT(JobProcesses(ranks, {}).ask_to_save(SIGUSR1), ElementsAre(1));
  EXPECT_GT(id_in("saved"), 0);
  EXPECT_EQ(::waitpid(deaf, nullptr, WNOHANG), 0);
}

TEST_F(Job, AsksTheTopmostHandlerAndNoDataLoader) {
  start([&] {
    catch_only({});
    fork_to([&] {
      catch_only({SIGTERM, SIGBUS, SIGSEGV, SIGFPE});
      announce("loader");
    });
    fork_to([&] {
      catch_only({SIGTERM, SIGXCPU, SIGVTALRM});
      announce("go-service");
    });
    fork_to([&] {
      catch_only({SIGTERM, SIGRTMIN + 1});
      announce("trainer");
      fork_to([&] { announce("heir"); });
    });
  });
  for (const char* name : {"loader", "go-service", "heir"}) id_in(name);
  EXPECT_THAT(asked(SIGTERM), ElementsAre(id_in("trainer")));
  EXPECT_THAT(asked(SIGRTMIN + 1), ElementsAre(id_in("trainer")));
}

TEST_F(Job, AsksAShellAboveAHandlerOnlyIfItSurelyHasATrap) {
  const auto around_handler = [&](const std::string& trap, const std::string& name) {
    return start_shell(trap + "; bash -c 'trap : TERM; echo $$ >" + name + "; sleep 100; :'; :");
  };
  const pid_t with_trap = around_handler("trap : TERM", "first");
  around_handler("trap : EXIT", "second");
  const pid_t first = id_in("first");
  const pid_t second = id_in("second");
  EXPECT_TRUE(eventually([&] {
    return testing::Value(asked(SIGTERM), UnorderedElementsAre(with_trap, first, second));
  }));
}

class Evidence : public Job {
 protected:
  std::string with_py_spy(const std::string& script) {
    fs::permissions(folder.write("venv/py-spy", "#!/bin/sh\n" + script), fs::perms::owner_all);
    fs::copy_file("/bin/bash", folder / "venv/python3");
    start_shell("exec venv/python3 -c 'sleep 100 & echo $$ >ready; wait'");
    id_in("ready");
    return JobProcesses(ranks, {}).gather_evidence()[0];
  }
};

TEST_F(Evidence, HoldsStacksButNoCommandLine) {
  const std::string text = with_py_spy("echo Process 1: python --token=secret; echo \"stack: $*\"");
  EXPECT_THAT(text, HasSubstr("stack: dump --nonblocking --pid " + std::to_string(id_in("ready"))));
  EXPECT_THAT(text, Not(HasSubstr("secret")));
}

TEST_F(Evidence, DoesNotWaitForEver) {
  EXPECT_THAT(with_py_spy("exec sleep 100"), HasSubstr("py-spy did not finish in time"));
}

}  // namespace
}  // namespace muster::health
