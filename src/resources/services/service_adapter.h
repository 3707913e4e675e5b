#pragma once

#include "resources/services/platform.h"

namespace muster::resources::services {

/// The adapter of every `kind: service`.
class ServiceAdapter final : public Adapter {
 public:
  ServiceAdapter(const Scene& scene, std::unique_ptr<Platform> platform)
      : Adapter(scene), platform_(std::move(platform)) {}

  const Platform& platform() const { return *platform_; }

  Result<> read(const Declaration& declaration, Resource& service) const override;
  Result<> settle(Resource& service) const override;
  Result<std::optional<Sighting>> look(const Resource& service) const override;
  Result<> make(const Resource& service, const std::optional<Sighting>& seen) const override;
  Result<> remove(const Resource& service) const override;
  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    return platform_->search(pattern);
  }
  Price price(const Resource& service) const override;
  Result<> connect(const Resource& service) const override;
  void disconnect(const Resource& service) const override;

 private:
  /// A file that exists while pieces may, which the endpoint does not show. It says whether a
  /// change was cut short.
  fs::path sign_of(const Resource& service) const;
  /// It has the last version that had all the traffic.
  fs::path proven_file(const Resource& service) const { return sign_of(service) += ".proven"; }

  std::unique_ptr<Platform> platform_;
};

template <class Own>
std::unique_ptr<Adapter> open_on(const Scene& scene) {
  return std::make_unique<ServiceAdapter>(scene, std::make_unique<Own>(scene));
}

/// The fields that every service takes, beside those of its `Kind`.
inline constexpr std::string_view common_fields =
    "canary concurrency context env expires gpus health image model port predict replicas run "
    "setup "
    "startup target_load timeout weights workdir";

/// A `Kind`, with what all platforms have alike.
constexpr Kind service_kind(Kind kind) {
  kind.name = "service";
  kind.common_fields = common_fields;
  kind.refers_to = "image registry";
  kind.summary = "version";
  kind.can_be_retagged = false;
  kind.reads_own_where = true;
  return kind;
}

}  // namespace muster::resources::services
