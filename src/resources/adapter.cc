#include "resources/adapter.h"

#include <fmt/core.h>

#include "base/text.h"
#include "resources/scene.h"

namespace muster::resources {

Result<> Declaration::check_name(std::size_t shortest, std::size_t longest) const {
  const spec::Field name = TRY(fields.require("name"));
  const std::size_t length = name.value().text().size();
  if (length >= shortest && length <= longest) return {};
  return name.refuse(fmt::format("this name must have {} to {} characters", shortest, longest));
}

Result<> Declaration::copy(
    const std::string& key, Settings& values,
    const std::function<Result<std::string>(const spec::Field&)>& parse) const {
  if (const auto field = fields.find(key)) values[key] = TRY(parse(*field));
  return {};
}

void Declaration::restore(Settings& settings, const Settings& usual) const {
  for (const auto& each : usual) {
    if (was_declared && previous->settings.contains(each.first)) settings.insert(each);
  }
}

std::string tail_of(const Captured& ran) {
  constexpr std::size_t most_lines = 15;
  const std::string all = ran.out + ran.err;
  const std::vector<std::string_view> lines = split(trim(all), '\n');
  std::string tail;
  for (std::size_t i = lines.size() - std::min(lines.size(), most_lines); i < lines.size(); ++i)
    tail.append("\n").append(lines[i]);
  return tail;
}

const Environment& Adapter::env() const { return scene_.context().env; }

const std::string& Adapter::installation() const { return scene_.installation(); }

bool Adapter::is_ours(const std::string& owner) const { return scene_.owns(owner); }

}  // namespace muster::resources
