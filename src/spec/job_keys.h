#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "spec/field.h"
#include "spec/vocabulary.h"

/// What a job file may say, and what it may not.
namespace muster::spec {

/// The paths of the keys that a job has.
std::span<const std::string> supported_job_keys();

/// Those, with other tools' words for them.
const Vocabulary& job_vocabulary();

/// Refuses what only other files may hold, and a block named after one of `targets`.
Result<> check_available(const Field& job, std::span<const std::string> targets);

}  // namespace muster::spec
