#include "targets/rented/accounts.h"

#include <algorithm>
#include <set>

#include "storage/local_files.h"

namespace muster::targets::rented {

Inventory inventory_of_accounts(
    const Result<std::string>& usual, const fs::path& used,
    const std::function<Result<Inventory>(const std::string& id)>& look_in) {
  const std::vector<std::string> names = storage::names_in(used);
  std::set<std::string> ids(names.begin(), names.end());
  if (usual) ids.insert(*usual);
  if (ids.empty()) return {.problems = {usual.error()}};

  Inventory all;
  for (const std::string& id : ids) {
    Result<Inventory> found = look_in(id);
    if (!found) found = Inventory{.problems = {found.error()}};
    std::ranges::copy_if(found->resources, std::back_inserter(all.resources),
                         [](const Resource& resource) { return !resource.lease.empty(); });
    for (Error& problem : found->problems) {
      problem.what.insert(0, "in " + id + ", ");
      all.problems.push_back(std::move(problem));
    }
  }
  return all;
}

}  // namespace muster::targets::rented
