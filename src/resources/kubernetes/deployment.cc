#include "resources/kubernetes/deployment.h"

#include <csignal>
#include <thread>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "base/units.h"
#include "clouds/buckets.h"
#include "clouds/calls.h"
#include "resources/kubernetes/objects.h"
#include "resources/scene.h"
#include "resources/services/bridged_image.h"
#include "resources/services/own_places.h"
#include "resources/services/service_adapter.h"
#include "resources/services/weights.h"
#include "spec/characters.h"
#include "storage/buckets.h"
#include "targets/clusters/cluster_target.h"
#include "targets/kubernetes/kubectl.h"
#include "targets/kubernetes/kubernetes.h"
#include "targets/kubernetes/manifests.h"
#include "targets/kubernetes/pull_login.h"
#include "targets/registry.h"
#include "targets/rented/rented_target.h"

namespace muster::resources::kubernetes {
namespace {

using namespace std::chrono_literals;
using namespace services;
namespace k8s = targets::kubernetes;
using k8s::Kubectl;
using net::Document;

constexpr const char* versioned_kinds = "horizontalpodautoscalers,deployments,secrets";
constexpr int most_restarts = 2;
constexpr Millis pause = 500ms;

int number_in(const Document& value) { return parse_number<int>(value.text).value_or(0); }

std::string selector_of(const Resource& service, const std::string& version = {}) {
  return fmt::format("--selector={}={}", service_label, service.name) +
         (version.empty() ? "" : fmt::format(",{}={}", version_label, version));
}

/// What keeps the pod from being ready. It is an error if that will not pass.
Result<std::string> trouble_of(const Document& pod) {
  const Document& status = pod["status"]["containerStatuses"][""];
  const Document& waiting = status["state"]["waiting"];
  if (number_in(status["restartCount"]) >= most_restarts ||
      waiting["reason"].text == "CrashLoopBackOff")
    return fail("its container keeps ending");
  std::string text =
      printable(waiting["message"].text + k8s::condition_of(pod, "PodScheduled")["message"].text);
  if (spec::is_listed(waiting["reason"].text,
                      "ImagePullBackOff InvalidImageName CreateContainerConfigError"))
    return fail(text);
  return text;
}

/// From kubectl's first line: "Forwarding from 127.0.0.1:40123 -> 8080".
Result<std::string> forwarded_address(const Fd& said) {
  std::string text;
  for (const Millis deadline = uptime() + 1min;
       text.find('\n') == std::string::npos && uptime() < deadline;) {
    std::this_thread::sleep_for(10ms);
    text = TRY(read_at(said.get(), 0, kib, "kubectl's output"));
  }
  const std::vector<std::string_view> words = split(text, ' ');
  if (words.size() > 2 && words[0] == "Forwarding") return std::string(words[2]);
  return fail("cannot reach it: " + printable(trim(text)));
}

class Deployments final : public Platform {
 public:
  explicit Deployments(const Scene& scene) : scene_(scene) {}

  Result<> read(const Declaration& declaration, Resource& service) const override {
    const spec::Field& fields = declaration.fields;
    TRY(read_own_needs(declaration, service));
    if (const Resource* before = declaration.previous;
        service.region.empty() && before != nullptr && before->service == service.service)
      service.region = before->region;
    service.settings["cpus"] =
        std::to_string(fields.find("cpus") ? TRY(fields.find("cpus")->integer(1, 4096)) : 1);
    TRY(read_packaging(declaration, scene_, service));
    if (!fields.find("registry") && !fields.find("repository")) {
      return fields.refuse(
          "a service on kubernetes needs a `registry` or a `repository`, from which the nodes can "
          "pull",
          "Muster pushes your image there, with its bridge and your `workdir` added");
    }
    spec::Block block =
        TRY(targets::rented::defaults_of(k8s::kind, TRY(targets::read_config(scene_.context()))));
    if (const auto own = fields.find("kubernetes")) {
      for (auto& [key, values] : TRY(targets::read_block(*own, k8s::kind.options)))
        block[key] = values;
    }
    for (const auto& [key, values] : block) {
      if (key == "namespace") service.scope[key] = values.front();
      if (key == "usd_per_hour") service.settings[key] = values.front();
      if (spec::is_listed(key, "node_selector pod_patch tolerations"))
        service.settings["kubernetes." + key] = Json(values).dump();
    }
    return {};
  }

