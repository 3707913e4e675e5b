#include "store/store.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "store/migrations.h"

namespace muster::store {
namespace {

using testing::HasSubstr;

class DatabaseTest : public testing::Test {
 protected:
  Result<Database> open(const std::vector<std::string_view>& migrations) const {
    return Database::open(folder / "db", migrations);
  }
  static std::string steps_in(Database& database) {
    std::string steps;
    for (const Row& row : must(database.query("SELECT step FROM log"))) steps += row[0];
    return steps;
  }

  static constexpr std::string_view create = "CREATE TABLE log (step TEXT)";
  static constexpr std::string_view add_a = "INSERT INTO log VALUES ('a')";
  static constexpr std::string_view add_b = "INSERT INTO log VALUES ('b')";
  ScratchFolder folder;
};

TEST_F(DatabaseTest, RunsEachMigrationOnceAndInOrder) {
  must(open({create, add_a}));
  must(open({create, add_a}));
  Database database = must(open({create, add_a, add_b, add_a}));
  EXPECT_EQ(steps_in(database), "aba");
}

TEST_F(DatabaseTest, AFailedMigrationLeavesNoTraceAndKeepsTheEarlierOnes) {
  EXPECT_THAT(error_of(open({create, add_a, "INSERT INTO log VALUES ('x'); DROP TABLE absent"})),
              HasSubstr("no such table"));
  Database database = must(open({create, add_a, add_b}));
  EXPECT_EQ(steps_in(database), "ab");
}

TEST_F(DatabaseTest, RefusesANewerFileAndLeavesItUntouched) {
  must(open({create, add_a}));
  const std::string before = must(read_file(folder / "db"));
  EXPECT_THAT(error_of(open({create})), HasSubstr("is from a newer Muster"));
  EXPECT_TRUE(must(read_file(folder / "db")) == before);
}

TEST_F(DatabaseTest, RefusesAFileThatIsNoDatabaseAndLeavesItUntouched) {
  const std::string text(2000, 'x');
  folder.write("db", text);
  EXPECT_THAT(error_of(open({create})), HasSubstr("not a database"));
  EXPECT_TRUE(must(read_file(folder / "db")) == text);
}

TEST_F(DatabaseTest, ATransactionThatFailsKeepsNothing) {
  Database database = must(open({create}));
  const auto result = database.transaction([&]() -> Result<> {
    TRY(database.query(add_a));
    return fail("changed my mind");
  });
  EXPECT_EQ(error_of(result), "changed my mind");
  must(database.query(add_b));
  EXPECT_EQ(steps_in(database), "b");
}

TEST_F(DatabaseTest, AFullDiskIsNamedAndSpoilsNothing) {
  Database database = must(open({create, add_a}));
  must(database.query("PRAGMA max_page_count = 4"));
  EXPECT_THAT(error_of(database.query("INSERT INTO log VALUES (zeroblob(100000))")),
              HasSubstr("No space left"));
  EXPECT_EQ(steps_in(database), "a");
}

TEST_F(DatabaseTest, ParametersComeBackAsTheyWent) {
  const std::string bytes("a\0'\377", 4);
  const auto rows = must(must(open({})).query("SELECT ?, ?, ? IS NULL",
                                              {std::int64_t{-7}, Blob{bytes}, std::string_view()}));
  EXPECT_EQ(rows.at(0), (Row{"-7", bytes, "0"}));
}

class StoreTest : public testing::Test {
 protected:
  void add(const std::string& id, const std::string& name, std::string_view secrets = "") {
    must(store->add_run({.id = id, .name = name, .submission = "job", .state = "new"}, secrets));
  }
  void reopen() {
    store.reset();
    store = must(Store::open(home));
  }
  static std::string ids(Result<std::vector<RunRecord>> runs) {
    std::string text;
    for (const RunRecord& run : must(std::move(runs))) text += (text.empty() ? "" : " ") + run.id;
    return text;
  }

