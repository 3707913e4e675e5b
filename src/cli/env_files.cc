#include "cli/env_files.h"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "spec/env_file.h"

namespace muster::cli {

Result<Environment> read_env_files(const Arguments& arguments) {
  Environment all;
  for (const std::string& path : arguments.values(env_file_flag)) {
    if (arguments.visit() != nullptr)
      return bad_input("a server takes no `--env-file`", "give each variable with `--env`");
    for (auto& [name, value] : TRY(spec::read_source(path).and_then(spec::parse_env_file)))
      all[name] = std::move(value);
  }
  return all;
}

Result<std::vector<std::string>> secrets_named_in(const spec::JobInput& input) {
  const spec::Field file(TRY(input.tree()));
  std::vector<std::string> names;
  if (const auto secrets = file.find("secrets")) {
    for (const spec::Field& item : secrets->items()) names.push_back(item.value().text());
  }
  const auto auth = file.find("registry_auth");
  if (const auto password = auth ? auth->find("password_env") : std::nullopt)
    names.push_back(password->value().text());
  for (const spec::Override& flag : input.overrides) {
    if (flag.field == "secrets") names.push_back(flag.value);
  }
  return names;
}

Result<> add_variables(const Environment& variables, spec::JobInput& input) {
  const std::vector<std::string> secrets = TRY(secrets_named_in(input));
  for (const auto& [name, value] : variables) {
    if (std::ranges::count(secrets, name) > 0) {
      ::setenv(name.c_str(), value.c_str(),
               1);  // NOLINT(concurrency-mt-unsafe): Never in a server.
    } else {
      input.overrides.insert(input.overrides.begin(), {std::string(env_file_flag), "env",
                                                       fmt::format("{}={}", name, value)});
    }
  }
  return {};
}

}  // namespace muster::cli
