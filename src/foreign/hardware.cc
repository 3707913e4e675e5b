#include "foreign/hardware.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/data.h"
#include "spec/gpu.h"

namespace muster::foreign {
namespace {

constexpr std::array clouds{
    Cloud{"aws", "ec2", "sagemaker", "ami", "s3", "s3://"},
    Cloud{"gcp", "gce", "vertex", "boot_image", "gcs", "gs://"},
    Cloud{"azure", "azure-vm", "azureml", "boot_image", "azure", ""},
};

/// Their places are written as Muster writes them.
constexpr std::string_view clusters = "kubernetes ssh slurm";

/// "us-east-1a" and "us-central1-a" lose their letter.
std::string region_of(std::string_view zone) {
  if (!zone.empty()) zone.remove_suffix(1);
  return std::string(zone.ends_with('-') ? zone.substr(0, zone.size() - 1) : zone);
}

std::map<std::string, std::string, std::less<>> clouds_by_region() {
  std::map<std::string, std::string, std::less<>> found;
  const auto offers = spec::data_table("offers.csv", {"cloud", "region"});
  if (!offers) return found;  // Planning says what is wrong with it.
  for (const spec::Table::Row& row : offers->rows())
    found.emplace(row.text("region"), row.text("cloud"));
  return found;
}

}  // namespace

const Cloud* find_cloud(std::string_view name) {
  const std::string lower = to_lower(name);
  const auto* found = std::ranges::find_if(
      clouds, [&](const Cloud& each) { return each.name == lower || each.store == lower; });
  return found == clouds.end() ? nullptr : found;
}

std::string cloud_at(std::string_view region_or_zone) {
  static const auto known = clouds_by_region();
  auto found = known.find(region_or_zone);
  if (found == known.end()) found = known.find(region_of(region_or_zone));
  return found == known.end() ? "" : found->second;
}

Result<std::string> place_for(Kind kind, std::string cloud, std::string region, std::string zone) {
  for (std::string* part : {&cloud, &region, &zone}) {
    if (*part == "*") part->clear();
  }
  cloud = to_lower(cloud);
  if (cloud == "k8s") cloud = "kubernetes";
  if (spec::is_listed(cloud, clusters)) {
    return cloud + (region.empty() ? "" : "/" + region) + (zone.empty() ? "" : "/" + zone);
  }
  if (region.empty()) region = region_of(zone);
  if (cloud.empty()) cloud = cloud_at(region);
  const Cloud* known = find_cloud(cloud);
  if (known == nullptr) {
    return bad_input(cloud.empty()
                         ? fmt::format("no cloud of Muster's has the region {}", cite(region))
                         : fmt::format("Muster has no target for {}", cite(cloud)));
  }
  std::string place(kind == Kind::service ? known->endpoints : known->machines);
  if (!region.empty()) place += "/" + region;
  if (!zone.empty() && kind != Kind::service) place += "/" + zone;
  return place;
}

Result<std::vector<GpuModel>> gpu_models(std::string_view vendor, Range memory_gb) {
  static const auto table =
      spec::data_table("gpus.csv", {"gpu", "vendor", "memory_gb", "bf16", "retired"});
  if (!table) return Unexpected(table.error());
  std::vector<GpuModel> models;
  for (const spec::Table::Row& row : table->rows()) {
    GpuModel model{std::string(row.text("gpu")), TRY(row.amount("memory_gb")),
                   TRY(row.flag("bf16"))};
    const bool is_vendors = vendor.empty() || row.text("vendor") == to_lower(vendor);
    if (is_vendors && memory_gb.holds(model.memory_gb) && row.text("retired") != "everywhere") {
      models.push_back(std::move(model));
    }
  }
  std::ranges::stable_sort(models, {}, &GpuModel::memory_gb);
  return models;
}

Result<std::string> gpu_need(std::string_view name, int count) {
  const std::string lower = to_lower(trim(name));
  if (lower.starts_with("tpu") || spec::is_listed(lower, "inferentia trainium")) {
    return bad_input(fmt::format("{} is no GPU, and Muster runs on GPUs and CPUs", cite(name)));
  }
  const std::string model = lower == "mi300" ? "MI300X" : lower;
  return to_string(
      TRY(spec::parse_gpu_need(fmt::format("{}:{}", model.empty() ? "any" : model, count))));
}

}  // namespace muster::foreign
