#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/client.h"
#include "cli/arguments.h"

/// From what a user typed to the runs that are meant.
namespace muster::cli {

/// A client for the server that the user is logged in to, or else for their own installation.
Result<api::Client> own_client();

Operand run_operand(Completes completes = Completes::runs);
Flag label_flag();

/// Which run a name means when several have it.
enum class Prefer {
  newest,
  /// The one that is live, else the one that keeps machines, else the newest. Several of the same
  /// kind are an error.
  live,
  kept,  ///< The newest that keeps machines, else the newest.
};

/// Picks among `matches`, which is what `api::List` gave for `reference`, and is not empty.
Result<api::Run> choose_run(const std::string& reference, std::vector<api::Run> matches,
                            Prefer prefer);

/// `reference` is an id, a unique start of one, or a name.
Result<api::Run> find_run(api::Client& client, const std::string& reference,
                          Prefer prefer = Prefer::newest);

/// The values of `--label`.
Result<std::map<std::string, std::string>> labels_in(const Arguments& arguments);

/// The runs that the operands name, each once; or those with every `--label`, oldest first, and
/// with `Prefer::live` only those that are live or keep machines.
Result<std::vector<api::Run>> select_runs(api::Client& client, const Arguments& arguments,
                                          Prefer prefer);

/// The value of `flag`, which must be one of the `count` things that `run` numbers from 0.
Result<std::optional<int>> index_in(const Arguments& arguments, std::string_view flag,
                                    const api::Run& run, int count);

}  // namespace muster::cli
