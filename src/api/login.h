#pragma once

#include <optional>
#include <string>

#include "base/home.h"
#include "net/streaming.h"

namespace muster::api {

/// A team's server, and who we are there. Its fields are those of `login.json`, which the Python
/// client reads too.
struct Login {
  /// From $MUSTER_SERVER, $MUSTER_TOKEN and $MUSTER_CA, or else as `muster login` stored it.
  /// Nothing if there is none, or if $MUSTER_SERVER is `off`.
  static Result<std::optional<Login>> of(const Environment& env);
  /// Gives the plain form of `url`. Refuses one that would carry the token unencrypted.
  static Result<std::string> parse_url(std::string_view url);
  static fs::path file_in(const Home& home) { return home.state / "login.json"; }

  /// Blocks. Gives the body of a success, unless that goes to `sink`, and else the server's error.
  Result<std::string> send(std::string method, const std::string& path, std::string body = {},
                           const net::Sink& sink = {}) const;

  int format = 1;
  std::string url;
  std::string token;
  std::string ca;  ///< A file of certificates to trust; empty for the system's.
};
MUSTER_FIELDS(Login, format, url, token, ca)

/// What a server says in a reply that is no success.
Error error_in(const net::Response& response);

}  // namespace muster::api