  Result<> settle(Resource& service) const override {
    service.scope.emplace("context", service.region);
    const Kubectl pinned = TRY(kubectl(service).pinned());
    service.scope = {{"context", pinned.scope().context}, {"namespace", pinned.scope().space}};
    service.region = pinned.scope().context;
    return {};
  }

  Price price(const Resource& service) const override {
    return price_at(parse_number<double>(service.setting("usd_per_hour")), service);
  }

  Result<std::optional<Endpoint>> find(const Resource& service) const override {
    const Kubectl own = kubectl(service);
    const Document front = TRY(own.find("service", service.name));
    if (front.children.empty()) return std::nullopt;
    Endpoint endpoint{
        .owner = k8s::labels_of(front)[owner_tag].text,
        .url = fmt::format("http://{}.{}.svc", service.name, front["metadata"]["namespace"].text)};
    endpoint.splits_by_replicas = true;
    const Document shares =
        net::parse_json(front["metadata"]["annotations"][shares_annotation].text)
            .value_or(Document{});
    const std::string& selected = front["spec"]["selector"][version_label].text;
    const std::vector<Document> objects =
        TRY(own.list("deployments,horizontalpodautoscalers", {selector_of(service)}));
    for (const Document& each : objects) {
      if (each["kind"].text != "Deployment") continue;
      const std::string& version = k8s::labels_of(each)[version_label].text;
      const int wanted = number_in(each["spec"]["replicas"]);
      const int ready = number_in(each["status"]["readyReplicas"]);
      Release release{version,
                      selected.empty()      ? number_in(shares[version])
                      : selected == version ? 100
                                            : 0,
                      ready > 0,
                      {{wanted, wanted}},
                      ready};
      for (const Document& other : objects) {
        if (&other == &each || k8s::name_of(other) != k8s::name_of(each)) continue;
        const Document& spec = other["spec"];
        release.scale = {
            {number_in(spec["minReplicas"]), number_in(spec["maxReplicas"])},
            number_in(spec["metrics"][""]["resource"]["target"]["averageUtilization"])};
      }
      endpoint.releases.push_back(std::move(release));
    }
    return endpoint;
  }

  Result<> launch(const Resource& service, bool /*is_canary*/) const override {
    const Kubectl own = kubectl(service);
    const Definition wanted = Definition::of(service);
    const Objects objects = objects_of(service);
    const std::string weights = TRY(locate_weights(scene_, service));
    const bool is_here = weights.starts_with('/');
    const std::string image =
        TRY(publish_image(scene_, service, service.referent("registry"),
                          {is_here ? "" : weights, false, is_here ? weights : ""}));

    const Environment& env = scene_.context().env;
    Environment variables;
    if (!weights.empty() && !is_here)
      variables =
          storage::bucket_environment({weights}, TRY(clouds::with_bucket_keys(weights, env)));
    for (const std::string& name : wanted.secrets) variables[name] = value_of(env, name);
    TRY(own.create(objects.front({}).dump()));
    TRY(own.create(objects.token_secret(random_token(40)).dump()));
    TRY(put(own, objects.version_secret(variables)));
    if (const std::string user = service.setting("username"); !user.empty()) {
      const std::string password = value_of(env, service.setting("password_env"));
      TRY(put(own, objects.pull_secret(k8s::pull_login(image, user, password))));
    }
    TRY(put(own, objects.deployment(image)));
    return await_ready(service, wanted.version, wanted.scale.replicas.least);
  }

  Result<> scale(const Resource& service, const std::string& version, Scale scale) const override {
    const Kubectl own = kubectl(service);
    const std::string name = objects_of(service).name_of(version);
    if (scale.is_elastic()) {
      TRY(put(own, objects_of(service).autoscaler(version, scale)));
    } else {
      TRY(own.run({"delete", "horizontalpodautoscaler", name, "--ignore-not-found"}));
    }
    const int now = number_in(TRY(own.find("deployment", name))["spec"]["replicas"]);
    if (const int count = std::clamp(now, scale.replicas.least, scale.replicas.most); count != now)
      TRY(own.patch("deployment", name, fmt::format(R"({{"spec":{{"replicas":{}}}}})", count)));
    return now < scale.replicas.least ? await_ready(service, version, scale.replicas.least)
                                      : Result<>();
  }

  Result<> route(const Resource& service, const Shares& shares) const override {
    const Json front = objects_of(service).front(shares);
    Json changes{{"metadata", {{"annotations", front["metadata"]["annotations"]}}},
                 {"spec", {{"selector", front["spec"]["selector"]}}}};
    if (shares.size() > 1) changes["spec"]["selector"][version_label] = nullptr;
    return kubectl(service).patch("service", service.name, changes.dump());
  }

