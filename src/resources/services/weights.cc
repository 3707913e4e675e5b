#include "resources/services/weights.h"

#include <array>

#include <fmt/core.h>

#include "api/client.h"
#include "base/crypto.h"
#include "base/text.h"
#include "protocol/location.h"
#include "resources/scene.h"
#include "resources/services/definition.h"
#include "storage/buckets.h"
#include "storage/ferry.h"
#include "storage/local_files.h"
#include "storage/remote.h"
#include "targets/options.h"
#include "targets/rented/depot.h"

namespace muster::resources::services {
namespace {

constexpr std::string_view forms = "write a bucket's path, a folder, {run: NAME} or {model: NAME}";

struct Shards {
  std::string_view sign;
  std::string_view whose;
  std::string_view remedy;
};

constexpr std::array<Shards, 4> shard_kinds{{
    {"zero_pp_rank_", "DeepSpeed's ZeRO",
     "merge them with its zero_to_fp32.py, or set `stage3_gather_16bit_weights_on_model_save`"},
    {".distcp", "PyTorch's distributed checkpoint",
     "merge them with `python -m torch.distributed.checkpoint.format_utils dcp_to_torch`"},
    {"_model_states.pt", "DeepSpeed",
     "have the job save the model itself, as with `save_pretrained`"},
    {"mp_rank_", "Megatron-LM", "convert them with its tools/checkpoint/convert.py"},
}};

/// Of the runs with that name, the newest that has succeeded.
Result<api::Run> run_called(const std::string& reference, const Home& home) {
  const std::vector<api::Run> runs =
      TRY(api::Client(home).call(api::List{.reference = reference})).runs;
  const auto found = std::ranges::find(runs, api::State::succeeded, &api::Run::state);
  if (found != runs.end()) return *found;
  if (runs.empty()) return bad_input("there is no run " + reference, "`muster ps -a` lists them");
  return bad_input(fmt::format("run {} has not succeeded", runs.front().id),
                   "wait for it; or fetch its checkpoint with `muster get`, and name that folder");
}

Result<std::string> outputs_of(const std::string& run_id, const Scene& scene,
                               const fs::path& folder) {
  const api::OutputSources found =
      TRY(api::Client(scene.home()).call(api::FindOutputs{run_id, scene.context()}));
  if (!found.stored_at.empty() &&
      protocol::kind_of(found.stored_at) == protocol::LocationKind::bucket)
    return found.stored_at;
  if (path_exists(folder)) return folder;
  TRY(make_private_folder(folder.parent_path()));
  const auto partial = TRY(storage::PartialFolder::make_in(folder.parent_path()));
  const fs::path fetched = partial.path() / "outputs";
  const Captured ran = TRY(
      capture({{own_executable(), "get", run_id, fetched}, scene.context().env}, copying_patience));
  if (!ran.status.ok())
    return fail(fmt::format("cannot get the outputs of run {}:{}", run_id, tail_of(ran)));
  if (storage::names_in(fetched).empty())
    return bad_input(fmt::format("run {} has no outputs", run_id));
  TRY(storage::rename_file(fetched, folder));
  return folder;
}

Result<std::vector<storage::File>> files_at(const Scene& scene, const std::string& location) {
  const auto tools = TRY(storage::PartialFolder::make_temporary());
  storage::Context context;
  const storage::Access access =
      TRY(targets::rented::own_access(location, scene.context().env, tools.path()));
  return TRY(storage::open_remote(access, context))->files({});
}

}  // namespace

Result<> read_weights(const Declaration& declaration, Resource& service) {
  const auto field = declaration.fields.find("weights");
  if (!field) return {};
  std::string& text = service.settings["weights"];
  if (field->is_map()) {
    const std::vector<spec::Field> entries = TRY(field->entries());
    const std::string key = entries.size() == 1 ? entries.front().key().text() : "";
    if (key != "run" && key != "model")
      return field->refuse("this is no place for weights", std::string(forms));
    text = key + " " + TRY(targets::read_name(entries.front(), "", "-_.:/@", "llama-finetune"));
    return {};
  }
  const std::string typed = TRY(field->text());
  if (typed.find("://") != std::string::npos) {
    text = TRY(field->as(storage::parse_bucket));
    // It stands if the bucket cannot be listed from here.
    if (const Resource* before = declaration.previous; before != nullptr &&
                                                       before->setting("weights") == text &&
                                                       before->settings.contains("weights_stamp"))
      service.settings["weights_stamp"] = before->setting("weights_stamp");
    return {};
  }
  std::error_code error;
  text = fs::canonical(declaration.folder / typed, error);
  if (error || !fs::is_directory(text, error))
    return field->refuse("there is no such folder", std::string(forms));
  return {};
}

Result<> settle_weights(const Scene& scene, Resource& service) {
  const Weights weights = Weights::of(service);
  if (const auto run = weights.run())
    service.settings["weights"] = "run " + TRY(run_called(*run, scene.home())).id;
  if (weights.text.empty() || weights.run() || weights.model()) return {};
  const Result<std::vector<storage::File>> files = files_at(scene, weights.text);
  if (!files) return weights.folder() ? Unexpected(files.error()) : Result<>();
  std::vector<std::string> stamps;
  for (const storage::File& file : *files)
    stamps.push_back(fmt::format("{} {} {}", file.path, file.size, file.modified_ns));
  std::ranges::sort(stamps);
  service.settings["weights_stamp"] = digest_of(join(stamps, "\n")).substr(0, 12);
  return {};
}

Result<std::string> locate_weights(const Scene& scene, const Resource& service) {
  const Weights weights = Weights::of(service);
  if (const auto run = weights.run())
    return outputs_of(*run, scene, folder_of(scene.home(), service.name) / "weights" / *run);
  return weights.model() ? "" : weights.text;
}

void forget_other_weights(const Home& home, const Resource& service) {
  const fs::path folder = folder_of(home, service.name) / "weights";
  for (const std::string& run : storage::names_in(folder)) {
    if (run != Weights::of(service).run()) remove_tree(folder / run);
  }
}

Result<std::string> stage_weights(const Scene& scene, const Resource& service,
                                  const std::string& location, const std::string& prefix) {
  const Environment& env = scene.context().env;
  std::string to =
      fmt::format("{}/{:.12}", prefix, digest_of(location + service.setting("weights_stamp")));
  const auto scratch = TRY(storage::PartialFolder::make_in(folder_of(scene.home(), service.name)));
  const storage::Access there = TRY(targets::rented::own_access(to, env, scratch.path()));
  if (location.starts_with('/')) {
    const storage::Answer answer = storage::perform(storage::Deliver{location, there}, -1);
    if (answer.error) return Unexpected(*answer.error);
    return to;
  }
  const storage::Ferry ferry{TRY(targets::rented::own_access(location, env, scratch.path())), there,
                             scratch.path()};
  for (std::int64_t left = 1; left > 0;) left = TRY(ferry.carry_files());
  return to;
}

Result<std::vector<std::string>> list_weights(const Scene& scene, const std::string& location) {
  std::vector<std::string> paths;
  for (const storage::File& file : TRY(files_at(scene, location))) paths.push_back(file.path);
  return paths;
}

std::optional<Error> doubt_about_shards(const std::vector<std::string>& paths) {
  const auto is_whole = [](const std::string& path) {
    return path.find('/') == std::string::npos &&
           (path.ends_with(".safetensors") || path.ends_with(".gguf") ||
            path.starts_with("pytorch_model"));
  };
  if (std::ranges::any_of(paths, is_whole)) return std::nullopt;
  for (const Shards& kind : shard_kinds) {
    const auto shard = std::ranges::find_if(
        paths, [&](const std::string& path) { return path.find(kind.sign) != std::string::npos; });
    if (shard == paths.end()) continue;
    return Error{.what = fmt::format("its weights are still training shards of {}, such as {}",
                                     kind.whose, printable(*shard)),
                 .hint = std::string(kind.remedy)};
  }
  return std::nullopt;
}

}  // namespace muster::resources::services
