// Keys and defaults are those of DeepSpeed 0.20's runtime/config.py and runtime/lr_schedules.py.

#include <algorithm>

#include <fmt/core.h>

#include "spec/characters.h"
#include "spec/loose_json.h"
#include "spec/trainer.h"

namespace muster::spec {
namespace {

constexpr std::string_view config_flags =
    "--deepspeed --deepspeed-config --deepspeed-config-file --ds-config";
constexpr std::string_view telling_keys =
    "zero_optimization train_batch_size train_micro_batch_size_per_gpu";
/// Bounds the files that are opened on the chance that they are configs.
constexpr int most_guesses = 16;

struct Config {
  Node root;
  const Invocation* command;  ///< That names it, or the Python file that has it.
  bool is_certain;
};

const Entry* entry_at(const Node& root, std::string_view path) {
  const Entry* entry = nullptr;
  for (const std::string_view key : split(path, '.')) {
    entry = (entry == nullptr ? root : entry->value).find(key);
    if (entry == nullptr) break;
  }
  return entry;
}

bool is_config(const Result<Node>& node) {
  // Hugging Face's and others' settings have `train_batch_size` too, but no such sections.
  const auto has_map = [&](std::string_view key) {
    return node->find(key) != nullptr && node->find(key)->value.is(Node::Kind::map);
  };
  return node &&
         (node->find("train_micro_batch_size_per_gpu") != nullptr || has_map("zero_optimization") ||
          (node->find("train_batch_size") != nullptr &&
           std::ranges::any_of(split("optimizer fp16 bf16", ' '), has_map)));
}

/// The first literal in Python text that is a config.
std::optional<Node> find_literal(const Source& python) {
  const std::string& text = python.text;
  std::size_t key = std::string::npos;
  for (const std::string_view name : split(telling_keys, ' ')) {
    for (const char quote : {'"', '\''})
      key = std::min(key, text.find(fmt::format("{0}{1}{0}:", quote, name)));
  }
  // The braces between its own and that key are those of its sections, or are in comments.
  for (int tries = 0; tries < most_guesses && key != std::string::npos && key > 0; ++tries) {
    key = text.rfind('{', key - 1);
    const Result<Node> node =
        key != std::string::npos ? parse_loose_map(python, key) : fail("there is none");
    if (is_config(node)) return *node;
  }
  return std::nullopt;
}

class Search {
 public:
  Search(const Script& script, std::vector<Error>& warnings)
      : script_(script), warnings_(warnings) {}

  std::optional<Config> find() {
    for (const auto look : {&Search::by_flag, &Search::by_content, &Search::in_python}) {
      std::vector<Config> found;
      for (const Invocation& command : script_.commands) {
        if (auto config = (this->*look)(command)) found.push_back(std::move(*config));
      }
      if (found.size() > 1) return std::nullopt;  // No one can say which will count.
      if (!found.empty()) return found.front();
    }
    return std::nullopt;
  }

 private:
  std::optional<Config> by_flag(const Invocation& command) {
    std::optional<std::string> path = command.value(config_flags);
    if (!path) path = named_by_accelerate(command);
    if (!path || !to_lower(*path).ends_with("json") || ++guesses_ > most_guesses)
      return std::nullopt;
    const auto file = read_beside(command, *path);
    if (!file) {
      if (is_one_of(path->front(), "/~")) return std::nullopt;  // It is the image's, or a host's.
      warnings_.push_back(command.origin_of(*path).blame(
          {.what = fmt::format("the DeepSpeed config {} is not checked, as no such text file is "
                               "found in the work folder",
                               cite(*path))}));
      return std::nullopt;
    }
    const Result<Node> node = parse_loose_map(*file, 0);
    if (node && node->is(Node::Kind::map)) return Config{*node, &command, true};
    warnings_.push_back(
        {.what = fmt::format("the DeepSpeed config {} is not checked, as it cannot be read: {}",
                             cite(*path), node ? "it holds no map" : node.error().what),
         .location = node ? std::nullopt : node.error().location});
    guesses_ = most_guesses;
    return std::nullopt;
  }

  std::optional<std::string> named_by_accelerate(const Invocation& command) {
    if (!command.has("--config-file") || ++guesses_ > most_guesses) return std::nullopt;
    const Result<Node> root = accelerate_config_of(command);
    const Entry* entry = root ? entry_at(*root, "deepspeed_config.deepspeed_config_file") : nullptr;
    return entry != nullptr ? std::optional(entry->value.text()) : std::nullopt;
  }

  std::optional<Node> guess(const Invocation& command, const std::string& path) {
    const auto file = to_lower(path).ends_with(".json") && ++guesses_ <= most_guesses
                          ? read_beside(command, path)
                          : nullptr;
    const Result<Node> node = file ? parse_loose_map(*file, 0) : fail("there is none");
    return is_config(node) ? std::optional(*node) : std::nullopt;
  }

  /// A script may take it under any flag of its own.
  std::optional<Config> by_content(const Invocation& command) {
    if (std::ranges::none_of(command.words, [](const auto& word) { return word.ends_with(".py"); }))
      return std::nullopt;
    for (const std::string& word : command.words) {
      if (auto node = guess(command, word.substr(word.find('=') + 1)))
        return Config{*node, &command, false};
    }
    return std::nullopt;
  }

