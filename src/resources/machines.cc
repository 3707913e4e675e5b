#include "resources/machines.h"

#include <fmt/core.h>

#include "base/text.h"
#include "catalog/catalog.h"
#include "resources/scene.h"
#include "spec/characters.h"
#include "spec/gpu.h"

namespace muster::resources {
namespace {

using catalog::Offer;

constexpr int most_nodes = 10'000;

spec::Place place_of(std::string_view service, const Resource& pool) {
  spec::Place place{std::string(service), {pool.region}};
  if (!pool.zone.empty()) place.path.push_back(pool.zone);
  return place;
}

std::vector<Offer> offers_for(const Scene& scene, std::string_view service, const Resource& pool) {
  const auto all = scene.catalog();
  return all ? (*all)->offers(place_of(service, pool)) : std::vector<Offer>();
}

std::string gpus_of(const catalog::MachineType& machine) {
  if (machine.gpu == nullptr) return "none";
  return fmt::format("{}:{}", machine.gpu->name, machine.gpus.value_or(0));
}

bool has(const catalog::MachineType& machine, const spec::GpuNeed& need) {
  if (machine.gpus != need.count) return false;
  return need.count == 0 ||
         (machine.gpu != nullptr && (need.model.empty() || machine.gpu->is(need.model)));
}

}  // namespace

std::optional<Bounds> Bounds::parse(std::string_view text) {
  const std::size_t dots = text.find("..");
  const auto least = parse_number<int>(trim(text.substr(0, dots)));
  const auto most =
      dots == std::string_view::npos ? least : parse_number<int>(trim(text.substr(dots + 2)));
  if (!least || !most) return std::nullopt;
  return Bounds{*least, *most};
}

std::string Bounds::text() const {
  return least == most ? std::to_string(most) : fmt::format("{}..{}", least, most);
}

Result<> read_nodes(const Declaration& declaration, Resource& pool) {
  const spec::Field field = TRY(declaration.fields.require("nodes"));
  const std::optional<Bounds> bounds = Bounds::parse(TRY(field.text()));
  if (!bounds || bounds->least < 0 || bounds->most < std::max(bounds->least, 1) ||
      bounds->most > most_nodes) {
    return field.refuse(fmt::format("`nodes` must be a number or a range, up to {}", most_nodes),
                        "write 0..8 for a pool that costs nothing while it is idle");
  }
  pool.settings["nodes"] = bounds->text();
  return {};
}

std::string idle_text(Millis idle) {
  const auto seconds = idle / std::chrono::seconds(1);
  for (const auto& [unit, size] : {std::pair('d', 86'400), {'h', 3600}, {'m', 60}}) {
    if (seconds >= size && seconds % size == 0) return fmt::format("{}{}", seconds / size, unit);
  }
  return fmt::format("{}s", seconds);
}

Result<> read_idle(const Declaration& declaration, Resource& pool, std::chrono::seconds least) {
  pool.settings["idle"] = "10m";
  return declaration.copy("idle", pool.settings, [least](const spec::Field& field) {
    return field.duration(least).map(idle_text);
  });
}

Result<> read_machine_type(const Declaration& declaration, const Scene& scene,
                           std::string_view service, Resource& pool) {
  const spec::Field& fields = declaration.fields;
  const catalog::Catalog* prices = TRY(scene.catalog());
  TRY(TRY(fields.require("where")).as([&](const std::string& /*text*/) {
    return prices->check(place_of(service, pool));
  }));
  const auto spot = fields.find("spot");
  const bool is_spot = spot && TRY(spot->boolean());
  std::vector<Offer> offers = offers_for(scene, service, pool);
  const std::string_view unfit = TRY(kind_of(pool))->unfit_types;
  std::erase_if(offers, [&](const Offer& offer) {
    return offer.spot != is_spot || spec::is_listed(offer.machine->name, unfit);
  });

  const auto type = fields.find("instance_type");
  const auto gpus = fields.find("gpus");
  if (!type && !gpus)
    return fields.refuse(
        fmt::format("{} needs `gpus` or `instance_type`",
                    pool.kind == "image" ? "the machine that bakes it" : "a " + pool.kind));
  if (type) {
    TRY(type->as([&](const std::string& name) { return prices->check_instance_type(name); }));
    std::erase_if(offers,
                  [&](const Offer& x) { return !x.machine->is_called(type->value().text()); });
  }
  if (gpus) {
    const spec::GpuNeed need = TRY(gpus->as(spec::parse_gpu_need));
    TRY(gpus->as(
        [&](const std::string& /*text*/) { return catalog::check_not_retired(need.model); }));
    std::erase_if(offers, [&](const Offer& offer) { return !has(*offer.machine, need); });
  }
  if (offers.empty()) {
    return (gpus ? *gpus : *type)
        .refuse(fmt::format("{} has no such machine{}", pool.where(),
                            is_spot         ? " on spot"
                            : unfit.empty() ? ""
                                            : " for a " + pool.kind),
                fmt::format("`muster offers --where {}` lists those that it has",
                            to_string(place_of(service, pool))));
  }
  const auto rank = [&](const Offer& offer) {
    const Resource* previous = declaration.previous;
    const bool stands =
        previous != nullptr && offer.machine->is_called(previous->setting("instance_type"));
    return std::tuple(!stands, !offer.on_demand_usd_per_hour, offer.on_demand_usd_per_hour,
                      offer.machine->name);
  };
  const catalog::MachineType& machine = *std::ranges::min(offers, {}, rank).machine;
  pool.settings["instance_type"] = machine.name;
  pool.settings["gpus"] = gpus_of(machine);
  pool.settings["spot"] = is_spot ? "true" : "false";
  return {};
}

std::optional<Offer> offer_for(const Scene& scene, std::string_view service, const Resource& pool) {
  std::optional<Offer> found;
  for (const Offer& offer : offers_for(scene, service, pool)) {
    if (!offer.usd_per_hour || offer.spot != (pool.setting("spot") == "true") ||
        !offer.machine->is_called(pool.setting("instance_type")))
      continue;
    // One name may come with several GPUs.
    if (!found || gpus_of(*offer.machine) == pool.setting("gpus")) found = offer;
  }
  return found;
}

Price price_of_machines(const Scene& scene, std::string_view service, const Resource& pool) {
  const std::optional<Bounds> bounds = Bounds::parse(pool.setting("nodes"));
  const std::optional<Offer> offer = offer_for(scene, service, pool);
  if (!bounds || !offer) return {.is_known = false};
  return {*offer->usd_per_hour * bounds->least, *offer->usd_per_hour * bounds->most};
}

std::string spelling_of(const Scene& scene, std::string_view service, const Resource& pool,
                        const std::string& type) {
  for (const Offer& offer : offers_for(scene, service, pool)) {
    if (offer.machine->is_called(type)) return offer.machine->name;
  }
  return type;
}

Settings job_defaults_for(const Resource& pool) {
  Settings defaults{{"instance_type", pool.setting("instance_type")}};
  if (pool.settings.contains("gpus")) defaults["gpus"] = pool.setting("gpus");
  return defaults;
}

}  // namespace muster::resources
