#include "resources/images/image.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "resources/images/context.h"
#include "resources/scene.h"
#include "spec/characters.h"
#include "spec/vocabulary.h"
#include "targets/clusters/cluster_target.h"
#include "targets/options.h"

namespace muster::resources::images {
namespace {

constexpr Millis longest_build = std::chrono::hours(12);
constexpr std::string_view argument_prefix = "build_args.";

/// Where an image is pushed, and as whom.
struct Destination {
  std::string repository;
  clouds::Login login;
};

Result<> read_sources(const Declaration& declaration, Settings& settings) {
  const spec::Field& fields = declaration.fields;
  const auto workdir = fields.find("workdir");
  const fs::path folder = declaration.folder / (workdir ? TRY(workdir->text()) : "");
  std::error_code unknown;
  if (workdir && !fs::is_directory(folder, unknown))
    return workdir->refuse("there is no such folder");
  const auto dockerfile = fields.find("dockerfile");
  const fs::path file =
      dockerfile ? declaration.folder / TRY(dockerfile->text()) : folder / "Dockerfile";
  if (!fs::is_regular_file(file, unknown)) {
    return (dockerfile ? *dockerfile : fields)
        .refuse("there is no " + printable(file.lexically_normal().native()),
                "`dockerfile` and `workdir` are relative to this file");
  }
  settings["workdir"] = folder.lexically_normal();
  settings["dockerfile"] = file.lexically_normal();
  if (const auto arguments = fields.find("build_args")) {
    for (const spec::Field& each : TRY(arguments->entries())) {
      if (!spec::is_variable_name(each.key().text()))
        return each.refuse_key("this is no variable's name");
      settings[std::string(argument_prefix) + each.key().text()] = TRY(each.literal());
    }
  }
  return {};
}

std::vector<std::string> build_flags(const Resource& image) {
  std::vector<std::string> flags;
  for (const auto& [key, value] : image.settings) {
    if (key.starts_with(argument_prefix))
      flags.push_back(fmt::format("--build-arg={}={}", key.substr(argument_prefix.size()), value));
  }
  return flags;
}

class ContainerImage final : public Adapter {
 public:
  using Adapter::Adapter;

  Result<> read(const Declaration& declaration, Resource& image) const override {
    TRY(read_destination(declaration.fields, image));
    TRY(read_engine(declaration, env(), image));
    return read_sources(declaration, image.settings);
  }

  /// Its `tag` names all that it is built from, wherever that lies.
  Result<> settle(Resource& image) const override {
    const fs::path folder = image.setting("workdir");
    const std::string dockerfile = image.setting("dockerfile");
    fs::path rules = image.setting("engine") == "docker" ? fs::path(dockerfile + ".dockerignore")
                                                         : folder / ".containerignore";
    if (!path_exists(rules)) rules = folder / ".dockerignore";
    std::vector<std::string> sources = build_flags(image);
    sources.push_back(TRY(read_file(dockerfile)));
    sources.push_back(
        TRY(digest_of_context(folder, path_exists(rules) ? TRY(read_file(rules)) : "")));
    image.settings["tag"] = image.name + "-" + digest_of(join(sources, {"\0", 1})).substr(0, 16);
    return {};
  }

  /// Failing the wanted tag, the one that was pushed last.
  Result<std::optional<Sighting>> look(const Resource& image) const override {
    const Resource* registry = image.referent("registry");
    if (registry != nullptr && registry->outputs.empty()) return std::nullopt;
    const auto [repository, login] = TRY(destination_of(image));
    const auto world = TRY(net::open_real_world(env()));
    for (const std::string& tag : {image.setting("tag"), image.output("tag")}) {
      if (tag.empty()) continue;
      const auto digest = clouds::find_digest(
          *world, clouds::ImageName::parse(fmt::format("{}:{}", repository, tag)), login);
      if (digest) {
        return Sighting{.owner = installation(),
                        .settings = {{"tag", tag}},
                        .outputs = {{"image", repository + "@" + *digest}, {"tag", tag}}};
      }
      // Some registries refuse a look at what is not there yet. If it is the login, the push says
      // so.
      const bool may_be_new = digest.error().remedy == Remedy::fix_input &&
                              !login.username.empty() && image.outputs.empty();
      if (!may_be_new && !clouds::is_missing_image(digest.error()))
        return Unexpected(digest.error());
    }
    return std::nullopt;
  }

