#include "spec/model_config.h"

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/field.h"
#include "spec/yaml.h"

namespace muster::spec {
namespace {

constexpr int largest_size = 1 << 24;

// Values of `model_type`, and what Transformers' classes for them assume.
constexpr std::string_view gated_types =
    "llama mistral qwen2 qwen3 gemma gemma2 gemma3_text phi3 olmo olmo2 granite stablelm smollm3";
constexpr std::string_view plain_types = "gpt2 gpt_neo gpt_neox gptj opt bloom mpt phi starcoder2";
constexpr std::string_view tied_types =
    "gemma gemma2 gemma3_text smollm3 gpt2 gpt_neo opt bloom mpt starcoder2";

/// Under the first of `keys` that has a value.
Result<std::optional<int>> size_at(const Field& config, std::string_view keys) {
  for (const std::string_view key : split(keys, ' ')) {
    if (const auto field = config.find(key)) return TRY(field->integer(1, largest_size));
  }
  return std::nullopt;
}

Result<int> required_size_at(const Field& config, std::string_view keys) {
  if (const auto size = TRY(size_at(config, keys))) return *size;
  return config.refuse(fmt::format("the model's config has no `{}`", split(keys, ' ').front()));
}

std::string reason_against(const Field& config, const std::string& type) {
  for (const char* key : {"num_local_experts", "num_experts", "n_routed_experts"}) {
    const auto experts = config.find(key);
    if (experts && experts->integer(2, largest_size)) return "it is a mixture of experts";
  }
  if (config.find("vision_config")) return "it works on images";
  if (is_listed(type, gated_types) || is_listed(type, plain_types)) return {};
  return fmt::format("its type, {}, is not a dense decoder that Muster knows", cite(type));
}

}  // namespace

Result<Architecture> read_model_config(const Source& source) {
  const Field config(TRY(parse_yaml(source)));
  TRY(config.entries());
  const std::string type = to_lower(trim(TRY(TRY(config.require("model_type")).text())));
  Architecture architecture{.name = type, .why_shapeless = reason_against(config, type)};
  if (!architecture.why_shapeless.empty()) return architecture;

  performance::Shape shape{.gated_mlp = is_listed(type, gated_types)};
  shape.layers = TRY(required_size_at(config, "num_hidden_layers n_layer n_layers num_layers"));
  shape.hidden = TRY(required_size_at(config, "hidden_size n_embd n_embed d_model"));
  shape.heads = TRY(required_size_at(config, "num_attention_heads n_head n_heads num_heads"));
  shape.vocab = TRY(required_size_at(config, "vocab_size"));
  shape.ffn_hidden =
      TRY(size_at(config, "intermediate_size n_inner ffn_dim")).value_or(4 * shape.hidden);
  shape.kv_heads = TRY(size_at(config, "num_key_value_heads")).value_or(shape.heads);
  shape.head_size =
      TRY(size_at(config, "head_dim")).value_or(std::max(shape.hidden / shape.heads, 1));
  const auto tied = config.find("tie_word_embeddings");
  shape.tied_embeddings = tied ? TRY(tied->boolean()) : is_listed(type, tied_types);
  architecture.shape = shape;
  architecture.context = TRY(size_at(config, "max_position_embeddings n_positions max_seq_len"));
  return architecture;
}

}  // namespace muster::spec
