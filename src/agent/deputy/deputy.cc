#include "agent/deputy/deputy.h"

#include <poll.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <thread>

#include <fmt/core.h>

#include "agent/deputy/mailbox_post.h"
#include "agent/relay.h"
#include "base/codec.h"
#include "base/crypto.h"
#include "base/frame.h"
#include "base/text.h"
#include "base/units.h"

namespace muster::agent {
namespace {

using namespace std::chrono_literals;
using protocol::Mandate;

constexpr Millis orders_period = 4s;
constexpr Millis signal_check_period = 200ms;
/// Beyond this, the rest of the journal waits on the node's disk.
constexpr std::size_t largest_backlog = 4 * mib;
/// For the mailbox to answer, for peers to store their files, and for the service to start the job
/// again.
constexpr Millis patience = 10min;
/// A service ends every node once one fails, so they are given time to send their last lines.
constexpr Millis last_lines_time = 5s;

volatile std::sig_atomic_t is_stopped = 0;

template <class Attempt>
std::invoke_result_t<Attempt> outlast_outage(Attempt attempt) {
  for (const Millis deadline = uptime() + patience;; std::this_thread::sleep_for(2s)) {
    auto result = attempt();
    if (result || result.error().remedy != Remedy::retry || uptime() > deadline) return result;
  }
}

class Deputy {
 public:
  Deputy(const NodeFolder& folder, const Mandate& mandate, Post& post, std::vector<Fd> others)
      : folder_(folder), mandate_(mandate), post_(post), others_(std::move(others)) {}

  Result<> serve() {
    agent_ = TRY(reach_agent(folder_));
    TRY(brief());
    for (Millis send_at{}, read_at{}; !ended_ && !breach_;) {
      if (std::exchange(is_stopped, 0) != 0) {
        tell(protocol::Vacate{"the service is stopping the job"});
      }
      if (const Result<> heard = listen(); !heard) breach_ = heard.error().what;
      // An outage of the mailbox must not stop the job.
      if (uptime() >= send_at || post_.backlog() >= largest_backlog) {
        std::ignore = post_.send();
        send_at = uptime() + post_.pause();
      }
      if (uptime() >= read_at) {
        read_orders();
        read_at = uptime() + orders_period;
      }
    }
    TRY(outlast_outage([this] { return post_.send(); }));
    if (ended_) return conclude();
    save_outputs();
    return leave_to_service();
  }

 private:
  int node() const { return mandate_.assignment.node; }

  /// `listen` finds out if the agent is gone.
  void tell(const protocol::ToAgent& message) {
    std::string frame;
    append_frame(frame, Frame::Kind::message, encode(message));
    std::ignore = write_all(agent_.get(), frame, "to the agent");
  }

  Result<> brief() {
    const protocol::Tally& tally = post_.past().tally;
    protocol::Assignment assignment = mandate_.assignment;
    assignment.attempt = tally.attempts;
    assignment.fresh = assignment.fresh && tally.attempts == 0;
    const int formation = mandate_.formation.number;
    tell(protocol::Attach{.run_id = assignment.run_id});
    tell(protocol::Assign{assignment});
    obey({.allowance = mandate_.allowance, .at = wall_time() - post_.past().ran});
    read_orders();
    tell(protocol::Form{{.number = formation, .peers = assignment.peers, .tally = tally}});
    if (node() == 0) return {};

    const auto port = parse_number<int>(read_line(others_[0]).value_or(""));
    if (port) tell(protocol::JoinGang{.formation = formation, .port = *port});
    if (!port) breach_ = "node 0 went away";
    return {};
  }

  void read_orders() {
    if (const auto orders = post_.read_orders().value_or(std::nullopt)) obey(*orders);
  }

  void obey(const protocol::Orders& orders) {
    if (std::optional<protocol::Allowance> left = orders.allowance) {
      if (left->running) *left->running -= post_.past().ran;
      if (left->holding) {
        left->holding = std::max(*left->holding - std::max(wall_time() - orders.at, 0ms), 0ms);
      }
      tell(protocol::Allow{.allowance = *left, .tags = mandate_.assignment.tags});
    }
    if (orders.cancel) tell(*orders.cancel);
    is_cancelled_ = orders.cancel.has_value();
  }

  Result<> listen() {
    pollfd agent{.fd = post_.backlog() < largest_backlog ? agent_.get() : -1, .events = POLLIN};
    if (::poll(&agent, 1, signal_check_period.count()) <= 0) return {};
    std::array<char, 256 * kib> buffer;
    const std::string_view bytes = read_some(agent_.get(), buffer, "the agent").value_or("");
    if (bytes.empty()) return fail(fmt::format("the agent of node {} died", node()));

    std::string_view rest = received_.append(bytes);
    while (const std::optional<Frame> frame = TRY(take_frame(rest))) {
      if (frame->kind == Frame::Kind::data) {
        TRY(take(frame->payload));
        continue;
      }
      const auto message = TRY(decode<protocol::FromAgent>(frame->payload));
      if (const auto* sampled = std::get_if<protocol::Sampled>(&message)) post_.note(*sampled);
    }
    received_.erase(0, received_.size() - rest.size());
    return {};
  }

