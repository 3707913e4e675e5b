#include "agent/daemon.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <list>

#include "agent/farewell.h"
#include "agent/node.h"
#include "agent/process_tree.h"
#include "base/channel.h"
#include "base/socket.h"
#include "protocol/link.h"
#include "protocol/location.h"

namespace muster::agent {
namespace {

using protocol::FromAgent;
using protocol::ToAgent;

constexpr Millis snapshot_lifetime = std::chrono::days(7);
/// A link may be dead for much longer before the kernel says so.
constexpr Millis dismissal_patience = std::chrono::minutes(2);

class Daemon {
 public:
  Daemon(EventLoop& loop, const NodeFolder& folder, protocol::Journal journal, Fd listener,
         bool is_eager)
      : loop_(loop),
        folder_(folder),
        is_eager_(is_eager),
        recorder_(
            std::move(journal),
            {.on_growth = [this] { send_journal(); },
             .on_write_failed = [this](const Error& why) { on_disk_failure(why); },
             .on_sample = [this](const protocol::Sampled& sampled) { send_sample(sampled); }}),
        predecessor_died_(recorder_.size() > 0 && !recorder_.has_ended()),
        run_id_(recorder_.run_id()),
        courier_(loop, folder, [this] { send_if_attached(protocol::WantCourier{}); }),
        terminating_(loop.on_signal(SIGTERM, [this] { on_terminate(); })),
        listener_(std::move(listener)),
        accepting_(loop.while_readable(listener_.get(), [this] { accept_link(); })) {}

  /// Makes sure that nothing is left of a job whose agent died.
  void clear_up_after_predecessor() const {
    if (!predecessor_died_) return;
    std::ignore = lock_file(folder_.keeper_lock());  // Its keeper may still be stopping the job.
    kill_marked(node_marker(folder_));
  }

 private:
  /// All that belongs to one connection of the controller's.
  struct Link {
    std::optional<Channel> channel;
    std::optional<std::uint64_t> offset;  ///< Of the next record to send; absent before `Attach`.
    std::string run_id;
    Subscription sending;
    std::optional<AtomicFile> snapshot;
    bool told_of_death = false;
  };

  bool assigned() const { return recorder_.size() > 0; }
  /// A kept agent may be reached by the next run, whose journal it does not have yet.
  bool serves_link() const { return link_ && has_journal_of(link_->run_id); }
  bool has_journal_of(const std::string& run_id) const { return assigned() && run_id == run_id_; }
  bool job_is_live() const { return node_ && !node_->has_ended(); }
  bool holds_machine() const { return node_ && !node_->is_gone(); }
  void send(const FromAgent& message) { link_->channel->send(message); }

  void send_if_attached(const FromAgent& message) {
    if (serves_link()) send(message);
  }

  /// It must not overtake the journal's older ones.
  void send_sample(const protocol::Sampled& sampled) {
    if (serves_link() && link_->offset == recorder_.size() && link_->channel->backlog() == 0) {
      send(sampled);
    }
  }

  /// This is how schedulers and a host's shutdown give notice.
  void on_terminate() { holds_machine() ? node_->hear_notice() : loop_.stop(); }

  void accept_link() {
    Fd socket = accept_connection(listener_.get());
    if (!socket) return;
    link_ = std::make_unique<Link>();
    link_->channel.emplace(loop_, std::move(socket),
                           Channel::Handlers{
                               .on_frame = [this](const Frame& frame) { return receive(frame); },
                               .on_closed = [this](const Error&) { drop_link(); },
                               .on_drained = [this] { send_journal(); },
                           });
  }

  void drop_link() {
    link_.reset();
    if (!assigned()) folder_.tidy(false);
    exit_if_idle();
  }

  /// Outputs that are nowhere else keep the machine until its expiry.
  void bid_farewell() {
    if (!node_ || !node_->is_gone() || !node_->assignment().farewell || dismissed_) return;
    if (node_->has_only_copy_of_outputs() || (farewell_ && link_)) return;
    farewell_.emplace(loop_, folder_, node_->assignment(), link_ ? dismissal_patience : Millis(0),
                      [this] { loop_.stop(); });
  }

  void exit_if_idle() {
    bid_farewell();
    if (farewell_) return;
    if (!link_ && !holds_machine() && (dismissed_ || recorder_.all_on_disk())) loop_.stop();
  }

