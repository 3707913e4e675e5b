#include "resources/services/bridged_image.h"

#include <fcntl.h>

#include <fmt/core.h>

#include "archive/tar.h"
#include "base/codec.h"
#include "base/text.h"
#include "net/document.h"
#include "resources/images/image.h"
#include "resources/scene.h"
#include "storage/local_files.h"
#include "targets/hosts/host.h"
#include "targets/rented/depot.h"

namespace muster::resources::services {
namespace {

constexpr const char* own_folder = "/opt/muster";

protocol::Serving orders_for(const Definition& own, const WeightsWay& weights) {
  return {.outer_port = bridge_port,
          .port = own.port,
          .health_path = own.health,
          .predict_path = own.predict,
          .timeout = own.timeout,
          .folder = own.snapshot.empty() ? "" : fmt::format("{}/work", own_folder),
          .setup = own.setup,
          .run_text = own.run,
          .env = own.env,
          .weights = weights.folder_to_pack.empty() ? weights.location
                                                    : fmt::format("{}/weights", own_folder),
          .weights_lie_deeper = weights.lie_deeper};
}

Result<> copy_files(const fs::path& from, const fs::path& to) {
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(from, fs::directory_options::follow_directory_symlink, error),
       end;
       !error && entry != end; entry.increment(error)) {
    std::error_code unknown;
    if (!entry->is_directory(unknown))
      TRY(targets::rented::put_copy(*entry, to / entry->path().lexically_relative(from)));
  }
  return error ? fail(fmt::format("cannot list {}: {}", from.native(), error.message()))
               : make_folder(to);
}

/// The image's user may not be root. A file that is a link to the user's own is copied first.
Result<> let_all_read(const fs::path& layer) {
  std::error_code error;
  std::vector<fs::path> paths{layer};
  paths.insert(paths.end(), fs::recursive_directory_iterator(layer, error), {});
  for (const fs::path& path : paths) {
    const fs::file_status status = fs::symlink_status(path, error);
    const bool runs = (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
    const auto wanted = static_cast<fs::perms>(runs ? 0055 : 0044);
    if (fs::is_symlink(status) || (status.permissions() & wanted) == wanted) continue;
    if (fs::is_regular_file(status) && fs::hard_link_count(path, error) > 1) {
      const fs::path copy = layer.parent_path() / "copy";
      if (fs::copy_file(path, copy, error)) fs::rename(copy, path, error);
    }
    if (!error) fs::permissions(path, wanted, fs::perm_options::add, error);
    if (error) return fail(fmt::format("cannot copy {}: {}", path.native(), error.message()));
  }
  return {};
}

Result<> gather(const Scene& scene, const Resource& service, const WeightsWay& weights,
                const fs::path& layer) {
  const Definition own = Definition::of(service);
  protocol::Serving orders = orders_for(own, weights);
  if (own.run.empty()) orders.run_argv = TRY(command_of_image(scene, service));
  TRY(targets::rented::put_copy(TRY(targets::hosts::own_agent()), layer / "muster-agent"));
  TRY(write_file_atomically(layer / "serving.json", encode_json(orders)));
  if (!own.snapshot.empty()) {
    const Fd archive = TRY(open_file(scene.home().snapshots() / own.snapshot, O_RDONLY));
    TRY(archive::unpack(archive.get(), layer / "work"));
  }
  if (!weights.folder_to_pack.empty()) return copy_files(weights.folder_to_pack, layer / "weights");
  if (weights.location.empty() || weights.location.starts_with('/') || weights.lie_deeper)
    return {};
  const std::optional<fs::path> rclone = find_program("rclone", scene.context().env);
  if (!rclone)
    return fail("rclone is not on your PATH",
                "install it; it goes into the image, to fetch the weights");
  return targets::rented::put_copy(*rclone, layer / "rclone");
}

}  // namespace

Result<> read_packaging(const Declaration& declaration, const Scene& scene, Resource& service) {
  const spec::Field& fields = declaration.fields;
  if (!fields.find("image"))
    return fields.refuse(fmt::format("a service on {} needs an `image`", service.service));
  if (Definition::of(service).port == bridge_port) {
    return TRY(fields.require("port"))
        .refuse(fmt::format("Muster's bridge listens on {}", bridge_port),
                "have the server listen on $PORT, or on another");
  }
  TRY(images::read_engine(declaration, scene.context().env, service));
  if (!fields.find("registry") && !fields.find("repository")) return {};
  return images::read_destination(fields, service);
}

Result<std::vector<std::string>> command_of_image(const Scene& scene, const Resource& service) {
  const std::string image = Definition::of(service).image;
  const auto engine = [&](std::vector<std::string> argv) {
    argv.insert(argv.begin(), service.setting("engine"));
    return capture({std::move(argv), scene.context().env}, copying_patience);
  };
  const std::vector<std::string> inspect{"image", "inspect", image};
  Result<Captured> told = engine(inspect);
  if (told && !told->status.ok()) told = engine({"pull", image});
  if (told && told->status.ok()) told = engine(inspect);
  const net::Document config =
      net::parse_json(told ? told->out : "").value_or(net::Document{})[""]["Config"];
  std::vector<std::string> argv;
  for (const char* part : {"Entrypoint", "Cmd"}) {
    for (const net::Document& word : config[part].children) argv.push_back(word.text);
  }
  if (!argv.empty()) return argv;
  return fail(fmt::format("cannot find the command of {}: {}", image,
                          !told               ? told.error().what
                          : told->status.ok() ? "it has none"
                                              : std::string(last_line(told->err))),
              "give the service a `run`");
}

Result<Resource> ImageHome::open() const {
  if (const Resource* named = service_.referent("registry")) return *named;
  const Adapter* adapter = TRY(scene_.adapter_for(own_));
  std::optional<Sighting> seen = TRY(adapter->look(own_));
  if (!seen || (scene_.owns(seen->owner) && seen->condition != Sighting::Condition::sound)) {
    TRY(adapter->make(own_, std::nullopt));
    seen = TRY(adapter->look(own_));
  }
  if (!seen || !scene_.owns(seen->owner))
    return fail(fmt::format("the registry {} is not ours", own_.name),
                "name one with `registry: {ref: NAME}`");
  Resource registry = own_;
  registry.outputs = seen->outputs;
  return registry;
}

Result<> ImageHome::remove() const {
  const Adapter* adapter = TRY(scene_.adapter_for(own_));
  const std::optional<Sighting> seen = TRY(adapter->look(own_));
  return seen && scene_.owns(seen->owner) ? adapter->remove(own_) : Result<>();
}

Result<std::string> publish_image(const Scene& scene, const Resource& service,
                                  const Resource* registry, const WeightsWay& weights) {
  const auto context = TRY(storage::PartialFolder::make_in(folder_of(scene.home(), service.name)));
  Resource image{.kind = "image", .name = service.name};
  for (const char* key : {"engine", "repository", "username", "password_env"})
    image.settings[key] = service.setting(key);
  image.settings.insert({{"workdir", context.path()},
                         {"dockerfile", context.path() / "Dockerfile"},
                         {"tag", fmt::format("{}-{}", service.name, service.setting("version"))}});
  image.settings["manifest"] = "docker";  // Not every platform takes OCI's.
  if (registry != nullptr) image.referents = {*registry};
  const Adapter* builder = TRY(scene.adapter_for(image));

  TRY(gather(scene, service, weights, context.path() / "layer"));
  TRY(let_all_read(context.path() / "layer"));
  TRY(write_file_atomically(
      context.path() / "Dockerfile",
      fmt::format("FROM {0}\nCOPY layer {1}\nENTRYPOINT [\"{1}/muster-agent\", \"bridge\", "
                  "\"{1}/serving.json\"]\nCMD []\n",
                  Definition::of(service).image, own_folder)));
  TRY(builder->make(image, std::nullopt));
  const std::optional<Sighting> pushed = TRY(builder->look(image));
  if (!pushed) return fail("the registry does not list the image that was pushed");
  return pushed->outputs.at("image");
}

}  // namespace muster::resources::services
