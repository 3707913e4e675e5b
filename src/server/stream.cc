#include "server/stream.h"

#include <dlfcn.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/socket.h"
#include "base/units.h"

namespace muster::server {
namespace {

/// Linked in, it would slow the start of every command.
class OpenSsl {
  void* library_ = ::dlopen("libssl.so.3", RTLD_NOW);

  template <class Function>
  Function* find(const char* name) const {
    return library_ == nullptr ? nullptr : reinterpret_cast<Function*>(::dlsym(library_, name));
  }

 public:
  static const OpenSsl& get() {
    static const OpenSsl library;
    return library;
  }
  bool is_loaded() const { return library_ != nullptr; }

#define MUSTER_FUNCTION(name) const decltype(&::name) name = find<decltype(::name)>(#name)
  // NOLINTBEGIN(readability-identifier-naming): each keeps its name in OpenSSL.
  MUSTER_FUNCTION(ERR_clear_error);
  MUSTER_FUNCTION(TLS_server_method);
  MUSTER_FUNCTION(SSL_CTX_new);
  MUSTER_FUNCTION(SSL_CTX_free);
  MUSTER_FUNCTION(SSL_CTX_ctrl);
  MUSTER_FUNCTION(SSL_CTX_use_certificate_chain_file);
  MUSTER_FUNCTION(SSL_CTX_use_PrivateKey_file);
  MUSTER_FUNCTION(SSL_CTX_check_private_key);
  MUSTER_FUNCTION(SSL_new);
  MUSTER_FUNCTION(SSL_free);
  MUSTER_FUNCTION(SSL_set_fd);
  MUSTER_FUNCTION(SSL_set_accept_state);
  MUSTER_FUNCTION(SSL_read);
  MUSTER_FUNCTION(SSL_write);
  MUSTER_FUNCTION(SSL_get_error);
  // NOLINTEND(readability-identifier-naming)
#undef MUSTER_FUNCTION
};

constexpr std::size_t largest_write = 64 * kib;

}  // namespace

Result<Tls> Tls::load(const fs::path& chain, const fs::path& key) {
  const OpenSsl& ssl = OpenSsl::get();
  if (!ssl.is_loaded()) return fail("libssl.so.3 is not installed", "it comes with OpenSSL 3");
  for (const fs::path& file : {chain, key}) {
    if (const auto read = read_file(file, 1); !read) return bad_input(read.error().what);
  }
  Tls tls;
  tls.context_.reset(ssl.SSL_CTX_new(ssl.TLS_server_method()), ssl.SSL_CTX_free);
  SSL_CTX* context = tls.context_.get();
  ssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  if (ssl.SSL_CTX_use_certificate_chain_file(context, chain.c_str()) != 1) {
    return bad_input(fmt::format("{} is not a certificate in PEM", chain.native()));
  }
  if (ssl.SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      ssl.SSL_CTX_check_private_key(context) != 1) {
    return bad_input(fmt::format("{} is not that certificate's key, in PEM", key.native()));
  }
  return tls;
}

Stream::Stream(Fd socket, const Tls* tls) : socket_(std::move(socket)) {
  set_nonblocking(fd());
  send_at_once(fd());
  if (tls == nullptr) return;
  const OpenSsl& ssl = OpenSsl::get();
  session_.reset(ssl.SSL_new(tls->context_.get()), ssl.SSL_free);
  ssl.SSL_set_fd(session_.get(), fd());
  ssl.SSL_set_accept_state(session_.get());  // The first read then shakes hands.
}

Result<> Stream::await(int result, short events, Millis deadline) const {
  bool may_repeat = result < 0 && (errno == EAGAIN || errno == EINTR);
  if (session_) {
    const int cause = OpenSsl::get().SSL_get_error(session_.get(), result);
    OpenSsl::get().ERR_clear_error();
    may_repeat = cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE;
    events = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  }
  if (!may_repeat) return fail(Remedy::retry, "the connection closed");
  pollfd ready{.fd = fd(), .events = events};
  const Millis left = deadline - uptime();
  if (left > Millis(0) && ::poll(&ready, 1, static_cast<int>(left.count())) != 0) return {};
  return fail(Remedy::retry, "the client is too slow");
}

Result<std::string_view> Stream::read(std::span<char> buffer, Millis deadline) {
  const auto size = static_cast<int>(buffer.size());
  for (;;) {
    const int got = session_ ? OpenSsl::get().SSL_read(session_.get(), buffer.data(), size)
                             : static_cast<int>(::recv(fd(), buffer.data(), size, 0));
    if (got > 0) return std::string_view(buffer.data(), got);
    TRY(await(got, POLLIN, deadline));
  }
}

Result<> Stream::write(std::string_view bytes, Millis deadline) {
  while (!bytes.empty()) {
    const auto size = static_cast<int>(std::min(bytes.size(), largest_write));
    const int sent = session_ ? OpenSsl::get().SSL_write(session_.get(), bytes.data(), size)
                              : static_cast<int>(::send(fd(), bytes.data(), size, MSG_NOSIGNAL));
    if (sent > 0) {
      bytes.remove_prefix(sent);
    } else {
      TRY(await(sent, POLLOUT, deadline));
    }
  }
  return {};
}

void Stream::linger() {
  ::shutdown(fd(), SHUT_WR);
  session_.reset();
  std::array<char, 16 * kib> unread;
  for (const Millis deadline = uptime() + std::chrono::seconds(2);
       uptime() < deadline && read(unread, deadline);) {
  }
}

}  // namespace muster::server
