#include <unistd.h>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/resources/services.h"

namespace muster::cli {
namespace {

constexpr std::size_t largest_request = 64 * mib;
constexpr std::size_t longest_complaint = 2000;

Result<std::string> body_in(const Arguments& arguments) {
  const std::optional<std::string> data = arguments.value("--data");
  if (data && !data->starts_with('@')) return *data;
  if (!data && (arguments.has("--path") || is_terminal(STDIN_FILENO))) return "";
  const std::string file = !data || *data == "@-" ? "/dev/stdin" : data->substr(1);
  Result<std::string> body = read_file(file, largest_request + 1);
  if (!body) return bad_input(body.error().what);
  return body->size() > largest_request ? bad_input("a request may have 64 MiB") : std::move(body);
}

Result<int> perform(const Arguments& arguments) {
  const std::string& operand = arguments.operands().front();
  const Served served = TRY(Served::open(service_named_by(operand).value_or(operand)));
  const std::string body = TRY(body_in(arguments));
  const resources::services::Question question{
      body, arguments.value("--content-type").value_or("application/json"),
      arguments.value("--path").value_or("")};
  if (arguments.has("--path") && !question.path.starts_with('/'))
    return bad_input("`--path` must start with a slash");
  bool ends_line = true;
  const net::Response reply =
      TRY(served.platform->call(served.service, question, [&](std::string_view piece) {
        if (!piece.empty()) ends_line = piece.ends_with('\n');
        return print(piece);
      }));
  if (!ends_line && is_terminal(STDOUT_FILENO)) TRY(print("\n"));
  if (reply.status / 100 == 2) return exit_status::ok;
  say(fmt::format("{} answered with HTTP {}: {}\n", served.service.key(), reply.status,
                  printable(trim(reply.body).substr(0, longest_complaint))));
  return 1;
}

}  // namespace

Subcommand call_command() {
  return {
      .name = "call",
      .summary = "Send a request to a service, and stream its reply",
      .details =
          "It is signed as the platform demands, and goes to the service's `predict`. Exits\n"
          "with 1 if the reply is no success.",
      .operands = {{.name = "SERVICE", .help = "Its name"}},
      .flags = {{.name = "--data",
                 .letter = 'd',
                 .value = "BODY",
                 .help = "The request, or @FILE; default: stdin"},
                {.name = "--content-type", .value = "TYPE", .help = "Default: application/json"},
                {.name = "--path",
                 .value = "PATH",
                 .help = "Another path, on your own machines; a GET without --data"}},
      .examples = {{"Ask for a completion",
                    R"(muster call llama -d '{"prompt": "Once", "stream": true}')"},
                   {"Send a file", "muster call llama < request.json"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
