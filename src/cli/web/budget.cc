#include "cli/web/budget.h"

#include <fmt/core.h>

#include "cli/ledger/ledger.h"
#include "cli/text/quantities.h"
#include "targets/registry.h"

namespace muster::cli::web {
namespace {

constexpr double cent = 0.01;
/// For starting machines, which a time limit does not count.
constexpr Hours start_allowance{1};

Result<double> usd_left(const server::User& user, api::Client& client) {
  const Account account = TRY(Account::of(client, user));
  return *user.monthly_budget - account.spent_usd - account.reserved_usd;
}

Unexpected over_budget(const server::User& user, double left) {
  return bad_input(
      fmt::format("that is over the monthly budget of {}, which has {} of {} left", user.name,
                  format_usd(std::max(left, 0.0)), format_usd(*user.monthly_budget)),
      "ask for a lower budget, or cancel a run, whose budget counts while it is live; "
      "an admin can raise yours");
}

Result<> check_extension(const api::Extend& request, const api::Run& run, const server::User& user,
                         api::Client& client) {
  if (!user.monthly_budget) return {};
  const std::optional<double> budget = request.budget ? request.budget : run.limits.budget;
  if (!budget && run.usd_per_hour > 0) {
    return bad_input("the run has no budget, and its user has a monthly one", "give it one too");
  }
  if (budget == run.limits.budget) return {};
  const double left = TRY(usd_left(user, client));
  const double more = *budget - run.limits.budget.value_or(run.usd.value_or(0));
  return more > left + cent / 2 ? over_budget(user, left) : Result<>();
}

}  // namespace

Instant start_of_month(Instant now) {
  const std::chrono::year_month_day today(std::chrono::floor<std::chrono::days>(now));
  return std::chrono::sys_days(today.year() / today.month() / 1);
}

Result<Account> Account::of(api::Client& client, const server::User& user) {
  const Instant since = start_of_month(wall_time());
  const std::vector<api::Run> runs = TRY(runs_since(client, user.name, since));
  Account account{.spent_usd = tally(runs, {}, since).total.known_usd};
  for (const api::Run& run : runs) {
    if ((api::is_final(run.state) && !run.kept_until) || !run.limits.budget) continue;
    account.reserved_usd += std::max(*run.limits.budget - run.usd.value_or(0), 0.0);
  }
  return account;
}

Result<std::optional<double>> budget_for_each(Call& call, const Draft& draft) {
  const CheckedJob& checked = draft.checked;
  // The jobs of a sweep differ in nothing that has a price.
  spec::Job job = checked.jobs.front();
  std::optional<double>& each = job.limits.budget;
  const auto price = targets::highest_usd_per_hour(job, checked.context, checked.home);
  if (!call.user.monthly_budget || !price) return each;

  const auto count = static_cast<double>(checked.jobs.size());
  const double left = TRY(usd_left(call.user, call.client));
  if (checked.sweep && checked.sweep->total_budget) {
    each = std::min(each.value_or(HUGE_VAL), *checked.sweep->total_budget / count);
  }
  if (!each || draft.takes_budget) {
    const Hours longest =
        Hours(job.limits.time.value_or(Millis::max())) + job.keep + start_allowance;
    each = std::min(each.value_or(std::ceil(*price * longest.count())),
                    std::floor(left / count / cent) * cent);
    if (*each < cent) return over_budget(call.user, left);
  }
  if (*each * count > left + cent / 2) return over_budget(call.user, left);
  TRY(targets::check_places(job, checked.context, checked.home));
  return each;
}

Result<api::Update> extend_within_budget(Call& call, const api::Extend& request,
                                         const api::Run& run) {
  const std::scoped_lock lock(call.site.spending);
  if (run.user == call.user.name) TRY(check_extension(request, run, call.user, call.client));
  return call.client.call(request);
}

}  // namespace muster::cli::web
