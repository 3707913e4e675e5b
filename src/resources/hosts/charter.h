#pragma once

#include "resources/services/platform.h"
#include "spec/job.h"

/// A service on the user's own hosts. Each replica is a run. One process on this machine, its
/// steward, starts and ends those and is their gateway. Commands write its charter, and read its
/// report. The fields that are listed are a stored format.
namespace muster::resources::hosts {

inline constexpr const char* service_label = "muster-service";
inline constexpr const char* version_label = "muster-version";
inline constexpr std::string_view this_machine = "local";
inline constexpr const char* port_advice = "give a `run` that listens on $PORT, and no `port`";

struct Edition {
  std::string version;
  spec::Job job;
  std::string snapshot;
  int port = 0;  ///< 0 if the server takes it from $PORT.
  std::string health;
  std::string predict;
  int concurrency = 1;
  Millis startup{};
  int least = 1;
  int most = 1;
  int load = 0;
  int share = 0;
};
MUSTER_FIELDS(Edition, version, job, snapshot, port, health, predict, concurrency, startup, least,
              most, load, share)

struct Charter {
  int format = 1;
  int revision = 0;
  std::string owner;
  std::string where;
  std::string host;
  int port = 0;  ///< 0 until the steward has found a free one.
  bool needs_token = true;
  Millis timeout{};
  std::vector<Edition> editions;
  bool is_closing = false;
};
MUSTER_FIELDS(Charter, format, revision, owner, where, host, port, needs_token, timeout, editions,
              is_closing)

struct Tally {
  int runs = 0;
  int healthy = 0;
  std::string waiting_for;
  std::string
      trouble;  ///< Why a replica ended before it was ever healthy, since the last revision.
};
MUSTER_FIELDS(Tally, runs, healthy, waiting_for, trouble)

struct Report {
  int revision = -1;  ///< Of the charter that it follows.
  int port = 0;
  std::map<std::string, Tally> versions;
};
MUSTER_FIELDS(Report, revision, port, versions)

/// One service's files.
struct Papers {
  fs::path folder;

  fs::path token() const { return folder / "token"; }
  fs::path socket() const { return folder / "steward.sock"; }
  fs::path lock() const { return folder / "steward.lock"; }
  fs::path log() const { return folder / "steward.log"; }

  Result<std::optional<Charter>> charter() const;
  Result<> write(const Charter& charter) const;
  /// An empty one if there is none.
  Report report() const;
  Result<> write(const Report& report) const;
  void erase() const;
};

}  // namespace muster::resources::hosts
