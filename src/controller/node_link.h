#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "controller/courier.h"
#include "controller/decide.h"
#include "protocol/journal.h"
#include "targets/target.h"

namespace muster::controller {

/// The controller's end of one node: it copies the node's journal, and turns what the agent says
/// into events.
class NodeLink {
 public:
  struct Handlers {
    /// Must not destroy the link.
    std::function<void(const Event&)> on_event;
    /// Stores what the events so far have changed. The journal's copy goes past an event only once
    /// this has succeeded, so a controller that dies hears the event again.
    std::function<Result<>()> save;
    std::function<void()> on_output;
    std::function<Roots()> roots;
  };
  struct Files {
    fs::path journal;
    fs::path samples;
    fs::path strides;
    fs::path snapshot;
    fs::path patch;
  };

  NodeLink(EventLoop& loop, std::shared_ptr<const targets::Target> target, targets::Machine machine,
           std::string run_id, Files files, Handlers handlers)
      : loop_(loop),
        target_(std::move(target)),
        machine_(std::move(machine)),
        run_id_(std::move(run_id)),
        files_(std::move(files)),
        handlers_(std::move(handlers)) {}

  /// These carry out the actions of the same names.
  void connect(Millis delay);
  void tell(const protocol::ToAgent& message);
  void dismiss(protocol::Dismiss message, std::uint64_t journal_size);

  /// For the next connection.
  void retarget(std::shared_ptr<const targets::Target> target) { target_ = std::move(target); }

  /// Why the last records could not be stored. They are sent again on the next link.
  const std::optional<Error>& copy_problem() const { return copy_problem_; }

 private:
  struct Dismissal {
    protocol::Dismiss message;
    std::uint64_t journal_size = 0;
    Subscription syncing;
  };

  Result<> open();
  Result<> hear(const protocol::FromAgent& message);
  Result<> receive(std::string_view records);
  Result<> copy(std::string_view records);
  void keep(const protocol::Sampled& sampled) const;
  void keep(const protocol::Stepped& stepped, Instant at) const;
  void send_courier();
  void dismiss_if_copied();
  void close(const Error& why);

  EventLoop& loop_;
  std::shared_ptr<const targets::Target> target_;
  targets::Machine machine_;
  int node_ = machine_.serial;
  std::string run_id_;
  Files files_;
  Handlers handlers_;

  Subscription connecting_;
  std::optional<protocol::Journal> journal_;
  std::unique_ptr<targets::AgentLink> link_;
  std::unique_ptr<Courier> courier_;
  bool attached_ = false;
  std::optional<Error> copy_problem_;
  Subscription closing_;
  std::optional<Dismissal> dismissal_;
};

}  // namespace muster::controller