  Result<> make(const Resource& image, const std::optional<Sighting>& /*seen*/) const override {
    const std::string engine = image.setting("engine");
    if (!find_program(engine, env()))
      return fail(fmt::format("`{}` is not on the PATH", engine),
                  "an image is built by Docker or Podman");
    if (const Result<> answered = run({engine, "version"}); !answered)
      return fail(answered.error().what, "start it, or choose Docker or Podman with `engine`");
    const std::string repository = TRY(destination_of(image)).repository;
    const std::string name = repository + ":" + image.setting("tag");
    std::vector<std::string> build = build_flags(image);
    build.insert(build.begin(),
                 {engine, "build", "--tag=" + name, "--file=" + image.setting("dockerfile")});
    std::vector<std::string> push{engine, "push", name};
    if (image.setting("manifest") == "docker") {
      if (engine == "podman") push.insert(push.end() - 1, "--format=v2s2");
      // Without Buildx, Docker knows no other kind.
      if (engine == "docker" && run({engine, "buildx", "version"}))
        build.insert(build.end(),
                     {"--provenance=false", "--output=type=image,oci-mediatypes=false"});
    }
    build.push_back(image.setting("workdir"));
    // The Dockerfile may start from an image that is there; and a login may not outlast the build.
    TRY(log_in(image));
    TRY(run(build));
    TRY(log_in(image));
    return run(push);
  }

  Result<> remove(const Resource& /*image*/) const override { return {}; }
  /// Its file finds it again.
  Result<std::vector<Resource>> search(const Resource& /*pattern*/) const override { return {}; }

  JobFields for_job(const Resource& image, const std::string& field) const override {
    return {.demands = {{field, image.output("image")}}};
  }

 private:
  Result<Destination> destination_of(const Resource& image) const {
    if (const Resource* own = image.referent("registry")) {
      const auto& registry = dynamic_cast<const Registry&>(*TRY(scene_.adapter_for(*own)));
      const clouds::Login login = TRY(registry.login(*own));
      return Destination{registry.repository(*own, image.name), login};
    }
    const std::string variable = image.setting("password_env");
    if (!variable.empty() && value_of(env(), variable).empty())
      return bad_input(printable(variable) + " is not set in your environment", "export it");
    return Destination{image.setting("repository"),
                       {image.setting("username"), value_of(env(), variable)}};
  }

  Result<> log_in(const Resource& image) const {
    const auto [repository, login] = TRY(destination_of(image));
    if (login.username.empty()) return {};
    const Fd password = TRY(targets::clusters::as_input(login.password));
    std::string server = clouds::ImageName::parse(repository).registry;
    if (server == clouds::ImageName::parse("a").registry) server = "docker.io";
    return run({image.setting("engine"), "login", "--username=" + login.username,
                "--password-stdin", server},
               password.get());
  }

  Result<> run(const std::vector<std::string>& words, int input = -1) const {
    const Captured ran = TRY(capture({.argv = words, .env = env()}, longest_build, input));
    if (ran.status.ok()) return {};
    return fail(
        fmt::format("`{} {}` {}:{}", words[0], words[1], to_string(ran.status), tail_of(ran)));
  }
};

}  // namespace

Result<> read_engine(const Declaration& declaration, const Environment& env, Resource& image) {
  image.settings["engine"] = find_program("docker", env) ? "docker" : "podman";
  return declaration.copy("engine", image.settings,
                          [](const spec::Field& field) -> Result<std::string> {
                            std::string engine = to_lower(TRY(field.text()));
                            if (spec::is_listed(engine, "docker podman")) return engine;
                            return field.refuse("`engine` is docker or podman");
                          });
}

Result<> read_destination(const spec::Field& fields, Resource& image) {
  const auto repository = fields.find("repository");
  const auto auth = fields.find("registry_auth");
  if (const auto registry = fields.find("registry")) {
    if (image.referent("registry") == nullptr)
      return registry->refuse("`registry` is written {ref: NAME}",
                              "for any other, give `repository`");
    if (!repository && !auth) return {};
    return (repository ? *repository : *auth).refuse_key("`registry` says this already");
  }
  if (!repository)
    return fields.refuse("an image needs a `registry` or a `repository` to be pushed to");
  const std::string name =
      TRY(targets::read_name(*repository, "", "-_./:", "ghcr.io/team/trainer"));
  if (name.find(':', name.find('/')) != std::string::npos || name.find('/') == std::string::npos)
    return repository->refuse(
        "this must be a repository with no tag, such as ghcr.io/team/trainer");
  image.settings["repository"] = name;
  if (!auth) return {};
  TRY(auth->check_keys({.paths = {"registry_auth.username", "registry_auth.password_env"}},
                       "registry_auth"));
  for (const char* key : {"username", "password_env"})
    image.settings[key] = TRY(TRY(auth->require(key)).text());
  return {};
}

constinit const Kind image{
    .name = "image",
    .fields = "build_args dockerfile engine registry registry_auth repository workdir",
    .refers_to = "registry",
    .is_only_forgotten = true,
    .open = open_as<ContainerImage>};

}  // namespace muster::resources::images
