#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/resources/price_json.h"
#include "cli/resources/services.h"
#include "cli/resources/text.h"
#include "cli/text/diagnostic.h"
#include "cli/text/table.h"
#include "resources/services/forecast.h"
#include "targets/rented/facts.h"

namespace muster::cli {
namespace {

using namespace resources::services;
using targets::rented::hours_per_month;

Json of_candidate(const Candidate& each) {
  return {{"target", each.target},
          {"region", or_null(each.region)},
          {"instance_type", or_null(each.instance_type)},
          {"gpus", each.gpus},
          {"fits", each.fits ? Json(*each.fits) : Json()},
          {"usd_per_hour", of_price(each.price, 1)},
          {"usd_per_month", of_price(each.price, hours_per_month)}};
}

Json of_forecast(const Forecast& own) {
  const std::optional<Footprint>& size = own.footprint;
  return {{"name", own.name},
          {"weights_gib", size ? Json(size->weights / gib) : Json()},
          {"kv_cache_gib", size ? Json(size->cache / gib) : Json()},
          {"candidates", array_of(own.candidates, of_candidate)},
          {"warnings",
           array_of(own.warnings, [](const Error& each) { return Json(to_string(each)); })}};
}

std::string format_forecast(const Forecast& own, Palette palette) {
  const auto size = [](double bytes) { return format_size(static_cast<std::int64_t>(bytes)); };
  std::string text =
      fmt::format("{}, with {} {}\n", palette.bold("service/" + own.name), own.replicas.text(),
                  own.replicas.most == 1 ? "replica" : "replicas");
  if (const std::optional<Footprint>& each = own.footprint) {
    text += fmt::format("Each holds {} of weights, and {} of KV cache for {} of {} tokens\n",
                        size(each->weights), size(each->cache),
                        counted(each->concurrency, "request"), each->context);
  }
  std::vector<Row> rows =
      headed({"WHERE", "MACHINE", "GPUS", "FITS", "AN HOUR", "A MONTH"}, palette);
  for (const Candidate& each : own.candidates) {
    rows.push_back({each.target + (each.region.empty() ? "" : "/" + printable(each.region)),
                    each.instance_type, each.gpus,
                    !each.fits   ? ""
                    : *each.fits ? palette.good("yes")
                                 : palette.bad("no"),
                    format_price(each.price, 1), format_price(each.price, hours_per_month)});
  }
  return text + format_table(rows);
}

}  // namespace

Result<int> plan_services(const std::string& file, const Arguments& arguments) {
  const Estate estate = TRY(Estate::open(Estate::Use::read));
  std::vector<Forecast> forecasts;
  for (const resources::Resource& each : TRY(estate.load(file, arguments)).resources) {
    if (each.kind == "service") forecasts.push_back(TRY(forecast(*estate.scene, each)));
  }
  if (forecasts.empty())
    return bad_input(printable(file) + " has neither a job nor a service",
                     "`muster diff` prices what it declares");
  if (arguments.has("--json"))
    return report(dump({{"services", array_of(forecasts, of_forecast)}}));
  for (const Forecast& each : forecasts) {
    TRY(print((&each == &forecasts.front() ? "" : "\n") + format_forecast(each, stdout_palette())));
    for (const Error& warning : each.warnings) say(format_warning(warning, stderr_palette()));
  }
  say("Prices are the catalog's for the machines alone; a platform's charge for serving may "
      "differ\n");
  return exit_status::ok;
}

}  // namespace muster::cli
