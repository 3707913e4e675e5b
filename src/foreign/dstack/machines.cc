#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "foreign/dstack/run.h"
#include "spec/characters.h"
#include "spec/gpu.h"

namespace muster::foreign::dstack {
namespace {

constexpr int most_gpus = 64;

Result<Range> gigabytes_in(const Field& range) {
  const auto [least, most] = ends_of(range);
  Range found;
  if (least) found.least = static_cast<double>(TRY(least->as(parse_size))) / gib;
  if (most) found.most = static_cast<double>(TRY(most->as(parse_size))) / gib;
  return found;
}

struct GpuWish {
  std::string vendor;
  std::vector<std::string> names;
  std::optional<Field> count, memory, total_memory;
};

/// Such as "nvidia:A100,H100:80GB:2..4", in any order.
Result<GpuWish> parse_shorthand(const Field& gpu) {
  GpuWish wish;
  std::string text = TRY(gpu.text());
  std::erase(text, ' ');
  for (const std::string_view token : split(text, ':')) {
    if (token.empty() || text.size() > 1000)
      return gpu.refuse(fmt::format("{} does not name GPUs", cite(text)),
                        "write NAME:COUNT or MEMORY:COUNT");
    if (spec::is_listed(to_lower(token), "nvidia amd google tpu intel tenstorrent tt")) {
      wish.vendor = token;
    } else if (spec::is_letter(token.front())) {
      for (const std::string_view name : split(token, ',')) wish.names.emplace_back(name);
    } else {
      (std::ranges::any_of(token, spec::is_letter) ? wish.memory : wish.count) =
          gpu.with_text(token);
    }
  }
  return wish;
}

Result<GpuWish> read_wish(const Field& gpu, Draft& draft) {
  if (!gpu.is_map()) return parse_shorthand(gpu);
  TRY(draft.account_for(gpu, "vendor name count memory total_memory",
                        {{"compute_capability", Gap::harmless, "name the GPUs that will do"}}));
  GpuWish wish{.vendor = text_at(gpu, "vendor"),
               .count = stated(gpu, "count"),
               .memory = stated(gpu, "memory"),
               .total_memory = stated(gpu, "total_memory")};
  for (const Field& name : items_at(gpu, "name")) wish.names.push_back(TRY(name.text()));
  return wish;
}

bool is_named(const GpuModel& model, std::span<const std::string> names) {
  return names.empty() || std::ranges::any_of(names, [&](const std::string& name) {
           const auto need = spec::parse_gpu_need(name);
           return need && spec::is_gpu_model(need->model, model.name,
                                             static_cast<std::int64_t>(model.memory_gb) * 1024);
         });
}

/// Each model whose memory will do, with the fewest of it that will.
Result<std::vector<Alternative>> by_memory(const GpuWish& wish, Range count, const Field& gpu) {
  const Range each = wish.memory ? TRY(gigabytes_in(*wish.memory)) : Range{};
  const Range total = wish.total_memory ? TRY(gigabytes_in(*wish.total_memory)) : Range{};
  const bool needs_bf16 = mentions(gpu, "bf16") || mentions(gpu, "bfloat16");
  std::vector<Alternative> needs;
  for (const GpuModel& model :
       TRY(gpu_models(wish.vendor.empty() && wish.names.empty() ? "nvidia" : wish.vendor, each))) {
    if (needs_bf16 && !model.has_bf16) continue;
    int number = std::max(static_cast<int>(count.least), 1);
    while (number * model.memory_gb < total.least && number < 8) number *= 2;
    if (is_named(model, wish.names) && count.holds(number) &&
        total.holds(number * model.memory_gb)) {
      needs.push_back({gpu_need(model.name, number), gpu});
    }
  }
  if (needs.empty()) needs.push_back({bad_input("no GPU that Muster knows is like this"), gpu});
  return needs;
}

Result<> read_gpus(const Field& gpu, Draft& draft) {
  const GpuWish wish = TRY(read_wish(gpu, draft));
  const Ends ends = wish.count ? ends_of(*wish.count) : Ends{};
  Range count{.least = wish.count ? 0.0 : 1.0};
  if (ends.least) count.least = TRY(ends.least->integer(0, most_gpus));
  if (ends.most) count.most = TRY(ends.most->integer(0, 1000));
  if (count.most == 0) return {};

  const int number = std::max(static_cast<int>(count.least), 1);
  const bool is_usual = wish.vendor.empty() || to_lower(wish.vendor) == "nvidia";
  std::vector<Alternative> needs;
  if (wish.memory || wish.total_memory || (wish.names.empty() && !is_usual)) {
    needs = TRY(by_memory(wish, count, gpu));
  } else {
    for (const std::string& name : wish.names.empty() ? std::vector<std::string>{""} : wish.names) {
      needs.push_back({gpu_need(name, number), gpu});
    }
  }
  if (count.least == 0) needs.push_back({"none", gpu});
  if (wish.count && count.most > number)
    draft.warn(gpu, "of a range of GPUs, the job asks for the fewest", "`--gpus` asks for more");
  return draft.choose_among("gpus", needs);
}

Result<> copy_least(const std::optional<Field>& range, std::string_view field, Draft& draft) {
  if (!range) return {};
  if (range->is_map()) TRY(draft.account_for(*range, "min max"));
  const auto [least, most] = ends_of(*range);
  if (least) draft.graft({field}, least->value());
  if (most && (!least || least->value().text() != most->value().text())) {
    draft.warn(*range,
               fmt::format("`{}` is a minimum, so the end of its range is left out", field));
  }
  return {};
}

/// A count, with an architecture before or after a colon, or in a map.
Result<> read_cpus(const Field& cpu, Draft& draft) {
  std::optional<Field> count = stated(cpu, "count");
  std::string architecture = text_at(cpu, "arch");
  if (count || !architecture.empty()) {
    TRY(draft.account_for(cpu, "arch count"));
  } else if (cpu.is_map()) {
    count = cpu;
  }
  for (const std::string_view token : split(cpu.value().text(), ':')) {
    if (token.empty()) continue;
    if (spec::is_letter(token.front())) {
      architecture = token;
    } else {
      count = cpu.with_text(token);
    }
  }
  if (!architecture.empty())
    draft.warn(cpu, "the CPU's architecture has no equivalent, and is left out");
  return copy_least(count, "cpus", draft);
}

Result<> read_resources(const Field& resources, Draft& draft) {
  // A container's /dev/shm is as large as its host's memory, whatever `shm_size` asks.
  TRY(draft.account_for(resources, "gpu cpu memory disk shm_size"));
  if (const auto gpu = stated(resources, "gpu")) TRY(read_gpus(*gpu, draft));
  if (const auto cpu = stated(resources, "cpu")) TRY(read_cpus(*cpu, draft));
  TRY(copy_least(stated(resources, "memory"), "memory", draft));
  const auto disk = stated(resources, "disk");
  if (!disk || !disk->is_map()) return copy_least(disk, "disk", draft);
  TRY(draft.account_for(*disk, "size"));
  return copy_least(stated(*disk, "size"), "disk", draft);
}

Result<std::vector<Alternative>> places_in(const Field& file, Draft& draft) {
  std::vector<Alternative> places;
  for (const Field& fleet : items_at(file, "fleets"))
    places.push_back({"pool/" + TRY(fleet.text()), fleet});
  if (!places.empty()) {
    for (const std::string_view key : {"backends", "regions", "availability_zones"}) {
      if (const auto field = stated(file, key))
        draft.warn(*field, fmt::format("a pool has a place of its own, so `{}` is left out", key));
    }
    return places;
  }

  const std::vector<Field> backends = items_at(file, "backends");
  const std::vector<Field> zones = items_at(file, "availability_zones");
  for (const Field& item : zones.empty() ? items_at(file, "regions") : zones) {
    const std::string name = TRY(item.text());
    const std::string cloud = cloud_at(name);
    const bool is_allowed =
        backends.empty() || std::ranges::any_of(backends, [&](const Field& each) {
          return to_lower(each.value().text()) == cloud;
        });
    places.push_back(
        {is_allowed
             ? place_for(draft.kind(), cloud, zones.empty() ? name : "", zones.empty() ? "" : name)
             : bad_input(fmt::format("{} is in none of `backends` that Muster has", cite(name))),
         item});
  }
  if (!places.empty()) return places;
  for (const Field& backend : backends)
    places.push_back({place_for(draft.kind(), TRY(backend.text()), "", ""), backend});
  return places;
}

Result<> read_spot_policy(const Field& policy, Draft& draft) {
  const std::string name = to_lower(TRY(policy.text()));
  if (name == "on-demand") return {};
  if (name != "spot" && name != "auto")
    return policy.refuse(fmt::format("unknown policy {}", cite(name)),
                         "write `spot`, `on-demand` or `auto`");
  draft.set({"spot"}, "true", policy);
  if (name == "auto" && draft.kind() != Kind::service)
    draft.warn(policy, "this runs on spot alone",
               "for a job, `--spot auto --deadline 2d` falls back on demand in time");
  return {};
}

}  // namespace

Ends ends_of(const Field& range) {
  if (range.is_map()) return {stated(range, "min"), stated(range, "max")};
  const std::string_view text = range.value().text();
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {range, range};
  const auto end = [&](std::string_view part) {
    return trim(part).empty() ? std::nullopt : std::optional(range.with_text(trim(part)));
  };
  return {end(text.substr(0, dots)), end(text.substr(dots + 2))};
}

Result<> copy_duration(const Field& map, std::string_view key, Draft::Path path, Draft& draft) {
  const auto field = stated(map, key);
  if (!field || field->boolean() == true) return {};
  const std::string text(trim(TRY(field->text())));
  if (field->is_off() || text.starts_with('-')) {
    draft.warn(*field,
               fmt::format("{} is left to Muster's default, which may have an end", field->name()));
    return {};
  }
  const auto weeks = text.ends_with('w')
                         ? parse_number<std::uint16_t>(trim(text.substr(0, text.size() - 1)))
                         : std::nullopt;
  draft.set(path,
            weeks ? fmt::format("{}d", *weeks * 7) : text + (is_digit(text.back()) ? "s" : ""),
            *field);
  return {};
}

Result<> read_machines(const Field& file, Draft& draft) {
  TRY(draft.account_for_price_cap(stated(file, "max_price")));
  if (const auto resources = stated(file, "resources")) TRY(read_resources(*resources, draft));
  if (const auto policy = stated(file, "spot_policy")) TRY(read_spot_policy(*policy, draft));
  TRY(draft.choose_among("where", TRY(places_in(file, draft))));
  for (const Field& type : items_at(file, "instance_types"))
    draft.add({"instance_type"}, TRY(type.text()), type);
  if (const auto reservation = stated(file, "reservation")) {
    const spec::Node* place = draft.find({"where"});
    if (place == nullptr)
      return reservation->refuse("a reservation needs its cloud, in `backends`");
    const std::string target = place->text().substr(0, place->text().find('/'));
    if (draft.kind() == Kind::pool) {
      draft.graft({"reservation"}, reservation->value());
    } else {
      draft.graft({target, "reservation"}, reservation->value());
    }
  }
  return {};
}

}  // namespace muster::foreign::dstack
