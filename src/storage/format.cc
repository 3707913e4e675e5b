#include "storage/format.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/crypto.h"
#include "base/text.h"
#include "storage/folder_reader.h"
#include "storage/local_files.h"

namespace muster::storage {
namespace {

constexpr std::size_t digest_length = 32;
constexpr std::size_t fence_token_length = 8;

std::string escape(std::string_view bytes) {
  const bool is_text = is_utf8(bytes);
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '%' || (!is_text && byte >= 0x80)) {
      text += fmt::format("%{:02X}", byte);
    } else {
      text += c;
    }
  }
  return text;
}

std::string unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%' && i + 2 < text.size()) {
      const char* digits = &text[i + 1];
      if (std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) i += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

void convert_paths(Manifest& manifest, std::string (*convert)(std::string_view)) {
  for (std::vector<File>& files : manifest.nodes) {
    for (File& file : files) {
      file.path = convert(file.path);
      file.target = convert(file.target);
    }
  }
}

bool is_consistent(const File& file) {
  const bool has_content = file.kind == FileKind::regular && file.size > 0;
  if (has_content) return term_of_object(file.object).has_value();
  return file.size == 0 && file.object.empty() &&
         (file.kind == FileKind::symlink) != file.target.empty();
}

std::string stem_of(GenerationId id) {
  return fmt::format("{}/{:06}-{:08}", generations_folder, id.term, id.number);
}

std::string fence_path(int term, std::string_view token) {
  return fmt::format("{}/{:06}-{}.fence", generations_folder, term, token);
}

}  // namespace

std::string Manifest::name() const { return GenerationId::of(*this).name(); }

std::int64_t Manifest::bytes() const {
  std::int64_t total = 0;
  for (const std::vector<File>& files : nodes) total += total_size(files);
  return total;
}

std::string object_name(int term, std::string_view digest) {
  return fmt::format("{}-{}", term, digest);
}

std::optional<int> term_of_object(std::string_view object) {
  const std::vector<std::string_view> parts = split(object, '-');
  const bool has_digest = parts.size() == 2 && parts[1].size() == digest_length &&
                          parts[1].find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return has_digest ? parse_number<int>(parts[0]) : std::nullopt;
}

std::string digest_in(std::string_view object) {
  return std::string(object.substr(object.find('-') + 1));
}

std::string object_path(std::string_view object) {
  return fmt::format("{}/{}", objects_folder, object);
}

std::string GenerationId::name() const { return fmt::format("{}.{}", term, number); }
std::string GenerationId::manifest_path() const { return stem_of(*this) + ".json"; }
std::string GenerationId::damage_path() const { return stem_of(*this) + ".damaged"; }

std::string new_fence_path(int term) { return fence_path(term, random_token(fence_token_length)); }

std::optional<Record> Record::at(std::string_view path) {
  const std::string stem = fs::path(path).stem();
  const std::vector<std::string_view> parts = split(stem, '-');
  const auto term = parts.size() == 2 ? parse_number<int>(parts[0]) : std::nullopt;
  if (!term) return std::nullopt;
  if (parts[1].size() == fence_token_length && path == fence_path(*term, parts[1])) {
    return Record{.kind = Kind::fence, .id = {.term = *term}};
  }
  const GenerationId id{.term = *term, .number = parse_number<int>(parts[1]).value_or(0)};
  if (path == id.manifest_path()) return Record{.kind = Kind::manifest, .id = id};
  if (path == id.damage_path()) return Record{.kind = Kind::damage, .id = id};
  return std::nullopt;
}

Result<> check_manifest(const Manifest& manifest) {
  if (manifest.term < 0 || manifest.number < 0) return fail("its number is negative");
  for (const std::vector<File>& files : manifest.nodes) {
    for (const File& file : files) {
      TRY(check_inside(file.path));
      if (!is_consistent(file)) {
        return fail(fmt::format("the entry for {} contradicts itself", printable(file.path)));
      }
    }
  }
  return {};
}

std::string manifest_text(Manifest manifest) {
  convert_paths(manifest, escape);
  return encode_json(manifest) + '\n';
}

Result<Manifest> parse_manifest(std::string_view text) {
  auto manifest = decode_json<Manifest>(text);
  if (!manifest) return fail("its manifest cannot be read");
  convert_paths(*manifest, unescape);
  TRY(check_manifest(*manifest));
  return manifest;
}

}  // namespace muster::storage
