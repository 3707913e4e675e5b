#include "cli/planning/listing.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/units.h"
#include "cli/planning/plan_text.h"
#include "cli/planning/prices.h"
#include "cli/text/csv.h"
#include "cli/text/table.h"

namespace muster::cli {
namespace {

using catalog::MachineType;
using catalog::Offer;

bool is_wanted(const MachineType& machine, const ListingFilter& filter) {
  const auto meets = [&](const spec::GpuNeed& need) {
    if (need == spec::GpuNeed{}) return machine.gpu == nullptr;
    return machine.gpu != nullptr && machine.gpu->is(need.model) &&
           (need.count == any_count || machine.gpus == need.count);
  };
  const auto names_it = [&](const std::string& name) { return machine.is_called(name); };
  return machine.cpus >= filter.cpus && machine.memory >= filter.memory &&
         (filter.gpus.empty() || std::ranges::any_of(filter.gpus, meets)) &&
         (filter.instance_types.empty() || std::ranges::any_of(filter.instance_types, names_it));
}

/// Less is better, and what is unknown comes last.
std::pair<double, double> sort_key(const Offer& offer, Order order) {
  constexpr double last = std::numeric_limits<double>::infinity();
  const double price = offer.usd_per_hour.value_or(last);
  const MachineType& machine = *offer.machine;
  if (order == Order::price) return {price, 0};
  if (machine.gpu == nullptr) return {last, price};
  if (order == Order::gpu_memory) return {-machine.gpu->memory * *machine.gpus, price};
  return {price / *machine.gpus / (order == Order::flops_price ? machine.gpu->flops_16 : 1), price};
}

std::string format_network(const MachineType& machine) {
  if (machine.fabric.empty()) return "";
  return fmt::format("{:.0f} Gb/s {}", machine.network / performance::bytes_per_gbit,
                     printable(machine.fabric));
}

}  // namespace

std::vector<Listing> select_listings(const catalog::Catalog& catalog, const ListingFilter& filter) {
  std::vector<Listing> listings;
  std::map<const MachineType*, bool> wanted;
  std::set<std::pair<std::string, const MachineType*>> seen;
  const auto priced = [&](const Listing& listing) -> const Offer& {
    return filter.spot ? listing.spot : listing.on_demand;
  };
  for (const spec::Place& place : filter.places) {
    const std::vector<Offer> offers = catalog.offers(place);
    std::map<const catalog::Cloud*, std::string_view> first_service;
    for (std::size_t i = 0; i < offers.size(); i += 2) {
      const Listing listing{offers[i], offers[i + 1]};
      const Offer& offer = priced(listing);
      if (first_service.try_emplace(offer.cloud, offer.target).first->second != offer.target) {
        continue;
      }
      const auto [verdict, is_new] = wanted.try_emplace(offer.machine);
      if (is_new) verdict->second = is_wanted(*offer.machine, filter);
      const bool needs_price = filter.spot || filter.max_price;
      if (!verdict->second || (needs_price && !offer.usd_per_hour)) continue;
      if (filter.max_price && offer.usd_per_hour > filter.max_price) continue;
      if (seen.emplace(offer.place(), offer.machine).second) listings.push_back(listing);
    }
  }
  std::ranges::stable_sort(listings, {}, [&](const Listing& listing) {
    return sort_key(priced(listing), filter.order);
  });
  return listings;
}

std::string format_listings(std::span<const Listing> listings, Palette palette) {
  std::vector<Row> rows =
      headed({"WHERE", "MACHINE", "GPUS", "CPUS", "MEMORY", "NETWORK", "AN HOUR", "SPOT"}, palette);
  PriceWriter prices;
  for (const auto& [offer, spot] : listings) {
    const MachineType& machine = *offer.machine;
    rows.push_back({printable(offer.place()), printable(machine.name),
                    format_gpus(machine, *machine.gpus), std::to_string(machine.cpus),
                    format_size(machine.memory), format_network(machine), prices.hourly(offer),
                    prices.hourly(spot)});
  }
  return format_table(rows) + "\n" + prices.legend();
}

std::string listings_csv(std::span<const Listing> listings) {
  std::string text = format_csv_line(Row{"target", "region", "instance_type", "gpu", "gpu_count",
                                         "cpus", "memory_gib", "usd_per_hour", "spot_usd_per_hour",
                                         "spot_is_estimated", "surcharge_unknown", "prices_to"});
  const auto price = [](const Offer& offer) {
    return offer.usd_per_hour ? fmt::format("{:.4f}", *offer.usd_per_hour) : "";
  };
  for (const auto& [offer, spot] : listings) {
    const MachineType& machine = *offer.machine;
    text += format_csv_line(Row{std::string(offer.target), std::string(offer.region), machine.name,
                                machine.gpu != nullptr ? machine.gpu->name : "",
                                std::to_string(*machine.gpus), std::to_string(machine.cpus),
                                fmt::format("{:g}", static_cast<double>(machine.memory) / gib),
                                price(offer), price(spot), spot.is_estimated ? "1" : "0",
                                offer.lacks_surcharge ? "1" : "0", offer.cloud->prices_to});
  }
  return text;
}

}  // namespace muster::cli
