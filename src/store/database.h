#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/files.h"

struct sqlite3;

namespace muster::store {

struct Blob {
  std::string_view bytes;
};
using Parameter = std::variant<std::int64_t, std::string_view, Blob>;
using Row = std::vector<std::string>;

/// An SQLite database. A statement that returns is on the disk.
class Database {
 public:
  enum class Use { alone, shared };

  /// Brings the file up to date: `migrations[n]` takes it from version n to n + 1, in one
  /// transaction. A file of a later version is refused and left alone.
  static Result<Database> open(const fs::path& path, std::span<const std::string_view> migrations,
                               Use use = Use::alone);

  /// Runs one statement. Columns come back as text, NULL as the empty string.
  Result<std::vector<Row>> query(std::string_view sql,
                                 std::initializer_list<Parameter> parameters = {});

  /// Writes a consistent copy to a new file.
  Result<> copy_to(const fs::path& file);

  /// Keeps all that `body` does or, if it fails, nothing.
  Result<> transaction(const std::function<Result<>()>& body);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  Database(sqlite3* connection, std::string name)
      : connection_(connection), name_(std::move(name)) {}

  Result<> execute(const std::string& script);
  Result<> migrate(std::span<const std::string_view> migrations);
  Unexpected last_error() const;

  std::unique_ptr<sqlite3, Close> connection_;
  std::string name_;
};

}  // namespace muster::store
