// Opening terms and committing generations, with no lock and no conditional write.
//
// Each side writes first and looks second. An opener claims its term and then looks for the newest
// generation; a committer writes its manifest and then looks for a later claim. So a committer that
// sees no claim, and prunes, keeps the very generation that the opener will find.

#include <algorithm>
#include <limits>
#include <ranges>
#include <thread>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/crypto.h"
#include "base/text.h"
#include "storage/handlers.h"
#include "storage/locations.h"
#include "storage/store.h"

namespace muster::storage {
namespace {

constexpr int fewest_kept = 2;
constexpr int most_claims = 8;

/// The user may take files of their own at the location for something that the job resumes from.
Result<> mention_foreign_files(Store& store) {
  const std::vector<File> files = TRY(store.remote().files({.recursive = false}));
  const auto foreign = std::ranges::find_if(files, [](const File& file) {
    return file.path != objects_folder && file.path != generations_folder;
  });
  if (foreign == files.end()) return {};
  say(fmt::format(
      "{} holds files that Muster did not write, such as {}. They are left alone, and "
      "the job starts with no checkpoint; to let it read them, name them under `inputs`",
      store.place(), printable(foreign->path)));
  return {};
}

/// Claims a term that is higher than all others and is no one else's. Returns its fence's path.
Result<std::string> claim_term(Store& store, Fence& fence) {
  for (int claims = 0; claims < most_claims; ++claims) {
    if (store.last_term() == std::numeric_limits<int>::max()) break;
    fence.term = store.last_term() + 1;
    std::string path = new_fence_path(fence.term);
    TRY(store.write(path, encode_json(fence) + '\n'));
    TRY(store.refresh());
    const bool has_rival = std::ranges::any_of(store.records(), [&](const auto& record) {
      return record.second.id.term >= fence.term && record.first != path;
    });
    if (!has_rival) return path;
    // Rivals that saw each other must not stay in step.
    std::this_thread::sleep_for(Millis(random_token(1).front() % 32) * (claims + 1));
    TRY(store.refresh());
  }
  return fail(Remedy::retry,
              fmt::format("another run keeps claiming the checkpoints in {}", store.place()),
              "only one live run may write to them");
}

Result<> check_not_superseded(const Store& store, int term) {
  if (store.last_term() <= term) return {};
  return fail(Remedy::try_elsewhere,
              fmt::format("a later attempt has taken over the checkpoints in {}", store.place()));
}

/// The newest `keep` that are whole. Those outside the lineage, as from before a fresh start, make
/// up the number until there are enough of its own.
std::vector<Manifest> choose_kept(const Store& store, const Store::Objects& objects, int keep) {
  std::vector<GenerationId> candidates = store.lineage();
  for (const auto& [path, record] : std::views::reverse(store.records())) {
    const auto [kind, id] = record;
    if (kind == Record::Kind::manifest && std::ranges::count(candidates, id) == 0) {
      candidates.push_back(id);
    }
  }
  std::vector<Manifest> kept;
  for (const GenerationId id : candidates) {
    if (std::ssize(kept) == keep) break;
    auto manifest = store.manifest(id);
    if (manifest && check_whole(*manifest, objects)) kept.push_back(std::move(*manifest));
  }
  return kept;
}

/// `objects` were listed before any later term began, so none of them is such a term's.
Result<> prune(Store& store, Store::Objects objects, int keep) {
  const std::vector<Manifest> kept = choose_kept(store, objects, keep);
  if (std::ssize(kept) < keep) return {};

  std::set<GenerationId> kept_ids;
  for (const Manifest& manifest : kept) {
    kept_ids.insert(GenerationId::of(manifest));
    for (const std::vector<File>& files : manifest.nodes) {
      for (const File& file : files) objects.erase(file.object);
    }
  }
  std::vector<std::string> paths;
  for (const auto& [path, record] : store.records()) {
    const bool is_kept = record.kind == Record::Kind::fence
                             ? record.id.term >= kept_ids.begin()->term
                             : kept_ids.contains(record.id);
    if (!is_kept) paths.push_back(path);
  }
  // Manifests go first, so that none is ever left without its objects.
  if (!paths.empty()) TRY(store.remote().remove(paths));
  paths.clear();
  for (const auto& [object, size] : objects) paths.push_back(object_path(object));
  return paths.empty() ? Result<>() : store.remote().remove(paths);
}

}  // namespace

Result<Answer> run(const OpenTerm& errand, Context& context) {
  Store store = TRY(Store::open(errand.store, context));
  if (store.records().empty() && !errand.fresh &&
      !is_runs_own(errand.store.location, errand.run_id)) {
    TRY(mention_foreign_files(store));
  }

  Fence fence{.run_id = errand.run_id, .at = wall_time()};
  const std::string path = TRY(claim_term(store, fence));
  Answer answer{.term = fence.term};
  if (!errand.fresh) answer.manifest = TRY(store.newest_whole());

  fence.from.emplace();
  for (const GenerationId id : store.lineage()) {
    if (answer.manifest && id <= GenerationId::of(*answer.manifest)) fence.from->push_back(id);
  }
  TRY(store.remote().write(path, encode_json(fence) + '\n'));
  return answer;
}

Result<Answer> run(const Commit& errand, Context& context) {
  const Manifest& manifest = errand.manifest;
  Store store = TRY(Store::open(errand.store, context));
  context.progress.begin(fmt::format("committing checkpoint {}", manifest.name()));
  TRY(check_not_superseded(store, manifest.term));

  const Store::Objects objects = TRY(store.objects());
  const Result<> whole =
      check_manifest(manifest).and_then([&] { return check_whole(manifest, objects); });
  if (!whole) {
    TRY(store.refresh());  // A later term may just have pruned this one's objects.
    TRY(check_not_superseded(store, manifest.term));
    return fail(fmt::format("cannot commit checkpoint {} in {}: {}", manifest.name(), store.place(),
                            whole.error().what),
                "see that nothing else removes files there");
  }
  TRY(store.remote().write(GenerationId::of(manifest).manifest_path(), manifest_text(manifest)));

  // If this is too late the manifest stays, since the later term may have gone on from it.
  TRY(store.refresh());
  TRY(check_not_superseded(store, manifest.term));
  if (const Result<> pruned = prune(store, objects, std::max(errand.keep, fewest_kept)); !pruned) {
    say("cannot remove old checkpoints: " + to_string(pruned.error()));
  }
  return Answer();
}

}  // namespace muster::storage