  void on_node_gone() {
    if (const auto then = std::exchange(after_leaving_, nullptr)) then();
    for (const ToAgent& message : std::exchange(postponed_, {})) hear(message);
    exit_if_idle();
  }

  /// Has a kept node give up what it holds first.
  void once_node_is_gone(std::function<void()> then) {
    if (!holds_machine()) return then();
    after_leaving_ = std::move(then);
    if (node_->is_kept()) node_->give_up();
  }

  Result<> receive(const Frame& frame) {
    if (frame.kind == Frame::Kind::data) {
      if (link_->snapshot) check_transfer(link_->snapshot->write(frame.payload));
      return {};
    }
    hear(TRY(decode<ToAgent>(frame.payload)));
    return {};
  }

  void hear(const ToAgent& message) {
    if (after_leaving_ && !std::holds_alternative<protocol::Attach>(message)) {
      return postponed_.push_back(message);
    }
    std::visit([this](const auto& each) { obey(each); }, message);
    if (node_) node_->hear_controller();
  }

  void obey(const protocol::Attach& attach) {
    link_->run_id = attach.run_id;
    send(protocol::Attached{.assigned = serves_link(), .clock = wall_time()});
    link_->offset = attach.offset;
    courier_.hang_up();  // It came from the last link, which may have died unnoticed.
    ready_courier();
    send_journal();
    fetch_snapshot();
  }

  void obey(const protocol::Assign& assign) {
    const protocol::Assignment& next = assign.assignment;
    if (has_journal_of(next.run_id) || job_is_live() || dismissed_) return;
    if (node_ && node_->is_kept() && node_->suits(next)) return take_on(next);
    once_node_is_gone([this, next] { take_on(next); });
  }

  void take_on(const protocol::Assignment& assignment) {
    Inheritance inheritance = node_ ? node_->hand_on() : Inheritance{};
    node_.reset();
    farewell_.reset();
    if (!assignment.patch || assignment.patch->from != inheritance.snapshot) {
      inheritance.snapshot.clear();
      inheritance.setup_key.clear();  // What it made in the work folder goes with that folder.
    }
    Result<> ready;
    if (assigned()) ready = folder_.make_way(run_id_, !inheritance.snapshot.empty());
    const auto also = [&](const Result<>& step) { ready = ready ? step : ready; };
    also(recorder_.start_anew());
    also(write_tags(assignment.tags));
    also(serve_shells());
    run_id_ = assignment.run_id;
    predecessor_died_ = false;

    node_.emplace(Node::Parts{loop_, folder_, recorder_, courier_}, assignment,
                  std::move(inheritance), [this] { on_node_gone(); });
    if (!ready) node_->fail(protocol::Reason::start_failed, ready.error());
    ready_courier();
    fetch_snapshot();
  }

  void ready_courier() {
    if (is_eager_ && node_ &&
        node_->assignment().checkpoints.store.starts_with(protocol::link_scheme))
      courier_.stand_by();
  }

  /// `gc` goes by them, so they are never half written. Not synced: that
  /// would cost every start a wait for the disk.
  Result<> write_tags(const protocol::Tags& tags) const {
    const std::string text = encode_json(tags);
    if (read_file(folder_.tags()).value_or("") == text) return {};
    const std::string draft = folder_.tags().native() + ".new";
    const Fd file = TRY(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC));
    TRY(write_all(file.get(), text, draft));
    if (::rename(draft.c_str(), folder_.tags().c_str()) != 0) return fail_errno("rename", draft);
    return {};
  }

  void obey(const protocol::SnapshotSent& /*sent*/) {
    if (!link_ || !link_->snapshot) return;
    if (const auto name = node_->awaited_archive()) check_transfer(link_->snapshot->commit(*name));
    link_->snapshot.reset();
    remove_stale_files(folder_.snapshot_cache(), snapshot_lifetime);
    node_->prepare();
  }

  void obey(const protocol::Allow& allow) {
    if (!node_ || !serves_link()) return;
    node_->obey(allow);
    std::ignore = write_tags(allow.tags);
  }

  template <class Message>
  void obey(const Message& message) {
    if (node_ && serves_link()) node_->obey(message);
  }

  void obey(const protocol::Cancel& cancel) {
    if (!serves_link()) return obey(protocol::Dismiss{.outputs_stored = true});
    if (node_) node_->obey(cancel);
  }

