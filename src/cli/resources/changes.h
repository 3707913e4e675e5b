#pragma once

#include "cli/arguments.h"
#include "resources/execution.h"
#include "resources/survey.h"

/// What the commands for things that stay have in common.
namespace muster::cli {

/// This installation's resources. A command that may change them has them to itself.
struct Estate {
  enum class Use { read, change };
  static Result<Estate> open(Use use);

  resources::Records records;
  Fd lock;
  resources::RecordMap known;
  std::unique_ptr<resources::Scene> scene;

  Result<resources::File> load(const std::string& path, const Arguments& arguments,
                               resources::Purpose purpose = resources::Purpose::apply) const;
};

/// Also reads another tool's file, with the flags of `arguments`, and says what that loses.
Result<resources::File> load_declarations(const spec::Source& source, const Arguments& arguments,
                                          const resources::Scene& scene,
                                          const resources::RecordMap& records,
                                          resources::Purpose purpose = resources::Purpose::apply);

/// Without the network. None if there are no records. Since `ps` and `cost` are what a user runs
/// after a reboot, this also restarts the processes that end services at their expiry.
Result<resources::RecordMap> recorded_resources();
/// Their table, to end a report with.
Result<std::string> resources_below(bool follows_table);

/// The first operand, if that declares things that stay. A pipe can be read only once, and is taken
/// for a job.
std::optional<spec::Source> resource_file_in(const Arguments& arguments);

Operand resource_file_operand();
/// `flags`, followed by those that fill in another tool's file.
std::vector<Flag> with_translation_flags(std::vector<Flag> flags);
Flag adopt_flag();
Flag deletion_force_flag();
Flag yes_flag();

/// From `--adopt` and `--force`.
Result<resources::Consent> consent_in(const Arguments& arguments, const resources::File& file);

/// Asks, unless there are none or there is `--yes`.
Result<> confirm_changes(std::span<const resources::Step> steps, const Arguments& arguments);

void say_refusals(std::span<const resources::Step> steps);

/// Shows the steps, asks unless `--yes`, takes them and reports. Gives the exit status.
Result<int> carry_out(const std::vector<resources::Step>& steps, const Estate& estate,
                      const std::string& file, const Arguments& arguments);

}  // namespace muster::cli
