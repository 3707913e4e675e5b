#include "spec/job_model.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/job_keys.h"
#include "spec/launchers.h"
#include "spec/model_config.h"
#include "spec/model_fields.h"
#include "spec/numeral.h"

namespace muster::spec {
namespace {

using performance::Framework;

/// "2B", "1.5 trillion", "2e9", "2_000_000_000".
Result<std::int64_t> parse_count(const std::string& text) {
  constexpr double most = 1e17;
  std::string typed = to_lower(trim(text));
  std::erase(typed, '_');
  const std::size_t digits_end = typed.find_last_of("0123456789") + 1;
  const std::string_view unit = trim(std::string_view(typed).substr(digits_end));
  double scale = unit.empty() ? 1 : 0;
  double power = 1;
  for (const char* names : {"k thousand", "m million", "b g bn billion", "t trillion"}) {
    power *= 1000;
    if (!unit.empty() && is_listed(unit, names)) scale = power;
  }
  const auto plain = plain_numeral(typed.substr(0, digits_end), '.');
  const double count = scale * parse_number<double>(plain.value_or("")).value_or(0);
  if (count >= 1 && count <= most) return std::llround(count);
  return bad_input(fmt::format("{} is not a count", cite(text)),
                   "write one such as 300M, 2B or 1.5T");
}

bool looks_like_path(std::string_view text) {
  return to_lower(text).ends_with(".json") || text.find_first_of("./~") == 0;
}

Result<Architecture> read_config(const Field& field, const PathReader& paths) {
  fs::path path = TRY(paths.own_path(field));
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    path = TRY(paths.own_path(field.with_text((path / "config.json").native())));
  }
  const auto source = read_source(path);
  if (!source) return Unexpected(field.value().origin().blame(source.error()));
  return read_model_config(*source);
}

Result<Architecture> read_architecture(const Field& map, const PathReader& paths) {
  const auto name = map.find("name");
  const std::string label = name ? std::string(trim(TRY(name->text()))) : "";
  if (has_control(label)) return name->refuse("a model's name must be one line of plain text");
  if (const auto config = map.find("config")) {
    Architecture architecture = TRY(read_config(*config, paths));
    if (name) architecture.name = label;
    return architecture;
  }
  const bool has_shape = map.find("layers") && map.find("hidden");
  if (!name) {
    if (map.find("layers") || map.find("hidden")) return Architecture{.name = "model"};
    return map.refuse("`model` needs a `name`, a `config` or a shape",
                      "write `name: llama-3-8b`, `config: config.json`, or `layers` and `hidden`");
  }
  if (looks_like_path(label)) return read_config(*name, paths);
  auto architecture = name->as(find_architecture);
  return has_shape && !architecture ? Architecture{.name = label} : architecture;
}

Result<const Framework*> parse_framework(const std::string& text) {
  std::string word = to_lower(trim(text));
  std::ranges::replace(word, '_', '-');
  if (const Framework* framework = performance::find_framework(word)) return framework;
  std::vector<std::string> names;
  for (const Framework& framework : performance::frameworks()) names.emplace_back(framework.name);
  return bad_input(fmt::format("unknown framework {}", cite(text)), suggest(word, names));
}

/// The key whose value `framework` has no way to honour; empty if there is none.
std::string_view first_beyond(const Framework& framework, const Model& model) {
  const Pins& pins = model.pins;
  if (!framework.splits_model && pins.tp > 1) return "tp";
  if (!framework.splits_model && pins.pp > 1) return "pp";
  if (!framework.splits_context && pins.cp > 1) return "cp";
  if (!framework.interleaves && pins.virtual_stages > 1) return "virtual_stages";
  if (pins.zero_stage && !framework.has_zero_stage(*pins.zero_stage)) return "zero_stage";
  if (!framework.offloads && pins.offload == true) return "offload";
  if (!framework.has_fp8 && model.precision >= performance::Precision::fp8) return "precision";
  // Only Transformer Engine has fp4.
  const bool has_fp4 = framework.attention == performance::Attention::tuned;
  return !has_fp4 && model.precision == performance::Precision::fp4 ? "precision" : "";
}

/// A program, module, package, folder or flag that has a framework's very name. So `--fsdp` and
/// `-m torchtitan.train` name one, and `--ddp_timeout` and `Mistral-Nemo` do not.
std::vector<const Framework*> frameworks_named_in(std::string_view commands) {
  std::string text = to_lower(commands);
  std::ranges::replace(text, '_', '-');
  std::ranges::replace_if(text, [](char c) { return !is_alphanumeric(c) && c != '-'; }, ' ');
  std::vector<const Framework*> named;
  for (const std::string_view word : split(text, ' ')) {
    const std::string_view name = word.substr(word.starts_with("--") ? 2 : 0);
    if (const Framework* framework = performance::find_framework(name)) named.push_back(framework);
  }
  std::ranges::sort(named);  // One that builds on another comes first in their table.
  return named;
}

/// The one that the job's commands name, or else the plainest that can honour the pins.
const Framework* guess_framework(const Model& model, const Job& job) {
  for (const std::string& text : {job.run.text + " " + join(job.run.argv, " "), job.setup}) {
    for (const Framework* named : frameworks_named_in(text)) {
      if (first_beyond(*named, model).empty()) return named;
    }
  }
  for (const char* name : {"fsdp", "deepspeed", "megatron", "torchtitan"}) {
    const Framework* framework = performance::find_framework(name);
    if (first_beyond(*framework, model).empty()) return framework;
  }
  return performance::find_framework("megatron");
}

Result<> settle_framework(const Field& map, const Job& job, Model& model) {
  const auto named = map.find("framework");
  const Framework* framework =
      named ? TRY(named->as(parse_framework)) : guess_framework(model, job);
  model.framework = framework->name;
  model.framework_is_guessed = !named;
  const std::string_view key = first_beyond(*framework, model);
  if (key.empty()) return {};
  const Field beyond = *map.find(key);
  return beyond.refuse(
      fmt::format("{} cannot train with `{}: {}`", framework->name, key, beyond.value().text()),
      "remove it, or name another `framework`");
}

Result<> check_pins(const Field& map, const Model& model) {
  const auto refuse = [&](std::string_view key, std::string_view demand, int number) {
    return map.find(key)->refuse(fmt::format("`{}` must {} {}", key, demand, number));
  };
  const Pins& pins = model.pins;
  if (pins.cp && model.seq_len % *pins.cp != 0) {
    return refuse("cp", "divide `seq_len`,", model.seq_len);
  }
  if (model.global_batch && pins.micro_batch && *model.global_batch % *pins.micro_batch != 0) {
    return refuse("micro_batch", "divide `global_batch`,", *model.global_batch);
  }
  if (pins.offload == true && pins.zero_stage == 0) {
    return refuse("zero_stage", "for offloading be at least", 1);
  }
  if (!model.shape) return {};
  const performance::Shape& shape = *model.shape;
  if (pins.tp && shape.heads % *pins.tp != 0) return refuse("tp", "divide the heads,", shape.heads);
  if (pins.pp.value_or(1) * pins.virtual_stages.value_or(1) > shape.layers) {
    return refuse(pins.virtual_stages > 1 ? "virtual_stages" : "pp",
                  "leave a layer for each stage, and there are", shape.layers);
  }
  return {};
}

Result<Model> read_map(const Field& map, const PathReader& paths, const Job& job) {
  Model model = TRY(read_model_fields(map, TRY(read_architecture(map, paths))));
  if (const auto field = map.find("tokens")) model.tokens = TRY(field->as(parse_count));
  if (const auto field = map.find("steps")) {
    if (model.tokens) return field->refuse_key("give either `tokens` or `steps`, not both");
    if (!model.global_batch)
      return field->refuse_key(
          "`steps` needs `global_batch`",
          "add it to `model`, unless the config or flags of the command in `run` give it");
    model.steps = TRY(field->as(parse_count));
  }
  TRY(check_pins(map, model));
  TRY(settle_framework(map, job, model));
  return model;
}

/// `model: NAME` stands for a map with only that.
Result<std::vector<Entry>> entries_of(const Field& field) {
  if (field.is_map()) {
    TRY(field.check_keys(job_vocabulary(), "model"));
    return std::vector(field.value().entries().begin(), field.value().entries().end());
  }
  TRY(field.text());
  return std::vector<Entry>{{Node::scalar(field.value().origin(), "name"), field.value()}};
}

bool says_the_same(const Entry& own, const Setting& setting) {
  const Field field(own.key, own.value);
  const auto flag = field.boolean();
  const std::string text = to_lower(trim(own.value.text()));
  // Under fp8 and fp4 the framework is told of bf16 too.
  return text == setting.value ||
         (flag && is_listed(setting.value, *flag ? "true full" : "false none")) ||
         (setting.value == "bf16" && is_listed(text, "bfloat16 fp8 fp4"));
}

/// What the framework is told is what will run, so it outranks the job's `model`.
void add_settings(const Trainer& trainer, std::vector<Entry>& entries,
                  std::vector<Error>& warnings) {
  const auto find = [&](std::string_view key) {
    return std::ranges::find_if(entries,
                                [&](const Entry& entry) { return entry.key.text() == key; });
  };
  if (!trainer.framework.empty() && find("framework") == entries.end()) {
    entries.push_back({Node::scalar({}, "framework"), Node::scalar({}, trainer.framework)});
  }
  for (const auto& [key, setting] : trainer.settings) {
    const bool is_key = std::ranges::count(supported_job_keys(), "model." + key) > 0;
    if (!is_key || (key == "steps" && find("tokens") != entries.end())) continue;
    const Entry entry{Node::scalar(setting.origin, key),
                      Node::scalar(setting.origin, setting.value)};
    const auto own = find(key);
    if (own == entries.end()) {
      entries.push_back(entry);
    } else if (trainer.is_certain && !says_the_same(*own, setting)) {
      warnings.push_back(own->value.origin().blame(
          {.what = fmt::format("`model.{}` is {}, but by {} the job runs with {}", key,
                               cite(own->value.text()), cite(setting.name), cite(setting.value)),
           .hint = "the plan follows the job; mend one of the two"}));
      *own = entry;
    }
  }
}

/// Adds the pins that no key of `model` has.
Model with_pins_of(const Trainer& trainer, const Job& job, Model model) {
  if (!trainer.command || !trainer.is_certain) return model;
  model.pins.extra_layers = trainer.extra_layers;
  // The planner lays out all the job's ranks, and a launcher may be told to start others.
  const GpuNeed& need = job.gpus.front();
  const std::int64_t all =
      std::int64_t{job.nodes} * job.processes_per_node.value_or(std::max(need.count, 1));
  if (count_ranks(job, need, *trainer.command) != all) return model;
  model.batch_is_fixed = trainer.count("global_batch").has_value();
  model.pins.grad_accum = trainer.count("grad_accum");
  return model;
}

}  // namespace

Result<std::optional<Model>> read_model(const Field& file, const PathReader& paths, const Job& job,
                                        const Trainer& trainer, std::vector<Error>& warnings) {
  const auto field = file.find("model");
  if (!field && !trainer.gives_model) return std::nullopt;
  const auto read = [&](std::vector<Entry> entries) {
    return read_map(
        Field(field ? field->key() : Node::scalar({}, "model"),
              Node::map(field ? field->value().origin() : Origin{}, std::move(entries))),
        paths, job);
  };
  const std::vector<Entry> own = field ? TRY(entries_of(*field)) : std::vector<Entry>();
  std::vector<Entry> entries = own;
  add_settings(trainer, entries, warnings);
  Result<Model> model = read(std::move(entries));
  if (model) return with_pins_of(trainer, job, std::move(*model));

  // It is for the review to refuse a framework's settings, since that can be overridden.
  model.error().hint = "the plan goes without the framework's settings";
  warnings.push_back(model.error());
  return field ? std::optional(TRY(read(own))) : std::nullopt;
}

}  // namespace muster::spec
