#pragma once

#include <array>
#include <string_view>

namespace muster::store {

/// Entry n takes the database from version n to n + 1. A released entry never changes: add one. A
/// change to the stored JSON or to the journals that an older Muster would misread needs one too,
/// even if it is empty, because the version is what makes that Muster refuse the store.
inline constexpr auto migrations = std::to_array<std::string_view>({
    R"(CREATE TABLE runs (
         sequence   INTEGER PRIMARY KEY,
         id         TEXT NOT NULL UNIQUE,
         name       TEXT NOT NULL,
         live       INTEGER NOT NULL,
         submission TEXT NOT NULL,
         state      TEXT NOT NULL
       );
       CREATE INDEX runs_by_name ON runs (name);
       CREATE INDEX live_runs ON runs (sequence) WHERE live;
       CREATE TABLE secrets (
         run    TEXT PRIMARY KEY REFERENCES runs (id),
         sealed BLOB NOT NULL
       ))",
    // With it come samples in journals, and the reason `idle_limit`.
    R"(ALTER TABLE runs ADD COLUMN user TEXT NOT NULL DEFAULT '';
       ALTER TABLE runs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
       UPDATE runs SET revision = strftime('%s') * 1000;
       CREATE INDEX runs_by_user ON runs (user);
       CREATE INDEX runs_by_revision ON runs (revision))",
});

}  // namespace muster::store
