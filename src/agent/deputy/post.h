#pragma once

#include <optional>
#include <string_view>

#include "protocol/events.h"
#include "protocol/mailbox.h"

namespace muster::agent {

/// Where a deputy sends its node's journal, and has its orders from. The calls block.
class Post {
 public:
  virtual ~Post() = default;

  /// As it was when the job was started this time.
  virtual const protocol::Past& past() const = 0;

  /// Whole records of the journal.
  virtual void add(std::string_view records) = 0;
  /// Of each event among the records.
  virtual void note(const protocol::Event& event) = 0;
  /// Of a sample that is not in the journal.
  virtual void note(const protocol::Sampled& sampled) = 0;
  virtual std::size_t backlog() const = 0;
  /// Between two calls of `send`.
  virtual Millis pause() const = 0;
  virtual Result<> send() = 0;

  /// Nothing unless they are new.
  virtual Result<std::optional<protocol::Orders>> read_orders() = 0;

  /// Once all is sent.
  virtual Result<> mark_end() = 0;
  /// Whether node 0 may leave.
  virtual Result<bool> have_all_ended(int nodes) = 0;
};

}  // namespace muster::agent
