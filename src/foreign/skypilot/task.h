#pragma once

#include "foreign/prelude.h"
#include "foreign/variables.h"

/// SkyPilot's task file. The fields are those of `sky/utils/schemas.py` in its release 0.14.
namespace muster::foreign::skypilot {

/// The text with each `$NAME` and `${NAME}` of `envs` filled in.
Result<std::string> filled_in(const Field& field, const Variables& variables);

Result<> read_resources(const Field& resources, Draft& draft);

/// Reads `workdir` and `file_mounts`, and gives the shell text that lays them out on a node.
Result<std::string> read_folders(const Field& task, const Variables& variables, Draft& draft);

Result<> read_service(const Field& service, const Variables& variables, Draft& draft);

}  // namespace muster::foreign::skypilot
