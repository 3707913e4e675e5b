#include "resources/scene.h"

#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "catalog/catalog.h"
#include "resources/aws/kinds.h"
#include "resources/azure/kinds.h"
#include "resources/gcp/kinds.h"
#include "resources/hosts/replicas.h"
#include "resources/images/image.h"
#include "resources/kubernetes/deployment.h"
#include "targets/registry.h"

namespace muster::resources {

std::span<const Kind> all_kinds() {
  static const std::array kinds{aws::bucket,         gcp::bucket,
                                azure::bucket,       aws::registry,
                                gcp::registry,       azure::registry,
                                images::image,       aws::ami,
                                gcp::disk_image,     azure::managed_image,
                                gcp::network,        gcp::cluster,
                                aws::machine_pool,   gcp::machine_pool,
                                azure::machine_pool, gcp::node_pool,
                                azure::compute,      hosts::on_this_machine,
                                hosts::on_ssh_hosts, kubernetes::deployment,
                                aws::endpoint,       gcp::endpoint,
                                azure::endpoint};
  return kinds;
}

Result<const Kind*> kind_of(const Resource& resource) {
  for (const Kind& kind : all_kinds()) {
    if (kind.name == resource.kind && kind.service == resource.service) return &kind;
  }
  return fail(fmt::format("this release knows no {} at {}", printable(resource.kind),
                          printable(resource.service)),
              "use the release that made it");
}

bool comes_before(const Resource& one, const Resource& other) {
  const auto rank = [](const Resource& resource) {
    return std::ranges::find(all_kinds(), resource.kind, &Kind::name);
  };
  return rank(one) != rank(other) ? rank(one) < rank(other) : one.name < other.name;
}

Scene::Scene(targets::Context context, Home home, std::vector<std::string> installations)
    : context_(std::move(context)),
      home_(std::move(home)),
      installations_(std::move(installations)) {}

Scene::~Scene() = default;

bool Scene::owns(const std::string& owner) const {
  return !owner.empty() && std::ranges::count(installations_, owner) > 0;
}

Result<const Adapter*> Scene::adapter_for(const Resource& resource) const {
  const Kind* kind = TRY(kind_of(resource));
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Adapter>& adapter = adapters_[kind];
  if (!adapter) adapter = kind->open(*this);
  return adapter.get();
}

Result<const catalog::Catalog*> Scene::catalog() const {
  const std::scoped_lock lock(mutex_);
  if (!catalog_) {
    catalog_ = std::make_unique<catalog::Catalog>(
        TRY(catalog::Catalog::load(TRY(targets::read_config(context_)).prices)));
  }
  return catalog_.get();
}

}  // namespace muster::resources
