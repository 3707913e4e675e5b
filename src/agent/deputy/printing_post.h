#pragma once

#include <map>
#include <string>

#include "agent/deputy/post.h"

namespace muster::agent {

/// For a job that no controller will hear of. It writes the journal as text, and has no orders.
class PrintingPost final : public Post {
 public:
  /// With `names_ranks`, each line begins with the rank that wrote it.
  PrintingPost(int out, bool names_ranks) : out_(out), names_ranks_(names_ranks) {}

  const protocol::Past& past() const override { return past_; }
  void add(std::string_view records) override;
  void note(const protocol::Event& /*event*/) override {}
  void note(const protocol::Sampled& /*sampled*/) override {}
  std::size_t backlog() const override { return text_.size(); }
  Millis pause() const override { return {}; }
  Result<> send() override;
  Result<std::optional<protocol::Orders>> read_orders() override { return std::nullopt; }
  Result<> mark_end() override { return {}; }
  Result<bool> have_all_ended(int /*nodes*/) override { return true; }

 private:
  void add_output(int rank, std::string_view bytes);
  void add_event(const protocol::Event& event);
  void end_line(int rank);

  int out_;
  bool names_ranks_;
  protocol::Past past_;
  std::map<int, std::string> unfinished_;  ///< By rank.
  std::string text_;
};

}  // namespace muster::agent
