#include "server/http.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <mutex>
#include <thread>

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace muster::server {
namespace {

namespace http = boost::beast::http;
using namespace std::chrono_literals;
using Parser = http::request_parser<http::buffer_body>;

constexpr std::size_t largest_header = 16 * kib;
constexpr std::size_t piece = 32 * kib;
constexpr int most_connections = 2048;
constexpr int most_from_one_address = 512;
constexpr Millis first_header_patience = 10s;
/// For the next request, and for each piece of a body.
constexpr Millis patience = 60s;

Request request_in(const Parser& parser) {
  const std::string_view target(parser.get().target().data(), parser.get().target().size());
  const std::size_t mark = std::min(target.find('?'), target.size());
  Request request{.method = std::string(parser.get().method_string()),
                  .path = std::string(target.substr(0, mark))};
  std::string query(target.substr(std::min(mark + 1, target.size())));
  std::ranges::replace(query, '+', ' ');
  for (const std::string_view pair : split(query, '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    if (pair.empty()) continue;
    request.query.emplace(percent_decoded(pair.substr(0, equals)),
                          percent_decoded(pair.substr(std::min(equals + 1, pair.size()))));
  }
  for (const auto& field : parser.get()) {
    request.headers[to_lower(std::string(field.name_string()))] = std::string(field.value());
  }
  return request;
}

class Connection {
 public:
  Connection(Stream stream, std::string address)
      : stream_(std::move(stream)), address_(std::move(address)) {}

  void serve(const Handler& handler) {
    for (Millis wait = first_header_patience; exchange(handler, wait).value_or(false);) {
      wait = patience;
    }
    stream_.linger();
  }

 private:
  /// Whether the connection can take another request.
  Result<bool> exchange(const Handler& handler, Millis wait) {
    Parser parser;
    parser.header_limit(largest_header);
    parser.body_limit(std::numeric_limits<std::uint64_t>::max());
    for (const Millis deadline = uptime() + wait; !parser.is_header_done();) {
      const Result<> fed = feed(parser, deadline);
      if (fed) continue;
      if (fed.error().remedy == Remedy::retry) return false;
      TRY(send({.status = 400, .body = fed.error().what + "\n", .type = "text/plain"}, false));
      return false;
    }
    Request request = request_in(parser);
    request.address = address_;
    request.socket = stream_.fd();
    request.read_body = [&](std::uint64_t limit, const BodySink& sink) {
      return read_body(parser, limit, sink);
    };
    const Response response = handler(request);
    const bool stays_open = response.keeps_connection && parser.is_done() && parser.keep_alive() &&
                            request.method != "HEAD";
    TRY(send(response, stays_open));
    return stays_open;
  }

  /// Parses some more, and reads if it has to.
  Result<> feed(Parser& parser, Millis deadline) {
    boost::system::error_code code = http::error::need_more;
    if (!unparsed_.empty()) {
      unparsed_.erase(
          0, parser.put(boost::asio::const_buffer(unparsed_.data(), unparsed_.size()), code));
    }
    if (!code || code == http::error::need_buffer) return {};
    // Beast sets no bound on a chunk's header.
    if (code != http::error::need_more || unparsed_.size() > largest_header) {
      return bad_input("the request is not valid HTTP: " + code.message());
    }
    std::array<char, piece> buffer;
    unparsed_ += TRY(stream_.read(buffer, deadline));
    return {};
  }

  Result<bool> read_body(Parser& parser, std::uint64_t limit, const BodySink& sink) {
    if (parser.is_done()) return true;
    if (parser.content_length().value_or(0) > limit) return false;
    if (parser.get().count(http::field::expect) > 0) {
      TRY(stream_.write("HTTP/1.1 100 Continue\r\n\r\n", uptime() + patience));
    }
    std::array<char, piece> buffer;
    for (std::uint64_t total = 0; !parser.is_done();) {
      parser.get().body().data = buffer.data();
      parser.get().body().size = buffer.size();
      TRY(feed(parser, uptime() + patience));
      const std::size_t size = buffer.size() - parser.get().body().size;
      total += size;
      if (total > limit) return false;
      if (size > 0) TRY(sink({buffer.data(), size}));
    }
    return true;
  }

  Result<> send(const Response& response, bool stays_open) {
    const std::uint64_t size =
        response.file ? ::lseek(response.file->get(), 0, SEEK_END) : response.body.size();
    std::string bytes = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}", response.status,
        std::string(http::obsolete_reason(http::int_to_status(response.status))), response.type,
        size, stays_open ? "" : "Connection: close\r\n");
    for (const auto& [name, value] : response.headers)
      bytes += fmt::format("{}: {}\r\n", name, value);
    bytes.append("\r\n").append(response.body);
    TRY(stream_.write(bytes, uptime() + patience));
    for (std::uint64_t offset = 0; response.file && offset < size; offset += mib) {
      bytes = TRY(read_at(response.file->get(), offset, mib, "a reply"));
      TRY(stream_.write(bytes, uptime() + patience));
    }
    return {};
  }

  Stream stream_;
  std::string address_;
  std::string unparsed_;
};

/// Counts open connections.
class Door {
 public:
  bool enter(const std::string& address) {
    const std::scoped_lock lock(mutex_);
    if (total_ == most_connections || inside_[address] == most_from_one_address) return false;
    ++total_;
    ++inside_[address];
    return true;
  }
  void leave(const std::string& address) {
    const std::scoped_lock lock(mutex_);
    --total_;
    if (--inside_[address] == 0) inside_.erase(address);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, int> inside_;
  int total_ = 0;
};

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    const char* digits = text.data() + i + 1;
    if (unsigned char code = 0; byte == '%' && i + 2 < text.size() &&
                                std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      byte = code;
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

void serve_http(const Fd& listener, const Tls* tls, const Handler& handler) {
  for (Door door;;) {
    pollfd waiting{.fd = listener.get(), .events = POLLIN};
    ::poll(&waiting, 1, -1);
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    auto* const any = reinterpret_cast<sockaddr*>(&peer);
    Fd socket(::accept4(listener.get(), any, &size, SOCK_CLOEXEC));
    if (!socket) {
      std::this_thread::sleep_for(10ms);  // Descriptors may have run out.
      continue;
    }
    std::array<char, NI_MAXHOST> host{};
    ::getnameinfo(any, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    const std::string address = host.data();
    if (!door.enter(address)) continue;
    try {
      std::thread([&door, &handler, tls, address, socket = std::move(socket)]() mutable {
        Connection(Stream(std::move(socket), tls), address).serve(handler);
        door.leave(address);
      }).detach();
    } catch (const std::system_error&) {
      door.leave(address);  // There is no thread to be had.
    }
  }
}

}  // namespace muster::server
