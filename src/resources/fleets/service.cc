#include "resources/fleets/service.h"

#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/rental.h"
#include "resources/machines.h"
#include "resources/scene.h"
#include "spec/characters.h"
#include "targets/registry.h"
#include "targets/rented/rented_target.h"

namespace muster::resources::fleets {
namespace {

/// Those of the config's that a file could have given.
Result<spec::Block> defaults_for(const Scene& scene, const Service& service,
                                 const Resource& resource) {
  spec::Block defaults =
      TRY(targets::rented::defaults_of(service.target, TRY(targets::read_config(scene.context()))));
  const Kind* kind = TRY(kind_of(resource));
  std::erase_if(defaults,
                [&](const auto& option) { return !spec::is_listed(option.first, kind->fields); });
  return defaults;
}

Result<std::string> read_option(const spec::Field& field, const targets::Option& option) {
  std::vector<std::string> values;
  for (const spec::Field& item : option.is_list ? field.items() : std::vector{field})
    values.push_back(TRY(option.read(item)));
  return join(values, " ");
}

}  // namespace

Result<> read_shape(const Declaration& declaration, const Scene& scene, const Service& service,
                    Resource& resource) {
  TRY(declaration.check_name(1, 30));  // Its machines' names are made from it.
  TRY(read_machine_type(declaration, scene, service.target.name, resource));
  TRY(declaration.copy("disk", resource.settings, [](const spec::Field& field) {
    return field.as(parse_size).map([](std::int64_t size) { return format_size(size); });
  }));
  Settings usual{{"disk", ""}};
  for (const targets::Option& option : service.target.options) {
    const std::string key(option.key);
    if (resource.referent(key) != nullptr) continue;
    usual[key] = "";
    TRY(declaration.copy(key, key == service.account_option ? resource.scope : resource.settings,
                         [&](const spec::Field& field) { return read_option(field, option); }));
  }
  declaration.restore(resource.settings, usual);
  return {};
}

Result<targets::pool::Shape> site_of(const Scene& scene, const Service& service,
                                     const Resource& resource) {
  targets::pool::Shape shape{.place = {resource.service, {resource.region}}};
  if (!resource.zone.empty()) shape.place.path.push_back(resource.zone);
  const std::string key(service.account_option);
  std::string account = resource.scoped(key);
  if (account.empty())
    account = targets::Options({}, TRY(defaults_for(scene, service, resource))).one(key);
  if (!account.empty()) shape.account[key] = account;
  return shape;
}

Result<targets::pool::Shape> shape_of(const Scene& scene, const Service& service,
                                      const Resource& resource) {
  targets::pool::Shape shape = TRY(site_of(scene, service, resource));
  const std::optional<catalog::Offer> offer = offer_for(scene, resource.service, resource);
  if (!offer) {
    return bad_input("the price of its machines is not known",
                     "give one under `prices` in the config");
  }
  const catalog::MachineType& machine = *offer->machine;
  shape.place.rental = catalog::rental_of(*offer, machine.gpus.value_or(0));
  shape.disk = parse_size(resource.setting("disk")).value_or(0);
  shape.links_machines = Bounds::of(resource).most > 1;
  shape.cpus = machine.cpus;
  shape.memory = machine.memory;
  if (machine.gpu != nullptr)
    shape.gpu_memory_mib = static_cast<std::int64_t>(machine.gpu->nominal_gib * 1024);
  shape.network_gbit = machine.network / performance::bytes_per_gbit;
  shape.rdma = machine.rdma;

  shape.options = TRY(defaults_for(scene, service, resource));
  shape.options.erase(std::string(service.account_option));
  const auto take = [&](std::string_view key) {
    const std::string text = resource.setting(key);
    const std::vector<std::string_view> values = split(text, ' ');
    if (!text.empty()) shape.options[std::string(key)] = {values.begin(), values.end()};
  };
  for (const targets::Option& option : service.target.options) take(option.key);
  take(service.pool_switch);
  return shape;
}

}  // namespace muster::resources::fleets
