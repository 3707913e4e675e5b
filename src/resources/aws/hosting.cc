#include "resources/aws/hosting.h"

#include <nlohmann/json.hpp>

#include "resources/scene.h"
#include "resources/services/managed.h"

namespace muster::resources::aws {

using Json = nlohmann::ordered_json;

Result<Document> Hosting::send(const char* action, const Json& fields,
                               std::string_view harmless) const {
  Result<Document> reply =
      region.send({.service = clouds::aws::sagemaker, .action = action, .json = fields.dump()});
  if (!reply && !harmless.empty() && reply.error().what.find(harmless) != std::string::npos)
    return Document{};
  return reply;
}

Result<std::vector<Document>> Hosting::list_versioned(const char* action, const char* set) const {
  const Json filter{{"NameContains", services::name_of_version(service, "")}};
  return region.list({.service = clouds::aws::sagemaker, .action = action, .json = filter.dump()},
                     set);
}

Json Hosting::tags() const {
  return Json::array({{{"Key", owner_tag}, {"Value", scene.installation()}}});
}

}  // namespace muster::resources::aws
