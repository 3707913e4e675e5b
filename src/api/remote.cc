#include "api/remote.h"

#include <thread>
#include <vector>

namespace muster::api {
namespace {

using namespace std::chrono_literals;

Result<std::string> ask(const Login& login, const std::string& request, int tries) {
  for (int failures = 0;;) {
    Result<std::string> reply = login.send("POST", relay_path, request);
    if (reply && reply->empty()) continue;  // The server has tired of waiting for news.
    if (reply || reply.error().remedy != Remedy::retry || ++failures == tries) return reply;
    std::this_thread::sleep_for(std::min<Millis>(failures * 250ms, 3s));
  }
}

}  // namespace

Result<Remote::Call> Remote::start(const std::string& request) const {
  Pipe done = TRY(make_pipe());
  std::packaged_task<Result<std::string>()> task(
      [login = login_, request, tries = has_answered_ ? 100 : 3] {
        return ask(login, request, tries);
      });
  Call call{request, task.get_future(), std::move(done.reader)};
  std::thread([task = std::move(task), held = std::move(done.writer)]() mutable {
    task();
  }).detach();
  return call;
}

Result<std::optional<std::string>> Remote::exchange(const std::string& request,
                                                    std::span<const pollfd> interruptions) {
  if (!call_ || call_->request != request) call_ = TRY(start(request));
  std::vector<pollfd> all(interruptions.begin(), interruptions.end());
  all.push_back({.fd = call_->done.get(), .events = POLLIN});
  const int ready = uninterrupted([&] { return ::poll(all.data(), all.size(), -1); });
  if (ready != 1 || all.back().revents == 0) return std::nullopt;
  std::string reply = TRY(std::exchange(call_, std::nullopt)->reply.get());
  has_answered_ = true;
  return reply;
}

}  // namespace muster::api
