// Pools of Compute Engine's machines, and its images.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "resources/fleets/machine_image.h"
#include "resources/fleets/machine_pool.h"
#include "resources/gcp/gcp_adapter.h"
#include "resources/gcp/kinds.h"
#include "targets/gcp/gce/gce.h"
#include "targets/gcp/gce/operations.h"

namespace muster::resources::gcp {
namespace {

namespace gce = targets::gcp::gce;
using Condition = Sighting::Condition;

constexpr fleets::Service service{.target = gce::kind,
                                  .image_option = "boot_image",
                                  .account_option = "project",
                                  .pool_switch = "managed_group"};
/// An image belongs to no region, but its declaration does.
constexpr const char* region_label = "muster-region";

std::string collection_of(const Resource& image) {
  return fmt::format("projects/{}/global/images", image.scoped("project"));
}

std::string path_of(const Resource& image) { return collection_of(image) + "/" + image.name; }

class DiskImage final : public fleets::MachineImageAdapter<GcpAdapter> {
 public:
  explicit DiskImage(const Scene& scene) : MachineImageAdapter(scene, service) {}

  Result<> read(const Declaration& declaration, Resource& image) const override {
    TRY(MachineImageAdapter::read(declaration, image));
    return read_project(declaration, image);
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    const auto listing = [](const Resource& image) {
      return gce::reading(
          "list", collection_of(image),
          {{"filter", fmt::format("labels.{} = \"{}\"", region_label, image.region)}});
    };
    return search_in(pattern, listing, "items");
  }

 private:
  Result<std::optional<Sighting>> find(const Resource& image) const override {
    const auto found = TRY(TRY(project_of(image)).find(gce::reading("get", path_of(image))));
    if (!found) return std::nullopt;
    const Document& labels = (*found)["labels"];
    const std::string& status = (*found)["status"].text;
    return Sighting{.owner = labels[owner_tag].text,
                    .settings = {{"recipe", labels[fleets::recipe_tag].text}},
                    .outputs = {{"image", path_of(image)}},
                    .condition = status == "READY"    ? Condition::sound
                                 : status == "FAILED" ? Condition::broken
                                                      : Condition::changing,
                    .trouble = "Compute Engine could not copy the disk"};
  }

  Result<> capture(const Resource& image, const std::string& machine) const override {
    const Project project = TRY(project_of(image));
    const Document instance = TRY(project.session->send(gce::reading("get", machine)));
    Settings labels = with_own_label();
    labels.insert({{fleets::recipe_tag, image.setting("recipe")}, {region_label, image.region}});
    const nlohmann::ordered_json body{{"name", image.name},
                                      {"sourceDisk", instance["disks"][""]["source"].text},
                                      {"storageLocations", {image.region}},
                                      {"labels", labels}};
    Call call = gce::writing("insert", collection_of(image), body.dump());
    call.query.emplace_back("forceCreate", "true");  // The disk is in use.
    return carry_out(project, call, copying_patience);
  }

  Result<> erase(const Resource& image) const override {
    return carry_out(TRY(project_of(image)), gce::writing("delete", path_of(image), ""), patience);
  }
};

}  // namespace

constinit const Kind disk_image = fleets::image_kind(
    {.service = "gce",
     .cloud = "gcp",
     .example = "gce/us-central1",
     .fields =
         "boot_image bucket disk env from gpus instance_type job jump_host network_tags project "
         "public_address service_account setup ssh_from subnet user version workdir",
     .open = open_as<DiskImage>});

constinit const Kind machine_pool = fleets::pool_kind<service>(
    {.service = "gce",
     .cloud = "gcp",
     .example = "gce/us-central1",
     .fields =
         "boot_image bucket disk gpus idle image instance_type jump_host managed_group network "
         "network_tags nodes project public_address reservation service_account spot ssh_from "
         "subnet user",
     .refers_to = "image network",
     .may_have_zone = true});

}  // namespace muster::resources::gcp
