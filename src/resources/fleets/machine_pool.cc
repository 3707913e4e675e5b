#include "resources/fleets/machine_pool.h"

#include <fmt/core.h>

#include "base/text.h"
#include "resources/machines.h"
#include "resources/scene.h"
#include "targets/pool/tending.h"
#include "targets/pool/upkeep.h"
#include "targets/rented/settings.h"

namespace muster::resources::fleets {
namespace {

using namespace std::chrono_literals;
using targets::pool::Pool;
using targets::pool::State;
using Condition = Sighting::Condition;

constexpr std::string_view label_start = "pool-";
/// A run must have reached a new machine by then.
constexpr std::chrono::seconds least_idle = 10s;

std::string label_of(const Resource& pool) { return std::string(label_start) + pool.name; }

bool is_at(const State& state, const Resource& pool) {
  return to_string(state.shape.place) == pool.where();
}

/// Machines that bill, if only for their disks, and that nothing else would delete.
std::ptrdiff_t count_leftovers(const State& state, const targets::rented::Fleet::Census& census) {
  if (state.is_ordering()) return 0;
  return std::ranges::count_if(census, [&](const auto& machine) {
    const targets::pool::Member* member = state.member_with(machine.first);
    return member == nullptr || (!machine.second.runs && !state.is_precious(*member));
  });
}

class MachinePool final : public Adapter {
 public:
  MachinePool(const Scene& scene, const Service& service) : Adapter(scene), service_(service) {}

  Result<> read(const Declaration& declaration, Resource& pool) const override {
    TRY(read_nodes(declaration, pool));
    TRY(read_shape(declaration, scene_, service_, pool));
    TRY(read_idle(declaration, pool, least_idle));
    pool.settings["standing"] = std::to_string(Bounds::of(pool).least);
    pool.settings["leftovers"] = "0";
    if (const std::string key(service_.pool_switch); !key.empty()) {
      pool.settings[key] = "false";
      TRY(declaration.copy(key, pool.settings, targets::rented::read_switch));
    }
    if (const Resource* network = pool.referent("network"))
      pool.settings["network"] = network->name;
    return read_image(declaration, pool);
  }

  /// Its lease holds the account that it was made in. An image that is made again may get a new id.
  Result<> settle(Resource& pool) const override {
    const Resource* image = pool.referent("image");
    if (image != nullptr && !image->outputs.empty())
      pool.settings["image_id"] = image->output("image");
    return {};
  }

  Result<std::optional<Sighting>> look(const Resource& pool) const override {
    const std::optional<State> state = TRY(own_state(pool));
    if (state) return look_at(*state, pool);
    const std::vector<targets::Resource> parts = TRY(parts_elsewhere(pool));
    if (parts.empty()) return std::nullopt;
    const auto stranger = std::ranges::find_if(
        parts, [&](const targets::Resource& each) { return !is_ours(each.tags.installation); });
    return Sighting{
        .owner = (stranger == parts.end() ? parts.front() : *stranger).tags.installation,
        .condition = Condition::broken,
        .trouble = "the key to its machines is not on this one"};
  }

  Result<> make(const Resource& pool, const std::optional<Sighting>& seen) const override {
    const Pool own = folder_of(pool);
    const Bounds bounds = Bounds::of(pool);
    const targets::pool::Terms terms{bounds.least, bounds.most,
                                     TRY(parse_duration(pool.setting("idle")))};
    if (!seen) {
      if (const std::optional<State> other = TRY(own.find())) {
        return fail("another of that name stands at " + to_string(other->shape.place),
                    "declare it there, and destroy it");
      }
      State state{.terms = terms, .settings = pool.settings};
      state.shape = TRY(shape_of(scene_, service_, pool));
      if (const Resource* image = pool.referent("image"))
        state.shape.options[std::string(service_.image_option)] = {image->output("image")};
      TRY(found(own, std::move(state), {installation(), label_of(pool)}, scene_.home()));
    }
    return fill(own, terms, terms.least);
  }

  Result<std::string> contents(const Resource& pool) const override {
    const std::optional<State> state = TRY(own_state(pool));
    if (!state) {
      const bool bills =
          std::ranges::any_of(TRY(parts_elsewhere(pool)), &targets::Resource::active);
      return bills ? "machines whose runs, if any, are not known here" : "";
    }
    if (state->phase == targets::pool::Phase::closing) return "";
    if (state->live_runs() > 0) return counted(state->live_runs(), "live run");
    // A lost firewall rule is no reason to lose what was set up by hand, unasked.
    const Sighting seen = TRY(look_at(*state, pool));
    const bool has_standing = parse_number<int>(value_of(seen.settings, "standing")) > 0;
    return seen.condition == Condition::broken && has_standing ? "machines that still run" : "";
  }

  Result<> remove(const Resource& pool) const override {
    if (TRY(own_state(pool))) return dissolve(folder_of(pool));
    const auto target = TRY(service_for(pool)).target;
    for (const targets::Resource& part : TRY(parts_elsewhere(pool))) {
      if (is_ours(part.tags.installation)) TRY(target->remove(part));
    }
    return {};
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    std::vector<Resource> found;
    for (const targets::Resource& part : TRY(parts_at(TRY(service_for(pattern))))) {
      if (!part.tags.run_id.starts_with(label_start)) continue;
      const std::string name = part.tags.run_id.substr(label_start.size());
      if (std::ranges::count(found, name, &Resource::name) == 0)
        found.emplace_back(pattern).name = name;
    }
    return found;
  }

