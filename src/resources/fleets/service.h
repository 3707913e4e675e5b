#pragma once

#include "resources/adapter.h"
#include "targets/kind.h"
#include "targets/pool/state.h"

/// What pools of bare machines and machine images have in common, at any cloud.
namespace muster::resources::fleets {

struct Service {
  const targets::Kind& target;
  std::string_view image_option;
  std::string_view account_option;  ///< Empty if the credentials alone say whose account it is.
  std::string_view pool_switch;     ///< An option that no job has.
  std::string_view group_field;     ///< Says where in the account an image lies, if one does.
};

/// Reads what the machines are to be like: their type, their `disk`, and the keys of a job's block
/// for that service.
Result<> read_shape(const Declaration& declaration, const Scene& scene, const Service& service,
                    Resource& resource);

/// With only the place and the account.
Result<targets::pool::Shape> site_of(const Scene& scene, const Service& service,
                                     const Resource& resource);
/// What it leaves out is the config's.
Result<targets::pool::Shape> shape_of(const Scene& scene, const Service& service,
                                      const Resource& resource);

}  // namespace muster::resources::fleets
