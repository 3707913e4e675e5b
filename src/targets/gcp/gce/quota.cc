#include "targets/gcp/gce/quota.h"

#include <fmt/core.h>

#include "base/text.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/gce/definitions.h"
#include "targets/gcp/gce/operations.h"

namespace muster::targets::gcp::gce {
namespace {

constexpr const char* all_gpus = "GPUS_ALL_REGIONS";
constexpr const char* networks = "NETWORKS";

struct Quota {
  int limit = 0;
  int used = 0;
};
using Quotas = std::map<std::string, Quota>;

Result<> add_quotas(const Project& project, const std::string& path, Quotas& quotas) {
  const auto whole = [](const Document& number) {
    const double value = parse_number<double>(number.text).value_or(0);
    return value >= 0 && value < 1e9 ? static_cast<int>(value) : 1'000'000'000;
  };
  const Document owner = TRY(project.session->send(reading("get", path)));
  for (const Document& each : owner["quotas"].children) {
    quotas[each["metric"].text] = {whole(each["limit"]), whole(each["usage"])};
  }
  return {};
}

Result<Quotas> read_quotas(const Project& project, const std::string& region) {
  Quotas quotas;
  std::ignore = add_quotas(project, "projects/" + project.id, quotas);
  TRY(add_quotas(project, project.path("regions/" + region), quotas));
  return quotas;
}

}  // namespace

Result<> check_quota(const Project& project, const Site& site, const spec::Rental& rental,
                     int count, bool with_networks) {
  const Quotas quotas = read_quotas(project, site.region).value_or(Quotas());
  // Until a project is granted the preemptible kind, such machines draw on the standard one.
  const auto is_granted = [&](const std::string& preemptible) {
    const auto own = quotas.find(preemptible);
    return (rental.spot || site.is_flex) && own != quotas.end() && own->second.limit > 0;
  };
  std::vector<std::pair<std::string, int>> needs;
  if (const std::string gpus = facts().text("gce.gpu_quota." + rental.gpu_model); !gpus.empty()) {
    const std::string preemptible = "PREEMPTIBLE_" + gpus;
    needs.emplace_back(is_granted(preemptible) ? preemptible : gpus, count * rental.gpus_fitted);
    needs.emplace_back(all_gpus, count * rental.gpus_fitted);
  }
  if (const std::string cpus = facts().text("gce.cpu_quota." + family_of(rental)); !cpus.empty()) {
    const std::string preemptible = "PREEMPTIBLE_CPUS";
    needs.emplace_back(is_granted(preemptible) ? preemptible : cpus, count * site.vcpus);
    needs.emplace_back("CPUS_ALL_REGIONS", count * site.vcpus);
  }
  if (site.is_public) needs.emplace_back("IN_USE_ADDRESSES", count);
  if (!needs_hyperdisk(rental)) needs.emplace_back("SSD_TOTAL_GB", count * site.disk_gb);
  if (const Fabric& fabric = site.fabric;
      with_networks && fabric.networks > 0 && fabric.kept.empty()) {
    needs.emplace_back(networks, fabric.networks + (fabric.rdma_ports > 0 ? 1 : 0));
  }

  for (const auto& [metric, wanted] : needs) {
    const auto found = quotas.find(metric);
    if (found == quotas.end()) continue;
    const auto [limit, used] = found->second;
    if (wanted <= limit - used) continue;
    return fail(
        Remedy::try_elsewhere,
        fmt::format("the job needs {} of the {}'s quota {}, which leaves {}", wanted,
                    metric.ends_with("_ALL_REGIONS") || metric == networks ? "project" : "region",
                    metric, std::max(limit - used, 0)),
        std::string(wanted <= limit ? clouds::gcp::used_quota_hint : clouds::gcp::quota_hint));
  }
  return {};
}

Result<Finding> describe_gpu_quotas(const Project& project, const std::string& region) {
  const Quotas quotas = TRY(read_quotas(project, region));
  const std::string hint(clouds::gcp::quota_hint);
  if (const auto all = quotas.find(all_gpus); all != quotas.end() && all->second.limit == 0) {
    return Finding{
        .health = Health::warning,
        .detail = fmt::format("{} is 0, so no region gives this project a GPU", all_gpus),
        .hint = hint};
  }
  std::vector<std::string> parts;
  for (const auto& [metric, quota] : quotas) {
    const bool is_spot = metric.starts_with("PREEMPTIBLE_NVIDIA_");
    const bool is_for_training = metric.ends_with("_GPUS") && !metric.ends_with("_VWS_GPUS");
    if (quota.limit == 0 || !is_for_training || !(is_spot || metric.starts_with("NVIDIA_")))
      continue;
    const std::size_t start = metric.find("NVIDIA_") + std::string_view("NVIDIA_").size();
    parts.push_back(fmt::format("{} {}{}", quota.limit,
                                metric.substr(start, metric.rfind('_') - start),
                                is_spot ? " on spot" : ""));
  }
  return Finding{.health = parts.empty() ? Health::warning : Health::ok,
                 .detail = fmt::format("in {}, {} (those of H100 and later are not listed)", region,
                                       parts.empty() ? "no GPUs" : join(parts, ", ")),
                 .hint = parts.empty() ? hint : ""};
}

}  // namespace muster::targets::gcp::gce
