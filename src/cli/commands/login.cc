#include "api/login.h"

#include <termios.h>
#include <unistd.h>

#include <iostream>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "net/document.h"

namespace muster::cli {
namespace {

/// Never from an argument, which other users can see.
std::string read_token() {
  std::string token = value_of(current_environment(), "MUSTER_TOKEN");
  if (!token.empty()) return token;
  termios before{};
  const bool is_typed = ::tcgetattr(STDIN_FILENO, &before) == 0;
  if (is_typed) {
    termios quiet = before;
    quiet.c_lflag = (quiet.c_lflag & ~ECHO) | ECHONL;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    say("Token: ");
  }
  std::getline(std::cin, token);
  if (is_typed) ::tcsetattr(STDIN_FILENO, TCSANOW, &before);
  return token;
}

Result<int> log_in(const Arguments& arguments) {
  api::Login login;
  login.url = TRY(api::Login::parse_url(arguments.operands().front()));
  if (const auto ca = arguments.value("--ca")) {
    std::error_code error;
    login.ca = fs::canonical(*ca, error);
    if (error)
      return bad_input(fmt::format("`--ca`: cannot use {}: {}", printable(*ca), error.message()));
  }
  login.token = trim(read_token());
  if (login.token.empty())
    return bad_input("no token was given", "an admin makes one with `muster team add`");

  Result<std::string> reply = login.send("GET", "/api/v1/me");
  if (!reply && reply.error().what.find("certificate") != std::string::npos) {
    reply.error().hint = "`--ca FILE` names a certificate to trust, which must have the URL's host";
  }
  const net::Document me = TRY(reply.and_then(net::parse_json));
  const Home home = TRY(Home::of(current_environment()));
  TRY(make_private_folder(home.state));
  TRY(write_file_atomically(api::Login::file_in(home), encode_json(login)));
  say(fmt::format("Logged in to {} as {} ({})\n", login.url, printable(me["name"].text),
                  printable(me["role"].text)));
  return exit_status::ok;
}

Result<int> log_out(const Arguments& /*arguments*/) {
  std::error_code error;
  const fs::path file = api::Login::file_in(TRY(Home::of(current_environment())));
  const bool was_in = fs::remove(file, error);
  if (error) return fail(fmt::format("cannot remove {}: {}", file.native(), error.message()));
  say(was_in ? "Logged out; your runs on the server go on\n" : "You were not logged in\n");
  return exit_status::ok;
}

}  // namespace

Subcommand login_command() {
  return {
      .name = "login",
      .summary = "Point the commands at a team's server",
      .details =
          "It asks for your token, or takes it from stdin or $MUSTER_TOKEN. With\n"
          "MUSTER_SERVER=off, a command acts on your own runs again.",
      .operands = {{.name = "URL",
                    .help = "The server's, such as https://muster.example.com:8443"}},
      .flags = {{.name = "--ca",
                 .value = "FILE",
                 .help = "Trust this certificate",
                 .completes = Completes::files}},
      .examples = {{"Log in", "muster login https://muster.example.com:8443"},
                   {"Log in to a server that signed its own certificate",
                    "muster login gpu-head:8443 --ca server.crt < token.txt"}},
      .perform = log_in,
  };
}

Subcommand logout_command() {
  return {
      .name = "logout",
      .summary = "Forget the server and its token",
      .details = "The commands then act on your own runs again. The token stays valid.",
      .examples = {{"Log out", "muster logout"}},
      .perform = log_out,
  };
}

}  // namespace muster::cli
