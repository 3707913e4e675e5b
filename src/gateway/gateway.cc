#include "gateway/gateway.h"

#include <fcntl.h>

#include <future>
#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <fmt/core.h>

#include "base/crypto.h"
#include "base/units.h"

namespace muster::gateway {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using namespace std::chrono_literals;
using asio::awaitable;
using asio::ip::tcp;
using Code = boost::system::error_code;
using Stream = boost::beast::tcp_stream;
using Request = http::request<http::string_body>;

constexpr std::size_t largest_request = 64 * mib;
constexpr std::size_t largest_header = 64 * kib;
constexpr std::size_t piece = 16 * kib;
constexpr int most_tries = 3;
constexpr Millis client_patience = 10min;
constexpr Millis check_patience = 5s;
constexpr int most_failed_checks = 3;

auto noting(Code& code) { return asio::redirect_error(asio::use_awaitable, code); }

/// Counts for as long as it lasts, however that ends.
class Counted {
 public:
  explicit Counted(int& count) : count_(++count) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  int& count_;
};

enum class Outcome { unanswered, timed_out, closed, open };

/// The parser only tells where the reply ends: its bytes are passed on untouched.
awaitable<Outcome> relay_reply(Stream& server, Stream& client, bool has_no_body,
                               const Routes& routes) {
  const Millis timeout = routes.timeout;
  bool is_last = false;
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.skip(has_no_body);
  parser.header_limit(largest_header);
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  boost::beast::flat_buffer unparsed;
  bool has_begun = false;
  while (!parser.is_done()) {
    Code code;
    const asio::mutable_buffer room = unparsed.prepare(piece);
    server.expires_after(timeout);
    const std::size_t size = co_await server.async_read_some(room, noting(code));
    if (code && has_begun) co_return Outcome::closed;
    if (code)
      co_return code == boost::beast::error::timeout ? Outcome::timed_out : Outcome::unanswered;
    std::string_view bytes(static_cast<const char*>(room.data()), size);
    std::string amended;
    if (!std::exchange(has_begun, true) && routes.is_closing &&
        bytes.find('\n') != std::string_view::npos) {
      amended = std::string(bytes).insert(bytes.find('\n') + 1, "Connection: close\r\n");
      bytes = amended;
      is_last = true;
    }
    client.expires_after(timeout);
    co_await asio::async_write(client, asio::buffer(bytes), noting(code));
    unparsed.commit(size);
    while (!code && unparsed.size() > 0 && !parser.is_done())
      unparsed.consume(parser.put(unparsed.data(), code));
    if (code && code != http::error::need_more) co_return Outcome::closed;
    parser.get().body().clear();
  }
  co_return parser.keep_alive() && !is_last ? Outcome::open : Outcome::closed;
}

awaitable<void> answer(Stream& client, http::status status, std::string text, bool stays_open) {
  http::response<http::string_body> reply(status, 11, text + "\n");
  reply.set(http::field::content_type, "text/plain");
  if (status == http::status::unauthorized) reply.set(http::field::www_authenticate, "Bearer");
  reply.keep_alive(stays_open);
  reply.prepare_payload();
  Code ignored;
  client.expires_after(client_patience);
  co_await http::async_write(client, reply, noting(ignored));
}

/// Nothing if the client has left, or has been told what is wrong.
awaitable<std::optional<Request>> read_request(Stream& client, boost::beast::flat_buffer& buffer,
                                               const Routes& routes, int& requests) {
  http::request_parser<http::string_body> parser;
  parser.header_limit(largest_header);
  parser.body_limit(largest_request);
  Code code;
  client.expires_after(client_patience);
  co_await http::async_read_header(client, buffer, parser, noting(code));
  const Counted arriving(requests);
  Request& request = parser.get();
  if (!code) {
    const std::string& token = routes.token;
    // Digests, so that the time taken tells nothing of the token.
    const std::string given(request[http::field::authorization]);
    const bool is_open = request.target() == ready_path || request.target() == alive_path;
    if (!token.empty() && !is_open && digest_of(given) != digest_of("Bearer " + token)) {
      co_await answer(client, http::status::unauthorized, "this needs the service's token", false);
      co_return std::nullopt;
    }
    if (!token.empty()) request.erase(http::field::authorization);
    if (request.erase(http::field::expect) > 0) {
      constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(client, asio::buffer(go_on), noting(code));
    }
  }
  if (!code && !parser.is_done()) co_await http::async_read(client, buffer, parser, noting(code));
  if (!code) co_return parser.release();
  if (code == http::error::body_limit) {
    co_await answer(client, http::status::payload_too_large, "a request may have 64 MiB", false);
  } else if (parser.got_some()) {
    co_await answer(client, http::status::bad_request, code.message(), false);
  }
  co_return std::nullopt;
}

}  // namespace

