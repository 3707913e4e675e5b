#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/home.h"
#include "store/database.h"

namespace muster::server {

/// Each may do all that the one before may.
enum class Role { viewer, member, admin };
MUSTER_VALUES(Role, viewer, member, admin)
Result<Role> parse_role(std::string_view text);

struct User {
  std::string name;
  Role role = Role::member;
  std::optional<double> monthly_budget;  ///< In US dollars.
};

struct Token {
  std::string id;
  Instant made_at;
};

struct Deed {
  std::int64_t number = 0;
  Instant at;
  std::string user;
  std::string address;
  std::string action;
  std::string subject;
  int status = 0;
};

/// A message that is owed to a webhook.
struct Letter {
  std::string hook;  ///< A digest of its URL.
  std::string key;   ///< Names the occasion. One is never posted twice for the same.
  std::string body;
  int tries = 0;
};

/// `team.db`: a server's users, audit log and outbox. Any thread or process may use it.
class Team {
 public:
  static fs::path file_in(const Home& home) { return home.state / "team.db"; }
  static Result<std::unique_ptr<Team>> open(const Home& home);
  explicit Team(store::Database database) : database_(std::move(database)) {}

  /// By name.
  Result<std::vector<User>> users();
  Result<std::optional<User>> find(const std::string& name);
  /// Adds the user, or replaces the one of that name.
  Result<> put(const User& user);
  /// With the user's tokens.
  Result<> remove(const std::string& name);

  /// "muster_ID_SECRET". Only its digest is kept.
  Result<std::string> issue_token(const std::string& user);
  Result<std::vector<Token>> tokens_of(const std::string& user);
  /// False if there is no such token.
  Result<bool> revoke(const std::string& id);
  Result<std::optional<User>> holder_of(std::string_view token);

  Result<> record(const Deed& deed);
  /// Newest first.
  Result<std::vector<Deed>> deeds(std::int64_t before, int limit);

  Result<> post(const Letter& letter);
  /// Oldest first.
  Result<std::vector<Letter>> letters_due(Instant now);
  /// Without a time, it is done with.
  Result<> put_off(const Letter& letter, std::optional<Instant> until);
  /// The revision of the runs up to which letters have been posted.
  Result<std::optional<std::int64_t>> bookmark();
  Result<> set_bookmark(std::int64_t revision);

  Result<> copy_to(const fs::path& file);

 private:
  Result<std::vector<store::Row>> query(std::string_view sql,
                                        std::initializer_list<store::Parameter> parameters = {});
  Result<> execute(std::string_view sql, std::initializer_list<store::Parameter> parameters);
  Result<std::optional<User>> user_where(std::string_view condition, std::string_view value);

  std::mutex mutex_;
  store::Database database_;
};

}  // namespace muster::server
