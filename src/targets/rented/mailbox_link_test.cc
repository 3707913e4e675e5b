#include "targets/rented/mailbox_link.h"

#include <map>

#include <gmock/gmock.h>

#include "base/loop_testing.h"
#include "protocol/mailbox.h"

namespace muster::targets::rented {
namespace {

using protocol::piece_file;

/// It must not change while a link looks at it.
class FilledMailbox final : public Mailbox {
 public:
  Result<std::vector<std::string>> list(const std::string& /*folder*/,
                                        const std::string& after) const override {
    std::vector<std::string> paths;
    for (auto file = files.upper_bound(after); file != files.end(); ++file) {
      paths.push_back(file->first);
    }
    return paths;
  }
  Result<std::string> read(const std::string& path) const override { return files.at(path); }
  Result<> write(const std::string& /*path*/, std::string /*bytes*/) const override { return {}; }
  Result<std::optional<Error>> ending() const override { return why_ended; }
  std::string waiting_for() const override { return ""; }
  Result<> cancel(bool /*at_once*/) const override { return {}; }

  std::map<std::string, std::string> files;
  std::optional<Error> why_ended = Error{.what = "it has ended"};
};

class MailboxLinkTest : public testing::Test {
 protected:
  /// The records, and then why the link closed.
  std::string read_from(std::uint64_t offset) {
    std::string heard;
    bool is_closed = false;
    const auto link =
        link_through(loop, mailbox, 0, {.offset = offset},
                     {.on_message = [](const protocol::FromAgent&) { return Result<>(); },
                      .on_records =
                          [&](std::string_view records) {
                            heard += records;
                            return Result<>();
                          },
                      .on_closed =
                          [&](const Error& why) {
                            heard += ": " + why.what;
                            is_closed = true;
                          },
                      .on_waiting = [](const std::string& /*why*/) {}});
    run_until(loop, [&] { return is_closed; });
    return heard;
  }

  EventLoop loop;
  std::shared_ptr<FilledMailbox> mailbox = std::make_shared<FilledMailbox>();
};

TEST_F(MailboxLinkTest, GoesOnFromWithinAPieceAndClosesOnlyWhenAllIsRead) {
  mailbox->files = {{piece_file(0, 0), "abc"}, {piece_file(0, 3), "def"}, {piece_file(0, 6), "g"}};
  EXPECT_EQ(read_from(4), "efg: it has ended");
  EXPECT_EQ(read_from(7), ": it has ended");
}

TEST_F(MailboxLinkTest, ALongJournalComesWhole) {
  for (int offset = 0; offset < 350; ++offset) mailbox->files[piece_file(0, offset)] = "x";
  EXPECT_EQ(read_from(0), std::string(350, 'x') + ": it has ended");
}

TEST_F(MailboxLinkTest, ADismissalWaitsForTheDeputysLastWord) {
  mailbox->why_ended.reset();
  mailbox->files = {{piece_file(0, 0), "ended;"}};
  std::string heard;
  std::unique_ptr<AgentLink> link;
  const auto on_message = [&](const protocol::FromAgent& message) {
    if (std::holds_alternative<protocol::Dismissed>(message)) heard += "dismissed";
    return Result<>();
  };
  const auto on_records = [&](std::string_view records) {
    heard += records;
    link->send(protocol::Dismiss{});
    mailbox->files.insert({{piece_file(0, 6), "more;"}, {protocol::end_file(0), ""}});
    return Result<>();
  };
  link = link_through(loop, mailbox, 0, {},
                      {.on_message = on_message,
                       .on_records = on_records,
                       .on_waiting = [](const std::string& /*why*/) {}});
  run_until(loop, [&] { return heard.ends_with("dismissed"); });
  EXPECT_EQ(heard, "ended;more;dismissed");
}

TEST_F(MailboxLinkTest, AGapIsNeverPassedOver) {
  mailbox->files = {{piece_file(0, 5), "late"}};
  EXPECT_THAT(read_from(0), testing::StartsWith(": a piece of its journal is missing"));
}

}  // namespace
}  // namespace muster::targets::rented
