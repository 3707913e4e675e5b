#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "foreign/foreign.h"
#include "foreign/hardware.h"
#include "foreign/skypilot/task.h"
#include "spec/characters.h"

namespace muster::foreign::skypilot {
namespace {

using spec::Node;

constexpr std::size_t most_gpu_kinds = 1024;
constexpr int most_ports = 256;

/// An entry of `any_of` or `ordered`, with what it inherits.
Field merged(const Field& outer, const Field& option) {
  std::vector<spec::Entry> entries(option.value().entries().begin(),
                                   option.value().entries().end());
  for (const spec::Entry& entry : outer.value().entries()) {
    if (option.value().find(entry.key.text()) == nullptr) entries.push_back(entry);
  }
  return {option.key(), Node::map(option.value().origin(), std::move(entries))};
}

Result<> account_for(const Field& map, Draft& draft) {
  TRY(draft.account_for_price_cap(stated(map, "max_hourly_cost")));
  return draft.account_for(
      map,
      "infra cloud region zone accelerators gpus instance_type cpus memory disk_size use_spot "
      "image_id "
      "ports labels job_recovery spot_recovery network_tier max_hourly_cost any_of ordered",
      {{"disk_tier ephemeral_storage local_disk", Gap::harmless,
        "the job gets the target's usual disks"},
       {"autostop", Gap::harmless,
        "machines are released when the run ends, unless `--keep` holds them"},
       {"priority priority_class", Gap::harmless, "runs start in the order of their submission"},
       {"accelerator_args", Gap::harmless, "it is for TPUs"},
       {"volumes", Gap::fatal, "remove it, and ask for room with `disk_size`"}});
}

struct Infra {
  std::string cloud, region, zone;
  std::optional<Field> from;
};

Infra infra_of(const Field& option) {
  Infra infra{text_at(option, "cloud"), text_at(option, "region"), text_at(option, "zone")};
  for (const std::string_view key : {"zone", "region", "cloud", "infra"}) {
    if (stated(option, key) && text_at(option, key) != "*") infra.from = stated(option, key);
  }
  const std::string path = text_at(option, "infra");
  if (path.empty()) return infra;
  const std::size_t first = std::min(path.find('/'), path.size());
  const std::size_t second = std::min(path.find('/', first + 1), path.size());
  infra.cloud = path.substr(0, first);
  infra.region = first < path.size() ? path.substr(first + 1, second - first - 1) : "";
  infra.zone = second < path.size() ? path.substr(second + 1) : "";
  return infra;
}

/// "32GB" or "80GB+".
std::optional<Range> memory_in(std::string_view word) {
  const bool is_least = word.ends_with('+');
  if (is_least) word.remove_suffix(1);
  const auto size = parse_size(word);
  if (!size || !to_lower(word).ends_with('b')) return std::nullopt;
  const double gb = static_cast<double>(*size) / gib;
  return is_least ? Range{.least = gb} : Range{gb, gb};
}

/// "NAME[:COUNT]" or "[VENDOR:]MEMORY[:COUNT]".
Result<> add_accelerator(const std::string& text, const Field& from, std::vector<Alternative>& gpus,
                         Draft& draft) {
  std::vector<std::string_view> parts = split(text, ':');
  int count = 1;
  if (const auto number =
          parts.size() > 1 ? parse_number<double>(trim(parts.back())) : std::nullopt) {
    count = *number > 0 && *number < 1000 ? static_cast<int>(std::ceil(*number)) : 0;
    if (count > *number) draft.warn(from, "a job gets whole GPUs, so this is rounded up");
    parts.pop_back();
  }
  const auto memory = memory_in(trim(parts.back()));
  if (parts.size() > (memory ? 2U : 1U))
    return from.refuse(fmt::format("{} is not NAME:COUNT", cite(text)));
  if (!memory) {
    gpus.push_back({gpu_need(parts.front(), count), from});
  } else {
    const auto models = TRY(gpu_models(parts.size() > 1 ? parts.front() : "", *memory));
    if (models.empty())
      gpus.push_back({bad_input(fmt::format("no GPU is known to be {}", cite(text))), from});
    for (const GpuModel& model : models) gpus.push_back({gpu_need(model.name, count), from});
  }
  if (gpus.size() <= most_gpu_kinds) return {};
  return from.refuse("there are too many kinds of accelerator");
}

Result<> add_accelerators(const Field& field, std::vector<Alternative>& gpus, Draft& draft) {
  for (const Field& item : field.items()) {
    if (!item.is_map()) TRY(add_accelerator(TRY(item.text()), item, gpus, draft));
    // `{A100: 8}`, and the set `{A100:8, H100:8}`, whose values are null.
    for (const auto& [name, count] : item.value().entries()) {
      const std::string text =
          count.is(Node::Kind::scalar) ? name.text() + ":" + count.text() : name.text();
      TRY(add_accelerator(text, Field(field.key(), name), gpus, draft));
    }
  }
  return {};
}

/// The fields of which Muster takes several.
Result<> read_alternatives(std::span<const Field> options, Draft& draft) {
  std::vector<Alternative> places;
  std::vector<Alternative> gpus;
  std::vector<Alternative> types;
  std::optional<Field> without_gpus;
  for (const Field& option : options) {
    const Infra infra = infra_of(option);
    const auto place = place_for(draft.kind(), infra.cloud, infra.region, infra.zone);
    if (infra.from) places.push_back({place, *infra.from});
    const std::size_t before = gpus.size();
    for (const std::string_view key : {"accelerators", "gpus"}) {
      if (const auto field = stated(option, key)) TRY(add_accelerators(*field, gpus, draft));
    }
    const auto type = stated(option, "instance_type");
    if (gpus.size() == before && !type) without_gpus = option;
    if (type && infra.from && !place) {
      draft.warn(*type, fmt::format("{} is another cloud's type, and is left out",
                                    cite(type->value().text())));
    } else if (type) {
      types.push_back({TRY(type->text()), *type});
    }
  }
  if (without_gpus && !gpus.empty()) gpus.push_back({"none", *without_gpus});
  TRY(draft.choose_among("where", places));
  TRY(draft.choose_among("gpus", gpus));
  return draft.choose_among("instance_type", types);
}

Result<> read_image(const Field& field, const Field& option, Draft& draft) {
  if (draft.has_flag_for("image")) return {};
  const bool is_by_region = field.is_map();
  const std::string name =
      is_by_region ? field.value().entries().front().value.text() : TRY(field.text());
  const Infra infra = infra_of(option);
  const Cloud* cloud = find_cloud(infra.cloud);
  if (name.starts_with("skypilot:")) {
    draft.warn(field, "the machines start from the target's usual image, and not from SkyPilot's");
  } else if (is_by_region) {
    return field.refuse("an image for each region has no equivalent",
                        "name one region, and its image");
  } else if (name.starts_with("docker:")) {
    draft.set({"image"}, name.substr(name.find(':') + 1), field);
  } else if (cloud != nullptr) {
    draft.set({cloud->machines, cloud->image_key}, name, field);
  } else if (place_for(draft.kind(), infra.cloud, "", "") == "kubernetes") {
    draft.set({"image"}, name, field);
  } else {
    return field.refuse(
        fmt::format("{} is a machine image, of no cloud that Muster has", cite(name)),
        "write `docker:NAME`, or give `--image`");
  }
  return {};
}

Result<> read_ports(const Field& field, Draft& draft) {
  int count = 0;
  for (const Field& item : field.items()) {
    const std::string list = TRY(item.text());
    for (const std::string_view range : split(list, ',')) {
      const std::vector<std::string_view> ends = split(range, '-');
      const int first = TRY(item.with_text(ends.front()).integer(1, 65535));
      const int last = TRY(item.with_text(ends.back()).integer(first, 65535));
      count += last - first + 1;
      if (count > most_ports)
        return item.refuse(fmt::format("at most {} ports can be forwarded", most_ports));
      for (int port = first; port <= last; ++port) {
        if (draft.kind() == Kind::job) draft.add({"ports"}, std::to_string(port), item);
      }
      if (draft.kind() == Kind::service && draft.find({"port"}) == nullptr)
        draft.set({"port"}, std::to_string(first), item);
    }
  }
  if (draft.kind() == Kind::job)
    draft.warn(field, "`ports` are forwarded to your machine, and not opened to the internet");
  return {};
}

Result<> read_sizes(const Field& option, Draft& draft) {
  if (const auto cpus = stated(option, "cpus")) {
    const std::string text = TRY(cpus->text());
    const auto number = parse_number<double>(trim(text.substr(0, text.find('+'))));
    draft.set({"cpus"}, number ? fmt::format("{:.0f}", std::ceil(*number)) : text, *cpus);
  }
  if (const auto memory = stated(option, "memory");
      memory && text_at(option, "memory").ends_with('x')) {
    draft.warn(*memory, "`memory` for each CPU has no equivalent, and is left out",
               "give `--memory`");
  } else {
    draft.copy(option, "memory", {"memory"});
  }
  draft.copy(option, "disk_size", {"disk"});
  return {};
}

/// Muster recovers from a preemption in any case, and wherever there is room.
Result<> read_recovery(const Field& recovery, Draft& draft) {
  if (!recovery.is_map()) return {};
  draft.copy(recovery, "max_restarts_on_errors", {"limits", "restarts"});
  return draft.account_for(
      recovery, "strategy max_restarts_on_errors",
      {{"recover_on_exit_codes", Gap::harmless, "`--restarts` counts every error"}});
}

bool differ(std::span<const Field> options, std::string_view keys) {
  std::set<std::string> seen;
  for (const Field& option : options) {
    std::string value;
    for (const std::string_view key : split(keys, ' ')) {
      if (const spec::Entry* entry = option.value().find(key))
        value += to_yaml(Node::map({}, {*entry}));
    }
    seen.insert(value);
  }
  return seen.size() > 1;
}

void warn_of_differences(std::span<const Field> options, const Field& list, Draft& draft) {
  const std::array varying{differ(options, "infra cloud region zone"),
                           differ(options, "accelerators gpus"), differ(options, "instance_type")};
  if (std::ranges::count(varying, true) > 1) {
    draft.warn(
        list,
        fmt::format(
            "each place of {} is tried with each of its GPUs and types, and not only with its own",
            list.name()));
  }
  for (const std::string_view key :
       {"cpus", "memory", "disk_size", "image_id", "ports", "labels", "job_recovery"}) {
    if (differ(options, key))
      draft.warn(list, fmt::format("the first entry's `{}` holds for all of {}", key, list.name()));
  }
}

Result<> read_spot(std::span<const Field> options, Draft& draft) {
  std::vector<Field> wishes;
  for (const Field& option : options) {
    const auto spot = stated(option, "use_spot");
    if (spot && TRY(spot->boolean())) wishes.push_back(*spot);
  }
  if (wishes.empty()) return {};
  draft.set({"spot"}, "true", wishes.front());
  if (wishes.size() < options.size() && draft.kind() == Kind::job) {
    draft.warn(wishes.front(), "the job runs on spot alone",
               "`--spot auto --deadline 2d` falls back on demand in time");
  }
  return {};
}

}  // namespace

Result<> read_resources(const Field& resources, Draft& draft) {
  TRY(account_for(resources, draft));
  const auto list = stated(resources, stated(resources, "ordered") ? "ordered" : "any_of");
  if (stated(resources, "ordered") && stated(resources, "any_of"))
    return list->refuse_key("give either `ordered` or `any_of`");
  std::vector<Field> options;
  for (const Field& item : list ? list->items() : std::vector{resources}) {
    if (list && (stated(item, "ordered") || stated(item, "any_of")))
      return item.refuse("an alternative cannot have alternatives");
    TRY(account_for(item, draft));
    options.push_back(merged(resources, item));
  }
  if (list) warn_of_differences(options, *list, draft);
  if (list && list->key().text() == "ordered" && differ(options, "infra cloud region zone")) {
    draft.warn(*list, "places are ranked by cost, and only ties keep this order");
  }
  TRY(read_alternatives(options, draft));
  TRY(read_spot(options, draft));

  const Field& first = options.front();
  TRY(read_sizes(first, draft));
  draft.copy(first, "labels", {"labels"});
  if (const auto image = stated(first, "image_id")) TRY(read_image(*image, first, draft));
  if (const auto ports = stated(first, "ports")) TRY(read_ports(*ports, draft));
  for (const std::string_view key : {"spot_recovery", "job_recovery"}) {
    if (const auto recovery = stated(first, key)) TRY(read_recovery(*recovery, draft));
  }
  return {};
}

}  // namespace muster::foreign::skypilot
