#include "api/client.h"

#include <thread>
#include <vector>

#include "base/socket.h"

namespace muster::api {
namespace {

constexpr int most_tries = 8;
/// Also lets a newer command line start the next controller before an older one does.
constexpr Millis pause = Millis(50);

/// Blocks until `socket` has something. False if an interruption came first.
bool await_reply(int socket, std::span<const pollfd> interruptions) {
  if (interruptions.empty()) return true;
  std::vector<pollfd> all(interruptions.begin(), interruptions.end());
  all.push_back({.fd = socket, .events = POLLIN});
  const int ready = uninterrupted([&] { return ::poll(all.data(), all.size(), -1); });
  return ready == 1 && all.back().revents != 0;
}

}  // namespace

Result<std::optional<Reply>> Client::exchange(const Request& request,
                                              std::span<const pollfd> interruptions) {
  if (remote_) return exchange_with_server(request, interruptions);
  for (int tries = 1;; ++tries) {
    const auto start = std::chrono::steady_clock::now();
    auto reply = connect(interruptions).and_then([&](bool connected) {
      return connected ? exchange_once(request, interruptions) : std::nullopt;
    });
    if (reply && *reply) {
      if (auto* refused = std::get_if<Refused>(&**reply)) return Unexpected(refused->error);
      return reply;
    }
    channel_.reset();  // Whatever it still brings would answer the wrong request.
    if (reply || reply.error().remedy != Remedy::retry) return reply;

    if (std::chrono::steady_clock::now() - start > std::chrono::seconds(1)) tries = 1;
    if (tries == most_tries) {
      return fail("the controller keeps stopping", "see " + home_.controller_log().native());
    }
    std::this_thread::sleep_for(pause * tries);
  }
}

Result<std::optional<Reply>> Client::exchange_with_server(const Request& request,
                                                          std::span<const pollfd> interruptions) {
  data_.clear();
  const std::optional<std::string> frames = TRY(remote_->exchange(encode(request), interruptions));
  if (!frames) return std::nullopt;
  std::string_view rest = *frames;
  while (const std::optional<Frame> frame = take_frame(rest).value_or(std::nullopt)) {
    if (frame->kind == Frame::Kind::data) {
      data_ = frame->payload;
      continue;
    }
    Reply reply = TRY(decode<Reply>(frame->payload));
    if (auto* refused = std::get_if<Refused>(&reply)) return Unexpected(refused->error);
    return reply;
  }
  return fail(remote_->login().url + " does not answer as a Muster server does");
}

Result<std::optional<Reply>> Client::exchange_once(const Request& request,
                                                   std::span<const pollfd> interruptions) {
  TRY(channel_->send(request));
  data_.clear();
  if (!await_reply(channel_->fd(), interruptions)) return std::nullopt;
  Frame frame = TRY(channel_->receive());
  if (frame.kind == Frame::Kind::data) {
    data_ = frame.payload;
    frame = TRY(channel_->receive());
  }
  return TRY(decode<Reply>(frame.payload));
}

Result<bool> Client::connect(std::span<const pollfd> interruptions) {
  if (channel_) return true;
  TRY(make_private_folder(home_.state));
  Command controller{
      .argv = {own_executable(), "controller"}, .env = home_.variables(), .folder = "/"};
  // The targets read their tables there.
  if (const std::string data = value_of(current_environment(), "MUSTER_DATA_DIR"); !data.empty()) {
    std::error_code ignored;
    controller.env["MUSTER_DATA_DIR"] = fs::absolute(data, ignored);
  }
  const Build own = Build::own();
  for (int tries = 0; tries < most_tries; ++tries) {
    channel_.emplace(
        TRY(connect_or_start(home_.controller_socket(), controller, home_.controller_log())));
    const std::optional<Reply> reply = TRY(exchange_once(Hello{own}, interruptions));
    if (!reply) return false;
    if (const auto* refused = std::get_if<Refused>(&*reply)) return Unexpected(refused->error);
    const auto* welcome = std::get_if<Welcome>(&*reply);
    if (welcome == nullptr || welcome->build.release > own.release) {
      return fail("a newer Muster is supervising your runs", "use that one, or upgrade this one");
    }
    if (welcome->build >= own) return true;
    std::ignore = channel_->receive();  // It is older, and closes this as it exits.
  }
  return fail("an older Muster keeps taking over as the controller", "stop its commands");
}

}  // namespace muster::api