class Gateway::Engine {
 public:
  Engine(const Fd& listener, Routes routes)
      : acceptor_(context_, tcp::v4(), ::fcntl(listener.get(), F_DUPFD_CLOEXEC, 0)) {
    route(std::move(routes));
    asio::co_spawn(context_, accept(), asio::detached);
    thread_ = std::jthread([this] { context_.run(); });
  }
  ~Engine() { context_.stop(); }

  template <class Work>
  auto on_own_thread(Work work) {
    std::packaged_task<decltype(work())()> task(std::move(work));
    auto result = task.get_future();
    asio::post(context_, [task = std::move(task)]() mutable { task(); });
    return result.get();
  }

  void route(Routes routes) {
    routes_ = std::move(routes);
    for (const std::shared_ptr<Standing>& added : balancer_.set(routes_.replicas))
      asio::co_spawn(context_, watch(added), asio::detached);
  }

  Load load() const {
    Load load{.requests = requests_};
    for (const std::shared_ptr<Standing>& each : balancer_.all()) load.replicas.push_back(*each);
    return load;
  }

 private:
  /// One client's connections to replicas, by port, for its next request.
  using Links = std::map<int, Stream>;

  awaitable<void> pause(Millis span) {
    asio::steady_timer timer(context_, span);
    Code ignored;
    co_await timer.async_wait(noting(ignored));
  }

  awaitable<void> accept() {
    for (;;) {
      Code code;
      tcp::socket socket = co_await acceptor_.async_accept(noting(code));
      if (code) {
        co_await pause(50ms);  // Descriptors may have run out.
        continue;
      }
      std::ignore = socket.set_option(tcp::no_delay(true), code);
      asio::co_spawn(context_, serve(Stream(std::move(socket))), asio::detached);
    }
  }

  awaitable<void> serve(Stream client) {
    boost::beast::flat_buffer buffer;
    Links links;
    for (bool stays_open = true; stays_open;) {
      std::optional<Request> request = co_await read_request(client, buffer, routes_, requests_);
      if (!request) break;
      stays_open = request->keep_alive();
      if (request->target() == alive_path ||
          (request->target() == ready_path && balancer_.can_choose())) {
        co_await answer(client, http::status::ok, "ok", stays_open);
      } else if (request->target() == ready_path) {
        co_await answer(client, http::status::service_unavailable, "not ready", stays_open);
      } else {
        const bool can_go_on = co_await forward(std::move(*request), client, links);
        stays_open = stays_open && can_go_on;
      }
    }
    co_await linger(client);
  }

  /// To close with a request unread would reset the connection, and lose the client our answer.
  static awaitable<void> linger(Stream& client) {
    Code code;
    std::ignore = client.socket().shutdown(tcp::socket::shutdown_send, code);
    client.expires_after(2s);
    for (std::string unread(piece, '\0'); !code;)
      co_await client.async_read_some(asio::buffer(unread), noting(code));
  }

