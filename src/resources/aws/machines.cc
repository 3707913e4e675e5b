// Pools of EC2's machines, and AMIs.

#include <fmt/core.h>

#include "base/text.h"
#include "net/retry.h"
#include "resources/aws/aws_adapter.h"
#include "resources/aws/kinds.h"
#include "resources/fleets/machine_image.h"
#include "resources/fleets/machine_pool.h"
#include "spec/characters.h"
#include "targets/aws/ec2/ec2.h"
#include "targets/aws/ec2/instances.h"

namespace muster::resources::aws {
namespace {

namespace ec2 = targets::aws::ec2;
using Condition = Sighting::Condition;

constexpr fleets::Service service{.target = ec2::kind, .image_option = "ami"};

std::string tag_of(const Document& image, std::string_view key) {
  for (const Document& tag : image["tagSet"].children) {
    if (tag["key"].text == key) return tag["value"].text;
  }
  return {};
}

class Ami final : public fleets::MachineImageAdapter<AwsAdapter> {
 public:
  explicit Ami(const Scene& scene) : MachineImageAdapter(scene, service) {}

  Result<> read(const Declaration& declaration, Resource& image) const override {
    TRY(declaration.check_name(3, 63));
    return MachineImageAdapter::read(declaration, image);
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    Resource image = pattern;
    TRY(settle(image));
    std::vector<Resource> found;
    for (const Document& each : TRY(list(image, {{"tag-key", {owner_tag}}})))
      found.emplace_back(image).name = each["name"].text;
    return found;
  }

 private:
  Result<std::vector<Document>> list(const Resource& image, const ec2::Filters& filters) const {
    std::vector<Document> all =
        TRY(TRY(region_of(image))
                .list(ec2::call_of("DescribeImages", {{"Owner.1", "self"}}, filters), "imagesSet"));
    std::erase_if(all,
                  [](const Document& each) { return each["imageState"].text == "deregistered"; });
    return all;
  }

  Result<std::optional<Sighting>> find(const Resource& image) const override {
    const std::vector<Document> all = TRY(list(image, {{"name", {image.name}}}));
    if (all.empty()) return std::nullopt;
    const Document& found = all.front();
    Sighting seen{.owner = tag_of(found, owner_tag),
                  .settings = {{"recipe", tag_of(found, fleets::recipe_tag)}},
                  .outputs = {{"image", found["imageId"].text}}};
    const std::string& state = found["imageState"].text;
    if (spec::is_listed(state, "pending transient")) {
      seen.condition = Condition::changing;
    } else if (state != "available") {
      seen.condition = Condition::broken;
      seen.trouble =
          printable(trim(fmt::format("it is {} {}", state, found["stateReason"]["message"].text)));
    }
    return seen;
  }

  Result<> capture(const Resource& image, const std::string& machine) const override {
    auto call = ec2::call_of("CreateImage",
                             {{"InstanceId", machine}, {"Name", image.name}, {"NoReboot", "true"}});
    for (int number = 0; const char* type : {"image", "snapshot"}) {
      const std::string entry = fmt::format("TagSpecification.{}.", ++number);
      call.fields.emplace_back(entry + "ResourceType", type);
      targets::aws::add_tags(
          call.fields, entry + "Tag",
          {{owner_tag, installation()}, {fleets::recipe_tag, image.setting("recipe")}});
    }
    const Region region = TRY(region_of(image));
    TRY(region.send(call, "InvalidAMIName.Duplicate"));
    return net::poll_until_done(
        region.session->world(), copying_patience, [&]() -> Result<std::string> {
          const std::optional<Sighting> seen = TRY(find(image));
          return seen && seen->condition != Condition::changing ? "" : "EC2 to copy the disk";
        });
  }

  Result<> erase(const Resource& image) const override {
    const Region region = TRY(region_of(image));
    return net::poll_until_done(region.session->world(), patience, [&]() -> Result<std::string> {
      const std::optional<Sighting> seen = TRY(find(image));
      if (!seen) return "";
      TRY(region.send(ec2::call_of("DeregisterImage", {{"ImageId", seen->outputs.at("image")},
                                                       {"DeleteAssociatedSnapshots", "true"}}),
                      "InvalidAMIID.NotFound InvalidAMIID.Unavailable"));
      return "EC2 to stop listing it";
    });
  }
};

}  // namespace

constinit const Kind ami = fleets::image_kind(
    {.service = "ec2",
     .cloud = "aws",
     .example = "ec2/us-east-1",
     .fields = "ami bucket disk env from gpus instance_profile instance_type job jump_host "
               "public_address security_groups setup ssh_from subnet user version workdir",
     .open = open_as<Ami>});

constinit const Kind machine_pool = fleets::pool_kind<service>(
    {.service = "ec2",
     .cloud = "aws",
     .example = "ec2/us-east-1",
     .fields =
         "ami bucket disk gpus idle image instance_profile instance_type jump_host nodes "
         "placement_group public_address reservation security_groups spot ssh_from subnet user",
     .refers_to = "image",
     .may_have_zone = true});

}  // namespace muster::resources::aws
