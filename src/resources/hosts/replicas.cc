#include "resources/hosts/replicas.h"

#include <thread>

#include <fmt/core.h>

#include "api/client.h"
#include "archive/snapshot.h"
#include "base/crypto.h"
#include "base/socket.h"
#include "base/text.h"
#include "protocol/serving.h"
#include "resources/hosts/steward.h"
#include "resources/images/image.h"
#include "resources/scene.h"
#include "resources/services/bridged_image.h"
#include "resources/services/own_places.h"
#include "resources/services/service_adapter.h"
#include "resources/services/weights.h"
#include "spec/characters.h"
#include "targets/registry.h"
#include "targets/sole_lock.h"
#include "targets/target.h"

namespace muster::resources::hosts {
namespace {

using namespace std::chrono_literals;
using namespace services;

constexpr const char* loopback = "127.0.0.1";
constexpr std::size_t most_runs_shown = 8;

Result<std::string> read_listen(const spec::Field& field) {
  const std::string text = TRY(field.text());
  const std::size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos || text.starts_with("localhost:")
                               ? loopback
                               : text.substr(0, colon);
  const auto port = parse_number<int>(text.substr(colon + 1));
  if (port >= 1 && port <= 65535 && std::ranges::count(host, '.') == 3 &&
      host.find_first_not_of("0123456789.") == std::string::npos)
    return fmt::format("{}:{}", host, *port);
  return field.refuse("`listen` is a port, or an IPv4 address with one",
                      "write one such as 8000, or 0.0.0.0:8000");
}

spec::Place place_of(const Resource& service) {
  return {service.service,
          service.region.empty() ? std::vector<std::string>() : std::vector{service.region}};
}

/// An image's own command may know nothing of $PORT.
bool has_fixed_port(const Resource& service) {
  return service.settings.contains("port") || !service.settings.contains("run");
}

class Replicas final : public Platform {
 public:
  explicit Replicas(const Scene& scene) : scene_(scene), home_(scene.home()) {}

  Result<> read(const Declaration& declaration, Resource& service) const override {
    TRY(TRY(declaration.fields.require("where")).as([&](const std::string& /*text*/) {
      return targets::open_target(place_of(service), scene_.context(), home_);
    }));
    TRY(declaration.copy("listen", service.settings, read_listen));
    declaration.restore(service.settings, {{"listen", ""}});
    TRY(images::read_engine(declaration, scene_.context().env, service));
    if (service.service == this_machine && has_fixed_port(service) &&
        Definition::of(service).scale.replicas.most > 1)
      return TRY(declaration.fields.require("replicas"))
          .refuse("only one replica can have this machine's port", port_advice);
    return read_own_needs(declaration, service);
  }
  Result<> settle(Resource& /*service*/) const override { return {}; }

  Price price(const Resource& service) const override {
    const auto target = targets::open_target(place_of(service), scene_.context(), home_);
    return price_at(target ? (*target)->usd_per_hour({}) : std::nullopt, service);
  }

  Result<std::optional<Endpoint>> find(const Resource& service) const override {
    const Papers papers = papers_of(service);
    const std::optional<Charter> charter = TRY(papers.charter());
    if (!charter || charter->where != service.where()) return std::nullopt;
    Report report = papers.report();
    if (!has_steward(papers)) report.versions.clear();
    Endpoint endpoint{.owner = charter->owner,
                      .url = fmt::format("http://{}:{}", charter->host, report.port)};
    endpoint.settings["listen"] =
        charter->port == 0 ? "" : fmt::format("{}:{}", charter->host, charter->port);
    if (charter->needs_token) endpoint.outputs["token_file"] = papers.token();
    for (const Edition& each : charter->editions) {
      const int healthy = report.versions[each.version].healthy;
      endpoint.releases.push_back(
          {each.version, each.share, healthy > 0, {{each.least, each.most}, each.load}, healthy});
    }
    return endpoint;
  }

  Result<> launch(const Resource& service, bool /*is_canary*/) const override {
    const Edition wanted = TRY(edition_of(service));
    const Papers papers = papers_of(service);
    if (!path_exists(papers.token())) TRY(write_file_atomically(papers.token(), random_token(40)));
    const std::optional<Charter> before = TRY(papers.charter());
    const Charter after = TRY(with_front(before.value_or(Charter{}), service));
    if (!before || !has_steward(papers)) TRY(papers.write(after));
    return grow(service, wanted.version, wanted.least, [&](Charter& charter) {
      charter.is_closing = false;
      if (std::ranges::count(charter.editions, wanted.version, &Edition::version) == 0)
        charter.editions.push_back(wanted);
    });
  }

