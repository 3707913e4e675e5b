#include "targets/rented/mailbox_link.h"

#include "base/codec.h"
#include "base/units.h"
#include "protocol/mailbox.h"

namespace muster::targets::rented {
namespace {

using namespace std::chrono_literals;

constexpr Millis shortest_pause = 500ms;
constexpr Millis longest_pause = 5s;
constexpr Millis end_mark_patience = 1min;
constexpr std::size_t enough_for_one_round = 4 * mib;
constexpr std::size_t most_pieces_in_one_round = 100;

struct Cursor {
  std::uint64_t offset = 0;
  std::string last_piece;
};

/// What one look at the mailbox found.
struct Round {
  Cursor cursor;
  std::string records;
  bool has_more = false;
  bool is_behind = false;  ///< It left some of what is there for the next.
  bool is_whole = false;
  std::optional<Error> ending;
  std::string waiting_for;
  std::string sample;
};

Result<Round> look(const Mailbox& mailbox, int node, Cursor cursor) {
  // Asked first, so that whatever was written before the end is in the list.
  Round round{.ending = mailbox.ending().value_or(std::nullopt),
              .waiting_for = mailbox.waiting_for()};
  const std::vector<std::string> paths =
      TRY(mailbox.list(protocol::journal_folder(node), cursor.last_piece));
  round.has_more = !paths.empty();
  for (std::size_t i = 0, pieces = 0; i < paths.size(); ++i) {
    round.is_behind =
        round.records.size() >= enough_for_one_round || pieces == most_pieces_in_one_round;
    if (round.is_behind) break;
    round.is_whole = paths[i] == protocol::end_file(node);
    cursor.last_piece = paths[i];
    const auto start = protocol::offset_of_piece(paths[i]);
    const auto next = i + 1 < paths.size() ? protocol::offset_of_piece(paths[i + 1]) : std::nullopt;
    if (!start || (next && *next <= cursor.offset)) continue;
    if (*start > cursor.offset) return fail("a piece of its journal is missing from the bucket");
    const std::string piece = TRY(mailbox.read(paths[i]));
    ++pieces;
    const std::size_t known = std::min(cursor.offset - *start, piece.size());
    round.records.append(piece, known);
    cursor.offset += piece.size() - known;
  }
  round.cursor = std::move(cursor);
  return round;
}

class MailboxLink final : public AgentLink {
 public:
  MailboxLink(EventLoop& loop, std::shared_ptr<const Mailbox> mailbox, int node,
              std::uint64_t offset, Handlers handlers)
      : loop_(loop),
        mailbox_(std::move(mailbox)),
        node_(node),
        cursor_{offset},
        handlers_(std::make_shared<Handlers>(std::move(handlers))) {
    poll();
  }

  /// The deputy sees to all else.
  void send(const protocol::ToAgent& message) override {
    if (const auto* allow = std::get_if<protocol::Allow>(&message)) {
      orders_.allowance = allow->allowance;
      orders_.at = wall_time();
    } else if (const auto* cancel = std::get_if<protocol::Cancel>(&message)) {
      orders_.cancel = *cancel;
    } else {
      is_dismissed_ |= std::holds_alternative<protocol::Dismiss>(message);
      return confirm_dismissal();
    }
    has_news_ = true;
  }

  Result<> send_snapshot(const fs::path& /*archive*/) override {
    return fail("the work folder goes with the job");
  }

 private:
  /// Until it has marked its journal's end the deputy may be rescuing outputs, and to release the
  /// job would cancel it.
  void confirm_dismissal() {
    if (!is_dismissed_ || (dismissing_ && !is_whole_)) return;
    dismissing_ = loop_.after(is_whole_ ? 0ms : end_mark_patience, [handlers = handlers_] {
      std::ignore = handlers->on_message(protocol::Dismissed{});
    });
  }

  void poll() {
    const bool wants_sample = uptime() >= sampled_at_ + protocol::sample_period;
    if (wants_sample) sampled_at_ = uptime();
    step_ = loop_.in_background(
        [mailbox = mailbox_, node = node_, cursor = cursor_, orders = orders_, wants_sample,
         has_news = std::exchange(has_news_, false)]() -> Result<Round> {
          if (has_news) TRY(mailbox->write(protocol::orders_file(node), encode(orders)));
          if (orders.cancel) std::ignore = mailbox->cancel(orders.cancel->at_once);
          // First, so that all that is older comes with it.
          std::string sample =
              wants_sample ? mailbox->read(protocol::sample_file(node)).value_or("") : "";
          Round round = TRY(look(*mailbox, node, cursor));
          if (!round.is_behind) round.sample = std::move(sample);
          return round;
        },
        [this](const Result<Round>& round) { take(round); });
  }

  /// Any handler may destroy this link.
  void take(const Result<Round>& round) {
    const std::shared_ptr<Handlers> handlers = handlers_;
    if (!round) return handlers->on_closed(round.error());
    if (round->ending && !round->has_more) return handlers->on_closed(*round->ending);

    cursor_ = round->cursor;
    is_whole_ = round->is_whole;
    confirm_dismissal();
    pause_ = round->has_more ? shortest_pause : std::min(pause_ + pause_ / 4, longest_pause);
    const bool is_behind = round->is_behind || round->ending;
    if (!round->is_whole) step_ = loop_.after(is_behind ? 0ms : pause_, [this] { poll(); });
    // Pieces that are copied already must not make a link to a job that has ended look alive.
    if (round->ending && round->records.empty() && !round->is_whole) return;

    const std::weak_ptr<bool> alive = is_attached_;
    Result<> heard;
    if (!std::exchange(*is_attached_, true)) {
      heard = handlers->on_message(protocol::Attached{.assigned = true, .clock = wall_time()});
    }
    if (heard && !alive.expired() &&
        std::exchange(waiting_for_, round->waiting_for) != round->waiting_for) {
      handlers->on_waiting(round->waiting_for);
    }
    if (heard && !alive.expired() && !round->records.empty()) {
      heard = handlers->on_records(round->records);
    }
    if (heard && !alive.expired() && !round->sample.empty()) {
      heard = handlers->on_message(protocol::Sampled{round->sample});
    }
    if (!heard && !alive.expired()) handlers->on_closed(heard.error());
  }

  EventLoop& loop_;
  std::shared_ptr<const Mailbox> mailbox_;
  int node_;
  Cursor cursor_;
  std::shared_ptr<Handlers> handlers_;
  std::shared_ptr<bool> is_attached_ = std::make_shared<bool>(false);
  protocol::Orders orders_;
  std::optional<std::string> waiting_for_;  ///< As it was last told.
  bool has_news_ = false;
  bool is_dismissed_ = false;
  bool is_whole_ = false;
  Millis sampled_at_ = uptime();
  Millis pause_ = shortest_pause;
  Subscription step_;
  Subscription dismissing_;
};

}  // namespace

std::unique_ptr<AgentLink> link_through(EventLoop& loop, std::shared_ptr<const Mailbox> mailbox,
                                        int node, const protocol::Attach& attach,
                                        AgentLink::Handlers handlers) {
  return std::make_unique<MailboxLink>(loop, std::move(mailbox), node, attach.offset,
                                       std::move(handlers));
}

}  // namespace muster::targets::rented
