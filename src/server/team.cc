#include "server/team.h"

#include <array>

#include <boost/describe/enum_from_string.hpp>
#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "spec/characters.h"

namespace muster::server {
namespace {

using store::Row;

/// As with `store::migrations`, a released entry never changes.
constexpr auto migrations = std::to_array<std::string_view>({
    R"(CREATE TABLE users (name TEXT PRIMARY KEY, role TEXT NOT NULL, monthly_budget TEXT NOT NULL);
       CREATE TABLE tokens (
         id      TEXT PRIMARY KEY,
         user    TEXT NOT NULL,
         digest  TEXT NOT NULL UNIQUE,
         made_at INTEGER NOT NULL
       );
       CREATE TRIGGER removal AFTER DELETE ON users
         BEGIN DELETE FROM tokens WHERE user = old.name; END;
       CREATE TABLE deeds (
         number INTEGER PRIMARY KEY, at INTEGER, user TEXT, address TEXT, action TEXT, subject TEXT,
         status INTEGER
       );
       CREATE TABLE letters (
         hook TEXT, key TEXT, body TEXT, tries INTEGER, due_at INTEGER, UNIQUE (hook, key)
       );
       CREATE INDEX letters_owed ON letters (due_at) WHERE due_at IS NOT NULL;
       CREATE TABLE bookmark (one INTEGER PRIMARY KEY, revision INTEGER))",
});

constexpr std::size_t longest_name = 64;

std::int64_t number_in(const std::string& cell) {
  return parse_number<std::int64_t>(cell).value_or(0);
}
Instant instant_in(const std::string& cell) { return Instant(Millis(number_in(cell))); }
std::int64_t cell_of(Instant instant) { return instant.time_since_epoch().count(); }

User user_in(const Row& row) {
  return {row[0], parse_role(row[1]).value_or(Role::viewer), parse_number<double>(row[2])};
}

}  // namespace

Result<Role> parse_role(std::string_view text) {
  Role role{};
  if (boost::describe::enum_from_string(to_lower(trim(text)).c_str(), role)) return role;
  return bad_input(fmt::format("`{}` is not a role", printable(text)),
                   "choose from: viewer, member, admin");
}

Result<std::unique_ptr<Team>> Team::open(const Home& home) {
  TRY(make_private_folder(home.state));
  return std::make_unique<Team>(
      TRY(store::Database::open(file_in(home), migrations, store::Database::Use::shared)));
}

Result<std::vector<Row>> Team::query(std::string_view sql,
                                     std::initializer_list<store::Parameter> parameters) {
  const std::scoped_lock lock(mutex_);
  return database_.query(sql, parameters);
}

Result<> Team::execute(std::string_view sql, std::initializer_list<store::Parameter> parameters) {
  TRY(query(sql, parameters));
  return {};
}

Result<std::vector<User>> Team::users() {
  std::vector<User> users;
  for (const Row& row : TRY(query("SELECT * FROM users ORDER BY name")))
    users.push_back(user_in(row));
  return users;
}

Result<std::optional<User>> Team::user_where(std::string_view condition, std::string_view value) {
  const auto rows = TRY(query(fmt::format("SELECT * FROM users WHERE {}", condition), {value}));
  return rows.empty() ? std::nullopt : std::optional(user_in(rows.front()));
}

Result<std::optional<User>> Team::find(const std::string& name) {
  return user_where("name = ?", name);
}

Result<> Team::put(const User& user) {
  if (!spec::is_word(user.name, "._-@") || !spec::is_alphanumeric(user.name.front()) ||
      user.name.size() > longest_name) {
    return bad_input(
        fmt::format("`{}` is not a valid name", printable(user.name)),
        "use at most 64 letters, digits and `._-@`, starting with a letter or a digit");
  }
  const std::string budget = user.monthly_budget ? fmt::format("{}", *user.monthly_budget) : "";
  return execute(
      "INSERT INTO users VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET role = ?2, monthly_budget = "
      "?3",
      {user.name, name_of(user.role), budget});
}

Result<> Team::remove(const std::string& name) {
  return execute("DELETE FROM users WHERE name = ?", {name});
}

/// The secret has 200 random bits, so a fast digest is as safe as a slow one.
Result<std::string> Team::issue_token(const std::string& user) {
  const std::string id = random_token(8);
  std::string token = fmt::format("muster_{}_{}", id, random_token(40));
  TRY(execute("INSERT INTO tokens VALUES (?, ?, ?, ?)",
              {id, user, digest_of(token), cell_of(wall_time())}));
  return token;
}

Result<std::vector<Token>> Team::tokens_of(const std::string& user) {
  std::vector<Token> tokens;
  for (const Row& row :
       TRY(query("SELECT id, made_at FROM tokens WHERE user = ? ORDER BY made_at", {user}))) {
    tokens.push_back({row[0], instant_in(row[1])});
  }
  return tokens;
}

Result<bool> Team::revoke(const std::string& id) {
  return !TRY(query("DELETE FROM tokens WHERE id = ? RETURNING id", {id})).empty();
}

Result<std::optional<User>> Team::holder_of(std::string_view token) {
  return user_where("name = (SELECT user FROM tokens WHERE digest = ?)", digest_of(token));
}

Result<> Team::record(const Deed& deed) {
  return execute("INSERT INTO deeds VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                 {cell_of(deed.at), deed.user, deed.address, deed.action, deed.subject,
                  std::int64_t{deed.status}});
}

Result<std::vector<Deed>> Team::deeds(std::int64_t before, int limit) {
  std::vector<Deed> deeds;
  for (const Row& row :
       TRY(query("SELECT * FROM deeds WHERE number < ? ORDER BY number DESC LIMIT ?",
                 {before, std::int64_t{limit}}))) {
    deeds.push_back({number_in(row[0]), instant_in(row[1]), row[2], row[3], row[4], row[5],
                     static_cast<int>(number_in(row[6]))});
  }
  return deeds;
}

Result<> Team::post(const Letter& letter) {
  return execute("INSERT OR IGNORE INTO letters VALUES (?, ?, ?, 0, 0)",
                 {letter.hook, letter.key, letter.body});
}

Result<std::vector<Letter>> Team::letters_due(Instant now) {
  std::vector<Letter> letters;
  for (const Row& row : TRY(query("SELECT * FROM letters INDEXED BY letters_owed "
                                  "WHERE due_at <= ? ORDER BY rowid LIMIT 1000",
                                  {cell_of(now)}))) {
    letters.push_back({row[0], row[1], row[2], static_cast<int>(number_in(row[3]))});
  }
  return letters;
}

Result<> Team::put_off(const Letter& letter, std::optional<Instant> until) {
  if (!until) {
    return execute("UPDATE letters SET body = '', due_at = NULL WHERE hook = ? AND key = ?",
                   {letter.hook, letter.key});
  }
  return execute("UPDATE letters SET tries = tries + 1, due_at = ? WHERE hook = ? AND key = ?",
                 {cell_of(*until), letter.hook, letter.key});
}

Result<std::optional<std::int64_t>> Team::bookmark() {
  const auto rows = TRY(query("SELECT revision FROM bookmark"));
  return rows.empty() ? std::nullopt : std::optional(number_in(rows[0][0]));
}

Result<> Team::set_bookmark(std::int64_t revision) {
  return execute("REPLACE INTO bookmark VALUES (1, ?)", {revision});
}

Result<> Team::copy_to(const fs::path& file) {
  const std::scoped_lock lock(mutex_);
  return database_.copy_to(file);
}

}  // namespace muster::server
