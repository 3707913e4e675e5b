#pragma once

#include <optional>
#include <string>

#include "agent/deputy/post.h"
#include "storage/remote.h"

namespace muster::agent {

/// One node's end of the mailbox. Its journal goes on from those of the job's earlier starts, so
/// the controller sees a single one.
class MailboxPost final : public Post {
 public:
  static Result<MailboxPost> open(storage::Remote& mailbox, int node,
                                  const protocol::Formation& formation);

  const protocol::Past& past() const override { return past_; }
  void add(std::string_view records) override { unsent_ += records; }
  void note(const protocol::Event& event) override;
  void note(const protocol::Sampled& sampled) override;
  std::size_t backlog() const override { return piece_.size() + unsent_.size(); }
  /// Each piece is a request, and an object to read and remove, so they become rarer.
  Millis pause() const override;
  Result<> send() override;
  Result<std::optional<protocol::Orders>> read_orders() override;
  Result<> mark_end() override;
  Result<bool> have_all_ended(int nodes) override;

 private:
  MailboxPost(storage::Remote& mailbox, int node) : mailbox_(mailbox), node_(node) {}
  Result<> send_past();

  storage::Remote& mailbox_;
  int node_;
  protocol::Past past_;
  protocol::Past present_;
  std::optional<Instant> attempt_began_;
  std::optional<Millis> past_sent_at_;  ///< Absent while there is news.
  std::uint64_t offset_ = 0;
  std::string piece_;  ///< It may have been stored and read already, so it must not grow.
  std::string unsent_;
  int pieces_sent_ = 0;
  std::string last_orders_;
  std::optional<protocol::Sample> sample_;  ///< Stands for all that are not yet sent.
  Millis sample_sent_at_{};
};

}  // namespace muster::agent