  Result<> take(std::string_view records) {
    post_.add(records);
    while (const std::optional<Frame> record = TRY(take_frame(records))) {
      if (record->kind == Frame::Kind::message) hear(TRY(decode<protocol::Event>(record->payload)));
    }
    return {};
  }

  void hear(const protocol::Event& event) {
    post_.note(event);
    if (const auto* gathering = std::get_if<protocol::Gathering>(&event.what)) {
      for (const Fd& other : std::exchange(others_, {})) {
        std::ignore = write_all(other.get(), fmt::format("{}\n", gathering->port), "to a node");
      }
    } else if (const auto* stranded = std::get_if<protocol::Stranded>(&event.what)) {
      breach_ = stranded->cause.what;
    } else if (const auto* ended = std::get_if<protocol::Ended>(&event.what)) {
      ended_ = *ended;
    }
  }

  Result<> conclude() {
    if (ended_->has_outputs && !ended_->delivered) rescue_outputs();
    TRY(outlast_outage([this] { return post_.mark_end(); }));
    if (ended_->parting == protocol::Parting::gave_up) {
      breach_ = ended_->outcome.what;
      return leave_to_service();
    }
    if (node() > 0) return {};

    // A service may end the other nodes as soon as the first has left, however it leaves.
    std::ignore = outlast_outage([this]() -> Result<> {
      if (TRY(post_.have_all_ended(mandate_.assignment.node_count()))) return {};
      return fail(Remedy::retry, "other nodes are still storing their files");
    });
    const protocol::Reason reason = ended_->outcome.reason;
    if (reason == protocol::Reason::completed || reason == protocol::Reason::cancelled) return {};
    return fail(ended_->outcome.what);
  }

  /// The job's next start will have another disk. None runs beside this one, so nothing newer is
  /// overwritten.
  void save_outputs() const {
    const protocol::Assignment& assignment = mandate_.assignment;
    if (assignment.outputs.store.empty() || !folder_.has_outputs()) return;
    const storage::Access to{assignment.outputs.store, assignment.storage_env, folder_.tools()};
    const storage::Answer answer = storage::perform(storage::Deliver{folder_.outputs(), to}, -1);
    if (answer.error) rescue_outputs();
  }

  void rescue_outputs() const {
    if (mandate_.rescue_folder.empty()) return;
    std::error_code ignored;
    fs::create_directories(mandate_.rescue_folder, ignored);
    fs::copy(folder_.outputs(), mandate_.rescue_folder,
             fs::copy_options::recursive | fs::copy_options::skip_existing, ignored);
  }

  /// Failing at once might keep the service from starting the job again.
  Result<> leave_to_service() {
    const Millis deadline = uptime() + patience;
    do {
      std::this_thread::sleep_for(last_lines_time);
      read_orders();
    } while (mandate_.is_restarted && !is_cancelled_ && uptime() < deadline);
    return fail(fmt::format("{}{}", protocol::broken_gang, *breach_));
  }

  const NodeFolder& folder_;
  const Mandate& mandate_;
  Post& post_;
  std::vector<Fd> others_;
  Fd agent_;
  std::string received_;
  std::optional<protocol::Ended> ended_;
  std::optional<std::string> breach_;
  bool is_cancelled_ = false;
};

Result<> carry_out(Mandate& mandate, const NodeFolder& folder) {
  const Hosts hosts = TRY(find_own_place(mandate));
  storage::Context context;
  const auto mailbox = TRY(storage::open_remote(
      {mandate.mailbox, mandate.assignment.storage_env, folder.tools()}, context));
  MailboxPost post = TRY(
      outlast_outage([&] { return MailboxPost::open(*mailbox, hosts.own, mandate.formation); }));
  return deputise(folder, mandate, hosts, post);
}

}  // namespace

Result<Hosts> find_own_place(Mandate& mandate) {
  protocol::Assignment& assignment = mandate.assignment;
  Result<Hosts> listed = read_hosts(mandate.hosts, assignment.node_count());
  // A service need not list a lone node.
  if (!listed && assignment.node_count() == 1) listed = Hosts{.names = {"localhost"}};
  Hosts hosts = TRY(std::move(listed));
  assignment.node = hosts.own;
  if (!hosts.interface.empty() && hosts.names.size() > 1) {
    assignment.env.try_emplace("NCCL_SOCKET_IFNAME", hosts.interface);
  }
  return hosts;
}

Result<> deputise(const NodeFolder& folder, Mandate& mandate, const Hosts& hosts, Post& post) {
  Meeting meeting = TRY(meet(hosts, mandate.hosts.patience));
  mandate.assignment.peers = meeting.peers;
  std::signal(SIGTERM, [](int /*signal*/) { is_stopped = 1; });
  return Deputy(folder, mandate, post, std::move(meeting.others)).serve();
}

Result<> act_as_deputy(const NodeFolder& folder, const fs::path& sealed_mandate) {
  const std::string variable(protocol::mandate_key_variable);
  const std::string key = value_of(current_environment(), variable);
  ::unsetenv(variable.c_str());
  Mandate mandate = TRY(decode<Mandate>(TRY(unseal(key, TRY(read_file(sealed_mandate))))));
  Result<> done = carry_out(mandate, folder);
  if (!done) std::ignore = write_file_atomically(mandate.failure_file, to_string(done.error()));
  return done;
}

}  // namespace muster::agent
