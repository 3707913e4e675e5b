#pragma once

#include <poll.h>

#include <future>
#include <optional>
#include <span>
#include <string>

#include "api/login.h"

namespace muster::api {

/// Where a server takes the command line's own messages. It is no part of the public API.
inline constexpr const char* relay_path = "/internal/controller";

/// Carries requests to the controller behind a team's server.
class Remote {
 public:
  explicit Remote(Login login) : login_(std::move(login)) {}

  const Login& login() const { return login_; }

  /// The reply's frames; nothing if `poll` reports one of `interruptions` first. The same request
  /// then takes up the wait. Once the server has answered, its restart is waited out.
  Result<std::optional<std::string>> exchange(const std::string& request,
                                              std::span<const pollfd> interruptions);

 private:
  struct Call {
    std::string request;
    std::future<Result<std::string>> reply;
    Fd done;  ///< Hangs up once that is ready.
  };

  Result<Call> start(const std::string& request) const;

  Login login_;
  std::optional<Call> call_;
  bool has_answered_ = false;
};

}  // namespace muster::api
