#include "storage/rclone.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <fmt/core.h>

#include "base/text.h"
#include "storage/rclone_program.h"

namespace muster::storage {
namespace {

constexpr int folder_not_found = 3;  // An exit status.

Result<Fd> memory_file_of(std::string_view bytes) {
  Fd file = TRY(make_memory_file());
  TRY(write_all(file.get(), bytes, "to memory"));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

/// Starts a child that is told to end when this process does, however that comes about. Left alone,
/// the rclone of a killed errand could remove what the next errand has just uploaded.
Result<pid_t> spawn_tied(const Command& command, std::array<int, extra_child_fd + 1> fds) {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) return fail_errno("run", command.argv.front());
  if (child > 0) return child;

  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGTERM, SIG_DFL);
  // On SIGTERM rclone abandons its multipart uploads, whose parts would otherwise be billed.
  if (::prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && ::getppid() == parent) {
    for (int& fd : fds) fd = ::fcntl(fd, F_DUPFD_CLOEXEC, fds.size());
    for (int number = 0; number < std::ssize(fds); ++number) ::dup2(fds[number], number);
    say(replace_process(command).what);
  }
  ::_exit(127);
}

/// The lines that come through a pipe.
struct LineReader {
  Fd pipe;  ///< Is closed at its end, or once `take` has returned false.
  std::function<bool(std::string_view)> take;
  std::string unfinished;

  bool read() {
    std::array<char, 65536> buffer;
    const std::string_view chunk = read_some(pipe.get(), buffer, "a pipe").value_or("");
    unfinished += chunk.empty() && !unfinished.empty() ? "\n" : chunk;
    std::size_t start = 0;
    bool wants_more = true;
    for (std::size_t end = 0;
         wants_more && (end = unfinished.find('\n', start)) != std::string::npos; start = end + 1) {
      wants_more = !take || take(std::string_view(unfinished).substr(start, end - start));
    }
    unfinished.erase(0, start);
    if (chunk.empty() || !wants_more) pipe.close();
    return wants_more;
  }
};

}  // namespace

Result<Rclone> Rclone::open(const Access& access, Context& context) {
  BucketUri uri = TRY(BucketUri::parse(access.location));
  const Environment own = current_environment();
  RcloneProgram program = TRY(find_rclone(access, own, context));
  RcloneSettings settings = TRY(configure_rclone(uri, own, access.env, program.version));
  return Rclone(std::move(program.path), std::move(uri), std::move(settings), context.progress);
}

std::string Rclone::bucket() const {
  return fmt::format(":{}:{}", rules_for(uri_.service).backend, uri_.bucket);
}

std::string Rclone::target(std::string_view path) const {
  std::string target = bucket();
  for (const std::string_view part : {std::string_view(uri_.key), path}) {
    if (!part.empty()) target.append("/").append(part);
  }
  return target;
}

Result<bool> Rclone::run(const Call& call) {
  RcloneLog log;
  ExitStatus status = TRY(run_once(call, log));
  if (!status.ok() && log.trouble() == Trouble::no_credentials && !settings_.anonymous.empty()) {
    settings_.env = overlay(settings_.env, std::exchange(settings_.anonymous, {}));
    RcloneLog anonymous_log;
    status = TRY(run_once(call, anonymous_log));
    if (anonymous_log.trouble() != Trouble::refused) log = anonymous_log;
  }
  if (status.ok()) return true;
  if (status.code == folder_not_found) return false;
  if (log.complaint({}).empty()) log.add("rclone " + to_string(status));
  return failure(call.action, log);
}

Result<ExitStatus> Rclone::run_once(const Call& call, RcloneLog& log) {
  // Whoever repeats an errand decides how long to keep trying.
  std::vector<std::string> arguments = call.arguments;
  arguments.insert(arguments.end(), {"--stats=1s", "--stats-log-level=NOTICE", "--retries=1",
                                     "--low-level-retries=3", "--contimeout=15s", "--timeout=2m"});
  const Fd input = TRY(memory_file_of(call.input));
  Pipe out = TRY(make_pipe());
  Pipe err = TRY(make_pipe());
  const Fd secret = TRY(memory_file_of(settings_.secret_file));
  Command own = command(arguments);
  // Most calls are brief, and Go would spend a fifth of one on collecting garbage.
  own.env.insert({{"GOGC", "1000"}, {"GOMEMLIMIT", "1GiB"}});
  const pid_t child =
      TRY(spawn_tied(own, {input.get(), out.writer.get(), err.writer.get(), secret.get()}));
  out.writer.close();
  err.writer.close();

  LineReader output{.pipe = std::move(out.reader), .take = call.on_line};
  LineReader errors{.pipe = std::move(err.reader), .take = [&](std::string_view line) {
                      const std::int64_t before = log.bytes_moved();
                      log.add(line);
                      progress_.add(log.bytes_moved() - before);
                      return true;
                    }};
  while (output.pipe || errors.pipe) {
    std::array pipes{pollfd{.fd = output.pipe.get(), .events = POLLIN},
                     pollfd{.fd = errors.pipe.get(), .events = POLLIN}};
    uninterrupted([&] { return ::poll(pipes.data(), pipes.size(), -1); });
    if (pipes[1].revents != 0) errors.read();
    if (pipes[0].revents != 0 && !output.read()) {
      ::kill(child, SIGKILL);
      wait_for(child);
      return ExitStatus();
    }
  }
  return wait_for(child);
}

Result<pid_t> Rclone::start(const std::vector<std::string>& arguments, int log) const {
  const Fd secret = TRY(memory_file_of(settings_.secret_file));
  // SIGHUP makes a mount forget its listings, but would end one that is not yet listening for it.
  Command shielded = command(arguments);
  shielded.argv.insert(shielded.argv.begin(), {"/bin/sh", "-c", R"(trap '' HUP; exec "$@")", "sh"});
  return spawn(shielded, {.err = log, .extra = secret.get()});
}

Command Rclone::command(const std::vector<std::string>& arguments) const {
  // Asking S3 for the times that files had before their upload costs a request for each.
  Command command{
      .argv = {program_, "--config=/dev/null", "--use-json-log", "--use-server-modtime"},
      .env = settings_.env};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return command;
}

Unexpected Rclone::failure(std::string_view action, const RcloneLog& log) const {
  const std::string what = fmt::format("cannot {} {}", action, uri_.text());
  const std::string said = fmt::format("{}: {}", what, log.complaint(settings_.env));
  const std::string_view credential_hint = rules_for(uri_.service).credential_hint;
  switch (log.trouble()) {
    case Trouble::no_credentials:
      return fail(what + ": there are no credentials for it", std::string(credential_hint));
    case Trouble::refused:
      if (settings_.acts_as_machine)
        return fail(said, "allow it to the node's own service account");
      return fail(said, fmt::format("check the credentials and what they allow; to give others, {}",
                                    credential_hint));
    case Trouble::no_bucket: return no_such_bucket();
    case Trouble::on_this_machine: return fail(said);
    case Trouble::passing: break;
  }
  return fail(Remedy::retry, said);
}

Unexpected Rclone::no_such_bucket() const {
  const BucketUri whole{.service = uri_.service, .bucket = uri_.bucket, .account = uri_.account};
  return fail(fmt::format("{} does not exist", whole.text()), "check its name, or create it");
}

}  // namespace muster::storage
