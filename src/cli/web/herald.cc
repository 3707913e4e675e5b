#include "cli/web/herald.h"

#include <set>
#include <thread>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/utc.h"
#include "cli/json_values.h"
#include "cli/terminal.h"
#include "cli/text/quantities.h"
#include "cli/text/run_text.h"
#include "cli/web/budget.h"

namespace muster::cli::web {
namespace {

using namespace std::chrono_literals;

/// With pauses that double up to an hour, that is about a day.
constexpr int most_tries = 36;

struct News {
  std::string event;
  std::string occasion;
  std::string text;
  Json details = Json::object();
};

std::vector<News> news_of(const api::Run& run) {
  std::vector<News> all;
  const auto add = [&](std::string event, int number, const std::string& text) {
    all.push_back(
        {std::move(event),
         fmt::format("{}/{}", run.id, number),
         fmt::format("Run {}{} {}", title_of(run), run.user.empty() ? "" : " of " + run.user, text),
         {{"run", of_run(run)}}});
  };
  const int restarts = run.attempts - (run.state == api::State::recovering ? 0 : 1);
  if (restarts > 0) {
    const auto cause = std::ranges::find_if(
        run.timeline.rbegin(), run.timeline.rend(),
        [](const api::Moment& moment) { return !moment.text.starts_with("attempt "); });
    add("recovery", restarts,
        fmt::format("restarts, as attempt {}{}", restarts,
                    cause == run.timeline.rend() ? "" : ": " + cause->text));
  }
  if (!run.outcome) return all;
  if (run.outcome->reason == protocol::Reason::budget_limit)
    add("budget", 0, "has spent its budget");
  add("end", 0,
      fmt::format("{}{}{}",
                  run.state == api::State::cancelled ? "was cancelled" : name_of(run.state),
                  run.usd > 0 ? ", at a cost of " + format_usd(*run.usd) : "",
                  run.state == api::State::failed ? ": " + run.outcome->what : ""));
  return all;
}

/// Slack takes these three for markup, and with them `<!channel>`.
std::string for_slack(std::string_view text) {
  std::string escaped;
  for (const char c : text)
    escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  return escaped;
}

class Herald {
 public:
  explicit Herald(Site& site)
      : team_(*site.team), hooks_(site.settings.webhooks), client_(site.home) {}

  Result<> look() {
    const std::optional<std::int64_t> bookmark = TRY(team_.bookmark());
    // Any request starts a controller again, and the open connection keeps it on.
    const std::int64_t revision = TRY(client_.call(api::List{.limit = 0})).revision;
    if (hooks_.empty())
      return std::exchange(is_first_, false) ? team_.set_bookmark(never) : Result<>();
    if (!bookmark || *bookmark == never) return team_.set_bookmark(revision);
    if (revision != *bookmark) {
      const api::Runs changed = TRY(list_all(client_, {.changed_after = *bookmark}));
      for (const api::Run& run : changed.runs) {
        for (const News& news : news_of(run)) TRY(post(news));
        if (run.outcome && run.usd > 0)
          budgets_due_at_ = std::min(budgets_due_at_, budgets_seen_at_ + 2s);
      }
      TRY(team_.set_bookmark(changed.revision));
    }
    if (uptime() >= budgets_due_at_) TRY(look_at_budgets());
    return deliver();
  }

 private:
  /// A bookmark for while there are no webhooks, so that a new one hears no old news.
  static constexpr std::int64_t never = -1;

  Result<> look_at_budgets() {
    budgets_seen_at_ = uptime();
    budgets_due_at_ = budgets_seen_at_ + 1min;
    for (const server::User& user : TRY(team_.users())) {
      if (!(user.monthly_budget > 0)) continue;
      const double budget = *user.monthly_budget;
      const double spent = TRY(Account::of(client_, user)).spent_usd;
      // Runs stop a little short of their budgets.
      const int percent = spent >= 0.95 * budget ? 95 : spent >= 0.8 * budget ? 80 : 0;
      if (percent == 0) continue;
      TRY(post(
          {"budget",
           fmt::format("{}/{}/{}/{}", user.name, format_utc(wall_time(), "%Y-%m"), budget, percent),
           fmt::format("{} has spent {} of a monthly budget of {}", user.name, format_usd(spent),
                       format_usd(budget)),
           {{"user", user.name}, {"spent_usd", spent}, {"monthly_budget", budget}}}));
    }
    return {};
  }

  Result<> post(const News& news) {
    const std::string key = news.event + "/" + news.occasion;
    Json whole{
        {"id", key}, {"event", news.event}, {"time", timestamp(wall_time())}, {"text", news.text}};
    whole.update(news.details);
    const Json slack{{"text", for_slack(news.text)}, {"mrkdwn", false}};
    for (const server::Webhook& hook : hooks_) {
      if (hook.events.contains(news.event))
        TRY(team_.post({digest_of(hook.url), key, dump(hook.is_for_slack ? slack : whole, -1)}));
    }
    return {};
  }

  Result<> deliver() {
    std::set<std::string> failing;
    for (const server::Letter& letter : TRY(team_.letters_due(wall_time()))) {
      const auto hook = std::ranges::find(hooks_, letter.hook,
                                          [](const auto& each) { return digest_of(each.url); });
      const bool is_done =
          hook == hooks_.end() || (!failing.contains(letter.hook) && send(*hook, letter.body));
      if (!is_done) failing.insert(letter.hook);
      std::optional<Instant> again;
      if (!is_done && letter.tries + 1 < most_tries)
        again = wall_time() + std::min<Millis>(1s * (1L << letter.tries), 1h);
      TRY(team_.put_off(letter, again));
    }
    return {};
  }

  static bool send(const server::Webhook& hook, const std::string& body) {
    net::Request request{.method = "POST",
                         .url = hook.url,
                         .headers = {{"content-type", "application/json"}},
                         .body = body,
                         .patience = 10s};
    if (!hook.secret.empty())
      request.headers["muster-signature"] = "sha256=" + sign(hook.secret, body);
    const auto reply = net::open_real_world(current_environment()).and_then([&](const auto& world) {
      return world->send(request);
    });
    if (reply && reply->status / 100 == 2) return true;
    say(fmt::format("A webhook failed: {}\n",
                    reply ? fmt::format("status {}", reply->status) : reply.error().what));
    return false;
  }

  server::Team& team_;
  const std::vector<server::Webhook>& hooks_;
  api::Client client_;
  bool is_first_ = true;
  Millis budgets_seen_at_{};
  Millis budgets_due_at_{};
};

}  // namespace

void keep_watch(Site& site) {
  Herald herald(site);
  for (std::string last_problem;; std::this_thread::sleep_for(1s)) {
    const Result<> looked = herald.look();
    const std::string problem = looked ? "" : to_string(looked.error());
    if (std::exchange(last_problem, problem) != problem && !looked) say(printable(problem) + "\n");
  }
}

}  // namespace muster::cli::web
