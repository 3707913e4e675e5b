// The real world, through libcurl.

#include <curl/curl.h>
#include <dlfcn.h>

#include <array>
#include <mutex>
#include <thread>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "net/streaming.h"

namespace muster::net {
namespace {

constexpr std::size_t largest_response = 64 * mib;
constexpr Millis connect_patience = std::chrono::seconds(15);

/// Linking libcurl would have every command load its thirty libraries, for some 10 ms.
class Curl {
  void* library_ = ::dlopen("libcurl.so.4", RTLD_NOW);

  template <class Function>
  Function find(const char* name) const {
    return library_ == nullptr ? nullptr : reinterpret_cast<Function>(::dlsym(library_, name));
  }

 public:
  Curl() {
    if (is_loaded()) find<decltype(&curl_global_init)>("curl_global_init")(CURL_GLOBAL_DEFAULT);
  }
  bool is_loaded() const { return library_ != nullptr; }

  const decltype(&curl_easy_init) open = find<decltype(open)>("curl_easy_init");
  const decltype(&curl_easy_reset) reset = find<decltype(reset)>("curl_easy_reset");
  const decltype(&curl_easy_cleanup) close = find<decltype(close)>("curl_easy_cleanup");
  const decltype(&curl_easy_setopt) set = find<decltype(set)>("curl_easy_setopt");
  const decltype(&curl_easy_perform) perform = find<decltype(perform)>("curl_easy_perform");
  const decltype(&curl_easy_getinfo) get = find<decltype(get)>("curl_easy_getinfo");
  const decltype(&curl_slist_append) append = find<decltype(append)>("curl_slist_append");
  const decltype(&curl_slist_free_all) free_list = find<decltype(free_list)>("curl_slist_free_all");
};

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using List = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

std::size_t collect(char* bytes, std::size_t /*one*/, std::size_t size, void* sink) {
  auto& body = *static_cast<std::string*>(sink);
  if (body.size() + size > largest_response) return 0;
  body.append(bytes, size);
  return size;
}

std::size_t collect_header(char* bytes, std::size_t /*one*/, std::size_t size, void* sink) {
  const std::string_view line(bytes, size);
  if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    (*static_cast<Environment*>(sink))[to_lower(line.substr(0, colon))] =
        trim(line.substr(colon + 1));
  }
  return size;
}

/// A reply whose body is passed on as it comes, if it is a success.
struct Flow {
  const Sink& sink;
  std::function<int()> status;
  std::string& refusal;
  Millis patience;
  Millis heard_at = uptime();
  Result<> outcome;
};

std::size_t pass_on(char* bytes, std::size_t one, std::size_t size, void* state) {
  Flow& flow = *static_cast<Flow*>(state);
  if (flow.status() / 100 != 2) return collect(bytes, one, size, &flow.refusal);
  flow.outcome = flow.sink({bytes, size});
  flow.heard_at = uptime();
  return flow.outcome ? size : 0;
}

int check_silence(void* state, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                  curl_off_t /*sent*/) {
  Flow& flow = *static_cast<Flow*>(state);
  if (uptime() < flow.heard_at + flow.patience) return 0;
  flow.outcome = fail(Remedy::retry, "nothing came for " + format_duration(flow.patience));
  return 1;
}

bool may_pass(CURLcode code) {
  return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE &&
         code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL &&
         code != CURLE_WRITE_ERROR;
}

class RealWorld final : public World {
 public:
  RealWorld(const Curl& curl, const Environment& env) : curl_(curl) {
    for (const auto& [name, value] : env) {
      // The names in lower case come later, and win.
      if (to_lower(name).ends_with("_proxy")) proxies_[to_lower(name)] = value;
    }
  }

  Result<Response> send(const Request& request) override { return exchange(request, {}); }

