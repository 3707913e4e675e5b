#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/dstack/run.h"
#include "foreign/software.h"
#include "spec/characters.h"

namespace muster::foreign::dstack {
namespace {

/// One command of a chain that `&&` joins.
Result<std::string> chained(const Field& command, std::span<const Group> groups, Draft& draft) {
  std::string text(trim(TRY(with_addresses(command, groups))));
  for (const std::string_view spelling : {"${{ run.args }}", "${{run.args}}"}) {
    const std::size_t start = text.find(spelling);
    if (start == std::string::npos) continue;
    text.erase(start, spelling.size());
    draft.warn(command, "`${{ run.args }}` is always empty",
               "use a variable, and give it with `--env`");
  }
  if (holds(text, "${{"))
    return command.refuse("this `${{ ... }}` has no equivalent",
                          "put the value in `env`, and write `$NAME`");
  return text.ends_with('&') ? "{ " + text + " }" : text;
}

std::string surroundings(const Draft& draft) {
  const NodeWords node = node_words(draft);
  const spec::Node* name = draft.find({"name"});
  return fmt::format(
      "export DSTACK_WORKING_DIR=\"$PWD\" DSTACK_RUN_NAME={1}\n"
      "export DSTACK_RUN_ID={0} DSTACK_JOB_ID={0}-{2}\n"
      "export DSTACK_NODE_RANK={2} DSTACK_NODES_NUM={3}\n"
      "export DSTACK_GPUS_PER_NODE={4} DSTACK_GPUS_NUM=$(({3} * {4}))\n"
      "export DSTACK_MASTER_NODE_IP={5} DSTACK_MPI_HOSTFILE=\"$MUSTER_HOSTFILE\"\n"
      "export DSTACK_NODES_IPS={6}\n",
      node.run_id, name != nullptr ? name->text() : node.run_id, node.rank, node.count, node.gpus,
      node.first_address, node.addresses);
}

/// dstack splits an entry point into words as a shell would, but expands nothing.
std::string unexpanded(std::string_view line) {
  std::string safe;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\\' && quote != '\'' && i + 1 < line.size()) {
      safe += line.substr(i++, 2);
      continue;
    }
    if (quote == 0 ? spec::is_one_of(c, "'\"") : c == quote) quote = quote == 0 ? c : '\0';
    if (quote != '\'' && spec::is_one_of(c, quote == 0 ? "$`;&|<>()*?[]{}~#" : "$`")) safe += '\\';
    safe += quote == 0 && c == '\n' ? ' ' : c;
  }
  return safe;
}

Result<std::string> script_of(const Field& file, const Field& group, std::span<const Group> groups,
                              std::string_view prelude, Draft& draft) {
  const auto entrypoint = stated(file, "entrypoint");
  std::vector<std::string> commands;
  for (const Field& command : items_at(group, "commands")) {
    warn_of_unset("DSTACK_", prelude, command, draft);
    commands.push_back(entrypoint ? shell_quote(TRY(command.literal()))
                                  : TRY(chained(command, groups, draft)));
  }
  if (entrypoint)
    return fmt::format("exec {} {}", unexpanded(trim(TRY(entrypoint->text()))),
                       join(commands, " "));
  std::string chain = join(commands, " &&\n");
  const std::string shell = text_at(file, "shell");
  const bool is_usual =
      shell.empty() || spec::is_listed(fs::path(shell).filename().native(), "sh bash");
  return is_usual || chain.empty()
             ? chain
             : fmt::format("exec {} -c {}", shell_quote(shell), shell_quote(chain));
}

/// Each group's script, under a test of the node's rank if there are several.
Result<std::string> script_by_rank(const Field& file, std::string_view prelude, Draft& draft) {
  const std::vector<Group> groups = TRY(groups_of(file));
  std::string text;
  for (const Group& group : groups) {
    std::string script = TRY(script_of(file, group.fields, groups, prelude, draft));
    if (groups.size() == 1) return script;
    if (script.empty()) return group.fields.refuse("each group needs its `commands`");
    text += fmt::format("{} [ $MUSTER_NODE_RANK -lt {} ]; then\n{}", text.empty() ? "if" : "elif",
                        group.first_rank + group.nodes, as_lines(script));
  }
  return text + "fi";
}

Result<std::string> python_version(const Field& file, Draft& draft) {
  const auto python = stated(file, "python");
  if (!python) return "";
  std::string version(trim(TRY(python->text())));
  if (!version.starts_with("3.") || version.size() == 2 ||
      !std::ranges::all_of(version.substr(2), is_digit)) {
    return python->refuse(fmt::format("{} is no version of Python", cite(version)),
                          "write one such as `3.12`");
  }
  if (stated(file, "image") || draft.has_flag_for("image"))
    draft.warn(*python, "the image has its own Python, so `python` is left out");
  return version;
}

}  // namespace

Result<> read_commands(const Field& file, const Variables& variables, Draft& draft) {
  const Layout layout = TRY(read_folders(file, draft));
  if (!layout.setup.empty()) draft.set({"setup"}, layout.setup, file);
  const bool is_bash =
      stated(file, "shell") ? text_at(file, "shell").ends_with("bash") : !stated(file, "image");
  const std::string prelude =
      fmt::format("{}set +e\n{}{}{}", layout.entry, is_bash ? read_bashrc : "", surroundings(draft),
                  variables.exports());
  const std::string script = TRY(script_by_rank(file, prelude, draft));
  const std::string software = software_for(script, TRY(python_version(file, draft)), draft);
  if (!script.empty()) {
    draft.set({"run"}, prelude + software + "\n" + as_lines(script),
              stated(file, "commands").value_or(file));
  } else if (draft.kind() == Kind::job && draft.input().command.empty()) {
    return file.refuse("a job cannot run its image's own command", "write that in `commands`");
  }
  const bool ends_with_master =
      holds(script, "mpirun") || holds(script, "mpiexec") || text_at(file, "nodes").empty();
  if (stated(file, "stop_criteria") && text_at(file, "stop_criteria") != "all-done" &&
      !ends_with_master) {
    return file.find("stop_criteria")
        ->refuse(
            "only a job with `mpirun` ends with its first node, so this one's others could bill on",
            "have them exit, and remove this; what they start in the background stays up");
  }
  return {};
}

}  // namespace muster::foreign::dstack