  Price price(const Resource& pool) const override {
    return price_of_machines(scene_, pool.service, pool);
  }

  JobFields for_job(const Resource& pool, const std::string& /*field*/) const override {
    JobFields fields{.demands = {{"where", pool.key()}}};
    if (pool.settings.contains("gpus")) fields.defaults["gpus"] = pool.setting("gpus");
    return fields;
  }

 private:
  Result<> read_image(const Declaration& declaration, Resource& pool) const {
    const auto field = declaration.fields.find("image");
    pool.settings["image"] = "";
    if (!field) return {};
    const Resource* image = pool.referent("image");
    if (image == nullptr || image->service != pool.service || image->region != pool.region) {
      return field->refuse(fmt::format("this must be {{ref: NAME}}, for a machine image at {}/{}",
                                       pool.service, pool.region),
                           fmt::format("`{}` takes any other; a container's goes in the job",
                                       service_.image_option));
    }
    if (const auto other = declaration.fields.find(service_.image_option))
      return other->refuse_key("`image` says this already");
    if (image->setting("from") == pool.key()) {
      return field->refuse("a pool cannot start from the image that is taken from it",
                           "give the image to a second pool");
    }
    pool.settings["image"] = image->name;
    return {};
  }

  Pool folder_of(const Resource& pool) const { return {pool.name, env(), scene_.home()}; }

  Result<std::optional<State>> own_state(const Resource& pool) const {
    std::optional<State> state = TRY(folder_of(pool).find());
    if (state && !is_at(*state, pool)) state.reset();
    return state;
  }

  Result<targets::pool::Service> service_for(const Resource& pool) const {
    return targets::pool::Service::open(TRY(site_of(scene_, service_, pool)), env(), scene_.home());
  }

  static Result<std::vector<targets::Resource>> parts_at(const targets::pool::Service& service) {
    targets::Inventory inventory = service.target->inventory();
    if (!inventory.problems.empty()) return Unexpected(inventory.problems.front());
    return std::move(inventory.resources);
  }

  /// Of pools with its name and region whose state is not here. Machines come first.
  Result<std::vector<targets::Resource>> parts_elsewhere(const Resource& pool) const {
    const std::optional<State> here = TRY(folder_of(pool).find());
    const std::string prefix = targets::pool::lease_prefix(label_of(pool), pool.region);
    std::vector<targets::Resource> parts = TRY(parts_at(TRY(service_for(pool))));
    std::erase_if(parts, [&](const targets::Resource& each) {
      return each.tags.run_id != label_of(pool) || !each.lease.starts_with(prefix) ||
             (here && each.lease == here->lease.name);
    });
    return parts;
  }

  Result<Sighting> look_at(const State& state, const Resource& pool) const {
    Sighting seen{.owner = state.lease.tags.installation,
                  .settings = state.settings,
                  .outputs = {{"where", pool.key()}}};
    for (const auto& wanted : pool.settings) seen.settings.emplace(wanted.first, "");
    seen.settings["nodes"] = Bounds{state.terms.least, state.terms.most}.text();
    seen.settings["idle"] = idle_text(state.terms.idle);
    seen.settings["standing"] = "unfinished";
    if (pool.settings.contains("image_id"))
      seen.settings["image_id"] =
          targets::Options(state.shape.options, {}).one(std::string(service_.image_option));
    if (state.phase == targets::pool::Phase::closing) {
      seen.condition = Condition::broken;
      seen.trouble = "its deletion was cut off";
    }
    if (state.phase != targets::pool::Phase::open) return seen;

    const targets::pool::Service service = TRY(folder_of(pool).service(state));
    const targets::rented::Fleet::Census census = TRY(take_census(service, state));
    std::vector<std::string> addresses;
    for (int slot = 0; slot < state.terms.least; ++slot) {
      const targets::pool::Member* member = state.member_in(slot);
      if (member == nullptr || !state.has_booted(*member)) continue;
      const targets::Machine& machine = state.machine_of(*member);
      if (runs(machine, census)) addresses.push_back(service.fleet->logins().address_of(machine));
    }
    seen.settings["leftovers"] = std::to_string(count_leftovers(state, census));
    if (!addresses.empty()) seen.outputs["addresses"] = join(addresses, " ");
    if (state.claim(targets::pool::upkeep_claim) == nullptr)
      seen.settings["standing"] = std::to_string(addresses.size());

    const std::vector<targets::Resource> parts = TRY(parts_at(service));
    for (const std::string& id : state.fittings) {
      if (std::ranges::count(parts, id, &targets::Resource::id) > 0) continue;
      seen.condition = Condition::broken;
      seen.trouble = printable(id) + " was deleted outside Muster";
    }
    return seen;
  }

  Service service_;
};

}  // namespace

std::unique_ptr<Adapter> open_pool(const Scene& scene, const Service& service) {
  return std::make_unique<MachinePool>(scene, service);
}

}  // namespace muster::resources::fleets