  std::optional<Config> in_python(const Invocation& command) {
    const auto path =
        std::ranges::find_if(command.words, [](const auto& word) { return word.ends_with(".py"); });
    const auto file = path != command.words.end() && ++guesses_ <= most_guesses
                          ? read_beside(command, *path)
                          : nullptr;
    if (!file || file->text.find("deepspeed") == std::string::npos) return std::nullopt;
    if (auto node = find_literal(*file)) return Config{*node, &command, false};
    for (const char quote : {'"', '\''}) {
      for (const std::string_view piece : split(file->text, quote)) {
        if (auto node = guess(command, std::string(piece))) return Config{*node, &command, false};
      }
    }
    return std::nullopt;
  }

  const Script& script_;
  std::vector<Error>& warnings_;
  int guesses_ = 0;
};

/// A file that the commands name twice may be made or edited by one of them.
bool may_be_rewritten(const Config& config, std::string_view commands) {
  const std::string name = fs::path(config.root.origin().file->path).filename();
  return commands.find(name) != commands.rfind(name);
}

class Reading {
 public:
  Reading(const Config& config, Trainer& trainer) : config_(config), trainer_(trainer) {}

  void read_batch() {
    bool is_hidden = false;
    const auto read_size = [&](const char* key, std::string_view path, std::string_view flag) {
      is_hidden |= !read_number(key, path, flag) && entry_at(config_.root, path) != nullptr;
    };
    read_size("micro_batch", "train_micro_batch_size_per_gpu", "--per-device-train-batch-size");
    read_size("grad_accum", "gradient_accumulation_steps", "--gradient-accumulation-steps");
    // Left at "auto", it is the product of those two and the ranks.
    if (text_at("train_batch_size") != "auto") read_size("global_batch", "train_batch_size", "");
    const bool lacks_two = !trainer_.count("micro_batch") || !trainer_.count("global_batch");
    if (lacks_two && !is_hidden && !trainer_.count("grad_accum")) {
      set("grad_accum", "gradient_accumulation_steps", "1");
    }
    for (const char* path :
         {"tensor_parallel", "sequence_parallel_size", "pipeline", "elasticity"}) {
      trainer_.hides_splits |= entry_at(config_.root, path) != nullptr;
    }
  }

  void read_memory() {
    if (entry_at(config_.root, "zero_optimization.stage") == nullptr)
      return set("zero_stage", "zero_optimization", "0");
    if (!read_number("zero_stage", "zero_optimization.stage", "--zero-stage") ||
        !trainer_.count("zero_stage"))
      return;
    set("offload", "zero_optimization", "false");
    for (const char* path :
         {"zero_optimization.offload_param.device", "zero_optimization.offload_optimizer.device",
          "zero_optimization.cpu_offload"}) {
      if (is_listed(text_at(path), "cpu nvme true")) set("offload", path, "true");
    }
  }

  /// One that is "auto" follows a flag, which is read later.
  void read_precision() {
    for (const std::string section : {"fp16", "bf16", "bfloat16"}) {
      const std::string path = section + ".enabled";
      if (text_at(path) == "true") set("precision", path, section == "fp16" ? section : "bf16");
    }
  }

  void read_schedule() {
    read_number("lr", "optimizer.params.lr", "--learning-rate");
    const std::string schedule = text_at("scheduler.type");
    if (!is_listed(schedule, "warmupdecaylr warmuplr")) return;
    if (entry_at(config_.root, "scheduler.params.warmup_max_lr") != nullptr) {
      read_number("schedule_lr", "scheduler.params.warmup_max_lr", "--learning-rate");
    } else {
      set("schedule", "scheduler.type", entry_at(config_.root, "scheduler.type")->value.text());
    }
  }

 private:
  /// In lower case; empty if there is none.
  std::string text_at(std::string_view path) const {
    const Entry* entry = entry_at(config_.root, path);
    return entry != nullptr ? to_lower(entry->value.text()) : "";
  }

  void set(const char* key, std::string_view path, std::string value) {
    const Entry* entry = entry_at(config_.root, path);
    trainer_.settings[key] = {std::string(path), std::move(value),
                              (entry != nullptr ? entry->value : config_.root).origin()};
  }

  /// Hugging Face's Trainer fills "auto" in from its `flag`.
  bool read_number(const char* key, std::string_view path, std::string_view flag) {
    std::string text = text_at(path);
    if (text == "auto" && !flag.empty()) text = config_.command->value(flag).value_or("");
    const auto number = parse_number<double>(text);
    if (!(number >= 0)) return false;
    set(key, path, fmt::format("{}", *number));  // "3.0" is a stage too.
    return true;
  }

  const Config& config_;
  Trainer& trainer_;
};

}  // namespace

void read_deepspeed_config(const Script& script, const Script& setup, Trainer& trainer) {
  const std::optional<Config> config = Search(script, trainer.warnings).find();
  if (!config) return;
  trainer.is_certain = config->is_certain && !may_be_rewritten(*config, setup.text + script.text);
  Reading reading(*config, trainer);
  reading.read_schedule();
  if (!trainer.framework.empty()) {
    trainer.framework = "megatron-deepspeed";  // Whose arguments have the layout.
    return;
  }
  trainer.framework = "deepspeed";
  trainer.command = *config->command;
  reading.read_batch();
  reading.read_memory();
  reading.read_precision();
}

}  // namespace muster::spec
