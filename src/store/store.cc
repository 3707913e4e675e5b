#include "store/store.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "store/migrations.h"

namespace muster::store {
namespace {

Result<std::string> load_or_make_token(const fs::path& path, std::size_t length) {
  if (!path_exists(path)) TRY(write_file_atomically(path, random_token(length)));
  return read_file(path);
}

}  // namespace

Result<Store> Store::open(const Home& home) {
  Database database = TRY(Database::open(home.database(), migrations));
  std::string key = TRY(load_or_make_token(home.secret_key(), 52));
  std::string installation = TRY(load_or_make_token(home.installation(), 12));
  const auto revision =
      parse_number<std::int64_t>(TRY(database.query("SELECT max(revision) FROM runs"))[0][0]);
  return Store(std::move(database), std::move(key), std::move(installation), revision.value_or(0));
}

std::int64_t Store::next_revision() {
  return revision_ = std::max(revision_ + 1, wall_time().time_since_epoch().count());
}

Result<> Store::copy_to(const fs::path& file) { return database_.copy_to(file); }

Result<> Store::add_run(const RunRecord& run, std::string_view secrets,
                        const std::optional<RunRecord>& predecessor) {
  const std::string sealed = seal(key_, secrets);
  return database_.transaction([&]() -> Result<> {
    TRY(
        database_.query("INSERT INTO runs (id, name, live, submission, state, user, revision) "
                        "VALUES (?, ?, 1, ?, ?, ?, ?)",
                        {run.id, run.name, run.submission, run.state, run.user, next_revision()}));
    TRY(database_.query("INSERT INTO secrets VALUES (?, ?)", {run.id, Blob{sealed}}));
    return predecessor ? mark_closed(predecessor->id, predecessor->state) : Result<>();
  });
}

Result<> Store::update_run(const std::string& id, std::string_view state) {
  TRY(database_.query("UPDATE runs SET state = ?, revision = ? WHERE id = ?",
                      {state, next_revision(), id}));
  return {};
}

Result<> Store::close_run(const std::string& id, std::string_view state) {
  return database_.transaction([&] { return mark_closed(id, state); });
}

Result<> Store::mark_closed(const std::string& id, std::string_view state) {
  TRY(database_.query("UPDATE runs SET state = ?, live = 0, revision = ? WHERE id = ?",
                      {state, next_revision(), id}));
  TRY(database_.query("DELETE FROM secrets WHERE run = ?", {id}));
  return {};
}

Result<> Store::replace_secrets(const std::string& id, std::string_view secrets) {
  const std::string sealed = seal(key_, secrets);
  TRY(database_.query("UPDATE secrets SET sealed = ? WHERE run = ?", {Blob{sealed}, id}));
  return {};
}

Result<std::string> Store::secrets_of(const std::string& id) {
  const auto rows = TRY(database_.query("SELECT sealed FROM secrets WHERE run = ?", {id}));
  if (rows.empty()) return fail(fmt::format("the secrets of run {} are gone", id));
  return unseal(key_, rows[0][0]);
}

Result<std::vector<RunRecord>> Store::live_runs() { return runs_where("live"); }

Result<std::vector<RunRecord>> Store::runs(const Selection& selection) {
  const auto& [live_only, user, search, before, changed_after, limit] = selection;
  // SQLite picks an index only for a condition that always applies.
  std::string condition = "(?4 = '' OR instr(lower(name), lower(?4)) OR instr(id, ?4) = 1)";
  if (live_only) condition += " AND live";
  if (!user.empty()) condition += " AND user = ?1";
  if (!before.empty()) condition += " AND sequence < (SELECT sequence FROM runs WHERE id = ?2)";
  if (changed_after >= 0)
    condition += " AND sequence IN (SELECT sequence FROM runs WHERE revision > ?3)";
  return runs_where(condition, {user, before, changed_after, search}, limit);
}

Result<std::vector<RunRecord>> Store::find_runs(const std::string& reference, int limit) {
  for (const char* condition : {"id = ?1", "name = ?1", "id > ?1 AND id < ?1 || '~'"}) {
    auto runs = TRY(runs_where(condition, {reference}, limit));
    if (!runs.empty()) return runs;
  }
  return {};
}

Result<std::vector<RunRecord>> Store::runs_where(std::string_view condition,
                                                 std::initializer_list<Parameter> parameters,
                                                 int limit) {
  std::vector<Row> rows =
      TRY(database_.query(fmt::format("SELECT id, name, submission, state, user FROM runs WHERE {} "
                                      "ORDER BY sequence DESC LIMIT {}",
                                      condition, limit),
                          parameters));
  std::vector<RunRecord> runs;
  runs.reserve(rows.size());
  for (Row& row : rows) {
    runs.push_back({std::move(row[0]), std::move(row[1]), std::move(row[2]), std::move(row[3]),
                    std::move(row[4])});
  }
  return runs;
}

}  // namespace muster::store
