#include "archive/snapshot.h"

#include <optional>

#include <fmt/core.h>

#include "archive/pack.h"
#include "base/crypto.h"

namespace muster::archive {
namespace {

/// Names an archive after what unpacking it gives, times aside. Passes all on to `next`, if any.
class Namer final : public MemberSink {
 public:
  explicit Namer(MemberSink* next) : next_(next) {}

  Result<> begin(const Member& member) override {
    if (member.path != path_) keep_member();  // Otherwise this one replaces it.
    path_ = member.path;
    member_.emplace().add(fmt::format("{1} {2:o} {3}{0}{4}{0}", '\0', static_cast<int>(member.type),
                                      member.permissions, member.path.native(), member.target));
    return next_ != nullptr ? next_->begin(member) : Result<>();
  }

  Result<> append(std::string_view content) override {
    member_->add(content);
    return next_ != nullptr ? next_->append(content) : Result<>();
  }

  std::string finish() {
    keep_member();
    return archive_.finish() + ".tar.zst";
  }

 private:
  void keep_member() {
    if (member_) archive_.add(member_->finish());
  }

  MemberSink* next_;
  fs::path path_;
  std::optional<Digest> member_;
  Digest archive_;
};

/// Reads the entries, into `sink` if there is one, and returns the name for what was read.
Result<std::string> read_and_name(Tree& tree, const std::vector<Entry>& entries, MemberSink* sink) {
  Namer namer(sink);
  for (const Entry& entry : entries) TRY(pack_path(tree, entry.path, namer));
  return namer.finish();
}

}  // namespace

Result<std::string> take_snapshot(const fs::path& folder, const std::vector<Entry>& entries,
                                  const fs::path& store) {
  Tree tree = TRY(Tree::open(entries.empty() ? "/" : folder));  // There may be no folder.
  std::string name = TRY(read_and_name(tree, entries, nullptr));
  if (touch(store / name)) return name;

  TRY(make_folder(store));
  AtomicFile file = TRY(AtomicFile::create(store));
  TRY(write_tar(file.fd(), [&](MemberSink& sink) -> Result<> {
    name = TRY(read_and_name(tree, entries, &sink));  // Files may have changed meanwhile.
    return {};
  }));
  TRY(file.commit(name));
  return name;
}

}  // namespace muster::archive
