#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/files.h"

struct ssl_ctx_st;
struct ssl_st;

namespace muster::server {

/// A server's certificate and key. TLS is 1.2 or later.
class Tls {
 public:
  /// Both files are PEM.
  static Result<Tls> load(const fs::path& chain, const fs::path& key);

 private:
  friend class Stream;
  std::shared_ptr<ssl_ctx_st> context_;
};

/// A client's connection. Each call blocks until `deadline`, which is an `uptime`, at most.
class Stream {
 public:
  /// `tls` is null for a plain one.
  Stream(Fd socket, const Tls* tls);

  /// Never empty: the end of the connection is an error.
  Result<std::string_view> read(std::span<char> buffer, Millis deadline);
  Result<> write(std::string_view bytes, Millis deadline);
  /// To close with a request unread would reset the connection, and lose the client our answer.
  void linger();

  /// Is readable once the client has sent more, or has left.
  int fd() const { return socket_.get(); }

 private:
  /// Returns when the call that gave `result` is worth repeating.
  Result<> await(int result, short events, Millis deadline) const;

  Fd socket_;
  std::shared_ptr<ssl_st> session_;
};

}  // namespace muster::server
