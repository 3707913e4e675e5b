#include <fmt/core.h>

#include "base/text.h"
#include "base/version.h"
#include "cli/commands/commands.h"
#include "cli/help.h"

namespace muster::cli {
namespace {

/// One line of text, in which roff finds no request or escape.
std::string line(std::string_view text) {
  std::string safe = "\\&";
  for (const char c : text) {
    if (c == '\\') {
      safe += "\\e";
    } else if (c == '-') {
      safe += "\\-";
    } else {
      safe += c == '\n' ? ' ' : c;
    }
  }
  return safe + "\n";
}

std::string item(std::string_view term, std::string_view meaning) {
  return fmt::format(".TP\n.B\n{}{}", line(term), line(meaning));
}

std::string section_for(const Subcommand& subcommand) {
  std::string text =
      fmt::format(".SS\n{}{}", line(usage_of(subcommand)),
                  line(fmt::format("{}. {}", subcommand.summary, subcommand.details)));
  for (const Operand& operand : subcommand.operands) text += item(operand.name, operand.help);
  for (const Flag& flag : subcommand.flags) {
    const std::string letter = flag.letter == 0 ? "" : fmt::format("-{}, ", flag.letter);
    text += item(trim(fmt::format("{}{} {}", letter, flag.name, flag.value)), flag.help);
  }
  for (const Example& example : subcommand.examples) {
    text += fmt::format(".PP\n{}.RS\n.EX\n{}.EE\n.RE\n", line(fmt::format("{}:", example.purpose)),
                        line(example.line));
  }
  return text;
}

Result<int> perform(const Arguments& /*arguments*/) {
  std::string page = fmt::format(
      ".TH MUSTER 1 \"\" \"Muster {}\"\n.nh\n.ad l\n.SH NAME\nmuster \\- train and serve models on "
      "GPUs across clouds\n"
      ".SH SYNOPSIS\n.B muster\nCOMMAND [ARGUMENTS]\n.SH COMMANDS\n",
      version());
  for (const Subcommand& subcommand : all_commands()) {
    if (!subcommand.is_hidden()) page += section_for(subcommand);
  }
  return report(
      page + ".SH FILES\n" + item("~/.config/muster/config.yaml", "SSH pools and settings") +
      item("~/.local/state/muster", "Runs, their logs and their outputs") +
      item("share/doc/muster", "The manual, beside this page's folder; start at job-file.md"));
}

}  // namespace

/// Prints the man page, for the installation.
Subcommand manual_command() { return {.name = "manual", .perform = perform}; }

}  // namespace muster::cli
