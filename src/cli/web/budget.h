#pragma once

#include "cli/drafting.h"
#include "cli/web/call.h"

namespace muster::cli::web {

/// One user's spending in this month, by UTC.
struct Account {
  static Result<Account> of(api::Client& client, const server::User& user);

  double spent_usd = 0;
  double reserved_usd = 0;  ///< What the budgets of live runs leave them.
};

Instant start_of_month(Instant now);

/// A budget for each of the draft's runs, such that together they stay within what the caller's
/// month has left. The nodes enforce those, even while the server is off.
Result<std::optional<double>> budget_for_each(Call& call, const Draft& draft);

/// Refuses to raise a run's budget by more than the caller's month has left, unless it is
/// another's.
Result<api::Update> extend_within_budget(Call& call, const api::Extend& request,
                                         const api::Run& run);

}  // namespace muster::cli::web
