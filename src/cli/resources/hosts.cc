#include "cli/resources/hosts.h"

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/resources/changes.h"
#include "cli/resources/json.h"
#include "cli/resources/text.h"
#include "cli/text/diagnostic.h"
#include "foreign/foreign.h"
#include "foreign/insertion.h"
#include "targets/registry.h"

namespace muster::cli {

Result<std::optional<DeclaredHosts>> DeclaredHosts::in(const Arguments& arguments) {
  const auto source = resource_file_in(arguments);
  if (!source || !foreign::declares_hosts(*source)) return std::nullopt;
  spec::JobInput input = TRY(input_without_file(arguments, current_environment()));
  input.file = source;
  const auto translation = TRY(foreign::translate(input, foreign::Wanted::whatever_it_declares));
  if (!translation) return std::nullopt;
  for (const Error& warning : translation->warnings) say(format_warning(warning, stderr_palette()));

  const spec::Entry& section = translation->tree.entries().front();
  const spec::Entry& pools = section.value.entries().front();
  const spec::Entry& pool = pools.value.entries().front();
  const std::vector path{section.key.text(), pools.key.text(), pool.key.text()};
  const Home home = TRY(Home::of(current_environment()));
  targets::Context context = TRY(targets::current_context(home));
  auto text = foreign::with_value_at(context.config, path, pool.value);
  if (!text) {
    text.error().hint = "edit the config yourself; `muster convert` prints the pool's lines";
    return Unexpected(text.error());
  }

  DeclaredHosts hosts;
  hosts.config_ = home.config;
  hosts.new_text_ = *text;
  hosts.steps_.push_back(
      {.action = *text == context.config.text ? resources::Action::keep : resources::Action::create,
       .resource = {.kind = path.front(), .name = path.back(), .service = path.front()},
       .note = "in " + printable(home.config.native())});
  context.config = {.path = "the config, with this pool", .text = *text};
  TRY(targets::open_target({path.front(), {path.back()}}, context, home));
  return hosts;
}

Result<int> DeclaredHosts::apply(const Arguments& arguments) const {
  say(format_steps(steps_, stderr_palette()));
  TRY(confirm_changes(steps_, arguments));
  if (has_changes(steps_)) {
    std::error_code unresolved;  // A config is often a link into a repository of dotfiles.
    const fs::path file = fs::weakly_canonical(config_, unresolved);
    if (unresolved)
      return fail("cannot find " + printable(config_.native()) + ": " + unresolved.message());
    TRY(make_folder(file.parent_path()));
    TRY(write_file_atomically(file, new_text_));
  }
  const std::vector<resources::Outcome> outcomes{
      {.outputs = {{"where", steps_.front().resource.key()}}}};
  return report(arguments.has("--json") ? steps_json(steps_, outcomes)
                                        : format_outputs(steps_, outcomes));
}

}  // namespace muster::cli
