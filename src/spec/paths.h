#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"
#include "spec/field.h"

namespace muster::spec {

/// A path as it was typed. It has no control characters, and a leading "~" stands for the home
/// folder of whoever uses it, never for another user's.
Result<std::string> read_path(const Field& field);

/// A path on this machine, made absolute: "~" is the HOME in `env`, and a relative path starts at
/// `folder`. It need not exist.
Result<std::string> read_own_path(const Field& field, const fs::path& folder,
                                  const Environment& env);

/// What follows "~/", if `path` is the home folder or lies in it.
std::optional<std::string_view> below_home(std::string_view path);

/// Without doubled or trailing slashes, and without the "." and ".." that can be dropped.
std::string tidy_path(const fs::path& path);

/// Whether `path`, with its links followed, lies in `fence`. All does if that is empty.
bool is_within(const fs::path& fence, const fs::path& path);

}  // namespace muster::spec