  ScratchFolder folder;
  Home home{.state = folder.path()};
  std::optional<Store> store = must(Store::open(home));
};

TEST_F(StoreTest, OneOfVersion1OpensWhole) {
  const ScratchFolder old;
  must(must(Database::open(old / "muster.db", std::span(migrations).first(1)))
           .query("INSERT INTO runs VALUES (1, 'r1', 'train', 1, 'job', 'working')"));
  store = must(Store::open({.state = old.path()}));
  const RunRecord run = must(store->runs({.live_only = true, .changed_after = 0})).at(0);
  EXPECT_EQ((Row{run.id, run.name, run.submission, run.state, run.user}),
            (Row{"r1", "train", "job", "working", ""}));
}

TEST_F(StoreTest, NoChangeIsMissedSinceARevision) {
  for (const char* id : {"r1", "r2", "r3"}) add(id, "train");
  const std::int64_t seen = store->revision();
  reopen();
  must(store->close_run("r1", "done"));
  must(store->update_run("r3", "working"));
  EXPECT_EQ(ids(store->runs({.changed_after = seen})), "r3 r1");
  EXPECT_EQ(ids(store->runs({.changed_after = store->revision()})), "");
}

TEST_F(StoreTest, TheNextProcessFindsARunAsItWasLastUpdated) {
  add("r1", "train", "token");
  must(store->update_run("r1", "working"));
  reopen();
  const RunRecord run = must(store->live_runs()).at(0);
  EXPECT_EQ((Row{run.id, run.name, run.submission, run.state}),
            (Row{"r1", "train", "job", "working"}));
  EXPECT_EQ(must(store->secrets_of("r1")), "token");
}

TEST_F(StoreTest, ListsTheNewestFirstAndAClosedRunIsNotLive) {
  for (const char* id : {"b", "c", "a"}) add(id, "train");
  must(store->close_run("c", "done"));
  EXPECT_EQ(ids(store->runs()), "a c b");
  EXPECT_EQ(ids(store->live_runs()), "a b");
  EXPECT_EQ(must(store->find_runs("c")).at(0).state, "done");
}

TEST_F(StoreTest, RefusesASecondRunWithTheSameId) {
  add("r1", "train", "first");
  EXPECT_FALSE(store->add_run({.id = "r1", .name = "other"}, "second"));
  EXPECT_EQ(ids(store->runs()), "r1");
  EXPECT_EQ(must(store->secrets_of("r1")), "first");
}

TEST_F(StoreTest, FindsByIdThenByNameThenByTheStartOfAnId) {
  add("abc1", "train");
  add("abd2", "train");
  add("xyz3", "abc1");
  add("xyz4", "abd");
  EXPECT_EQ(ids(store->find_runs("abc1")), "abc1");
  EXPECT_EQ(ids(store->find_runs("train")), "abd2 abc1");
  EXPECT_EQ(ids(store->find_runs("abd")), "xyz4");
  EXPECT_EQ(ids(store->find_runs("abc")), "abc1");
  EXPECT_EQ(ids(store->find_runs("ab")), "abd2 abc1");
  for (const char* other : {"tra", "bc1", "%", "a_c1", "a*"}) {
    EXPECT_EQ(ids(store->find_runs(other)), "") << other;
  }
}

TEST_F(StoreTest, NoFileHoldsASecretInPlainOrIsOpenToOthers) {
  add("r1", "train", "hf_very_secret");
  for (const auto& file : fs::directory_iterator(folder.path())) {
    EXPECT_EQ(must(read_file(file)).find("hf_very_secret"), std::string::npos) << file;
    EXPECT_EQ(file.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << file;
  }
}

TEST_F(StoreTest, TheDatabaseAloneDoesNotYieldSecrets) {
  add("r1", "train", "token");
  fs::remove(home.secret_key());
  reopen();
  EXPECT_FALSE(store->secrets_of("r1"));
}

TEST_F(StoreTest, ClosingARunErasesItsSecrets) {
  add("r1", "train", "token");
  must(store->close_run("r1", "done"));
  EXPECT_THAT(error_of(store->secrets_of("r1")), HasSubstr("are gone"));
}

}  // namespace
}  // namespace muster::store
