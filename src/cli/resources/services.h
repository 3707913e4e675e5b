#pragma once

#include "cli/arguments.h"
#include "cli/resources/changes.h"
#include "resources/services/platform.h"

/// What commands that are mostly about runs do for a service.
namespace muster::cli {

/// One that has been applied, and its platform.
struct Served {
  static Result<Served> open(const std::string& name);

  Estate estate;
  resources::Resource service;
  const resources::services::Platform* platform = nullptr;
};

/// The NAME of service/NAME, or of a service that is called `operand`.
std::optional<std::string> service_named_by(const std::string& operand);

Result<int> show_service(const std::string& name, const Arguments& arguments);
Result<int> print_service_logs(const std::string& name, const Arguments& arguments);
Result<int> plan_services(const std::string& file, const Arguments& arguments);

}  // namespace muster::cli
