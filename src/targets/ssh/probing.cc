#include "targets/ssh/probing.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <array>
#include <thread>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/crypto.h"
#include "base/text.h"
#include "base/version.h"
#include "protocol/preamble.h"
#include "spec/characters.h"
#include "targets/hosts/at_once.h"
#include "targets/ssh/client.h"

namespace muster::targets::ssh {
namespace {

using hosts::Host;

constexpr int most_tries = 4;
constexpr Millis probe_patience = std::chrono::minutes(2);
constexpr Millis copy_patience = std::chrono::minutes(10);

/// The agent as it will be on the hosts.
struct AgentFile {
  fs::path path;
  std::string name;
  std::size_t size = 0;
  std::string platform;  ///< As `uname -sm` prints it.
};

Result<AgentFile> describe(const fs::path& path, std::string platform) {
  const std::string digest = TRY(hosts::digest_of_file(path));
  std::error_code unknown;
  return AgentFile{.path = path,
                   .name = fmt::format("muster-agent-{}-{:.12}", version(), digest),
                   .size = fs::file_size(path, unknown),
                   .platform = std::move(platform)};
}

Result<AgentFile> describe_agent() {
  utsname system{};
  ::uname(&system);
  return describe(TRY(hosts::own_agent()), fmt::format("{} {}", +system.sysname, +system.machine));
}

/// The one that a package brings for hosts of another architecture, if it does.
std::optional<fs::path> packaged_agent_for(std::string_view platform) {
  const std::vector<std::string_view> words = split(platform, ' ');
  if (words.size() != 2 || words[0] != "Linux" || !spec::is_word(words[1], "_"))
    return std::nullopt;
  const fs::path path = own_executable().parent_path().parent_path() / "lib/muster" /
                        fmt::format("muster-agent-{}", words[1]);
  return path_exists(path) ? std::optional(path) : std::nullopt;
}

// Each script is one line, since it passes through the user's login shell, whichever that is. Both
// take the platform, Muster's folder, the agent's name, its size and the topics to probe.

/// Answers with the host's facts or, if the agent is not there, with the host's platform.
constexpr const char* probe_script =
    R"(cd; here=$(uname -sm); agent="$2/agents/$3"; )"
    R"(if [ "$here" = "$1" ] && [ -x "$agent" ]; then exec "$agent" probe "$2" $5; fi; )"
    R"(printf '\001muster-agent\n%s\n' "$here")";

/// The size check catches a connection that broke, which `cat` takes for the end of the file.
constexpr const char* install_script =
    R"(set -e; cd; umask 077; mkdir -p "$2/agents"; agent="$2/agents/$3"; )"
    R"(new="$agent.$(uname -n).$$"; trap 'rm -f "$new"' EXIT; cat >"$new"; )"
    R"([ $(wc -c <"$new") -eq "$4" ]; chmod 700 "$new"; mv -f "$new" "$agent"; )"
    R"(exec "$agent" probe "$2" $5)";

class HostProbe {
 public:
  HostProbe(const PoolHost& host, const Environment& env, const AgentFile& agent,
            std::string topics)
      : host_(host), env_(env), agent_(agent), topics_(std::move(topics)) {}

  Host run() const {
    Result<Host> probed = try_once();
    for (int tries = 1; tries < most_tries && !probed && probed.error().remedy == Remedy::retry;
         ++tries) {
      std::this_thread::sleep_for(Millis(100 << tries));
      probed = try_once();
    }
    return probed ? *probed : Host{.name = host_.label, .problem = probed.error()};
  }

  Result<NewHost> move_in(const std::string& first) const {
    const Fd file = TRY(open_file(agent_.path, O_RDONLY));
    const std::string said = TRY(ask(first + "; " + install_script, copy_patience, file.get()));
    return NewHost{TRY(host_in(said)), said.substr(0, said.find(protocol::preamble))};
  }

 private:
  Result<Host> try_once() const {
    std::string said = TRY(ask(probe_script, probe_patience, -1));
    const std::string platform(hosts::agent_answer(said).value_or(""));
    if (platform == agent_.platform) {
      const Fd file = TRY(open_file(agent_.path, O_RDONLY));
      said = TRY(ask(install_script, copy_patience, file.get()));
    } else if (const auto path = packaged_agent_for(platform)) {
      const AgentFile other = TRY(describe(*path, platform));
      return HostProbe(host_, env_, other, topics_).try_once();
    }
    return host_in(said);
  }

