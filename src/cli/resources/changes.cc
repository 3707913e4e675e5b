#include "cli/resources/changes.h"

#include <fmt/core.h>

#include "api/client.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/consent.h"
#include "cli/job_arguments.h"
#include "cli/resources/json.h"
#include "cli/resources/pools.h"
#include "cli/resources/text.h"
#include "cli/text/diagnostic.h"
#include "foreign/foreign.h"
#include "resources/services/expiry.h"

namespace muster::cli {
namespace {

using resources::Step;

/// Only the controller names an installation, so that it never gets two names.
Result<std::string> own_installation(const Home& home) {
  if (path_exists(home.installation())) return read_file(home.installation());
  return TRY(api::Client(home).call(api::ListHoldings{})).installation;
}

/// Any further lines of its cause are what a program printed.
void say_failure(const resources::Resource& resource, const Error& failure) {
  const std::vector<std::string_view> lines = split(failure.what, '\n');
  say(format_error(
      {.what = fmt::format("{}: {}", resource.key(), lines.front()), .hint = failure.hint},
      stderr_palette()));
  for (const std::string_view line : std::span(lines).subspan(1))
    say("  " + printable(line) + "\n");
}

}  // namespace

Result<Estate> Estate::open(Use use) {
  const Home home = TRY(Home::of(current_environment()));
  TRY(make_private_folder(home.state));
  const targets::Context context = TRY(targets::current_context(home));
  const std::string own = TRY(own_installation(home));
  Estate estate{.records = resources::Records(home)};
  if (use == Use::change) {
    estate.lock =
        TRY(estate.records.lock([] { say("Waiting for another `apply` or `destroy` to end\n"); }));
  }
  std::vector<std::string> installations = TRY(estate.records.adopted());
  installations.insert(installations.begin(), own);
  estate.known = TRY(estate.records.all());
  estate.scene = std::make_unique<resources::Scene>(context, home, installations);
  return estate;
}

Result<resources::File> Estate::load(const std::string& path, const Arguments& arguments,
                                     resources::Purpose purpose) const {
  return load_declarations(TRY(spec::read_source(path)), arguments, *scene, known, purpose);
}

Result<resources::File> load_declarations(const spec::Source& source, const Arguments& arguments,
                                          const resources::Scene& scene,
                                          const resources::RecordMap& records,
                                          resources::Purpose purpose) {
  spec::JobInput input = TRY(input_without_file(arguments, current_environment()));
  input.file = source;
  const auto translation = TRY(foreign::translate(input, foreign::Wanted::resource));
  if (!translation) {
    if (input.overrides.empty()) return resources::load_file(source, scene, records, purpose);
    return bad_input(
        fmt::format("`{}` is for a job, or for another tool's file", input.overrides.front().flag),
        fmt::format("write it in {}", printable(source.path)));
  }
  if (purpose == resources::Purpose::apply) {
    for (const Error& warning : translation->warnings)
      say(format_warning(warning, stderr_palette()));
  }
  return resources::load_documents({&translation->tree, 1}, source.path, scene, records, purpose);
}

Result<resources::RecordMap> recorded_resources() {
  const Home home = TRY(Home::of(current_environment()));
  resources::RecordMap records = TRY(resources::Records(home).all());
  count_machines(records, home);
  // A restart of this machine has ended those that were waiting.
  for (const auto& [key, record] : records) {
    if (record.resource.kind == "service")
      resources::services::ensure_reaper(home, record.resource.name, current_environment());
  }
  return records;
}

Result<std::string> resources_below(bool follows_table) {
  const std::string table =
      format_records(TRY(recorded_resources()), wall_time(), stdout_palette());
  return follows_table && !table.empty() ? "\n" + table : table;
}

std::optional<spec::Source> resource_file_in(const Arguments& arguments) {
  std::error_code unknown;
  if (arguments.operands().empty() || !fs::is_regular_file(arguments.operands().front(), unknown))
    return std::nullopt;
  const Result<spec::Source> source = spec::read_source(arguments.operands().front());
  return source && (resources::declares_resources(*source) || foreign::declares_resources(*source))
             ? std::optional(*source)
             : std::nullopt;
}

Operand resource_file_operand() {
  return {.name = "FILE", .help = "What is to stay, in YAML", .completes = Completes::files};
}

std::vector<Flag> with_translation_flags(std::vector<Flag> flags) {
  return with_flags_for({"name", "where", "gpus", "image", "env", "secrets"}, std::move(flags));
}

Flag adopt_flag() {
  return {.name = "--adopt",
          .value = "KIND/NAME",
          .help = "Take over one that exists and is not ours (repeatable)"};
}

Flag deletion_force_flag() {
  return {.name = "--force", .help = "Delete even what has data, or live runs"};
}

Flag yes_flag() { return {.name = "--yes", .letter = 'y', .help = "Do not ask first"}; }

Result<resources::Consent> consent_in(const Arguments& arguments, const resources::File& file) {
  std::vector<std::string> keys;
  std::ranges::transform(file.resources, std::back_inserter(keys), &resources::Resource::key);
  resources::Consent consent{.force = arguments.has("--force")};
  for (const std::string& key : arguments.values("--adopt")) {
    if (std::ranges::count(keys, key) == 0) {
      return bad_input(fmt::format("`--adopt`: the file declares no {}", printable(key)),
                       did_you_mean(key, keys, "it has " + join(keys, ", ")));
    }
    consent.adoptions.insert(key);
  }
  return consent;
}

Result<> confirm_changes(std::span<const Step> steps, const Arguments& arguments) {
  if (!has_changes(steps)) return {};
  return get_consent(arguments, "Go ahead?",
                     "the changes were not agreed to, so nothing was changed");
}

void say_refusals(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (step.refusal) say(format_error(*step.refusal, stderr_palette()));
  }
}

Result<int> carry_out(const std::vector<Step>& steps, const Estate& estate, const std::string& file,
                      const Arguments& arguments) {
  say(format_steps(steps, stderr_palette()));
  if (has_refusals(steps)) {
    say_refusals(steps);
    say("Nothing was changed\n");
    return arguments.has("--json") ? report(steps_json(steps), exit_status::could_not)
                                   : exit_status::could_not;
  }
  TRY(confirm_changes(steps, arguments));
  const resources::Execution execution{.scene = *estate.scene,
                                       .records = estate.records,
                                       .file = file,
                                       .force = arguments.has("--force"),
                                       .tell = [](const std::string& news) { say(news + "\n"); }};
  const std::vector<resources::Outcome> outcomes = TRY(execution.take(steps));
  int status = exit_status::ok;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (const std::optional<Error>& failure = outcomes[i].failure) {
      say_failure(steps[i].resource, *failure);
      status = exit_status::could_not;
    } else if (steps[i].after.most > 0 && steps[i].action != resources::Action::keep &&
               outcomes[i].outputs.contains("expires_at")) {
      say(format_warning({.what = steps[i].resource.key() +
                                  " is ended by this machine, and bills on while that is off"},
                         stderr_palette()));
    }
  }
  if (status != exit_status::ok)
    say(format_hint("the same command takes up what is left", stderr_palette()));
  return report(
      arguments.has("--json") ? steps_json(steps, outcomes) : format_outputs(steps, outcomes),
      status);
}

}  // namespace muster::cli
