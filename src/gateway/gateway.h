#pragma once

#include "base/error.h"
#include "base/fd.h"
#include "base/time.h"
#include "gateway/balancer.h"

namespace muster::gateway {

// The paths that are the gateway's own. Any other is passed on as it is.
inline constexpr const char* ready_path = "/ping";  ///< 200 if a replica is healthy.
inline constexpr const char* alive_path = "/alive";
inline constexpr const char* predict_path = "/invocations";  ///< Leads to a replica's own.

struct Routes {
  std::vector<Replica> replicas;
  /// How long a request may wait for a healthy replica, and that replica may then be silent.
  Millis timeout = std::chrono::minutes(3);
  std::string token;        ///< That requests must bear. Empty for none.
  bool is_closing = false;  ///< Each reply tells its client to use a new connection.
};

struct Load {
  std::vector<Standing> replicas;
  int requests = 0;  ///< In flight, or waiting for a replica.
};

/// An HTTP/1.1 proxy that checks its replicas' health, and passes replies on as they come. A
/// request whose replica breaks off before answering goes to another. It works on a thread of its
/// own, and any thread may call it.
class Gateway {
 public:
  Gateway(const Fd& listener, Routes routes);
  ~Gateway();

  void route(Routes routes);
  Load load() const;

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace muster::gateway
