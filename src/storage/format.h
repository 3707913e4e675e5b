#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "storage/manifest.h"

/// The names and texts in a store of checkpoints. docs/architecture.md describes them.
namespace muster::storage {

inline constexpr int store_format = 1;
inline constexpr std::string_view objects_folder = "objects";
inline constexpr std::string_view generations_folder = "generations";

std::string object_name(int term, std::string_view digest);
/// Empty unless `object` is an object's name.
std::optional<int> term_of_object(std::string_view object);
std::string digest_in(std::string_view object);
std::string object_path(std::string_view object);

struct GenerationId {
  int term = 0;
  int number = 0;

  static GenerationId of(const Manifest& manifest) { return {manifest.term, manifest.number}; }
  std::string name() const;
  std::string manifest_path() const;
  /// Of an empty file, left by a node that could not restore the generation.
  std::string damage_path() const;
  auto operator<=>(const GenerationId&) const = default;
};
MUSTER_FIELDS(GenerationId, term, number)

/// Opens a term. It is first written without `from`, which stops earlier terms from pruning.
struct Fence {
  int format = store_format;
  int term = 0;
  std::string run_id;
  Instant at;
  /// The generation that the term went on from, then those before it. No others of earlier terms
  /// count any more.
  std::optional<std::vector<GenerationId>> from;
};
MUSTER_FIELDS(Fence, format, term, run_id, at, from)

/// Has a random part, so that two gangs that claim one term see each other.
std::string new_fence_path(int term);

/// What a path in the folder of generations stands for.
struct Record {
  enum class Kind { manifest, damage, fence };
  Kind kind = Kind::manifest;
  GenerationId id;  ///< A fence has only a term.

  /// Empty if Muster writes no such file.
  static std::optional<Record> at(std::string_view path);
};

/// All that every format's manifests and fences have in common.
struct Formatted {
  int format = 0;
};
MUSTER_FIELDS(Formatted, format)

/// Refuses a manifest that could write outside a folder, or that contradicts itself.
Result<> check_manifest(const Manifest& manifest);

/// JSON, in which `%` and bytes that are not UTF-8 are written `%XX` in paths.
std::string manifest_text(Manifest manifest);
Result<Manifest> parse_manifest(std::string_view text);

}  // namespace muster::storage
