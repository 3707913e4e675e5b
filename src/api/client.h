#pragma once

#include <poll.h>

#include <optional>
#include <span>
#include <string>

#include "api/messages.h"
#include "api/remote.h"
#include "base/channel.h"
#include "base/home.h"

namespace muster::api {

/// Talks to this user's controller. It starts one when none runs, replaces an older one, and
/// repeats a request whose controller died, so callers see none of that.
class Client {
 public:
  explicit Client(Home home) : home_(std::move(home)) {}
  /// Talks to a team's controller instead.
  explicit Client(Login login) : remote_(std::move(login)) {}

  /// Null for this user's own controller.
  const Login* server() const { return remote_ ? &remote_->login() : nullptr; }

  /// Blocks until the reply.
  template <class Ask>
  Result<typename Ask::Reply> call(Ask request) {
    auto reply = TRY(call_until(std::move(request), {}));
    return std::move(*reply);
  }

  /// Like `call`, but gives up with nothing as soon as `poll` reports one of `interruptions`.
  template <class Ask>
  Result<std::optional<typename Ask::Reply>> call_until(Ask request,
                                                        std::span<const pollfd> interruptions) {
    auto reply = TRY(exchange(Request(std::move(request)), interruptions));
    if (!reply) return std::nullopt;
    if (auto* wanted = std::get_if<typename Ask::Reply>(&*reply)) return std::move(*wanted);
    return fail("the controller sent the wrong kind of reply");
  }

  /// The data that came with the last reply, if any.
  std::string_view data() const { return data_; }

  /// As `call_until`, for any request. The reply is never `Refused`.
  Result<std::optional<Reply>> exchange(const Request& request,
                                        std::span<const pollfd> interruptions);

 private:
  Result<std::optional<Reply>> exchange_with_server(const Request& request,
                                                    std::span<const pollfd> interruptions);
  Result<std::optional<Reply>> exchange_once(const Request& request,
                                             std::span<const pollfd> interruptions);
  /// False if it was interrupted.
  Result<bool> connect(std::span<const pollfd> interruptions);

  Home home_;
  std::optional<Remote> remote_;
  std::optional<BlockingChannel> channel_;
  std::string data_;
};

}  // namespace muster::api
