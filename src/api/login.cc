#include "api/login.h"

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "net/document.h"

namespace muster::api {
namespace {

/// Planning may have to ask clouds.
constexpr Millis patience = std::chrono::minutes(10);

bool is_loopback(std::string_view host) {
  const bool is_numeric = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return host == "localhost" || host == "::1" || host == "[::1]" ||
         (is_numeric && host.starts_with("127."));
}

}  // namespace

Error error_in(const net::Response& response) {
  const net::Document reply = net::parse_json(response.body).value_or(net::Document{});
  const net::Document& said = reply["error"];
  const int status = response.status;
  Error error{.remedy = status == 429 || status == 502 || status == 503 ? Remedy::retry
                        : status == 400 || status == 404                ? Remedy::fix_input
                                                                        : Remedy::ask_user,
              .what = said["message"].text,
              .hint = said["hint"].text};
  if (error.what.empty()) error.what = fmt::format("the server answered with status {}", status);
  if (const auto line = parse_number<int>(said["line"].text)) {
    error.location = {.file = said["file"].text,
                      .line = *line,
                      .column = parse_number<int>(said["column"].text).value_or(1),
                      .line_text = said["line_text"].text};
  }
  return error;
}

Result<std::string> Login::parse_url(std::string_view url) {
  std::string text(trim(url));
  if (text.find("://") == std::string::npos) text.insert(0, "https://");
  const Result<net::Url> parsed = net::parse_url(text);
  if (!parsed) {
    return bad_input(fmt::format("`{}` is not a server's URL", printable(url)),
                     "write https://HOST:PORT");
  }
  if (parsed->scheme != "https" && !is_loopback(parsed->host)) {
    return bad_input("over http the token would cross the network unencrypted", "use https://");
  }
  while (text.ends_with('/')) text.pop_back();
  return text;
}

Result<std::optional<Login>> Login::of(const Environment& env) {
  const std::string server = value_of(env, "MUSTER_SERVER");
  if (to_lower(server) == "off") return std::nullopt;
  if (!server.empty()) {
    std::string url = TRY(parse_url(server));
    return Login{.url = std::move(url),
                 .token = std::string(trim(value_of(env, "MUSTER_TOKEN"))),
                 .ca = value_of(env, "MUSTER_CA")};
  }
  const fs::path file = file_in(TRY(Home::of(env)));
  if (!path_exists(file)) return std::nullopt;
  const Result<Login> login = read_file(file).and_then(decode_json<Login>);
  if (!login) return fail(file.native() + " cannot be read", "`muster login` writes it anew");
  return *login;
}

Result<std::string> Login::send(std::string method, const std::string& path, std::string body,
                                const net::Sink& sink) const {
  const net::Request request{.method = std::move(method),
                             .url = url + path,
                             .headers = {{"authorization", "Bearer " + token}},
                             .body = std::move(body),
                             .patience = patience,
                             .skips_proxy = is_loopback(TRY(net::parse_url(url)).host),
                             .ca_bundle = ca};
  // It keeps the connection between calls, and outlasts any thread that still waits for a reply.
  static const auto& world = *new auto(net::open_real_world(current_environment()));
  if (!world) return Unexpected(world.error());
  net::Response response =
      TRY(sink ? net::stream(request, current_environment(), sink) : (*world)->send(request));
  if (response.status / 100 != 2) return Unexpected(error_in(response));
  return std::move(response.body);
}

}  // namespace muster::api
