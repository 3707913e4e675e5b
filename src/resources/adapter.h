#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/error.h"
#include "base/files.h"
#include "clouds/images.h"
#include "resources/resource.h"
#include "spec/field.h"

namespace muster::resources {

class Scene;

/// The tag or label whose value is the installation that owns a resource.
inline constexpr const char* owner_tag = "muster-installation";

/// One document of a user's file.
struct Declaration {
  const spec::Field& fields;
  fs::path folder;
  /// What was applied under this name before. A choice that is left to Muster stays as it was.
  const Resource* previous = nullptr;
  bool was_declared = false;  ///< That came from a file, and not from its tags.

  /// The resource's name has lower-case letters, digits and inner hyphens already.
  Result<> check_name(std::size_t shortest, std::size_t longest) const;
  /// Puts the field into `values`, if it is there, as `parse` gives it.
  Result<> copy(const std::string& key, Settings& values,
                const std::function<Result<std::string>(const spec::Field&)>& parse) const;
  /// A setting that is left out is not compared, so that what is adopted may differ in it. But one
  /// that the file has dropped goes back to its `usual` value.
  void restore(Settings& settings, const Settings& usual) const;
};

/// What a job gets for naming a resource. Fields are as `spec::Override` has them.
struct JobFields {
  Settings demands;
  Settings defaults;  ///< For the fields that the job leaves out.
};

/// One kind of resource, at one service. Apart from `read`, `price` and `for_job`, each call blocks
/// until its work is done. Any thread may call.
class Adapter {
 public:
  explicit Adapter(const Scene& scene) : scene_(scene) {}
  virtual ~Adapter() = default;

  /// Fills in the scope and settings. The referents are there, but may have no outputs.
  virtual Result<> read(const Declaration& declaration, Resource& resource) const = 0;
  /// Fills in what the declaration leaves to the caller's defaults, or to a look at something else.
  virtual Result<> settle(Resource& resource) const = 0;
  /// Nothing if no part of it exists.
  virtual Result<std::optional<Sighting>> look(const Resource& resource) const = 0;
  /// Creates it with its tags; or finishes what was `seen`, updates it, and tags it as ours. What
  /// was seen is sound, and differs in no fixed setting.
  virtual Result<> make(const Resource& resource, const std::optional<Sighting>& seen) const = 0;
  /// Fails if `make` surely would, so that what it replaces is not deleted for nothing.
  virtual Result<> check_replacement(const Resource& /*resource*/) const { return {}; }
  /// What would be lost with it, to follow "it has". Empty for nothing.
  virtual Result<std::string> contents(const Resource& /*resource*/) const { return ""; }
  /// With its contents. Succeeds if it is gone already.
  virtual Result<> remove(const Resource& resource) const = 0;
  /// Those in the region of `pattern`, and the caller's default account, that may be Muster's.
  virtual Result<std::vector<Resource>> search(const Resource& pattern) const = 0;

  virtual Price price(const Resource& /*resource*/) const { return {}; }
  /// `field` is the path at which the job names it.
  virtual JobFields for_job(const Resource& /*resource*/, const std::string& /*field*/) const {
    return {};
  }
  // These set this machine up to use it, and undo that. Neither writes to the provider.
  virtual Result<> connect(const Resource& /*resource*/) const { return {}; }
  virtual void disconnect(const Resource& /*resource*/) const {}

 protected:
  const Environment& env() const;
  const std::string& installation() const;
  bool is_ours(const std::string& owner) const;

  const Scene& scene_;
};

/// What holds a job's checkpoints, outputs and inputs. Its output `uri` is their location.
template <class Cloud>
class BucketAdapter : public Cloud {
 public:
  using Cloud::Cloud;
  Price price(const Resource& /*bucket*/) const final { return {.is_metered = true}; }
  JobFields for_job(const Resource& bucket, const std::string& field) const final {
    return {.demands = {{field, bucket.output("uri")}}};
  }
};

/// What an image needs of the registry that it refers to.
class Registry {
 public:
  virtual ~Registry() = default;
  /// Blocks.
  virtual Result<clouds::Login> login(const Resource& registry) const = 0;
  virtual std::string repository(const Resource& registry, const std::string& image) const {
    return registry.output("uri") + "/" + image;
  }
};

/// What each adapter tells the engine. Lists have spaces between their words.
struct Kind {
  std::string_view name;
  std::string_view service;        ///< In `where`. Empty for a kind that has none.
  std::string_view cloud;          ///< In `muster adopt --where`.
  std::string_view example;        ///< Of `where`. It has a zone if one is needed.
  std::string_view fields;         ///< Beside `kind`, `name` and `where`.
  std::string_view common_fields;  ///< More of them, which it has at every service.
  std::string_view refers_to;      ///< Kinds, each by a field of that name.
  std::string_view fixed;          ///< The settings that only a replacement can change.
  std::string_view changeable;     ///< If there are any, all other settings are fixed.
  /// A setting that stands for those which the provider cannot be asked for.
  std::string_view summary;
  std::string_view unfit_types;  ///< Of the machines that the catalog has at its service.
  bool is_only_forgotten = false;
  bool can_be_retagged = true;
  bool may_have_zone = false;
  /// Its `region` is whatever follows the service in `where`, for the adapter to check.
  bool reads_own_where = false;
  std::unique_ptr<Adapter> (*open)(const Scene&);
};

template <class Own>
std::unique_ptr<Adapter> open_as(const Scene& scene) {
  return std::make_unique<Own>(scene);
}

/// For a provider to make or remove anything.
inline constexpr Millis patience = std::chrono::hours(1);
/// For it to copy a machine's disk.
inline constexpr Millis copying_patience = std::chrono::hours(6);

/// The end of what a failed command printed, in which its cause is. Each line follows a "\n".
std::string tail_of(const Captured& ran);

}  // namespace muster::resources
