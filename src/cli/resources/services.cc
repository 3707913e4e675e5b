#include "cli/resources/services.h"

#include <thread>

#include <fmt/core.h>

#include "base/text.h"
#include "base/utc.h"
#include "cli/commands/commands.h"
#include "cli/json_values.h"
#include "cli/resources/text.h"
#include "cli/text/diagnostic.h"
#include "cli/text/table.h"
#include "resources/services/expiry.h"
#include "resources/services/service_adapter.h"
#include "targets/rented/facts.h"

namespace muster::cli {
namespace {

using namespace resources::services;
using targets::rented::hours_per_month;

constexpr std::string_view prefix = "service/";
constexpr Millis following_pause = std::chrono::seconds(2);

/// With the shares that its versions really get.
Result<Endpoint> endpoint_of(const Served& served) {
  std::optional<Endpoint> found = TRY(served.platform->find(served.service));
  if (!found)
    return fail(served.service.key() + " does not exist at its place",
                "apply its file again, or destroy it");
  int replicas = 0;
  for (const Release& each : found->releases)
    replicas += each.share > 0 ? each.replicas.value_or(0) : 0;
  for (Release& each : found->releases) {
    if (found->splits_by_replicas && each.share > 0 && replicas > 0)
      each.share = 100 * each.replicas.value_or(0) / replicas;
  }
  return std::move(*found);
}

/// How many of the first of `now` were the last of `before`.
std::size_t overlap(std::span<const std::string> before, std::span<const std::string> now) {
  std::size_t size = std::min(before.size(), now.size());
  while (size > 0 && !std::ranges::equal(before.last(size), now.first(size))) --size;
  return size;
}

}  // namespace

Result<Served> Served::open(const std::string& name) {
  Estate estate = TRY(Estate::open(Estate::Use::read));
  const auto record = estate.known.find(std::string(prefix) + name);
  if (record == estate.known.end()) {
    std::vector<std::string> names;
    for (const auto& [key, each] : estate.known) {
      if (key.starts_with(prefix)) names.push_back(each.resource.name);
    }
    return bad_input(fmt::format("there is no service `{}`", printable(name)),
                     did_you_mean(name, names, "`muster apply` makes one"));
  }
  resources::Resource service = record->second.resource;
  const auto& adapter =
      dynamic_cast<const ServiceAdapter&>(*TRY(estate.scene->adapter_for(service)));
  return Served{std::move(estate), std::move(service), &adapter.platform()};
}

std::optional<std::string> service_named_by(const std::string& operand) {
  if (operand.starts_with(prefix)) return operand.substr(prefix.size());
  const Result<Home> home = Home::of(current_environment());
  const bool is_known =
      home && resources::is_name(operand) && resources::Records(*home).has({"service", operand});
  return is_known ? std::optional(operand) : std::nullopt;
}

Result<int> show_service(const std::string& name, const Arguments& arguments) {
  const Served served = TRY(Served::open(name));
  const Endpoint endpoint = TRY(endpoint_of(served));
  const std::optional<Instant> expiry = expiry_of(served.estate.scene->home(), name).at;
  if (arguments.has("--json")) {
    const auto of_release = [](const Release& each) {
      return Json{{"version", each.version},
                  {"traffic_percent", each.share},
                  {"healthy", each.is_ready},
                  {"replicas", each.replicas ? Json(*each.replicas) : Json()},
                  {"least_replicas", each.scale.replicas.least},
                  {"most_replicas", each.scale.replicas.most}};
    };
    return report(dump({{"kind", "service"},
                        {"name", name},
                        {"where", served.service.where()},
                        {"url", endpoint.url},
                        {"expires_at", expiry ? Json(format_utc(*expiry)) : Json()},
                        {"versions", array_of(endpoint.releases, of_release)}}));
  }
  const Palette palette = stdout_palette();
  std::vector<Row> facts{
      {"Service", name},
      {"Where", printable(served.service.where())},
      {"URL", printable(endpoint.url)},
      {"A month",
       format_price(served.estate.known.at(served.service.key()).price, hours_per_month)}};
  if (expiry) facts.push_back({"Expires", format_utc(*expiry)});
  std::vector<Row> rows = headed({"VERSION", "TRAFFIC", "STATE", "REPLICAS", "BOUNDS"}, palette);
  for (const Release& each : endpoint.releases) {
    rows.push_back({printable(each.version), fmt::format("{}%", each.share),
                    each.is_ready ? palette.good("healthy") : palette.bad("not healthy"),
                    each.replicas ? std::to_string(*each.replicas) : "",
                    each.scale.replicas.text()});
  }
  return report(format_table(facts) + "\n" + format_table(rows));
}

Result<int> print_service_logs(const std::string& name, const Arguments& arguments) {
  for (const char* flag : {"--node", "--rank", "--attempt"}) {
    if (arguments.has(flag))
      return bad_input(fmt::format("`{}` is for a run, and not for a service", flag));
  }
  const Served served = TRY(Served::open(name));
  auto tail = static_cast<std::size_t>(TRY(arguments.number("--tail")).value_or(most_log_lines));
  for (Logs shown;; tail = most_log_lines, std::this_thread::sleep_for(following_pause)) {
    Logs all;
    for (const Release& each : TRY(endpoint_of(served)).releases)
      all.merge(TRY(served.platform->logs(served.service, each.version)));
    for (const auto& [source, lines] : all) {
      const std::size_t fresh = std::min(lines.size() - overlap(shown[source], lines), tail);
      const std::string label =
          all.size() > 1 && !arguments.has("--raw") ? "[" + printable(source) + "] " : "";
      for (const std::string& line : std::span(lines).last(fresh)) {
        TRY(print((arguments.has("--json") ? Json{{"source", source}, {"text", line}}.dump(
                                                 -1, ' ', false, Json::error_handler_t::replace)
                                           : label + line) +
                  "\n"));
      }
    }
    if (!arguments.has("--follow")) return exit_status::ok;
    shown = std::move(all);
  }
}

}  // namespace muster::cli
