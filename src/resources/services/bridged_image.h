#pragma once

#include "protocol/serving.h"
#include "resources/services/definition.h"

/// SageMaker and Azure ML run an image's own entry point, and take no command. So what a platform
/// is given is the user's image with one more layer: the agent as a bridge, and the work folder.
namespace muster::resources::services {

/// SageMaker takes no other.
inline constexpr int bridge_port = 8080;

/// For a platform that needs such an image. `registry` or `repository` may say where it goes.
Result<> read_packaging(const Declaration& declaration, const Scene& scene, Resource& service);

/// Blocks. The image's own entry point and command, for a service that has no `run`.
Result<std::vector<std::string>> command_of_image(const Scene& scene, const Resource& service);

/// A registry of a cloud that is one service's own, unless that refers to another. Each call
/// blocks.
class ImageHome {
 public:
  ImageHome(const Scene& scene, const Resource& service, Resource own)
      : scene_(scene), service_(service), own_(std::move(own)) {}

  /// It is made if need be.
  Result<Resource> open() const;
  Result<> remove() const;

 private:
  const Scene& scene_;
  const Resource& service_;
  Resource own_;
};

/// How the bridge finds the weights: as `Serving::weights`, or else they are put in the image.
struct WeightsWay {
  std::string location;
  bool lie_deeper = false;
  std::string folder_to_pack;
};

/// Blocks. Builds it and pushes it to `registry`, or to the service's `repository` if that is null.
/// Gives its name, with its digest.
Result<std::string> publish_image(const Scene& scene, const Resource& service,
                                  const Resource* registry, const WeightsWay& weights);

}  // namespace muster::resources::services
