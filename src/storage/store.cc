#include "storage/store.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"

namespace muster::storage {

Result<Store> Store::open(const Access& access, Context& context) {
  Store store(TRY(open_remote(access, context)), place_of(access));
  context.progress.begin("looking at the checkpoints in " + store.place_);
  TRY(store.refresh());
  return store;
}

Result<> Store::refresh() {
  const std::vector<File> files =
      TRY(remote_->files({.folder = std::string(generations_folder), .recursive = false}));
  records_.clear();
  std::vector<std::string> unread;
  for (const File& file : files) {
    const auto record = file.kind == FileKind::regular ? Record::at(file.path) : std::nullopt;
    if (!record) continue;
    records_[file.path] = *record;
    // Of all records only a fence is written twice, and then it grows.
    const auto known = texts_.find(file.path);
    if (known == texts_.end() || std::ssize(known->second) != file.size) {
      unread.push_back(file.path);
    }
  }

  auto texts = TRY(remote_->read(unread));
  for (const std::string& path : unread) {
    if (!texts.contains(path)) {
      records_.erase(path);  // It was pruned meanwhile.
      continue;
    }
    const int format = decode_json<Formatted>(texts[path]).value_or(Formatted()).format;
    if (format > store_format) {
      return fail(fmt::format("the checkpoints in {} have format {}, and this Muster knows only {}",
                              place_, format, store_format),
                  "upgrade Muster, or give the job another `checkpoints`");
    }
    texts_[path] = std::move(texts[path]);
  }
  return {};
}

Result<> Store::write(const std::string& path, std::string text) {
  TRY(remote_->write(path, text));
  texts_[path] = std::move(text);
  return {};
}

int Store::last_term() const {
  int last = 0;
  for (const auto& [path, record] : records_) last = std::max(last, record.id.term);
  return last;
}

std::vector<GenerationId> Store::lineage() const {
  Fence last{.from = std::vector<GenerationId>()};  // Term 0 has no fence.
  for (const auto& [path, record] : records_) {
    if (record.kind != Record::Kind::fence || record.id.term < last.term) continue;
    if (auto fence = finished_fence(path)) last = std::move(*fence);
  }
  std::vector<GenerationId> lineage;
  for (const auto& [path, record] : records_) {
    if (record.kind == Record::Kind::manifest &&
        (record.id.term >= last.term || std::ranges::count(*last.from, record.id) > 0)) {
      lineage.push_back(record.id);
    }
  }
  std::ranges::sort(lineage, std::greater());
  return lineage;
}

Result<Manifest> Store::manifest(GenerationId id) const {
  if (records_.contains(id.damage_path())) return fail("a node could not restore it");
  Manifest manifest = TRY(parse_manifest(texts_.at(id.manifest_path())));
  if (GenerationId::of(manifest) != id) return fail("its manifest is that of another");
  return manifest;
}

Result<Store::Objects> Store::objects() {
  const std::vector<File> files =
      TRY(remote_->files({.folder = std::string(objects_folder), .recursive = false}));
  Objects objects;
  for (const File& file : files) {
    const std::string name = fs::path(file.path).filename();
    if (file.kind == FileKind::regular && term_of_object(name)) objects[name] = file.size;
  }
  return objects;
}

Result<std::optional<Manifest>> Store::newest_whole() {
  const std::vector<GenerationId> candidates = lineage();
  if (candidates.empty()) return std::nullopt;
  const Objects present = TRY(objects());
  for (const GenerationId id : candidates) {
    Result<Manifest> found = manifest(id);
    const Result<> whole =
        found.and_then([&](const Manifest& read) { return check_whole(read, present); });
    if (whole) return std::move(*found);
    say(fmt::format("passing over checkpoint {} in {}: {}", id.name(), place_, whole.error().what));
  }
  return fail(fmt::format("every checkpoint in {} is damaged", place_),
              "put back what is missing there, or start again with --fresh");
}

std::optional<Fence> Store::finished_fence(const std::string& path) const {
  auto fence = decode_json<Fence>(texts_.at(path));
  if (!fence || !fence->from || fence->term != records_.at(path).id.term) return std::nullopt;
  return std::move(*fence);
}

Result<> check_whole(const Manifest& manifest, const Store::Objects& objects) {
  for (const std::vector<File>& files : manifest.nodes) {
    for (const File& file : files) {
      if (file.object.empty()) continue;
      const auto found = objects.find(file.object);
      if (found != objects.end() && found->second == file.size) continue;
      return fail(fmt::format("the content of {}, {}, {}", printable(file.path),
                              object_path(file.object),
                              found == objects.end() ? "is missing" : "has the wrong size"));
    }
  }
  return {};
}

}  // namespace muster::storage
