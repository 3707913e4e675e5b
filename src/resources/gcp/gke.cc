#include "resources/gcp/gke.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/lists.h"
#include "base/text.h"
#include "clouds/calls.h"
#include "resources/scene.h"
#include "spec/characters.h"
#include "targets/kubernetes/require_kubectl.h"
#include "targets/rented/labels.h"

namespace muster::resources::gcp {
namespace {

using targets::kubernetes::Kubectl;

/// kubectl does not wait for another that is writing the kubeconfig.
std::mutex kubeconfig_mutex;

/// For a file that only one call needs. Those that a killed process has left are cleared away.
Result<fs::path> scratch_file(const Scene& scene, std::string_view content) {
  const fs::path folder = scene.home().state / "scratch";
  TRY(make_private_folder(folder));
  remove_stale_files(folder, patience);
  fs::path file = folder / random_token(16);
  TRY(write_file_atomically(file, content));
  return file;
}

Environment with_kubeconfig(Environment env, const fs::path& file) {
  env["KUBECONFIG"] = file;
  return env;
}

std::string server_of(const Document& cluster) { return "https://" + cluster["endpoint"].text; }

}  // namespace

std::string ClusterName::path() const {
  return fmt::format("projects/{}/locations/{}/clusters/{}", project, location, name);
}

std::string ClusterName::context() const {
  return fmt::format("gke_{}_{}_{}", project, location, name);
}

void read_status(const Document& description, Sighting& seen) {
  const std::string& status = description["status"].text;
  if (spec::is_listed(status, "PROVISIONING STOPPING"))
    seen.condition = Sighting::Condition::changing;
  if (status != "ERROR") return;
  seen.condition = Sighting::Condition::broken;
  const std::string& condition = description["conditions"][""]["message"].text;
  seen.trouble = printable(condition.empty() ? description["statusMessage"].text : condition);
}

std::vector<std::string> default_scopes() {
  std::vector<std::string> scopes{"devstorage.read_write", "logging.write", "monitoring"};
  for (std::string& scope : scopes) scope.insert(0, "https://www.googleapis.com/auth/");
  return scopes;
}

Result<std::unique_ptr<Door>> Door::open(const Scene& scene, const Project& project,
                                         const Document& cluster) {
  const Environment& env = scene.context().env;
  TRY(targets::kubernetes::require_kubectl(env));
  const std::string token = TRY(project.session->token()).text;
  const std::string config = fmt::format(
      R"({{"apiVersion":"v1","kind":"Config","current-context":"a",)"
      R"("contexts":[{{"name":"a","context":{{"cluster":"a","user":"a"}}}}],)"
      R"("clusters":[{{"name":"a","cluster":{}}}],"users":[{{"name":"a","user":{}}}]}})",
      clouds::json_of(
          {{"server", server_of(cluster)},
           {"certificate-authority-data", cluster["masterAuth"]["clusterCaCertificate"].text}}),
      clouds::json_of({{"token", token}}));
  return std::make_unique<Door>(TRY(scratch_file(scene, config)), env);
}

Door::Door(fs::path file, Environment env)
    : file_(std::move(file)), kubectl_({}, with_kubeconfig(std::move(env), file_)) {}

Door::~Door() { remove_tree(file_); }

Result<std::set<std::string>> Door::nodes_of(const std::string& pool) const {
  std::set<std::string> nodes;
  for (const Document& node :
       TRY(kubectl_.list("nodes", {fmt::format("--selector={}={}", pool_label, pool)})))
    nodes.insert(node["metadata"]["name"].text);
  return nodes;
}

Result<std::string> Door::live_runs(const std::string& pool) const {
  const std::set<std::string> nodes = pool.empty() ? std::set<std::string>() : TRY(nodes_of(pool));
  std::vector<std::string> runs;
  for (const Document& pod : TRY(kubectl_.list(
           "pods", {"--all-namespaces", fmt::format("--selector={}", targets::rented::lease_label),
                    "--field-selector=status.phase!=Succeeded,status.phase!=Failed"}))) {
    const Document& spec = pod["spec"];
    if (pool.empty() || spec["nodeSelector"][pool_label].text == pool ||
        nodes.contains(spec["nodeName"].text)) {
      add_once(runs,
               targets::rented::resource_of("", "", true, pod["metadata"]["labels"]).tags.run_id);
    }
  }
  return runs.empty() ? "" : "live runs: " + printable(join(runs, ", "));
}

Result<std::optional<Document>> GkeAdapter::find_cluster(const Resource& resource,
                                                         const ClusterName& name) const {
  return TRY(project_of(resource)).find({container, "clusters.get", "GET", name.path()});
}

Result<std::vector<Document>> GkeAdapter::list_clusters(const Resource& pattern) const {
  const Project project = TRY(project_of(pattern));
  Document reply = TRY(project.session->send(
      {container, "clusters.list", "GET", project.path("locations/-/clusters")},
      clouds::gcp::disabled_codes));
  const auto is_here = [&](const std::string& place) {
    return place == pattern.region || is_zone_of(place, pattern.region);
  };
  for (const Document& zone : reply["missingZones"].children) {
    if (is_here(zone.text)) return fail(printable(zone.text) + " did not answer");
  }
  std::vector<Document> clusters = reply["clusters"].children;
  std::erase_if(clusters, [&](const Document& each) { return !is_here(each["location"].text); });
  return clusters;
}

Result<> GkeAdapter::add_context(const Resource& resource, const ClusterName& name) const {
  TRY(targets::kubernetes::require_kubectl(env()));
  const Document cluster = TRY(find_cluster(resource, name)).value_or(Document{});
  const std::scoped_lock lock(kubeconfig_mutex);
  const Kubectl kubectl({}, env());
  const std::string context = name.context();
  const Document config =
      TRY(net::parse_json(TRY(kubectl.run({"config", "view", "--raw", "--output=json"}))));
  const auto entry = [&](const char* list) {
    const auto& all = config[list].children;
    const auto found =
        std::ranges::find(all, context, [](const Document& x) { return x["name"].text; });
    return found == all.end() ? Document{} : *found;
  };
  // One that was made anew has another authority. A user's own address for it is left as it is.
  const std::string& authority = cluster["masterAuth"]["clusterCaCertificate"].text;
  const Document known = entry("clusters")["cluster"];
  const std::string& held = known["certificate-authority-data"].text;
  if (known.children.empty() || (!held.empty() && held != authority)) {
    const fs::path file = TRY(scratch_file(scene_, clouds::from_base64(authority)));
    const auto set =
        kubectl.run({"config", "set-cluster", context, "--server=" + server_of(cluster),
                     "--embed-certs", "--certificate-authority=" + file.native()});
    remove_tree(file);
    if (!set) return Unexpected(set.error());
  }
  if (entry("users").children.empty()) {
    TRY(kubectl.run({"config", "set-credentials", context, "--exec-command=gke-gcloud-auth-plugin",
                     "--exec-api-version=client.authentication.k8s.io/v1beta1"}));
  }
  if (entry("contexts").children.empty())
    TRY(kubectl.run(
        {"config", "set-context", context, "--cluster=" + context, "--user=" + context}));
  return {};
}

void GkeAdapter::remove_context(const ClusterName& name) const {
  const std::scoped_lock lock(kubeconfig_mutex);
  for (const char* verb : {"delete-context", "delete-user", "delete-cluster"})
    std::ignore = Kubectl({}, env()).run({"config", verb, name.context()});
}

}  // namespace muster::resources::gcp