  Result<> scale(const Resource& service, const std::string& version, Scale scale) const override {
    return grow(service, version, scale.replicas.least, [&](Charter& charter) {
      for (Edition& each : charter.editions) {
        if (each.version == version)
          std::tie(each.least, each.most, each.load) =
              std::tie(scale.replicas.least, scale.replicas.most, scale.load);
      }
    });
  }

  Result<> route(const Resource& service, const Shares& shares) const override {
    const Charter after =
        TRY(with_front(TRY(papers_of(service).charter()).value_or(Charter{}), service));
    return amend(service, [&](Charter& charter) {
      charter = after;
      for (Edition& each : charter.editions)
        each.share = shares.contains(each.version) ? shares.at(each.version) : 0;
    });
  }

  Result<> keep_only(const Resource& service, const Shares& kept) const override {
    return amend(
        service,
        [&](Charter& charter) {
          std::erase_if(charter.editions,
                        [&](const Edition& each) { return !kept.contains(each.version); });
        },
        [&](Report& report) -> Result<bool> {
          return std::ranges::all_of(report.versions,
                                     [&](const auto& each) { return kept.contains(each.first); });
        });
  }

  Result<> close(const Resource& service) const override {
    const Papers papers = papers_of(service);
    std::optional<Charter> charter = TRY(papers.charter());
    if (!charter) return {};
    charter->is_closing = true;
    charter->editions.clear();
    TRY(papers.write(*charter));
    // It may have ended before it could answer.
    std::ignore = brief_steward(home_, service.name, scene_.context());
    const api::List own{.live_only = true, .labels = {{service_label, service.name}}};
    for (bool is_tended = true; is_tended; std::this_thread::sleep_for(50ms)) {
      is_tended = has_steward(papers);
      if (!TRY(api::Client(home_).call(own)).runs.empty() && !is_tended)
        return fail("its gateway has ended before its replicas", "`muster cancel` ends them");
    }
    papers.erase();
    return {};
  }

  /// It is nowhere but on this machine.
  Result<std::vector<Resource>> search(const Resource& /*pattern*/) const override { return {}; }

  Result<Logs> logs(const Resource& service, const std::string& version) const override {
    const std::vector<api::Run> runs =
        TRY(api::Client(home_).call(
                api::List{.labels = {{service_label, service.name}, {version_label, version}}}))
            .runs;
    Logs all;
    for (const api::Run& run : std::span(runs).first(std::min(runs.size(), most_runs_shown))) {
      const Command command{
          {own_executable(), "logs", run.id, "--raw", "--tail", std::to_string(most_log_lines)},
          scene_.context().env};
      all[run.id] = lines_of(TRY(capture(command, 1min)).out);
    }
    return all;
  }

  Result<net::Response> call(const Resource& service, const Question& question,
                             const net::Sink& sink) const override {
    const Papers papers = papers_of(service);
    const std::optional<Charter> charter = TRY(papers.charter());
    if (!charter || !has_steward(papers))
      return fail(service.key() + " is not running", "apply its file again");
    const std::string url =
        fmt::format("http://{}:{}", charter->host == "0.0.0.0" ? loopback : charter->host,
                    papers.report().port);
    return call_gateway(scene_, service, url, read_file(papers.token()).value_or(""), question,
                        sink);
  }

 private:
  Papers papers_of(const Resource& service) const { return {folder_of(home_, service.name)}; }
  static bool has_steward(const Papers& papers) {
    return !targets::try_lock(papers.lock()).value_or(Fd());
  }

  /// With what all versions share. That changes only once a new one has proved healthy.
  Result<Charter> with_front(Charter charter, const Resource& service) const {
    const std::string listen = service.setting("listen");
    charter.owner = scene_.installation();
    charter.where = service.where();
    charter.host = listen.empty() ? loopback : listen.substr(0, listen.find(':'));
    charter.port = parse_number<int>(listen.substr(listen.find(':') + 1)).value_or(0);
    const Papers papers = papers_of(service);
    const bool has_it = has_steward(papers) && papers.report().port == charter.port;
    if (charter.port != 0 && !has_it && !PortClaim::of(charter.port))
      return fail(fmt::format("port {} is taken", charter.port), "change `listen`");
    charter.needs_token = Definition::of(service).needs_token;
    charter.timeout = Definition::of(service).timeout;
    return charter;
  }

