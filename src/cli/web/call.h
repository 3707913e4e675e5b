#pragma once

#include <optional>
#include <string>

#include "api/client.h"
#include "cli/web/site.h"

namespace muster::cli::web {

using server::Response;
using Answer = Result<Response>;

/// One request of a known user, whose role allows its route.
struct Call {
  /// An error with a status of its own. Others have 400 for bad input, and else 500 or 503.
  Unexpected refuse(int code, std::string what, std::string hint = {});

  Result<std::string> body(std::int64_t limit);
  Result<> read_body(std::int64_t limit, const server::BodySink& sink);

  std::string text(std::string_view parameter) const;
  Result<std::optional<int>> number(std::string_view parameter, int least, int most) const;

  /// By id or name, of the newest. Others' runs of a name that the user's own have are left out.
  Result<std::vector<api::Run>> runs_called(const std::string& reference);
  /// The one that the path names.
  Result<api::Run> run();
  Result<> check_owner(const api::Run& run);
  Result<api::Run> own_run();

  /// Nothing if there is no reply by `deadline`, which is an `uptime`, or the client has left.
  Result<std::optional<api::Reply>> await(const api::Request& ask, Millis deadline);

  bool is_admin() const { return user.role == server::Role::admin; }

  Site& site;
  const server::Request& request;
  server::User user;
  std::string subject;  ///< From the path. A handler may change it, for the audit log.
  std::string action;   ///< For the audit log; empty to stay out of it.
  api::Client client{site.home};
  int status = 0;
};

/// Waits for one of the site's benches, and holds it while it lasts.
class Bench {
 public:
  explicit Bench(std::counting_semaphore<>& benches) : benches_(benches) { benches_.acquire(); }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  ~Bench() { benches_.release(); }

 private:
  std::counting_semaphore<>& benches_;
};

/// Asks for a page at a time, so that the controller is never held up for long.
Result<api::Runs> list_all(api::Client& client, api::List request);

/// Those that are live, or have changed since.
Result<std::vector<api::Run>> runs_since(api::Client& client, const std::string& user,
                                         Instant since);

}  // namespace muster::cli::web
