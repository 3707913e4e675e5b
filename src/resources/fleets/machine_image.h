#pragma once

#include "resources/fleets/service.h"

namespace muster::resources::fleets {

/// The tag whose value is an image's setting `recipe`: a digest of all that it is made from.
inline constexpr const char* recipe_tag = "muster-recipe";

/// Gets a machine ready to have its disk copied: one of a pool's, or one that is rented to run
/// `setup`. The second is a pool of its own, the oven, and ends itself if it is left alone.
class Bakery {
 public:
  /// Blocks until the image is whole. It is given `Fleet::handle_of` the machine.
  using Capture = std::function<Result<>(const std::string& machine)>;

  Bakery(const Scene& scene, const Service& service) : scene_(scene), service_(service) {}

  Result<> read(const Declaration& declaration, Resource& image) const;
  Result<> bake(const Resource& image, const Capture& capture) const;
  /// Blocks. Fails unless the pool that it is taken from, if any, has its machine at hand.
  Result<> check_source(const Resource& image) const;
  /// `seen`, or a broken one if its oven is still there.
  Result<std::optional<Sighting>> with_oven(const Resource& image,
                                            std::optional<Sighting> seen) const;
  Result<> remove_oven(const Resource& image) const;
  JobFields for_job(const Resource& image, const std::string& field) const;

 private:
  Result<> bake_in_oven(const Resource& image, const Capture& capture) const;

  const Scene& scene_;
  Service service_;
};

/// Its output `image` is what the service's option takes.
template <class Cloud>
class MachineImageAdapter : public Cloud {
 public:
  MachineImageAdapter(const Scene& scene, const Service& service)
      : Cloud(scene), bakery_(scene, service) {}

  Result<> read(const Declaration& declaration, Resource& image) const override {
    return bakery_.read(declaration, image);
  }
  Result<std::optional<Sighting>> look(const Resource& image) const final {
    return bakery_.with_oven(image, TRY(find(image)));
  }
  Result<> make(const Resource& image, const std::optional<Sighting>& /*seen*/) const final {
    return bakery_.bake(image, [&](const std::string& machine) { return capture(image, machine); });
  }
  Result<> check_replacement(const Resource& image) const final {
    return bakery_.check_source(image);
  }
  Result<> remove(const Resource& image) const final {
    TRY(bakery_.remove_oven(image));
    return erase(image);
  }
  Price price(const Resource& /*image*/) const final { return {.is_metered = true}; }
  JobFields for_job(const Resource& image, const std::string& field) const final {
    return bakery_.for_job(image, field);
  }

 protected:
  /// With the setting `recipe`.
  virtual Result<std::optional<Sighting>> find(const Resource& image) const = 0;
  virtual Result<> capture(const Resource& image, const std::string& machine) const = 0;
  virtual Result<> erase(const Resource& image) const = 0;

 private:
  Bakery bakery_;
};

/// A `Kind`, with what the machine images of all services have alike.
constexpr Kind image_kind(Kind kind) {
  kind.name = "image";
  kind.fixed = "recipe";
  kind.can_be_retagged = false;
  return kind;
}

}  // namespace muster::resources::fleets
