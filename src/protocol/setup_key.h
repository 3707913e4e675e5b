#pragma once

#include <string>

#include "base/files.h"
#include "protocol/assignment.h"

namespace muster::protocol {

/// Changes when `setup` should be run again on a kept node: with its text, the variables that it
/// uses, the files of `work` that it names, and the usual lists of dependencies there.
std::string setup_key(const Assignment& assignment, const fs::path& work);

}  // namespace muster::protocol
