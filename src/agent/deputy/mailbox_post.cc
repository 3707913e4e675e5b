#include "agent/deputy/mailbox_post.h"

#include <algorithm>
#include <array>

#include "base/codec.h"

namespace muster::agent {
namespace {

using namespace std::chrono_literals;

/// The running time that is forgotten, at most, when a job is killed without notice.
constexpr Millis past_period = 1min;

Result<std::string> read_one(storage::Remote& mailbox, const std::string& path) {
  return TRY(mailbox.read(std::array{path}))[path];
}

}  // namespace

Result<MailboxPost> MailboxPost::open(storage::Remote& mailbox, int node,
                                      const protocol::Formation& formation) {
  MailboxPost post(mailbox, node);
  const std::string past = TRY(read_one(mailbox, std::string(protocol::past_file)));
  post.past_ = past.empty() ? protocol::Past{formation.tally} : TRY(decode<protocol::Past>(past));
  post.present_ = post.past_;
  post.past_sent_at_ = uptime();
  for (const storage::File& piece :
       TRY(mailbox.files({.folder = protocol::journal_folder(node)}))) {
    if (const auto offset = protocol::offset_of_piece(piece.path)) {
      post.offset_ = std::max<std::uint64_t>(post.offset_, *offset + piece.size);
    }
  }
  return post;
}

void MailboxPost::note(const protocol::Event& event) {
  if (const auto* started = std::get_if<protocol::AttemptStarted>(&event.what)) {
    present_.tally.attempts = started->attempt + 1;
    attempt_began_ = event.at;
  } else if (const auto* ended = std::get_if<protocol::AttemptEnded>(&event.what)) {
    present_.ran += ended->took;
    attempt_began_.reset();
  } else if (const auto* tallied = std::get_if<protocol::Tallied>(&event.what)) {
    const int attempts = present_.tally.attempts;
    present_.tally = tallied->tally;
    present_.tally.attempts = attempts;
  } else {
    return;
  }
  past_sent_at_.reset();
}

void MailboxPost::note(const protocol::Sampled& sampled) {
  const auto sample = protocol::Sample::unpack(sampled.packed);
  if (sample && sample_) sample_->absorb(*sample);
  if (sample && !sample_) sample_ = *sample;
}

Millis MailboxPost::pause() const { return std::min<Millis>(1s + 50ms * pieces_sent_, 10s); }

Result<> MailboxPost::send_past() {
  if (node_ > 0 || (past_sent_at_ && uptime() < *past_sent_at_ + past_period)) return {};
  protocol::Past so_far = present_;
  if (attempt_began_) so_far.ran += wall_time() - *attempt_began_;
  TRY(mailbox_.write(std::string(protocol::past_file), encode(so_far)));
  past_sent_at_ = uptime();
  return {};
}

Result<> MailboxPost::send() {
  TRY(send_past());  // First, so that no attempt's number is used twice.
  while (backlog() > 0) {
    if (piece_.empty()) piece_.swap(unsent_);
    TRY(mailbox_.write(protocol::piece_file(node_, offset_), piece_));
    offset_ += std::exchange(piece_, {}).size();
    ++pieces_sent_;
  }
  if (sample_ && uptime() >= sample_sent_at_ + protocol::sample_period) {
    sample_sent_at_ = uptime();
    // The last call of all must not be repeated for this.
    std::ignore =
        mailbox_.write(protocol::sample_file(node_), std::exchange(sample_, std::nullopt)->pack());
  }
  return {};
}

Result<std::optional<protocol::Orders>> MailboxPost::read_orders() {
  const std::string orders = TRY(read_one(mailbox_, protocol::orders_file(node_)));
  if (orders.empty() || std::exchange(last_orders_, orders) == orders) return std::nullopt;
  return TRY(decode<protocol::Orders>(orders));
}

Result<> MailboxPost::mark_end() { return mailbox_.write(protocol::end_file(node_), "\n"); }

Result<bool> MailboxPost::have_all_ended(int nodes) {
  std::vector<std::string> marks;
  marks.reserve(nodes);
  for (int node = 0; node < nodes; ++node) marks.push_back(protocol::end_file(node));
  return TRY(mailbox_.read(marks)).size() == marks.size();
}

}  // namespace muster::agent