  awaitable<std::shared_ptr<Standing>> await_replica() {
    const Millis deadline = uptime() + routes_.timeout;
    while (!balancer_.can_choose() && uptime() < deadline) co_await pause(20ms);
    co_return balancer_.choose();
  }

  /// Whether the client's connection can take another request.
  awaitable<bool> forward(Request request, Stream& client, Links& links) {
    const Counted counted(requests_);
    const bool is_prediction = request.target() == predict_path;
    request.prepare_payload();
    for (int tries = 0; tries < most_tries;) {
      const std::shared_ptr<Standing> chosen = co_await await_replica();
      if (!chosen) {
        co_await answer(client, http::status::service_unavailable, "no replica is healthy", false);
        co_return false;
      }
      const Counted busy(chosen->in_flight);
      const int port = chosen->replica.port;
      if (is_prediction) request.target(chosen->replica.predict_path);
      const auto [link, is_new] = links.try_emplace(port, context_);
      const bool is_sent = co_await send(request, link->second, port);
      Outcome outcome = Outcome::unanswered;
      if (is_sent) {
        outcome = co_await relay_reply(link->second, client, request.method() == http::verb::head,
                                       routes_);
      }
      if (outcome == Outcome::open) co_return true;
      links.erase(link);
      if (outcome == Outcome::timed_out)
        co_await answer(client, http::status::gateway_timeout, "the replica did not answer in time",
                        false);
      if (outcome != Outcome::unanswered) co_return false;
      // A server may close a connection that it has kept, and be none the worse.
      if (is_new) {
        chosen->is_healthy = false;
        ++tries;
      }
    }
    co_await answer(client, http::status::bad_gateway, "the replicas broke off", false);
    co_return false;
  }

  awaitable<bool> send(const Request& request, Stream& server, int port, Millis patience = 1min) {
    Code code;
    server.expires_after(patience);
    if (!server.socket().is_open()) {
      const tcp::endpoint own(asio::ip::address_v4::loopback(), port);
      co_await server.async_connect(own, noting(code));
      if (code) co_return false;
      std::ignore = server.socket().set_option(tcp::no_delay(true), code);
    }
    co_await http::async_write(server, request, noting(code));
    co_return !code;
  }

  awaitable<bool> passes_check(Replica replica) {
    Request request(http::verb::get, replica.health_path, 11);
    request.set(http::field::host, fmt::format("127.0.0.1:{}", replica.port));
    request.keep_alive(false);
    Stream server(context_);
    const bool is_sent = co_await send(request, server, replica.port, check_patience);
    if (!is_sent) co_return false;
    boost::beast::flat_buffer buffer;
    http::response<http::string_body> reply;
    Code code;
    co_await http::async_read(server, buffer, reply, noting(code));
    co_return !code && reply.result_int() / 100 == 2;
  }

  awaitable<void> watch(std::shared_ptr<Standing> standing) {
    while (std::ranges::count(balancer_.all(), standing) > 0) {
      const bool has_passed = co_await passes_check(standing->replica);
      standing->failed_checks = has_passed ? 0 : standing->failed_checks + 1;
      if (has_passed || standing->failed_checks >= most_failed_checks)
        standing->is_healthy = has_passed;
      // Many servers log each check.
      for (int waits = 0; waits == 0 || (waits < 20 && has_passed && standing->is_healthy); ++waits)
        co_await pause(250ms);
    }
  }

  Routes routes_;
  Balancer balancer_;
  int requests_ = 0;
  asio::io_context context_{1};
  tcp::acceptor acceptor_;
  std::jthread thread_;
};

Gateway::Gateway(const Fd& listener, Routes routes)
    : engine_(std::make_unique<Engine>(listener, std::move(routes))) {}

Gateway::~Gateway() = default;

void Gateway::route(Routes routes) {
  engine_->on_own_thread([&] { engine_->route(std::move(routes)); });
}

Load Gateway::load() const {
  return engine_->on_own_thread([this] { return engine_->load(); });
}

}  // namespace muster::gateway