  void obey(const protocol::Dismiss& dismiss) {
    if (job_is_live()) return;
    once_node_is_gone([this, dismiss] {
      dismissed_ = true;
      const bool kept = folder_.tidy(dismiss.outputs_stored);
      if (link_) send(protocol::Dismissed{.kept = kept ? folder_.path() : ""});
      farewell_.reset();
      // The controller may be gone before it gives the machine back.
      if (node_ && node_->assignment().farewell && !node_->has_only_copy_of_outputs()) {
        Farewell::let_power_off(*node_->assignment().farewell);
      }
    });
  }

  void fetch_snapshot() {
    const auto name = node_ ? node_->awaited_archive() : std::nullopt;
    if (!name || !serves_link()) return;
    const fs::path cache = folder_.snapshot_cache();
    if (name->empty() || touch(cache / *name)) return node_->prepare();
    check_transfer([&]() -> Result<> {
      TRY(make_private_folder(cache));
      link_->snapshot.emplace(TRY(AtomicFile::create(cache)));
      send(protocol::WantSnapshot{.patch = node_->takes_patch()});
      return {};
    }());
  }

  void check_transfer(const Result<>& step) {
    if (step) return;
    link_->snapshot.reset();
    node_->fail(protocol::Reason::start_failed, step.error());
  }

  /// Sends one piece at a time, from the loop, so that catching up never starves the job's output.
  void send_journal() {
    if (!link_ || !link_->offset || link_->sending) return;
    link_->sending = loop_.after(Millis(0), [this] {
      link_->sending.reset();
      if (serves_link() && link_->channel->backlog() == 0) send_next_records();
    });
  }

  void send_next_records() {
    const auto records = recorder_.read(*link_->offset);
    if (records && !records->empty()) {
      link_->channel->send_data(*records);
      *link_->offset += records->size();
      send_journal();
    } else if ((predecessor_died_ || (!records && !job_is_live())) && !link_->told_of_death) {
      link_->told_of_death = true;
      send(protocol::Died{.has_outputs = folder_.has_outputs()});
    }
  }

  void on_disk_failure(const Error& why) {
    disk_failure_ =
        loop_.after(Millis(0), [this, why] { node_->fail(protocol::Reason::disk_full, why); });
  }

  Result<> serve_shells() {
    if (shell_listener_) return {};
    shell_listener_ = TRY(listen_unix(folder_.shell_socket()));
    accepting_shells_ = loop_.while_readable(shell_listener_.get(), [this] {
      Fd socket = accept_connection(shell_listener_.get());
      if (!socket) return;
      const auto shell = shells_.emplace(shells_.end());
      shell->emplace(loop_, std::move(socket),
                     Channel::Handlers{
                         .on_frame = [](const Frame&) { return fail("a shell only listens"); },
                         .on_closed = [this, shell](const Error&) { shells_.erase(shell); },
                     });
      (*shell)->send(node_->plan_shell());
    });
    return {};
  }

  EventLoop& loop_;
  const NodeFolder& folder_;
  bool is_eager_;
  Recorder recorder_;
  bool predecessor_died_;
  std::string run_id_;  ///< Whose journal it is.
  bool dismissed_ = false;
  Courier courier_;
  std::optional<Node> node_;
  std::optional<Farewell> farewell_;
  std::function<void()> after_leaving_;
  std::vector<ToAgent> postponed_;  ///< Until that has been called.
  Subscription terminating_;
  Subscription disk_failure_;

  Fd listener_;
  Subscription accepting_;
  std::unique_ptr<Link> link_;

  Fd shell_listener_;
  Subscription accepting_shells_;
  std::list<std::optional<Channel>> shells_;
};

}  // namespace

Result<> serve_node(const NodeFolder& folder, bool is_eager) {
  const Fd alive = TRY(lock_file(folder.agent_lock()));
  // Only `evict` needs the id, and a full disk must not keep the journal from being served.
  std::ignore = ::ftruncate(alive.get(), 0);
  std::ignore = write_all(alive.get(), std::to_string(::getpid()), "the lock");
  EventLoop loop;
  {
    Daemon daemon(loop, folder, TRY(protocol::Journal::open(folder.journal())), Fd(extra_child_fd),
                  is_eager);
    daemon.clear_up_after_predecessor();
    loop.run();
  }
  std::_Exit(0);  // The loop would wait for a thread that is stuck on a dead disk.
}

}  // namespace muster::agent
