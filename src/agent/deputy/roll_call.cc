#include "agent/deputy/roll_call.h"

#include <arpa/inet.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <thread>

#include <fmt/core.h>

#include "base/socket.h"
#include "base/text.h"
#include "base/units.h"

namespace muster::agent {
namespace {

using namespace std::chrono_literals;

constexpr Millis greeting_patience = 10s;
constexpr std::size_t longest_line = 64 * kib;

template <class Attempt>
std::invoke_result_t<Attempt> keep_trying(Millis patience, Attempt attempt) {
  for (const Millis deadline = uptime() + patience;; std::this_thread::sleep_for(200ms)) {
    if (auto result = attempt(); result || uptime() > deadline) return result;
  }
}

/// A static program cannot use the system's resolver.
Result<std::string> resolve(const std::string& name, const Environment& env) {
  if (!find_program("getent", env)) {
    // BusyBox has none. Its ping begins with "PING NAME (ADDRESS)", even if it may send nothing.
    const std::string said =
        TRY(capture({.argv = {"ping", "-c1", "-W1", name}, .env = env}, 30s)).out;
    const std::size_t open = said.find('(');
    if (open == std::string::npos) return fail(fmt::format("the name {} has no address", name));
    return said.substr(open + 1, said.find(')') - open - 1);
  }
  const Captured found = TRY(capture({.argv = {"getent", "ahostsv4", name}, .env = env}, 30s));
  if (!found.status.ok()) return fail(fmt::format("the name {} has no address", name));
  return found.out.substr(0, found.out.find_first_of(" \t\n"));
}

std::string local_address(int socket) {
  sockaddr_in own{};
  socklen_t size = sizeof own;
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size);
  std::array<char, INET_ADDRSTRLEN> text{};
  return ::inet_ntop(AF_INET, &own.sin_addr, text.data(), text.size());
}

Meeting meeting_of(const Hosts& hosts, const std::vector<std::string>& addresses,
                   std::vector<Fd> others) {
  Meeting meeting{.others = std::move(others)};
  for (const std::string& address : addresses) {
    meeting.peers.push_back({hosts.names[meeting.peers.size()], address});
  }
  return meeting;
}

/// Each caller says "RANK ADDRESS", and at the end hears all the addresses.
Result<Meeting> call_roll(const Hosts& hosts, Millis patience) {
  const Fd listener = TRY(listen_tcp("0.0.0.0", hosts.port));
  std::vector<std::string> addresses(hosts.names.size());
  std::vector<Fd> others(hosts.names.size() - 1);
  const auto wait_ms = static_cast<int>(std::min<Millis>(patience, 24h).count());
  while (const auto absent = std::ranges::count(addresses, "")) {
    pollfd waiting{.fd = listener.get(), .events = POLLIN};
    if (uninterrupted([&] { return ::poll(&waiting, 1, wait_ms); }) <= 0) {
      return fail(fmt::format("only {} of {} nodes came",
                              std::max<std::ptrdiff_t>(std::ssize(addresses) - absent, 1),
                              addresses.size()));
    }
    Fd caller = accept_connection(listener.get());
    if (!caller) continue;
    limit_reads(caller.get(), greeting_patience);
    const std::string greeting = read_line(caller).value_or("");
    const std::vector<std::string_view> words = split(greeting, ' ');
    const auto rank = words.size() == 2 ? parse_number<std::size_t>(words[0]) : std::nullopt;
    if (!rank || *rank == 0 || *rank >= addresses.size()) continue;  // Such as a service's probe.
    addresses[0] = local_address(caller.get());
    addresses[*rank] = words[1];
    others[*rank - 1] = std::move(caller);
  }
  for (const Fd& other : others)
    TRY(write_all(other.get(), join(addresses, " ") + '\n', "to a node"));
  return meeting_of(hosts, addresses, std::move(others));
}

Result<Meeting> answer_roll(const Hosts& hosts, const Environment& env) {
  std::vector<Fd> first;
  first.push_back(TRY(connect_tcp(TRY(resolve(hosts.names[0], env)), hosts.port, 10s)));
  const int socket = first[0].get();
  TRY(write_all(socket, fmt::format("{} {}\n", hosts.own, local_address(socket)), "to node 0"));
  const std::string roll = TRY(read_line(first[0]));
  const std::vector<std::string_view> addresses = split(roll, ' ');
  if (addresses.size() != hosts.names.size()) return fail("node 0 has another list of nodes");
  return meeting_of(hosts, {addresses.begin(), addresses.end()}, std::move(first));
}

}  // namespace

Result<Meeting> meet(const Hosts& hosts, Millis patience) {
  if (hosts.names.size() == 1) return meeting_of(hosts, {"127.0.0.1"}, {});
  const Environment env = current_environment();
  if (!find_program("getent", env) && !find_program("ping", env)) {
    return fail("the image has no `getent` to find the other nodes with");
  }
  Result<Meeting> meeting = hosts.own == 0
                                ? call_roll(hosts, patience)
                                : keep_trying(patience, [&] { return answer_roll(hosts, env); });
  // A service starts each node as it finds one, and another place may find them all.
  if (!meeting) meeting.error().what.insert(0, protocol::broken_gang);
  return meeting;
}

Result<std::string> read_line(const Fd& connection) {
  std::string line;
  for (std::array<char, 1> byte{}; line.size() < longest_line; line += byte[0]) {
    if (TRY(read_some(connection.get(), byte, "from a node")).empty()) break;
    if (byte[0] == '\n') return line;
  }
  return fail("a node went away");
}

}  // namespace muster::agent
