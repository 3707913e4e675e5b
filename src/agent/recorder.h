#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/masker.h"
#include "protocol/assignment.h"
#include "protocol/events.h"
#include "protocol/journal.h"

namespace muster::agent {

/// Writes the node's journal. Secrets are masked before they reach the disk, and so before they
/// reach anyone.
class Recorder {
 public:
  struct Handlers {
    std::function<void()> on_growth;
    /// Called once. From then on records are kept in memory, and output only up to a bound.
    std::function<void(const Error&)> on_write_failed;
    std::function<void(const protocol::Sampled&)> on_sample;
  };

  Recorder(protocol::Journal journal, Handlers handlers)
      : journal_(std::move(journal)), handlers_(std::move(handlers)) {}

  /// Empties the journal, for another run.
  Result<> start_anew();
  /// Comes before any output.
  void begin(const protocol::Assignment& assignment);

  void event(protocol::Happening what);
  /// To whoever listens now, and not to the journal.
  void pass_on(const protocol::Sampled& sampled) const { handlers_.on_sample(sampled); }
  void output(int rank, std::string_view bytes);
  /// The process has ended: nothing of its output need be held back any more.
  void end_output(int rank);
  /// The end of what `rank` has printed in this attempt, as a terminal would show it.
  std::vector<std::string> last_lines(int rank) const;
  /// More of the same, as it was printed.
  std::string_view tail(int rank) const;

  std::uint64_t size() const { return journal_.size() + unwritten_.size(); }
  /// Some whole records from `offset` on; none at the end.
  Result<std::string> read(std::uint64_t offset) const;
  bool all_on_disk() const { return unwritten_.empty(); }
  /// Whose journal is on the disk; empty if there is none.
  std::string run_id() const;
  /// Whether the last record on disk is `Ended`.
  bool has_ended() const;

 private:
  struct Stream {
    Masker masker;
    std::string tail;
  };

  void record_masked(int rank, Stream& stream, std::string_view bytes);
  void append(std::string_view record);

  protocol::Journal journal_;
  Handlers handlers_;
  std::string unwritten_;
  std::vector<std::string> secrets_;
  int node_ = 0;
  int attempt_ = 0;
  std::map<int, Stream> streams_;
};

}  // namespace muster::agent
