#pragma once

#include <map>
#include <span>

#include "targets/rented/logins.h"
#include "targets/target.h"

namespace muster::targets::rented {

/// What a service of bare machines does for a pool. A pool is one lease, which is `standing`, has
/// no expiry, and may be empty. It grows through `Target::acquire`. Calls block, unless they say.
class Fleet {
 public:
  struct Presence {
    bool runs = true;  ///< If not, it has been stopped, or is ending.
    std::string private_address;
    std::string public_address;
  };
  /// Each machine that exists, by its id.
  using Census = std::map<std::string, Presence>;

  virtual ~Fleet() = default;

  virtual Result<Census> census(const Lease& lease) const = 0;
  /// Gives up any order that is under way or has failed, and deletes the machines that the lease
  /// does not list. Once it is done, the lease can grow again.
  virtual Result<Progress> cull(const Lease& lease) const = 0;
  /// Lets the machines reach the buckets and images that these jobs name. Gives how long a new
  /// right may take to hold everywhere.
  virtual Result<Millis> grant(const Lease& lease, std::span<const spec::Job> jobs) const = 0;
  /// Opens SSH to a laptop that has moved to another network.
  virtual Result<> let_caller_in(const Lease& lease) const = 0;
  /// As `has_last_word`.
  virtual Result<bool> salvage(const Lease& lease, const Machine& machine) const = 0;
  /// How the provider's calls name the machine.
  virtual Result<std::string> handle_of(const Lease& lease, const Machine& machine) const = 0;
  /// Does not block.
  virtual const Logins& logins() const = 0;
};

inline bool runs(const Machine& machine, const Fleet::Census& census) {
  const auto found = census.find(machine.id);
  return found != census.end() && found->second.runs;
}

}  // namespace muster::targets::rented
