#include "resources/services/definition.h"

#include <fmt/core.h>

#include "archive/snapshot.h"
#include "base/crypto.h"
#include "base/text.h"
#include "resources/scene.h"
#include "resources/services/expiry.h"
#include "resources/services/weights.h"
#include "spec/characters.h"
#include "spec/job_env.h"
#include "targets/options.h"
#include "targets/rented/settings.h"

namespace muster::resources::services {
namespace {

using namespace std::chrono_literals;
using spec::Field;

constexpr std::string_view variable_prefix = "env.";
constexpr int usual_port = 8000;
constexpr int most_replicas = 1000;
/// A change to any other setting makes a new version.
constexpr std::string_view unversioned =
    "canary context declared_in engine expires listen model replicas target_load version workdir";

auto integer_from(int least, int most) {
  return [=](const Field& field) {
    return field.integer(least, most).map([](int n) { return std::to_string(n); });
  };
}

Result<std::string> read_percent(const Field& field) {
  const std::string text = TRY(field.text());
  const auto percent =
      text.ends_with('%') ? parse_number<int>(trim(text.substr(0, text.size() - 1))) : std::nullopt;
  if (percent >= 1 && percent <= 99) return fmt::format("{}%", *percent);
  return field.refuse(field.name() + " must be from 1% to 99%",
                      "write it with its sign, as in 10%");
}

Result<std::string> read_path(const Field& field) {
  return targets::read_name(field, "/", "/-_.~:=?&%", "/v1/completions");
}

Result<std::string> read_span(const Field& field) { return field.duration(1s).map(idle_text); }

Result<std::string> read_replicas(const Field& field) {
  const std::optional<Bounds> bounds = Bounds::parse(TRY(field.text()));
  if (bounds && bounds->least >= 1 && bounds->least <= bounds->most &&
      bounds->most <= most_replicas)
    return bounds->text();
  return field.refuse(
      fmt::format("`replicas` must be a number or a range, from 1 to {}", most_replicas),
      "write one such as 1..10");
}

/// A list is quoted, so that it is shell text too.
Result<std::string> read_command(const Field& field) {
  if (!field.is_list()) return field.text();
  std::vector<std::string> words{"exec"};
  for (const Field& word : field.items()) words.push_back(shell_quote(TRY(word.literal())));
  if (words.size() == 1) return field.refuse("`run` is empty");
  return join(words, " ");
}

Result<> read_image(const Field& fields, Resource& service) {
  const auto field = fields.find("image");
  if (!field) return {};
  if (const Resource* image = service.referent("image")) {
    if (!image->service.empty())
      return field->refuse("a service needs a container image, and not a machine's");
    return {};
  }
  service.settings["image"] =
      TRY(targets::read_name(*field, "", "-_./:@", "vllm/vllm-openai:v0.11.0"));
  return {};
}

Result<> read_variables(const Field& fields, Settings& settings) {
  spec::Job job{.image = "any"};
  TRY(spec::read_variables(fields, job));
  for (const auto& [name, value] : job.env) settings[std::string(variable_prefix) + name] = value;
  if (!job.secrets.empty()) settings["secrets"] = join(job.secrets, " ");
  if (job.env.contains("PORT"))
    return TRY(fields.require("env")).refuse("Muster sets PORT", "give `port`");
  return {};
}

/// Enough to tell that they have changed, and too little to tell them by. A shell that lacks them
/// sees no change.
void stamp_secrets(const Declaration& declaration, const Environment& env, Resource& service) {
  std::string values;
  for (const std::string& name : Definition::of(service).secrets) {
    if (value_of(env, name).empty() && declaration.previous != nullptr) {
      service.settings["secrets_stamp"] = declaration.previous->setting("secrets_stamp");
      return;
    }
    values += digest_of(value_of(env, name));
  }
  if (!values.empty())
    service.settings["secrets_stamp"] = digest_of(service.name + values).substr(0, 4);
}

Result<> read_workdir(const Declaration& declaration, Settings& settings) {
  const auto field = declaration.fields.find("workdir");
  if (!field) return {};
  std::error_code error;
  settings["workdir"] = fs::canonical(declaration.folder / TRY(field->text()), error);
  if (error || !fs::is_directory(settings["workdir"], error))
    return field->refuse("there is no such folder");
  settings["declared_in"] = fs::weakly_canonical(field->value().origin().file->path, error);
  return {};
}

/// Without the service's own file, in which a change of `replicas` would then make a new version,
/// and without its weights.
Result<std::string> snapshot_of(const Resource& service, const Home& home) {
  const fs::path folder = service.setting("workdir");
  const std::string weights = Weights::of(service).folder().value_or("") + "/";
  const bool lie_within =
      weights.starts_with(folder.native() + "/") && weights != folder.native() + "/";
  std::vector<archive::Entry> entries = TRY(archive::list_work_folder(folder, home.state));
  std::erase_if(entries, [&](const archive::Entry& each) {
    const std::string path = folder / each.path;
    return path == service.setting("declared_in") ||
           (lie_within && (path + "/").starts_with(weights));
  });
  return archive::take_snapshot(folder, entries, home.snapshots());
}

}  // namespace

Definition Definition::of(const Resource& service) {
  const auto number = [&](const char* key) {
    const std::string text = service.setting(key);
    return parse_number<int>(text.substr(0, text.find('%'))).value_or(0);
  };
  const auto span = [&](const char* key) {
    return parse_duration(service.setting(key)).value_or(3min);
  };
  const Resource* image = service.referent("image");
  Definition own{.version = service.setting("version"),
                 .image = image != nullptr ? image->output("image") : service.setting("image"),
                 .setup = service.setting("setup"),
                 .run = service.setting("run"),
                 .snapshot = service.setting("code"),
                 .port = parse_number<int>(service.setting("port")).value_or(usual_port),
                 .health = service.setting("health"),
                 .predict = service.setting("predict"),
                 .concurrency = std::max(number("concurrency"), 1),
                 .timeout = span("timeout"),
                 .startup = span("startup"),
                 .scale = {Bounds::parse(service.setting("replicas")).value_or(Bounds{1, 1}),
                           number("target_load")},
                 .canary = number("canary"),
                 .needs_token = service.setting("auth") != "false"};
  for (const auto& [key, value] : service.settings) {
    if (key.starts_with(variable_prefix)) own.env[key.substr(variable_prefix.size())] = value;
  }
  const std::string secrets = service.setting("secrets");
  for (const std::string_view name : split(secrets, ' ')) {
    if (!name.empty()) own.secrets.emplace_back(name);
  }
  return own;
}

Result<> read_definition(const Declaration& declaration, const Environment& env,
                         Resource& service) {
  const Field& fields = declaration.fields;
  Settings& settings = service.settings;
  TRY(declaration.check_name(3, 32));
  if (!fields.find("run") && !fields.find("image"))
    return fields.refuse("a service needs an `image`, or a `run`");
  settings.insert({{"health", "/health"},
                   {"predict", "/predict"},
                   {"concurrency", "16"},
                   {"timeout", "3m"},
                   {"startup", "20m"},
                   {"replicas", "1"},
                   {"canary", "none"},
                   {"expires", "never"}});
  using Read = std::function<Result<std::string>(const Field&)>;
  for (const auto& [key, read] : std::initializer_list<std::pair<const char*, Read>>{
           {"setup", &Field::text},
           {"run", read_command},
           {"port", integer_from(1, 65535)},
           {"health", read_path},
           {"predict", read_path},
           {"concurrency", integer_from(1, 100'000)},
           {"context", integer_from(1, 100'000'000)},
           {"model", &Field::text},
           {"timeout", read_span},
           {"startup", read_span},
           {"replicas", read_replicas},
           {"target_load", read_percent},
           {"canary", read_percent},
           {"expires", read_expiry},
           {"auth", targets::rented::read_switch}}) {
    TRY(declaration.copy(key, settings, read));
  }
  if (Definition::of(service).scale.is_elastic()) {
    settings.emplace("target_load", "70%");
  } else if (const auto load = fields.find("target_load")) {
    return load->refuse_key("`target_load` needs a range of `replicas`");
  }
  if (const fs::path config = declaration.folder / service.setting("model");
      settings.contains("model") && path_exists(config))
    settings["model"] = config.lexically_normal();
  TRY(read_image(fields, service));
  TRY(read_variables(fields, settings));
  stamp_secrets(declaration, env, service);
  TRY(read_workdir(declaration, settings));
  return read_weights(declaration, service);
}

Result<> settle_version(const Scene& scene, Resource& service) {
  Settings& settings = service.settings;
  TRY(settle_weights(scene, service));
  if (settings.contains("workdir")) settings["code"] = TRY(snapshot_of(service, scene.home()));
  // An image's tag is known before it is built.
  if (const Resource* image = service.referent("image")) settings["image"] = image->setting("tag");
  Digest digest;
  for (const auto& [key, value] : settings) {
    if (!spec::is_listed(key, unversioned)) digest.add(digest_of(key) + digest_of(value));
  }
  std::uint32_t number = 0;
  for (const char c : digest.finish()) number = number * 31 + static_cast<unsigned char>(c);
  settings["version"] = std::to_string(100'000'000 + number % 900'000'000);
  return {};
}

fs::path folder_of(const Home& home, const std::string& name) {
  return home.state / "services" / name;
}

}  // namespace muster::resources::services
