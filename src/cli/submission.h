#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/client.h"
#include "cli/drafting.h"
#include "cli/signals.h"
#include "cli/text/palette.h"

/// What `run` and `resume` do with a job that is ready.
namespace muster::cli {

/// `--detach`, `--yes` and `--json`.
std::vector<Flag> submission_flags();

/// What a command does once it has submitted.
enum class Manner { follow, print_ids, print_json };
Result<Manner> manner_in(const Arguments& arguments);

Result<> require_secrets(const spec::Job& job, const Environment& env);

/// Checkpoints that are used in place are moved aside for `--fresh`, so their folder must hold
/// nothing else that the job needs.
Result<> check_fresh_start(const spec::Job& job);

/// Once the cost has been told: asks, unless there is `--yes`.
Result<> ask_to_spend(const Arguments& arguments);

/// What the draft would cost, as whole lines; empty if it is free.
std::string quote_for(const Draft& draft, Palette palette);

/// If the draft costs money, says how much, and asks unless there is `--yes`. Then `requests_for`,
/// with its warnings said.
Result<std::vector<api::Submit>> confirm_and_prepare(const Arguments& arguments,
                                                     const Draft& draft);

/// Waits a while for machines that are to be reused; nothing if a signal ended that wait. A signal
/// is noted in `signal`, for the caller to act on.
Result<std::optional<api::Run>> submit(api::Client& client, const api::Submit& request,
                                       Signals& signals, Interruption& signal);

/// Prints `json` or, if that is empty, the runs' ids.
Result<int> announce(std::span<const api::Run> runs, std::string_view json);

/// Submits one run, and goes on as `manner` says. Returns the exit status.
Result<int> launch(api::Client& client, const api::Submit& request, Manner manner);

/// The same for a run that has been submitted. `signal` is one that came meanwhile.
Result<int> go_on_with(api::Client& client, api::Run run, Manner manner, Signals& signals,
                       Interruption signal);

}  // namespace muster::cli
