#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/home.h"
#include "store/database.h"

namespace muster::store {

struct RunRecord {
  std::string id;
  std::string name;
  std::string submission;  ///< JSON that never changes.
  std::string state;       ///< JSON.
  std::string user;        ///< Of a team's server; else empty.
};

/// Each field that is set narrows a listing.
struct Selection {
  bool live_only = false;
  std::string user;
  std::string search;               ///< A part of the name, in any case, or the start of the id.
  std::string before;               ///< Only runs that are older than the one with this id.
  std::int64_t changed_after = -1;  ///< A revision.
  int limit = -1;
};

/// Every run of one installation. Each call is one transaction.
class Store {
 public:
  static Result<Store> open(const Home& home);

  /// `secrets` are stored encrypted, under a key that is not in the database.
  /// `predecessor` is a run whose machines it takes over, and which is closed with that state.
  Result<> add_run(const RunRecord& run, std::string_view secrets,
                   const std::optional<RunRecord>& predecessor = {});
  Result<> update_run(const std::string& id, std::string_view state);
  /// Stores the final state, and erases the run's secrets.
  Result<> close_run(const std::string& id, std::string_view state);

  /// Tells this installation's resources from those of others on the same account or hosts.
  const std::string& installation() const { return installation_; }

  Result<std::string> secrets_of(const std::string& id);
  /// Does nothing to a run that is closed.
  Result<> replace_secrets(const std::string& id, std::string_view secrets);

  /// These give the newest first.
  Result<std::vector<RunRecord>> live_runs();
  Result<std::vector<RunRecord>> runs(const Selection& selection = {});
  /// The run whose id is `reference`; else those with that name; else those whose id starts so.
  Result<std::vector<RunRecord>> find_runs(const std::string& reference, int limit = -1);

  /// Of the last change to any run: its time in milliseconds, or more if need be, so that it grows.
  std::int64_t revision() const { return revision_; }
  /// Writes a database that has all of this one.
  Result<> copy_to(const fs::path& file);

 private:
  Store(Database database, std::string key, std::string installation, std::int64_t revision)
      : database_(std::move(database)),
        key_(std::move(key)),
        installation_(std::move(installation)),
        revision_(revision) {}

  std::int64_t next_revision();
  Result<> mark_closed(const std::string& id, std::string_view state);
  Result<std::vector<RunRecord>> runs_where(std::string_view condition,
                                            std::initializer_list<Parameter> parameters = {},
                                            int limit = -1);

  Database database_;
  std::string key_;
  std::string installation_;
  std::int64_t revision_;
};

}  // namespace muster::store
