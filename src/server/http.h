#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/process.h"
#include "server/stream.h"

/// HTTP/1.1, with a thread for each connection, so that a handler may block.
namespace muster::server {

using BodySink = std::function<Result<>(std::string_view)>;

struct Request {
  std::string method;
  std::string path;  ///< As it was sent.
  std::multimap<std::string, std::string, std::less<>> query;
  Environment headers;  ///< Their names are in lower case.
  std::string address;  ///< The client's.
  int socket = -1;      ///< Is readable once the client has left.
  /// Nothing of the body is read until this is called. False if it is larger than `limit`.
  std::function<Result<bool>(std::uint64_t limit, const BodySink&)> read_body;
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "application/json";
  Environment headers;
  std::shared_ptr<Fd> file;  ///< If there is one, it is the body.
  bool keeps_connection = true;
};

using Handler = std::function<Response(const Request&)>;

/// Never returns. `tls` is null for plain HTTP.
[[noreturn]] void serve_http(const Fd& listener, const Tls* tls, const Handler& handler);

/// `%XX` as the byte that it stands for.
std::string percent_decoded(std::string_view text);

}  // namespace muster::server
