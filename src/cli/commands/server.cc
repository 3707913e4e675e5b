#include <malloc.h>
#include <sys/resource.h>

#include <thread>

#include <fmt/core.h>

#include "api/client.h"
#include "base/crypto.h"
#include "base/socket.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/web/herald.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

constexpr int usual_dashboard_port = 8642;
constexpr int highest_port = 65535;

struct Address {
  std::string host;
  int port = 0;

  bool is_loopback() const { return host.starts_with("127.") || host == "::1"; }
};

Result<Address> parse_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const auto port =
      colon == std::string_view::npos ? std::nullopt : parse_number<int>(text.substr(colon + 1));
  if (port < 0 || port > highest_port) {
    return bad_input(fmt::format("`{}` is not HOST:PORT", printable(text)),
                     "write one such as 0.0.0.0:8443");
  }
  std::string host(text.substr(0, colon));
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  return Address{host.empty() ? "0.0.0.0" : host == "localhost" ? "127.0.0.1" : host, *port};
}

Result<std::optional<server::Tls>> tls_for(const Arguments& arguments, const Address& address) {
  const auto chain = arguments.value("--cert");
  const auto key = arguments.value("--key");
  if (chain && key) return TRY(server::Tls::load(*chain, *key));
  if (chain || key) return bad_input("give both `--cert` and `--key`");
  if (address.is_loopback()) return std::nullopt;
  return bad_input(fmt::format("on {}, tokens would cross the network unencrypted", address.host),
                   "give `--cert` and `--key`, or listen on 127.0.0.1 behind a proxy that has TLS");
}

/// Until the process is ended. All that it has answered is stored by then.
[[noreturn]] void serve(web::Site& site, const Fd& listener, const server::Tls* tls) {
  ::mallopt(M_ARENA_MAX, 2);  // Each of the many threads would keep a heap.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  server::serve_http(listener, tls,
                     [&](const server::Request& request) { return site.respond(request); });
}

/// Also refuses a store that this release cannot use.
Result<> start_controller(const Home& home) {
  TRY(api::Client(home).call(api::List{.limit = 0}));
  return {};
}

Result<int> run_server(const Arguments& arguments) {
  const Address address = TRY(naming_flag(
      "--listen", parse_address(arguments.value("--listen").value_or("127.0.0.1:8443"))));
  const std::optional<server::Tls> tls = TRY(tls_for(arguments, address));
  const Home home = TRY(Home::of(current_environment()));
  const targets::Context context = TRY(targets::current_context(home));
  TRY(targets::job_rules(context, home));
  server::Settings settings =
      TRY(server::Settings::read(TRY(targets::read_config(context)), context.env));
  std::unique_ptr<server::Team> team = TRY(server::Team::open(home));
  web::Site site{.home = home, .settings = std::move(settings), .team = std::move(team)};
  const Fd listener = TRY(listen_tcp(address.host, address.port));
  TRY(start_controller(home));

  if (TRY(site.team->users()).empty()) {
    say("There are no users yet; on this machine, `muster team add NAME --role admin` makes one\n");
  }
  const bool is_v6 = address.host.find(':') != std::string::npos;
  TRY(print(fmt::format("{}://{}:{}\n", tls ? "https" : "http",
                        is_v6 ? "[" + address.host + "]" : address.host,
                        local_port(listener.get()))));
  std::thread([&site] { web::keep_watch(site); }).detach();
  serve(site, listener, tls ? &*tls : nullptr);
}

Result<int> run_dashboard(const Arguments& arguments) {
  const std::optional<int> port = TRY(arguments.number("--port"));
  if (port > highest_port) return bad_input("`--port` takes a number up to 65535");
  const Home home = TRY(Home::of(current_environment()));
  Result<Fd> listener = listen_tcp("127.0.0.1", port.value_or(usual_dashboard_port));
  if (!listener && !port) listener = listen_tcp("127.0.0.1", 0);
  if (!listener) return Unexpected(listener.error());
  TRY(start_controller(home));

  web::Site site{.home = home, .token = random_token(40)};
  // A browser sends what follows the # to no one.
  TRY(print(
      fmt::format("http://127.0.0.1:{}/#token={}\n", local_port(listener->get()), site.token)));
  say("Open that address; Ctrl-C ends the dashboard, and no run\n");
  serve(site, *listener, nullptr);
}

Result<int> name_dashboard(const Arguments& /*arguments*/, const api::Login& server) {
  say("Your server has the dashboard, and asks for your token\n");
  return report(server.url + "/\n");
}

}  // namespace

Subcommand server_command() {
  return {
      .name = "server",
      .summary = "Keep the controller on for a team, with an API and the dashboard",
      .details =
          "Runs use this user's config and credentials. It prints its URL, and stays in the\n"
          "foreground. Stopping it stops no run.",
      .flags = {{.name = "--listen",
                 .value = "HOST:PORT",
                 .help = "A numeric address; default: 127.0.0.1:8443"},
                {.name = "--cert",
                 .value = "FILE",
                 .help = "The certificate and its chain, in PEM",
                 .completes = Completes::files},
                {.name = "--key",
                 .value = "FILE",
                 .help = "Its private key",
                 .completes = Completes::files}},
      .examples = {{"Serve a team",
                    "muster server --listen 0.0.0.0:8443 --cert server.crt --key server.key"},
                   {"Serve behind a proxy that has TLS", "muster server --listen 127.0.0.1:8080"}},
      .perform = run_server,
  };
}

Subcommand dashboard_command() {
  return {
      .name = "dashboard",
      .summary = "Serve a web page of your runs, pools, services and cost",
      .details =
          "It listens on loopback, and prints an address with a token that lasts until it ends.",
      .flags = {{.name = "--port",
                 .value = "PORT",
                 .help = "Default: 8642 if that is free; 0 for any"}},
      .examples = {{"Open the dashboard", "muster dashboard"},
                   {"Serve it for `ssh -L 9000:localhost:9000`", "muster dashboard --port 9000"}},
      .perform = run_dashboard,
      .at_server = name_dashboard,
  };
}

}  // namespace muster::cli
