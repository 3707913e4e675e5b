#include "resources/fleets/machine_image.h"

#include <fcntl.h>

#include <future>

#include <fmt/core.h>

#include "archive/snapshot.h"
#include "base/crypto.h"
#include "base/text.h"
#include "protocol/setup_key.h"
#include "resources/file.h"
#include "resources/scene.h"
#include "spec/characters.h"
#include "spec/yaml.h"
#include "targets/pool/tending.h"
#include "targets/pool/upkeep.h"

namespace muster::resources::fleets {
namespace {

using namespace std::chrono_literals;
using targets::pool::Pool;
using targets::pool::State;

constexpr std::string_view pool_prefix = "pool/";
constexpr std::string_view variable_prefix = "env.";
constexpr Millis longest_setup = 6h;
constexpr Millis oven_idle = 10min;

/// Takes the agent, then `setup`, then variables, and the work folder's archive on stdin. That
/// folder is no part of the image.
constexpr const char* setup_script =
    R"(set -e; agent=$1 setup=$2; shift 2; top=$(mktemp -d); trap 'cd; rm -rf "$top"' EXIT; )"
    R"(mkdir "$top/agent"; cat >"$top/archive"; "$agent" unpack "$top" "$top/archive"; )"
    R"(cd "$top/work"; env "$@" bash -e -c "$setup" 2>&1)";

Pool oven_of(const Resource& image, const Scene& scene) {
  return {"image." + image.name, scene.context().env, scene.home()};
}

/// From a job file, or from a declaration that uses its words.
Result<> read_setup(const spec::Field& fields, const fs::path& folder, Settings& settings) {
  settings["setup"] = TRY(TRY(fields.require("setup")).text());
  const auto workdir = fields.find("workdir");
  const fs::path work = folder / (workdir ? TRY(workdir->text()) : "");
  std::error_code unknown;
  if (workdir && !fs::is_directory(work, unknown))
    return workdir->refuse("there is no such folder");
  settings["workdir"] = work.lexically_normal();
  const auto env = fields.find("env");
  for (const spec::Field& each : env ? TRY(env->entries()) : std::vector<spec::Field>()) {
    if (!spec::is_variable_name(each.key().text()))
      return each.refuse_key("this is no variable's name");
    settings[std::string(variable_prefix) + each.key().text()] = TRY(each.literal());
  }
  return {};
}

Result<> read_job(const spec::Field& field, const fs::path& folder, Settings& settings) {
  const fs::path file = folder / TRY(field.text());
  if (!path_exists(file)) return field.refuse("there is no such file");
  const spec::Field job(TRY(spec::read_source(file).and_then(spec::parse_yaml)));
  if (!job.is_map() || !job.find("setup")) return field.refuse("that job has no `setup` to bake");
  if (const auto container = job.find("image"); container && !container->is_map()) {
    return field.refuse("that job's `setup` runs in a container, and leaves nothing on the machine",
                        "build a container image from a Dockerfile");
  }
  return read_setup(job, file.parent_path(), settings);
}

Environment variables_of(const Resource& image) {
  Environment env;
  for (const auto& [key, value] : image.settings) {
    if (key.starts_with(variable_prefix)) env[key.substr(variable_prefix.size())] = value;
  }
  return env;
}

Result<> refuse_beside(const spec::Field& fields, std::string_view own,
                       const std::function<bool(const std::string&)>& clashes) {
  for (const spec::Field& each : TRY(fields.entries())) {
    if (clashes(each.key().text()))
      return each.refuse_key(fmt::format("an image with `{}` does not take this", own));
  }
  return {};
}

/// Keeps the machine from ending itself while `work` goes on.
Result<> while_in_use(const Pool& pool, const targets::Machine& machine,
                      const std::function<Result<>()>& work) {
  const State state = TRY(pool.read());
  const targets::pool::Service service = TRY(pool.service(state));
  std::future<Result<>> done = std::async(std::launch::async, work);
  while (done.wait_for(state.terms.idle / 3) != std::future_status::ready)
    std::ignore = keep_awake(service, machine);
  return done.get();
}

Result<> run_setup(const Pool& oven, const targets::Machine& machine, const Resource& image,
                   const Home& home) {
  const fs::path work = image.setting("workdir");
  const std::string archive = TRY(archive::take_snapshot(
      work, TRY(archive::list_work_folder(work, home.state)), home.snapshots()));
  const Fd input = TRY(open_file(home.snapshots() / archive, O_RDONLY));
  std::vector<std::string> argv{"/bin/sh", "-c",          setup_script,
                                "sh",      machine.agent, image.setting("setup")};
  for (const auto& [name, value] : variables_of(image))
    argv.push_back(fmt::format("{}={}", name, value));
  const targets::pool::Service service = TRY(oven.service(TRY(oven.read())));
  const Captured ran = TRY(capture(TRY(service.fleet->logins().command(machine, argv, false)),
                                   longest_setup, input.get()));
  if (ran.status.ok()) return {};
  return fail(fmt::format("its `setup` {}:{}", to_string(ran.status), tail_of(ran)));
}

Pool source_of(const Resource& image, const Scene& scene) {
  return {image.setting("from").substr(pool_prefix.size()), scene.context().env, scene.home()};
}

Result<targets::Machine> machine_to_copy(const Pool& pool, const Resource& image) {
  const std::string key = image.setting("from");
  const std::optional<State> state = TRY(pool.find());
  if (!state || state->lease.machines.empty()) {
    return fail(key + " has no machine to take it from",
                "apply that pool first, and set its machine up with `muster exec " + key + "`");
  }
  const spec::Place& place = state->shape.place;
  if (place.target != image.service || place.path.front() != image.region)
    return fail(fmt::format("{} is at {}", key, to_string(place)), "name that region in `where`");
  if (state->live_runs() > 0) {
    return fail(fmt::format("{} has {}, whose files would be in the image", key,
                            counted(state->live_runs(), "live run")),
                "wait until the pool is quiet");
  }
  return machine_to_enter(pool, state->terms.least > 0 ? std::optional(0) : std::nullopt);
}

/// The machine goes on running, so its image is as after a loss of power.
Result<> copy_disk(const Pool& pool, const targets::Machine& machine,
                   const Bakery::Capture& capture) {
  const State state = TRY(pool.read());
  const targets::pool::Service service = TRY(pool.service(state));
  TRY(service.fleet->logins().run(machine, {"sync", "--file-system", "/"}));
  return capture(TRY(service.fleet->handle_of(state.lease, machine)));
}

}  // namespace

Result<> Bakery::read(const Declaration& declaration, Resource& image) const {
  const spec::Field& fields = declaration.fields;
  Settings& settings = image.settings;
  TRY(declaration.copy("version", settings, &spec::Field::text));
  std::vector<std::string> sources{image.setting("version")};
  if (const auto from = fields.find("from")) {
    TRY(refuse_beside(fields, "from", [&](const std::string& key) {
      return !spec::is_listed(key, "kind name where from version") &&
             key != service_.account_option && key != service_.group_field;
    }));
    const std::string pool = to_lower(TRY(from->text()));
    if (!pool.starts_with(pool_prefix) || !is_name(pool.substr(pool_prefix.size())))
      return from->refuse("`from` is written pool/NAME");
    sources.push_back(settings["from"] = pool);
  } else {
    if (const auto job = fields.find("job")) {
      TRY(refuse_beside(fields, "job", [](const std::string& key) {
        return spec::is_listed(key, "setup workdir env");
      }));
      TRY(read_job(*job, declaration.folder, settings));
    } else if (fields.find("setup")) {
      TRY(read_setup(fields, declaration.folder, settings));
    } else {
      return fields.refuse(
          "a machine image needs a `job` or a `setup` to bake, or a pool to be taken `from`",
          "a container image has no `where`");
    }
    TRY(read_shape(declaration, scene_, service_, image));
    sources.push_back(image.setting(service_.image_option));
    sources.push_back(protocol::setup_key(
        {.setup = image.setting("setup"), .env = variables_of(image)}, image.setting("workdir")));
  }
  settings["recipe"] = digest_of(join(sources, {"\0", 1})).substr(0, 16);
  return {};
}

Result<> Bakery::bake(const Resource& image, const Capture& capture) const {
  if (image.settings.contains("from")) {
    const Pool pool = source_of(image, scene_);
    const targets::Machine machine = TRY(machine_to_copy(pool, image));
    return while_in_use(pool, machine, [&] { return copy_disk(pool, machine, capture); });
  }
  const Result<> baked = bake_in_oven(image, capture);
  const Result<> removed = remove_oven(image);
  return baked ? removed : baked;
}

Result<> Bakery::check_source(const Resource& image) const {
  if (image.settings.contains("from")) TRY(machine_to_copy(source_of(image, scene_), image));
  return {};
}

Result<> Bakery::bake_in_oven(const Resource& image, const Capture& capture) const {
  const Pool oven = oven_of(image, scene_);
  State state{.terms = {.idle = oven_idle}};
  state.shape = TRY(shape_of(scene_, service_, image));
  TRY(found(oven, state, {scene_.installation(), "image-" + image.name}, scene_.home()));
  TRY(fill(oven, state.terms, 1));
  const targets::Machine machine = TRY(machine_to_enter(oven, 0));
  return while_in_use(oven, machine, [&]() -> Result<> {
    TRY(run_setup(oven, machine, image, scene_.home()));
    return copy_disk(oven, machine, capture);
  });
}

Result<std::optional<Sighting>> Bakery::with_oven(const Resource& image,
                                                  std::optional<Sighting> seen) const {
  const std::optional<State> oven = TRY(oven_of(image, scene_).find());
  if (!oven || to_string(oven->shape.place) != image.where()) return seen;
  if (!seen) seen = {.owner = oven->lease.tags.installation};
  seen->condition = Sighting::Condition::broken;
  seen->trouble = "its baking was cut off";
  return seen;
}

Result<> Bakery::remove_oven(const Resource& image) const {
  return dissolve(oven_of(image, scene_));
}

JobFields Bakery::for_job(const Resource& image, const std::string& field) const {
  return {.demands = {{field, ""},
                      {fmt::format("{}.{}", image.service, service_.image_option),
                       image.output("image")}},
          .defaults = {{"where", image.where()}}};
}

}  // namespace muster::resources::fleets
