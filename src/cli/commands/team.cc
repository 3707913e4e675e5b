#include <fmt/core.h>

#include "api/login.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/remote/commands.h"
#include "cli/text/diagnostic.h"
#include "cli/text/quantities.h"
#include "cli/text/table.h"
#include "cli/web/backup.h"
#include "cli/web/site.h"
#include "net/document.h"
#include "spec/money.h"

namespace muster::cli {
namespace {

using net::Document;

struct Errand {
  std::string method;
  std::string path;
  std::string body;
  std::string (*describe)(const Document&) = nullptr;
};

std::string usd_in(const Document& amount) {
  const auto usd = parse_number<double>(amount.text);
  return usd ? format_usd(*usd) : "-";
}

std::string format_users(const Document& reply) {
  std::vector<Row> rows{{"NAME", "ROLE", "BUDGET", "SPENT", "RESERVED", "TOKENS"}};
  for (const Document& user : reply["users"].children) {
    std::vector<std::string> tokens;
    for (const Document& token : user["tokens"].children) tokens.push_back(token["id"].text);
    rows.push_back({printable(user["name"].text), printable(user["role"].text),
                    usd_in(user["monthly_budget"]), usd_in(user["spent_usd"]),
                    usd_in(user["reserved_usd"]), printable(join(tokens, ","))});
  }
  return format_table(rows);
}

std::string format_audit(const Document& reply) {
  std::vector<Row> rows{{"TIME", "USER", "FROM", "ACTION", "STATUS", "SUBJECT"}};
  for (const Document& entry : reply["entries"].children) {
    Row& row = rows.emplace_back();
    for (const char* key : {"time", "user", "address", "action", "status", "subject"}) {
      row.push_back(entry[key].text.empty() ? "-" : printable(entry[key].text));
    }
  }
  return format_table(rows);
}

std::string format_token(const Document& reply) { return printable(reply["token"].text) + "\n"; }

Result<std::string> user_body(const Arguments& arguments, std::vector<std::string> pairs) {
  if (const auto role = arguments.value("--role"))
    pairs.push_back("\"role\":" + net::json_string(*role));
  if (const auto budget = arguments.value("--budget")) {
    const std::string amount =
        to_lower(*budget) == "off"
            ? "null"
            : fmt::format("{}", TRY(naming_flag("--budget", spec::parse_price(*budget))));
    pairs.push_back("\"monthly_budget\":" + amount);
  }
  if (pairs.empty()) return bad_input("no change is given", "add `--role` or `--budget`");
  return "{" + join(pairs, ",") + "}";
}

Result<Errand> errand_for(const std::string& action, const std::string& subject,
                          const Arguments& arguments) {
  const std::string segment = net::percent_encoded(subject);
  if (action == "list") return Errand{"GET", "/users", "", format_users};
  if (action == "audit") return Errand{"GET", "/audit", "", format_audit};
  if (action == "token") return Errand{"POST", "/users/" + segment + "/tokens", "", format_token};
  if (action == "remove") return Errand{"DELETE", "/users/" + segment};
  if (action == "revoke") return Errand{"DELETE", "/tokens/" + segment};
  std::vector<std::string> name;
  if (action == "add") name.push_back("\"name\":" + net::json_string(subject));
  const std::string body = TRY(user_body(arguments, name));
  return action == "add" ? Errand{"POST", "/users", body, format_token}
                         : Errand{"PATCH", "/users/" + segment, body};
}

/// Whoever can open the server's files needs no token.
Result<std::string> perform_here(const Errand& errand, const Home& home) {
  std::unique_ptr<server::Team> team = TRY(server::Team::open(home));
  web::Site site{.home = home, .team = std::move(team)};
  const server::Response response = site.respond_to(
      {.role = server::Role::admin},
      {.method = errand.method,
       .path = "/api/v1" + errand.path,
       .read_body = [&](std::uint64_t /*limit*/, const server::BodySink& sink) -> Result<bool> {
         TRY(sink(errand.body));
         return true;
       }});
  if (response.status / 100 == 2) return response.body;
  return Unexpected(api::error_in({response.status, response.body}));
}

std::vector<std::string_view> actions() {
  return {"list", "add", "set", "remove", "token", "revoke", "audit", "backup"};
}

Result<> check_usage(const std::string& action, const std::string& subject,
                     const Arguments& arguments) {
  const std::vector<std::string_view> known = actions();
  const std::vector<std::string> names(known.begin(), known.end());
  if (std::ranges::count(names, action) == 0) {
    return bad_input(fmt::format("unknown action `{}`", printable(action)),
                     did_you_mean(action, names, "choose from: " + join(names, ", ")));
  }
  if (subject.empty() != (action == "list" || action == "audit")) {
    return bad_input(fmt::format("`{}` takes {} SUBJECT", action, subject.empty() ? "a" : "no"),
                     "see `muster help team`");
  }
  if ((arguments.has("--role") || arguments.has("--budget")) && action != "add" &&
      action != "set") {
    return bad_input("`--role` and `--budget` are for `add` and `set`");
  }
  return {};
}

Result<int> perform(const Arguments& arguments) {
  const std::string& action = arguments.operands().front();
  const std::string subject = arguments.operands().size() > 1 ? arguments.operands()[1] : "";
  TRY(check_usage(action, subject, arguments));
  const Home home = TRY(Home::of(current_environment()));
  const std::optional<api::Login> server = TRY(api::Login::of(current_environment()));
  if (action == "backup") {
    if (server) return refuse_at_server(arguments, *server);
    TRY(web::back_up(home, subject));
    say(fmt::format(
        "Backed up to {}, which holds keys; a server can start with it as MUSTER_HOME\n",
        printable(subject)));
    return exit_status::ok;
  }
  const Errand errand = TRY(errand_for(action, subject, arguments));
  const std::string reply =
      TRY(server ? server->send(errand.method, "/api/v1" + errand.path, errand.body)
                 : perform_here(errand, home));
  if (arguments.has("--json")) return report(reply);
  if (errand.describe == format_token)
    say("This token is not shown again; `muster login URL` asks for it\n");
  return report(errand.describe == nullptr ? "" : errand.describe(TRY(net::parse_json(reply))));
}

}  // namespace

Subcommand team_command() {
  return {
      .name = "team",
      .summary = "Manage a server's users, tokens and budgets",
      .details =
          "Run it on the server's machine as its user, or logged in as an admin.\n\n"
          "  list, audit       The users and their spending; the last 100 changes and refusals\n"
          "  add, set NAME     Make a user and print a token; change one\n"
          "  remove NAME       Remove a user and their tokens. Their runs go on\n"
          "  token NAME        Print another token\n"
          "  revoke TOKEN      Revoke one, by its id\n"
          "  backup DIR        On the server's machine, copy all its state while it runs",
      .operands = {{.name = "ACTION",
                    .help = "One of the above",
                    .completes = Completes::choices,
                    .choices = actions()},
                   {.name = "SUBJECT",
                    .help = "A user's name, a token's id or a new folder",
                    .count = Operand::Count::optional}},
      .flags = {{.name = "--role",
                 .value = "ROLE",
                 .help = "viewer, member (the default) or admin",
                 .completes = Completes::choices,
                 .choices = {"viewer", "member", "admin"}},
                {.name = "--budget",
                 .value = "USD",
                 .help = "The most that the user may spend in a month, or `off`"},
                json_flag("Print the server's reply as JSON")},
      .examples = {{"Add a member", "muster team add research-1 --budget 5000"},
                   {"Make a token for Prometheus", "muster team add prometheus --role viewer"},
                   {"Back up", "muster team backup /backups/muster-monday"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