  /// A pod's bridge goes on answering until the nodes have all heard, and its requests have ended.
  Result<> keep_only(const Resource& service, const Shares& kept) const override {
    std::string selector = selector_of(service) + "," + version_label;
    for (const auto& [version, share] : kept)
      selector += fmt::format(",{}!={}", version_label, version);
    TRY(kubectl(service).run({"delete", versioned_kinds, selector, "--wait=false"}));
    return {};
  }

  Result<> close(const Resource& service) const override {
    const Kubectl own = kubectl(service);
    TRY(own.run({"delete", fmt::format("{},services", versioned_kinds), selector_of(service),
                 "--wait=false"}));
    const Millis deadline = uptime() + patience;
    while (!TRY(own.list("pods", {selector_of(service)})).empty()) {
      if (uptime() > deadline) return fail("its pods have not ended");
      std::this_thread::sleep_for(pause);
    }
    return {};
  }

  /// Its file finds it again.
  Result<std::vector<Resource>> search(const Resource& /*pattern*/) const override { return {}; }

  Result<Logs> logs(const Resource& service, const std::string& version) const override {
    const Kubectl own = kubectl(service);
    Logs all;
    for (const Document& pod : TRY(own.list("pods", {selector_of(service, version)}))) {
      const std::string& name = k8s::name_of(pod);
      all[name] = lines_of(own.run({"logs", name, "--container", k8s::container_name,
                                    fmt::format("--tail={}", most_log_lines)})
                               .value_or(""));
    }
    return all;
  }

  /// Through the API server, since a Service's address is the cluster's own.
  Result<net::Response> call(const Resource& service, const Question& question,
                             const net::Sink& sink) const override {
    const Kubectl own = kubectl(service);
    const std::string token = clouds::from_base64(
        TRY(own.find("secret", objects_of(service).token_name()))["data"][protocol::token_variable]
            .text);
    const Fd said = TRY(make_memory_file());
    const pid_t forward = TRY(spawn(
        own.command({"port-forward", "--address=127.0.0.1", "service/" + service.name, ":80"}),
        {.out = said.get(), .err = said.get()}));
    Result<net::Response> reply = forwarded_address(said).and_then([&](const std::string& address) {
      return call_gateway(scene_, service, "http://" + address, token, question, sink);
    });
    ::kill(forward, SIGKILL);
    wait_for(forward);
    return reply;
  }

 private:
  Kubectl kubectl(const Resource& service) const {
    return {{service.scoped("context"), service.scoped("namespace")}, scene_.context().env};
  }
  Objects objects_of(const Resource& service) const { return {service, scene_.installation()}; }

  /// On the server's side, which keeps no copy of a Secret's data in an annotation.
  static Result<> put(const Kubectl& own, const Json& object) {
    const Fd input = TRY(targets::clusters::as_input(object.dump()));
    TRY(own.run(
        {"apply", "--server-side", "--force-conflicts", "--field-manager=muster", "--filename=-"},
        input.get()));
    return {};
  }

  Result<> await_ready(const Resource& service, const std::string& version, int count) const {
    const Millis startup = Definition::of(service).startup;
    std::string why;
    for (const Millis deadline = uptime() + startup; uptime() < deadline;
         std::this_thread::sleep_for(pause)) {
      int ready = 0;
      const auto pods = kubectl(service).list("pods", {selector_of(service, version)});
      if (!pods && pods.error().remedy != Remedy::retry) return Unexpected(pods.error());
      for (const Document& pod : pods.value_or(std::vector<Document>())) {
        if (!pod["metadata"]["deletionTimestamp"].text.empty()) continue;
        if (k8s::condition_of(pod, "Ready")["status"].text == "True") {
          ++ready;
        } else {
          why = TRY(trouble_of(pod));
        }
      }
      if (ready >= count) return {};
    }
    return fail(fmt::format("it was not healthy within {}{}", format_duration(startup),
                            why.empty() ? "" : ": " + why));
  }

  const Scene& scene_;
};

}  // namespace

constinit const Kind deployment =
    service_kind({.service = "kubernetes",
                  .example = "kubernetes/prod",
                  .fields = "auth cpus engine kubernetes registry registry_auth repository secrets",
                  .open = open_on<Deployments>});

}  // namespace muster::resources::kubernetes
