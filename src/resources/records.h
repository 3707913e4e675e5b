#pragma once

#include <map>

#include "base/fd.h"
#include "base/files.h"
#include "base/home.h"
#include "base/time.h"
#include "resources/resource.h"

namespace muster::resources {

/// Says that a resource may exist. It is written before the resource is asked for, and erased once
/// that is gone. What the resource is like is always asked of its provider.
struct Record {
  int format = 1;
  Resource resource;
  std::string file;      ///< The one that declared it last. Empty if it was found by its tags.
  bool is_made = false;  ///< False from the start of its making or removal until the end.
  Price price;
  Instant since;
  std::optional<int> machines;  ///< That a pool has now, where that is known. It is not stored.
};
MUSTER_FIELDS(Record, format, resource, file, is_made, price, since)

/// By key.
using RecordMap = std::map<std::string, Record>;

/// One installation's, each in a file of its own. Any thread may write, but only under the lock.
class Records {
 public:
  explicit Records(const Home& home) : folder_(home.state / "resources") {}

  /// Lasts until the descriptor closes. `before_waiting` is called if another process has it.
  Result<Fd> lock(void (*before_waiting)()) const;

  Result<RecordMap> all() const;
  bool has(const Resource& resource) const { return path_exists(file_of(resource)); }
  Result<> write(const Record& record) const;
  Result<> erase(const Resource& resource) const;

  /// The installations whose resources the user has taken over, the latest last.
  Result<std::vector<std::string>> adopted() const;
  Result<> adopt(const std::string& installation) const;

 private:
  fs::path file_of(const Resource& resource) const;

  fs::path folder_;
};

}  // namespace muster::resources
