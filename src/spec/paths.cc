#include "spec/paths.h"

#include <algorithm>

#include <climits>
#include <fmt/core.h>

#include "spec/characters.h"

namespace muster::spec {

Result<std::string> read_path(const Field& field) {
  std::string path = TRY(field.text());
  if (path.size() >= PATH_MAX) {
    return field.refuse(fmt::format("{} is too long for a path", field.name()));
  }
  if (has_control(path)) {
    return field.refuse(fmt::format("the path {} holds a control character", cite(path)));
  }
  if (path.starts_with('~') && !below_home(path)) {
    return field.refuse(fmt::format("{} names another user's home folder", cite(path)),
                        "write the whole path, or `~/` for your own");
  }
  return path;
}

Result<std::string> read_own_path(const Field& field, const fs::path& folder,
                                  const Environment& env) {
  const std::string path = TRY(read_path(field));
  const auto rest = below_home(path);
  if (!rest) return tidy_path(folder / path);
  const fs::path home = value_of(env, "HOME");
  if (!home.is_absolute()) {
    return field.refuse("`~` means nothing, since HOME is not set", "write the whole path");
  }
  return tidy_path(home / *rest);
}

std::optional<std::string_view> below_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return std::nullopt;
  return path.substr(std::min(path.find_first_not_of('/', 1), path.size()));
}

std::string tidy_path(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool is_within(const fs::path& fence, const fs::path& path) {
  if (fence.empty()) return true;
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(path, ignored);
  return (real.native() + "/").starts_with(fence.native() + "/");
}

}  // namespace muster::spec