  Result<Response> exchange(const Request& request, const Sink& sink) {
    const Url url = TRY(parse_url(request.url.substr(0, request.url.find('?'))));
    const List headers = TRY(list_of(request));
    Handle handle = take_handle();
    if (!handle) return fail("libcurl cannot start");
    Response response;
    std::array<char, CURL_ERROR_SIZE> complaint{};
    const auto set = [&](CURLoption option, auto value) { curl_.set(handle.get(), option, value); };
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    if (request.method == "HEAD") {
      set(CURLOPT_NOBODY, 1L);
    } else if (request.method != "GET" && request.method != "DELETE") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      set(CURLOPT_POSTFIELDS, request.body.data());
    }
    set(CURLOPT_PROXY,
        request.skips_proxy ? "" : value_of(proxies_, url.scheme + "_proxy").c_str());
    set(CURLOPT_NOPROXY, value_of(proxies_, "no_proxy").c_str());
    if (!request.ca_bundle.empty()) set(CURLOPT_CAINFO, request.ca_bundle.c_str());
    set(CURLOPT_USERAGENT, fmt::format("muster/{}", version()).c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    // libcurl sends a request again if a connection that it had used before ends with no answer.
    // One that must not be repeated says `connection: close`, and gets a connection of its own.
    if (request.headers.contains("connection")) set(CURLOPT_FRESH_CONNECT, 1L);
    set(CURLOPT_CONNECTTIMEOUT_MS, std::min(request.patience, connect_patience).count());
    set(CURLOPT_ERRORBUFFER, complaint.data());
    set(CURLOPT_HEADERFUNCTION, collect_header);
    set(CURLOPT_HEADERDATA, &response.headers);
    Flow flow{sink, [&] { return status_of(handle); }, response.body, request.patience};
    if (sink) {
      set(CURLOPT_WRITEFUNCTION, pass_on);
      set(CURLOPT_WRITEDATA, &flow);
      set(CURLOPT_XFERINFOFUNCTION, check_silence);
      set(CURLOPT_XFERINFODATA, &flow);
      set(CURLOPT_NOPROGRESS, 0L);
    } else {
      set(CURLOPT_WRITEFUNCTION, collect);
      set(CURLOPT_WRITEDATA, &response.body);
      set(CURLOPT_TIMEOUT_MS, request.patience.count());
    }

    const CURLcode code = curl_.perform(handle.get());
    response.status = status_of(handle);
    give_back(std::move(handle));
    TRY(std::move(flow.outcome));
    if (code == CURLE_OK) return response;
    return fail(may_pass(code) ? Remedy::retry : Remedy::ask_user,
                fmt::format("no answer from {}: {}", url.authority,
                            code == CURLE_WRITE_ERROR ? "it is too large" : complaint.data()));
  }

  Instant now() const override { return wall_time(); }
  void sleep(Millis span) override { std::this_thread::sleep_for(span); }

 private:
  int status_of(const Handle& handle) const {
    std::int64_t status = 0;
    curl_.get(handle.get(), CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  Result<List> list_of(const Request& request) const {
    List list(curl_.append(nullptr, "Expect:"), curl_.free_list);
    for (const auto& [name, value] : request.headers) {
      if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
        return fail(fmt::format("the value for the header {} has a line break in it", name));
      }
      curl_.append(list.get(), fmt::format("{}: {}", name, value).c_str());
    }
    return list;
  }

  /// One that was used before still has its connections.
  Handle take_handle() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return {curl_.open(), curl_.close};
    Handle handle = std::move(idle_.back());
    idle_.pop_back();
    return handle;
  }

  void give_back(Handle handle) {
    curl_.reset(handle.get());
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(handle));
  }

  const Curl& curl_;
  Environment proxies_;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

Result<std::unique_ptr<RealWorld>> open(const Environment& env) {
  static const Curl curl;
  if (!curl.is_loaded()) {
    return fail("libcurl.so.4 is not installed", "on Debian and Ubuntu it is in libcurl4");
  }
  return std::make_unique<RealWorld>(curl, env);
}

}  // namespace

Result<std::unique_ptr<World>> open_real_world(const Environment& env) { return TRY(open(env)); }

Result<Response> stream(const Request& request, const Environment& env, const Sink& sink) {
  return TRY(open(env))->exchange(request, sink);
}

}  // namespace muster::net
