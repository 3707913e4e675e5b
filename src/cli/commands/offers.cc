#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/lists.h"
#include "cli/planning/json.h"
#include "cli/planning/listing.h"
#include "cli/planning/planning.h"
#include "cli/planning/refresh.h"
#include "cli/text/diagnostic.h"
#include "spec/gpu.h"
#include "spec/money.h"

namespace muster::cli {
namespace {

constexpr int usual_top = 20;

/// In the order of `Order`.
std::vector<std::string_view> order_names() {
  return {"price", "gpu-price", "flops-price", "gpu-memory"};
}

Result<spec::Place> parse_place(std::string_view text, const catalog::Catalog& catalog) {
  const std::vector<std::string_view> parts = split(text, '/');
  spec::Place place{.target = to_lower(parts.front()), .path = {parts.begin() + 1, parts.end()}};
  if (!catalog.covers(place)) {
    const std::vector<std::string> names = catalog.targets();
    return bad_input(fmt::format("the catalog has no {}", spec::cite(parts.front())),
                     did_you_mean(place.target, names, "it has " + join(names, ", ")));
  }
  TRY(catalog.check(place));
  return place;
}

/// Here a model without a count stands for any number of it.
Result<spec::GpuNeed> parse_gpus(const std::string& text) {
  spec::GpuNeed need = TRY(spec::parse_gpu_need(text));
  TRY(catalog::check_not_retired(need.model));
  const bool says_one = text.ends_with(":1") || text.starts_with('1');
  if (need.count == 1 && !says_one) need.count = any_count;
  return need;
}

Result<ListingFilter> filter_in(const Arguments& arguments, const catalog::Catalog& catalog) {
  ListingFilter filter{.instance_types = listed_in(arguments, "--instance-type"),
                       .spot = arguments.has("--spot")};
  for (const std::string& name : filter.instance_types) TRY(catalog.check_instance_type(name));
  for (const std::string& text : listed_in(arguments, "--where")) {
    filter.places.push_back(TRY(naming_flag("--where", parse_place(text, catalog))));
  }
  if (filter.places.empty()) filter.places.push_back({.target = std::string(catalog::every_cloud)});
  for (const std::string& text : listed_in(arguments, "--gpus")) {
    filter.gpus.push_back(TRY(naming_flag("--gpus", parse_gpus(text))));
  }
  filter.cpus = TRY(arguments.number("--cpus")).value_or(0);
  if (const auto text = arguments.value("--memory")) {
    filter.memory = TRY(naming_flag("--memory", parse_size(*text)));
  }
  if (const auto text = arguments.value("--max-price")) {
    filter.max_price = TRY(naming_flag("--max-price", spec::parse_usd(*text)));
  }
  const std::vector<std::string_view> orders = order_names();
  const auto order =
      std::ranges::find(orders, to_lower(arguments.value("--sort").value_or("price")));
  if (order == orders.end()) {
    return bad_input("`--sort` takes price, gpu-price, flops-price or gpu-memory");
  }
  filter.order = static_cast<Order>(order - orders.begin());
  return filter;
}

Result<int> perform(const Arguments& arguments) {
  if (arguments.has("--csv") && arguments.has("--json")) {
    return bad_input("give either `--csv` or `--json`, not both");
  }
  const std::optional<int> top = TRY(arguments.number("--top", 1));
  const Home home = TRY(Home::of(current_environment()));
  const targets::Context context = TRY(targets::current_context(home));
  if (arguments.has("--refresh")) {
    // Without the prices that are stored, so that this also mends them.
    const catalog::Catalog built_in = TRY(catalog::Catalog::load({}));
    TRY(refresh_prices(built_in, TRY(filter_in(arguments, built_in)).places, context.env, home));
  }
  const catalog::Catalog catalog = TRY(load_catalog(context));
  const std::vector<Listing> all = select_listings(catalog, TRY(filter_in(arguments, catalog)));
  const bool is_read_by_eye =
      !arguments.has("--json") && !arguments.has("--csv") && is_terminal(STDOUT_FILENO);
  const std::size_t most = top ? *top : is_read_by_eye ? usual_top : all.size();
  const auto shown = std::span(all).first(std::min(most, all.size()));

  if (arguments.has("--json")) return report(listings_json(shown, catalog));
  if (arguments.has("--csv")) return report(listings_csv(shown));
  if (!shown.empty()) TRY(print(format_listings(shown, stdout_palette())));
  if (shown.empty()) say("No offer matches\n");
  if (shown.size() < all.size()) {
    say(fmt::format("{} more match; `--top N` shows them\n", all.size() - shown.size()));
  }
  return exit_status::ok;
}

}  // namespace

Subcommand offers_command() {
  return {
      .name = "offers",
      .summary = "List the clouds' machines and their prices",
      .details =
          "Prices are for one machine and one hour, from the catalog or the last `--refresh`.",
      .flags =
          {{.name = "--where",
            .value = "PLACE,...",
            .help = "Clouds or services, each with /REGION or without"},
           {.name = "--gpus",
            .value = "MODEL[:N],...",
            .help = "Such as H100, A100-80GB:8, any:4 or none"},
           {.name = "--instance-type", .value = "NAME,...", .help = "Only these machine types"},
           {.name = "--cpus", .value = "N", .help = "The least CPUs"},
           {.name = "--memory", .value = "SIZE", .help = "The least memory, such as 64GB"},
           {.name = "--max-price", .value = "USD", .help = "The most for an hour"},
           {.name = "--spot", .help = "Filter and sort by spot prices"},
           {.name = "--sort",
            .value = "ORDER",
            .help = "price (the default), gpu-price, flops-price or gpu-memory",
            .completes = Completes::choices,
            .choices = order_names()},
           {.name = "--top", .value = "N", .help = "Show this many; on a terminal, 20 by default"},
           {.name = "--refresh",
            .help = "First fetch live prices with your account, and keep them"},
           {.name = "--csv", .help = "Print CSV for a spreadsheet"},
           json_flag("Print the offers as JSON")},
      .examples = {{"Find the cheapest machines with eight H100s", "muster offers --gpus H100:8"},
                   {"See where spot arithmetic is cheapest",
                    "muster offers --spot --sort flops-price"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
