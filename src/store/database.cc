#include "store/database.h"

#include <fcntl.h>

#include <fmt/core.h>
#include <sqlite3.h>

#include "base/text.h"

namespace muster::store {
namespace {

int bind(sqlite3_stmt* statement, int index, const Parameter& parameter) {
  // SQLite takes a null pointer for NULL, and an empty view may have one.
  const auto start = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  return std::visit(
      Overloaded{
          [&](std::int64_t number) { return sqlite3_bind_int64(statement, index, number); },
          [&](std::string_view text) {
            return sqlite3_bind_text64(statement, index, start(text), text.size(), SQLITE_STATIC,
                                       SQLITE_UTF8);
          },
          [&](Blob blob) {
            return sqlite3_bind_blob64(statement, index, start(blob.bytes), blob.bytes.size(),
                                       SQLITE_STATIC);
          },
      },
      parameter);
}

Row current_row(sqlite3_stmt* statement) {
  Row row(sqlite3_column_count(statement));
  for (int column = 0; column < std::ssize(row); ++column) {
    if (const void* bytes = sqlite3_column_blob(statement, column)) {
      row[column].assign(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, column));
    }
  }
  return row;
}

}  // namespace

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }

Result<Database> Database::open(const fs::path& path, std::span<const std::string_view> migrations,
                                Use use) {
  TRY(open_file(path, O_RDWR | O_CREAT));  // So that it is private.
  sqlite3* connection = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  Database database(connection, path);
  if (opened != SQLITE_OK) return database.last_error();
  sqlite3_busy_timeout(connection, 5000);

  // With exclusive locking the write-ahead log needs no shared-memory file. So the database works
  // in a network home folder, and can still be read when the disk is full.
  if (use == Use::alone) TRY(database.execute("PRAGMA locking_mode = EXCLUSIVE"));
  TRY(database.migrate(migrations));
  return database;
}

Result<> Database::migrate(std::span<const std::string_view> migrations) {
  const std::size_t found =
      parse_number<std::size_t>(TRY(query("PRAGMA user_version"))[0][0]).value_or(0);
  if (found > migrations.size()) {
    return fail(
        fmt::format("{} is from a newer Muster: it has format {}, and this one reads up to {}",
                    name_, found, migrations.size()),
        "use the newer Muster");
  }
  TRY(execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"));
  for (std::size_t version = found; version < migrations.size(); ++version) {
    TRY(transaction([&] {
      return execute(fmt::format("{}; PRAGMA user_version = {}", migrations[version], version + 1));
    }));
  }
  return {};
}

Result<> Database::copy_to(const fs::path& file) {
  TRY(open_file(file, O_WRONLY | O_CREAT | O_EXCL));  // So that it is private.
  TRY(query("VACUUM INTO ?", {file.native()}));
  return sync_file(file);
}

Result<> Database::transaction(const std::function<Result<>()>& body) {
  TRY(execute("BEGIN"));
  auto result = body().and_then([this] { return execute("COMMIT"); });
  if (!result) std::ignore = execute("ROLLBACK");  // After some errors SQLite has done so itself.
  return result;
}

Result<> Database::execute(const std::string& script) {
  if (sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    return last_error();
  }
  return {};
}

Result<std::vector<Row>> Database::query(std::string_view sql,
                                         std::initializer_list<Parameter> parameters) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement,
                         nullptr) != SQLITE_OK) {
    return last_error();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  for (int index = 0; const Parameter& parameter : parameters) {
    if (bind(statement, ++index, parameter) != SQLITE_OK) return last_error();
  }
  std::vector<Row> rows;
  int step = 0;
  while ((step = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(current_row(statement));
  if (step != SQLITE_DONE) return last_error();
  return rows;
}

Unexpected Database::last_error() const {
  const int cause = sqlite3_system_errno(connection_.get());
  const int code = sqlite3_errcode(connection_.get());
  if (code == SQLITE_FULL || (code == SQLITE_IOERR && (cause == ENOSPC || cause == EDQUOT))) {
    errno = ENOSPC;
    return fail_errno("write", name_);
  }
  return fail(fmt::format("cannot use {}: {}", name_, sqlite3_errmsg(connection_.get())));
}

}  // namespace muster::store