  Result<Host> host_in(const std::string& said) const {
    const std::string_view answer = hosts::agent_answer(said).value_or("");
    if (answer.empty()) return fail(host_.label + " does not run commands given to ssh");
    if (!answer.starts_with('{')) {
      return fail(fmt::format("{} is {}, and this Muster's agent is built for {}", host_.label,
                              answer, agent_.platform),
                  "Muster's packages have agents for x86-64 and arm64 Linux");
    }
    const auto facts = TRY(decode_json<protocol::HostFacts>(answer));
    Host host{.name = host_.label, .facts = facts, .notice = host_.preemption_notice};
    host.agent = fmt::format("{}/agents/{}", host.facts.root, agent_.name);
    if (!host_.address.empty()) host.facts.address = host_.address;
    return host;
  }

  Result<std::string> ask(const std::string& script, Millis patience, int input) const {
    const std::string root = fs::path(".") / host_.folder;
    const Command command = remote_command(host_, env_,
                                           {"/bin/sh", "-c", script, "sh", agent_.platform, root,
                                            agent_.name, std::to_string(agent_.size), topics_});
    const auto ran = capture(command, patience, input);
    if (!ran) return fail(fmt::format("cannot reach {}: {}", host_.label, ran.error().what));
    if (!ran->status.ok()) return Unexpected(explain_failure(host_.label, ran->status, ran->err));
    return ran->out;
  }

  const PoolHost& host_;
  const Environment& env_;
  const AgentFile& agent_;
  std::string topics_;
};

/// Changes with anything that could change the answers, short of the hosts themselves.
std::string cache_name(const Pool& pool, const AgentFile& agent) {
  Digest digest;
  digest.add(agent.name);
  for (const PoolHost& host : pool.hosts) {
    digest.add(fmt::format("\n{}\n{}\n{}", host.address, host.folder, host.preemption_notice));
    digest.add(join(remote_command(host, {}, {}).argv, "\n"));
  }
  return digest.finish() + ".json";
}

}  // namespace

Result<std::vector<Host>> probe_pool(const Pool& pool, const Environment& env,
                                     const ProbeOptions& options) {
  const AgentFile agent = TRY(describe_agent());
  const fs::path cache = options.cache_folder / cache_name(pool, agent);
  TRY(make_folder(options.cache_folder));
  // Of many runs submitted at once, one probes and the rest read its answers.
  const Fd lock = TRY(lock_file(options.cache_folder / (digest_of(pool.name) + ".lock")));

  const auto cached = read_file(cache).and_then(decode_json<PoolProbe>);
  if (cached && cached->at >= options.not_before && cached->at <= wall_time()) return cached->hosts;

  PoolProbe probe;
  probe.hosts = hosts::ask_at_once(pool.hosts, [&](const PoolHost& host) {
    return HostProbe(host, env, agent, options.containers ? "gpus containers" : "gpus").run();
  });
  probe.at = wall_time();
  remove_stale_files(options.cache_folder, std::chrono::days(7));
  std::ignore = write_file_atomically(cache, encode_json(probe));  // It only saves time.
  return probe.hosts;
}

std::vector<Host> last_probe(const Pool& pool, const fs::path& cache_folder) {
  const auto agent = describe_agent();
  if (!agent) return {};
  const auto cached =
      read_file(cache_folder / cache_name(pool, *agent)).and_then(decode_json<PoolProbe>);
  return cached ? cached->hosts : std::vector<Host>();
}

Result<Host> reach_host(const PoolHost& host, const Environment& env) {
  const AgentFile agent = TRY(describe_agent());
  Host reached = HostProbe(host, env, agent, "").run();
  if (reached.problem) return Unexpected(*reached.problem);
  return reached;
}

Result<NewHost> move_in(const PoolHost& host, const Environment& env, const std::string& first) {
  const AgentFile agent = TRY(describe_agent());
  return HostProbe(host, env, agent, "").move_in(first);
}

}  // namespace muster::targets::ssh
