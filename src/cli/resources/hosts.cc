#include "cli/resources/hosts.h"

#include <sys/stat.h>
#include <unistd.h>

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
namespace {

/// `text` with the line ends and the byte-order mark that `saved` has.
std::string in_manner_of(std::string_view saved, std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  const bool has_returns = saved.find("\r\n") != std::string_view::npos;
  std::string bytes(saved.starts_with(mark) ? mark : "");
  for (const char c : text) bytes += c == '\n' && has_returns ? "\r\n" : std::string(1, c);
  return bytes;
}

/// Keeps the owner and the mode. A config is often a link into a repository of dotfiles.
Result<> rewrite(fs::path file, std::string_view text) {
  constexpr int most_links = 40;
  std::error_code unread;
  for (int links = 0; links < most_links && fs::is_symlink(file, unread); ++links)
    file = file.parent_path() / fs::read_symlink(file, unread);
  TRY(make_folder(file.parent_path()));
  AtomicFile copy = TRY(AtomicFile::create(file.parent_path()));
  struct stat old{};
  const bool exists = ::stat(file.c_str(), &old) == 0;
  if (exists &&
      (::fchown(copy.fd(), old.st_uid, old.st_gid) != 0 || ::fchmod(copy.fd(), old.st_mode) != 0))
    return fail_errno("keep the owner of", file.native());
  TRY(copy.write(in_manner_of(exists ? TRY(read_file(file)) : "", text)));
  return copy.commit(file.filename());
}

}  // namespace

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
  hosts.home_ = home;
  hosts.old_text_ = context.config.text;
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
    if (TRY(targets::current_context(home_)).config.text != old_text_)
      return fail("the config was changed meanwhile, so nothing was added", "run this again");
    TRY(rewrite(home_.config, new_text_));
  }
  const std::vector<resources::Outcome> outcomes{
      {.outputs = {{"where", steps_.front().resource.key()}}}};
  return report(arguments.has("--json") ? steps_json(steps_, outcomes)
                                        : format_outputs(steps_, outcomes));
}

}  // namespace muster::cli
