// Pools of Azure's virtual machines, and managed images.

#include <nlohmann/json.hpp>

#include "net/retry.h"
#include "resources/azure/azure_adapter.h"
#include "resources/azure/kinds.h"
#include "resources/fleets/machine_image.h"
#include "resources/fleets/machine_pool.h"
#include "targets/azure/vm/vm.h"

namespace muster::resources::azure {
namespace {

using Json = nlohmann::ordered_json;

constexpr fleets::Service service{.target = targets::azure::vm::kind,
                                  .image_option = "boot_image",
                                  .account_option = "subscription",
                                  .group_field = "resource_group"};
/// Disks and snapshots have versions of their own.
constexpr apis::Api disks{apis::compute.provider, "2024-03-02"};

/// A scale set's machine cannot be captured, so the image comes from a snapshot of its disk.
class ManagedImage final : public fleets::MachineImageAdapter<AzureAdapter> {
 public:
  explicit ManagedImage(const Scene& scene) : MachineImageAdapter(scene, service) {}

  Result<> read(const Declaration& declaration, Resource& image) const override {
    TRY(MachineImageAdapter::read(declaration, image));
    return read_scope(declaration, image);
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    return search_in(pattern, apis::compute, "images");
  }

 private:
  static std::string image_id(const Resource& image) {
    return id_of(image, apis::compute, "images/" + image.name);
  }
  static std::string snapshot_id(const Resource& image) {
    return id_of(image, disks, "snapshots/muster-image-" + image.name);
  }

  Result<std::optional<Sighting>> find(const Resource& image) const override {
    const Subscription subscription = TRY(subscription_of(image));
    const Document found = TRY(subscription.find(apis::compute, image_id(image)));
    const Document snapshot = TRY(subscription.find(disks, snapshot_id(image)));
    if (found.children.empty() && snapshot.children.empty()) return std::nullopt;
    Sighting seen = sighting_of(found.children.empty() ? snapshot : found);
    if (!found.children.empty()) {
      seen.settings["recipe"] = found["tags"][fleets::recipe_tag].text;
      seen.outputs["image"] = image_id(image);
    }
    if (!snapshot.children.empty()) {
      seen.condition = Sighting::Condition::broken;
      seen.trouble = "its making was cut off";
    }
    return seen;
  }

  Result<> capture(const Resource& image, const std::string& machine) const override {
    const Subscription subscription = TRY(subscription_of(image));
    const Document instance = TRY(subscription.session->send({apis::compute, "GET", machine}));
    const std::string disk =
        instance["properties"]["storageProfile"]["osDisk"]["managedDisk"]["id"].text;
    const Json tags =
        Json::parse(with_own_tag({}, {{fleets::recipe_tag, image.setting("recipe")}}));
    const auto put = [&](const apis::Api& api, const std::string& id, const Json& properties) {
      const Json body{{"location", image.region}, {"tags", tags}, {"properties", properties}};
      return apis::complete(*subscription.session, {api, "PUT", id, body.dump()}, copying_patience);
    };
    TRY(make_group(image));
    TRY(put(disks, snapshot_id(image),
            {{"creationData", {{"createOption", "Copy"}, {"sourceResourceId", disk}}}}));

    const std::string generation =
        TRY(subscription.find(disks, snapshot_id(image)))["properties"]["hyperVGeneration"].text;
    // cloud-init sets up anew whatever machine has another id.
    const Json system{{"osType", "Linux"},
                      {"osState", "Generalized"},
                      {"snapshot", {{"id", snapshot_id(image)}}}};
    TRY(put(apis::compute, image_id(image),
            {{"hyperVGeneration", generation.empty() ? "V2" : generation},
             {"storageProfile", {{"osDisk", system}}}}));
    return complete(image, {disks, "DELETE", snapshot_id(image)});
  }

  Result<> erase(const Resource& image) const override {
    const Subscription subscription = TRY(subscription_of(image));
    for (const Call& call : {Call{apis::compute, "DELETE", image_id(image)},
                             Call{disks, "DELETE", snapshot_id(image)}}) {
      TRY(net::poll_until_done(subscription.session->world(), copying_patience,
                               [&]() -> Result<std::string> {
                                 const Document found = TRY(subscription.find(call.api, call.path));
                                 if (found.children.empty()) return "";
                                 if (sighting_of(found).condition == Sighting::Condition::changing)
                                   return "Azure to finish with it";
                                 return complete(image, call).map([] { return std::string(); });
                               }));
    }
    return {};
  }
};

}  // namespace

constinit const Kind managed_image = fleets::image_kind(
    {.service = "azure-vm",
     .cloud = "azure",
     .example = "azure-vm/eastus",
     .fields =
         "boot_image bucket disk env from gpus identity instance_type job jump_host "
         "public_address resource_group setup ssh_from subnet subscription user version workdir",
     .open = open_as<ManagedImage>});

constinit const Kind machine_pool = fleets::pool_kind<service>(
    {.service = "azure-vm",
     .cloud = "azure",
     .example = "azure-vm/eastus",
     .fields = "boot_image bucket disk gpus identity idle image instance_type jump_host nodes "
               "public_address spot ssh_from subnet subscription user",
     .refers_to = "image"});

}  // namespace muster::resources::azure
