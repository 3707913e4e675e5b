#pragma once

#include "resources/adapter.h"

namespace muster::resources::images {

/// A container image, built from a Dockerfile and pushed under a tag that names its sources.
extern const Kind image;

// For whatever else builds one.
Result<> read_engine(const Declaration& declaration, const Environment& env, Resource& image);
/// Its `registry`, or its `repository` and `registry_auth`.
Result<> read_destination(const spec::Field& fields, Resource& image);

}  // namespace muster::resources::images
