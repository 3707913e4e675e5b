#include "gateway/gateway.h"

#include <poll.h>
#include <unistd.h>

#include <thread>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/socket.h"

namespace muster::gateway {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* loopback = "127.0.0.1";

/// What comes next, which is empty at the end.
std::string hear(const Fd& socket) {
  pollfd waiting{.fd = socket.get(), .events = POLLIN};
  EXPECT_EQ(::poll(&waiting, 1, 20'000), 1);
  std::string bytes(4096, '\0');
  bytes.resize(std::max<ssize_t>(::read(socket.get(), bytes.data(), bytes.size()), 0));
  return bytes;
}

void tell(const Fd& socket, std::string_view bytes) {
  ASSERT_TRUE(write_all(socket.get(), bytes, "a socket"));
}

class GatewayTest : public testing::Test {
 protected:
  Fd ask(std::string_view target, std::string_view token = "word") const {
    Fd client = *connect_tcp(loopback, local_port(front.get()), 20s);
    tell(client,
         fmt::format("POST {} HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: 0\r\n\r\n",
                     target, token));
    return client;
  }

  /// The replica's end of the next request that is no health check.
  Fd take_request() {
    for (;;) {
      pollfd waiting{.fd = back.get(), .events = POLLIN};
      EXPECT_EQ(::poll(&waiting, 1, 20'000), 1);
      Fd link = accept_connection(back.get());
      heard = hear(link);
      if (!heard.starts_with("GET /health")) return link;
      tell(link, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    }
  }

  void await_no_requests() const {
    for (int waits = 0; waits < 2000 && gateway.load().requests > 0; ++waits)
      std::this_thread::sleep_for(10ms);
    EXPECT_EQ(gateway.load().requests, 0);
    EXPECT_EQ(gateway.load().replicas.front().in_flight, 0);
  }

  Fd front = *listen_tcp(loopback, 0);
  Fd back = *listen_tcp(loopback, 0);
  Routes routes{{{"one", local_port(back.get()), "1", 100, "/health", "/v1/answer"}}, 20s, "word"};
  Gateway gateway{front, routes};
  std::string heard;
};

TEST_F(GatewayTest, TheTokenIsNeededFromTheStartAndIsNotPassedOn) {
  EXPECT_THAT(hear(ask("/invocations", "guess")), StartsWith("HTTP/1.1 401"));
  const Fd client = ask("/invocations");
  const Fd link = take_request();
  EXPECT_THAT(heard, StartsWith("POST /v1/answer "));
  EXPECT_THAT(heard, Not(HasSubstr("word")));
}

TEST_F(GatewayTest, ARequestThatIsBrokenOffIsSentAgain) {
  const Fd client = ask("/other");
  take_request().close();
  const Fd link = take_request();
  tell(link, "HTTP/1.1 201 Created\r\nContent-Length: 0\r\n\r\n");
  EXPECT_THAT(hear(client), StartsWith("HTTP/1.1 201"));
  await_no_requests();
}

TEST_F(GatewayTest, AReplicaThatTimesOutLeavesNoCountBehind) {
  const Fd first = ask("/other");
  const Fd link = take_request();
  tell(link, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
  hear(first);
  routes.timeout = 50ms;
  gateway.route(routes);
  EXPECT_THAT(hear(ask("/other")), StartsWith("HTTP/1.1 504"));
  await_no_requests();
}

TEST_F(GatewayTest, OneThatIsClosingSendsItsClientsElsewhere) {
  const Fd client = ask("/other");
  const Fd link = take_request();
  routes.is_closing = true;
  gateway.route(routes);
  tell(link, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi");
  EXPECT_EQ(hear(client), "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi");
  EXPECT_EQ(hear(client), "");
}

}  // namespace
}  // namespace muster::gateway
