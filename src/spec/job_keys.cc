#include "spec/job_keys.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "base/text.h"

namespace muster::spec {
namespace {

bool is_not_job(const Node& node) { return to_lower(node.text()) != "job"; }
bool is_reference(const Node& node) { return node.find("ref") != nullptr; }

/// Values that other files of Muster's may hold, and a job that is run may not.
struct Unavailable {
  std::string_view paths;  ///< Separated by spaces.
  const char* hint;
  /// Which values are meant, and what errors say of them.
  bool (*matches)(const Node&);
  const char* what;
};

constexpr std::array<Unavailable, 2> unavailable{{
    {"kind", "only jobs can be run; `muster apply` takes the others", is_not_job,
     "a `kind` other than `job` cannot be run"},

    // Those that may stand elsewhere are resolved before a job is loaded.
    {"where registry_auth mounts mounts.from", "write the value itself; a pool is pool/NAME",
     is_reference, "`{ref: ...}` cannot stand in this field"},
}};

Result<> enforce(const Unavailable& rule, const Field& field) {
  for (const Field& item : field.items()) {
    if (rule.matches(item.value())) return item.refuse(rule.what, rule.hint);
  }
  return {};
}

/// Every field at `path`: several, if it leads through a list.
std::vector<Field> fields_at(const Field& job, std::string_view path) {
  std::vector<Field> fields{job};
  for (const std::string_view key : split(path, '.')) {
    for (const Field& parent : std::exchange(fields, {})) {
      for (const Field& item : parent.items()) {
        if (const auto field = item.find(key)) fields.push_back(*field);
      }
    }
  }
  return fields;
}

Vocabulary make_vocabulary() {
  Vocabulary vocabulary{.synonyms = {{"accelerators", "gpus"},
                                     {"batch_size", "model.global_batch"},
                                     {"cloud", "where"},
                                     {"cmd", "run"},
                                     {"command", "run"},
                                     {"commands", "run"},
                                     {"disk_size", "disk"},
                                     {"entrypoint", "run"},
                                     {"environment", "env"},
                                     {"envs", "env"},
                                     {"file_mounts", "mounts"},
                                     {"gradient_checkpointing", "model.activation_checkpointing"},
                                     {"idle_duration", "keep"},
                                     {"image_id", "image"},
                                     {"infra", "where"},
                                     {"job_recovery", "recovery"},
                                     {"max_cost", "limits.budget"},
                                     {"max_duration", "limits.time"},
                                     {"max_restarts", "limits.restarts"},
                                     {"nnodes", "nodes"},
                                     {"nproc_per_node", "processes_per_node"},
                                     {"num_nodes", "nodes"},
                                     {"pipeline_parallel", "model.pp"},
                                     {"recompute", "model.activation_checkpointing"},
                                     {"resources", "gpus"},
                                     {"retry", "limits.restarts"},
                                     {"tags", "labels"},
                                     {"tensor_parallel", "model.tp"},
                                     {"time_limit", "limits.time"},
                                     {"timeout", "limits.time"},
                                     {"use_spot", "spot"},
                                     {"volumes", "mounts"},
                                     {"working_dir", "workdir"},
                                     {"zero", "model.zero_stage"}}};
  vocabulary.paths.assign(supported_job_keys().begin(), supported_job_keys().end());
  return vocabulary;
}

}  // namespace

std::span<const std::string> supported_job_keys() {
  // clang-format off
  static const std::vector<std::string> keys{
      "kind", "name", "labels",
      "where", "nodes", "gpus", "cpus", "memory", "disk", "spot", "instance_type",
      "preflight", "require_fabric",
      "image", "registry_auth", "registry_auth.username", "registry_auth.password_env",
      "mounts", "mounts.from", "mounts.to", "mounts.read_only", "ports",
      "workdir", "setup", "run", "launcher", "processes_per_node", "env", "secrets", "keep",
      "inputs", "inputs.NAME.from", "inputs.NAME.mode", "inputs.NAME.size", "inputs.NAME.region",
      "outputs",
      "checkpoints", "checkpoints.to", "checkpoints.keep", "checkpoints.marker",
      "checkpoints.ignore",
      "limits", "limits.restarts", "limits.budget", "limits.time", "limits.deadline", "limits.idle",
      "profile", "profile.tool", "profile.ranks", "profile.delay", "profile.duration",
      "profile.trace",
      "model", "model.name", "model.config", "model.layers", "model.hidden", "model.ffn_hidden",
      "model.heads", "model.kv_heads", "model.head_size", "model.vocab", "model.gated_mlp",
      "model.tied_embeddings", "model.seq_len", "model.global_batch", "model.tokens", "model.steps",
      "model.framework", "model.precision", "model.lora", "model.flash_attention", "model.compile",
      "model.tp", "model.pp", "model.cp", "model.zero_stage", "model.micro_batch",
      "model.virtual_stages", "model.activation_checkpointing", "model.sequence_parallel",
      "model.offload",
      "recovery", "recovery.enabled", "recovery.tries", "recovery.wait", "recovery.hang_timeout",
      "recovery.step_pattern", "recovery.signal", "recovery.grace"};
  // clang-format on
  return keys;
}

const Vocabulary& job_vocabulary() {
  static const Vocabulary vocabulary = make_vocabulary();
  return vocabulary;
}

Result<> check_available(const Field& job, std::span<const std::string> targets) {
  const std::vector<Field> entries = TRY(job.entries());
  for (const Unavailable& rule : unavailable) {
    for (const std::string_view path : split(rule.paths, ' ')) {
      for (const Field& field : fields_at(job, path)) TRY(enforce(rule, field));
    }
  }
  for (const Field& entry : entries) {
    if (std::ranges::count(targets, to_lower(entry.key().text())) == 0) continue;
    return entry.refuse_key("a job has no block of settings for " + entry.name(),
                            "choose a target with `where`, and set it up in the config file");
  }
  return {};
}

}  // namespace muster::spec
