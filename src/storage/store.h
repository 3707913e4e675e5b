#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/format.h"
#include "storage/remote.h"

namespace muster::storage {

/// A store's generations and fences, as they stood at the last `refresh`.
class Store {
 public:
  static Result<Store> open(const Access& access, Context& context);

  Remote& remote() { return *remote_; }
  const std::string& place() const { return place_; }

  /// Lists the records again and reads the new ones. Refuses a store in a newer format.
  Result<> refresh();
  const std::map<std::string, Record>& records() const { return records_; }
  /// Writes a record, which `refresh` then need not read back.
  Result<> write(const std::string& path, std::string text);
  /// The highest term that has been claimed or has committed.
  int last_term() const;

  /// The generations that count, newest first: those of the last term that was opened, and then
  /// those that it went on from.
  std::vector<GenerationId> lineage() const;
  /// An error says what is wrong with the generation, and not with reaching the store.
  Result<Manifest> manifest(GenerationId id) const;

  /// The sizes of the objects, by name.
  using Objects = std::map<std::string, std::int64_t>;
  Result<Objects> objects();

  /// The newest of the lineage that is whole; says what is wrong with any newer one. Empty if the
  /// lineage is, and an error if all are damaged.
  Result<std::optional<Manifest>> newest_whole();

 private:
  Store(std::unique_ptr<Remote> remote, std::string place)
      : remote_(std::move(remote)), place_(std::move(place)) {}
  std::optional<Fence> finished_fence(const std::string& path) const;

  std::unique_ptr<Remote> remote_;
  std::string place_;
  std::map<std::string, Record> records_;
  std::map<std::string, std::string> texts_;
};

/// Refuses a manifest that names an object which is missing, or has another size.
Result<> check_whole(const Manifest& manifest, const Store::Objects& objects);

}  // namespace muster::storage