  /// Returns once the steward follows the new charter, and its report satisfies `is_done`.
  Result<> amend(
      const Resource& service, const std::function<void(Charter&)>& change,
      const std::function<Result<bool>(Report&)>& is_done = [](Report&) { return true; }) const {
    const Papers papers = papers_of(service);
    Charter charter = TRY(papers.charter()).value_or(Charter{});
    change(charter);
    ++charter.revision;
    TRY(papers.write(charter));
    TRY(brief_steward(home_, service.name, scene_.context()));
    for (const Millis deadline = uptime() + 1min;; std::this_thread::sleep_for(20ms)) {
      Report report = papers.report();
      if (report.revision != charter.revision && uptime() > deadline)
        return fail("its gateway cannot reach the controller", "`muster ps` may tell why");
      if (report.revision == charter.revision && TRY(is_done(report))) return {};
      if (!has_steward(papers))
        return fail("its gateway has ended: " +
                    std::string(last_line(read_file(papers.log()).value_or(""))));
    }
  }

  /// Returns once the version has that many healthy replicas.
  Result<> grow(const Resource& service, const std::string& version, int count,
                const std::function<void(Charter&)>& change) const {
    const Millis deadline = uptime() + Definition::of(service).startup + 1min;
    return amend(service, change, [&](Report& report) -> Result<bool> {
      const Tally& own = report.versions[version];
      if (own.healthy >= count) return true;
      if (!own.trouble.empty()) return fail(own.trouble);
      return uptime() < deadline ? Result<bool>(false) : fail("its replicas do not stay healthy");
    });
  }

  Result<spec::Job> job_of(const Resource& service, const std::string& run) const {
    const Definition own = Definition::of(service);
    const std::string weights = TRY(locate_weights(scene_, service));
    const std::string start = weights.empty() ? ""
                                              : fmt::format("export {}=\"$MUSTER_INPUT_WEIGHTS\"\n",
                                                            protocol::weights_variable);
    spec::JobInput input{.caller_folder = papers_of(service).folder,
                         .caller_env = scene_.context().env};
    const auto set = [&](const char* field, const std::string& value) {
      if (!value.empty()) input.overrides.push_back({service.key(), field, value});
    };
    set("name", service.name + "-" + own.version);
    set("where", service.where());
    set("gpus", service.setting("gpus"));
    set("image", own.image);
    set("setup", own.setup.empty() ? "" : start + own.setup);
    set("run", start + run);
    set("inputs", weights.empty()
                      ? ""
                      : (weights.starts_with('/') ? "weights=file://" : "weights=") + weights);
    set("recovery.hang_timeout", "off");  // A server that waits for requests would look hung.
    for (const std::string& name : own.secrets) set("secrets", name);
    spec::Job job =
        TRY(spec::load_job(input, TRY(targets::job_rules(scene_.context(), home_)))).job;
    job.env = {own.env.begin(), own.env.end()};
    job.labels = {{service_label, service.name}, {version_label, own.version}};
    job.checkpoints.clear();
    return job;
  }

  Result<Edition> edition_of(const Resource& service) const {
    const Definition own = Definition::of(service);
    std::string run = own.run;
    if (run.empty()) {
      run = "exec";
      for (const std::string& word : TRY(command_of_image(scene_, service)))
        run += " " + shell_quote(word);
    }
    const fs::path folder = papers_of(service).folder;
    const std::string snapshot = own.snapshot.empty()
                                     ? TRY(archive::take_snapshot(folder, {}, home_.snapshots()))
                                     : own.snapshot;
    std::error_code ignored;
    fs::create_hard_link(home_.snapshots() / snapshot, folder / snapshot, ignored);

    spec::Job job = TRY(job_of(service, run));
    return Edition{own.version,
                   std::move(job),
                   snapshot,
                   has_fixed_port(service) ? own.port : 0,
                   own.health,
                   own.predict,
                   own.concurrency,
                   own.startup,
                   own.scale.replicas.least,
                   own.scale.replicas.most,
                   own.scale.load};
  }

  const Scene& scene_;
  const Home& home_;
};

constexpr std::string_view fields = "auth engine listen secrets";

}  // namespace

constinit const Kind on_this_machine = service_kind(
    {.service = "local", .example = "local", .fields = fields, .open = open_on<Replicas>});
constinit const Kind on_ssh_hosts = service_kind(
    {.service = "ssh", .example = "ssh/lab", .fields = fields, .open = open_on<Replicas>});

}  // namespace muster::resources::hosts
