#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "spec/job.h"
#include "targets/finding.h"

/// What a user must be allowed, at a cloud whose roles are plain lists of permissions.
namespace muster::targets::rented {

/// A row of a cloud's table.
struct Need {
  std::string_view target;  ///< Empty for all of the cloud's.
  std::string_view resource;
  std::string_view verbs;  ///< With spaces between them.
  bool is_vital = false;   ///< The rest serve only some jobs, or may be granted on one resource.
};

struct Permission {
  std::string name;
  bool is_vital = false;
};

/// For a user of these places, in the table's order. A name has `separator` before its verb.
std::vector<Permission> permissions_for(std::span<const Need> needs,
                                        std::span<const spec::Place> places, char separator);

/// How to come by the role for that place.
std::string role_hint(const spec::Place& place);
/// A finding without its subject.
Finding finding_on_lack(std::span<const Permission> lacking, const spec::Place& place);

}  // namespace muster::targets::rented
