#pragma once

#include <memory>
#include <mutex>

#include "base/home.h"
#include "targets/pool/state.h"
#include "targets/rented/fleet.h"

namespace muster::targets::pool {

/// The cloud's service that a pool's machines are rented from.
struct Service {
  std::shared_ptr<const Target> target;
  const rented::Fleet* fleet = nullptr;

  /// Only the place and the account of `shape` count.
  static Result<Service> open(const Shape& shape, const Environment& env, const Home& home);
};

/// What is still to come, and when to look again. `what` is empty if nothing is.
struct Wait {
  std::string what;
  Millis pause{};
};

/// One pool's state, which the controller's threads and the user's commands share through a folder.
/// Any of them may take the next step, for all who wait.
class Pool {
 public:
  /// `name` is a file's.
  Pool(const std::string& name, Environment env, Home home);

  /// Of those that have a folder.
  static std::vector<std::string> names(const Home& home);

  const std::string& name() const { return name_; }
  std::string slot_name(int slot) const { return name_ + "-" + std::to_string(slot); }
  const fs::path& folder() const { return folder_; }
  const Environment& env() const { return env_; }

  Result<std::optional<State>> find() const;
  /// Fails if there is none.
  Result<State> read() const;
  /// Atomically. Gives the state after it.
  Result<State> change(const std::function<void(State&)>& edit) const;
  Result<> create(const State& state) const;
  void erase() const;

  /// Only its holder may change the lease, or call the service about it. It is empty if another has
  /// it, and lasts until the descriptor closes.
  Result<Fd> try_to_take_charge() const;

  Result<Service> service(const State& state) const;
  /// Of the agent that a machine is to have.
  Result<std::string> agent_digest() const;

 private:
  Result<> write(const State& state) const;

  std::string name_;
  Environment env_;
  Home home_;
  fs::path folder_;

  mutable std::mutex mutex_;
  mutable std::string served_lease_;
  mutable Service service_;
  mutable std::string agent_digest_;
};

}  // namespace muster::targets::pool
