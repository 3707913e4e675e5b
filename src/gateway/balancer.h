#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace muster::gateway {

/// A server on this machine's loopback.
struct Replica {
  std::string id;
  int port = 0;
  std::string version;
  int share = 100;  ///< Its version's, in percent. With 0 it is only watched.
  std::string health_path;
  std::string predict_path;
};

/// Outlasts its place in the balancer, for as long as a request holds it.
struct Standing {
  Replica replica;
  bool is_healthy = false;
  int in_flight = 0;
  int failed_checks = 0;
  std::int64_t last_turn = 0;
};

/// Chooses a version by its share, and then that version's least busy replica. It does no I/O.
class Balancer {
 public:
  /// Gives those that are new. One that stays keeps its standing.
  std::vector<std::shared_ptr<Standing>> set(const std::vector<Replica>& replicas);

  /// Null if none is healthy. A version with none leaves its share to the others.
  std::shared_ptr<Standing> choose();
  bool can_choose() const;
  const std::vector<std::shared_ptr<Standing>>& all() const { return all_; }

 private:
  std::vector<std::shared_ptr<Standing>> all_;
  std::map<std::string, int> credits_;  ///< By version.
  std::int64_t turns_ = 0;
};

}  // namespace muster::gateway
