#include "spec/script.h"

#include <algorithm>

#include "spec/characters.h"
#include "spec/expansion.h"
#include "spec/paths.h"

namespace muster::spec {
namespace {

constexpr int deepest_script = 4;
constexpr std::size_t most_files = 16;

class Reader {
 public:
  /// What a child shell starts with a copy of.
  struct Shell {
    Expansion variables;
    fs::path folder;
    Origin origin;
    int conditions = 0;  ///< Branches, loops and functions that are open.
    int depth = 0;
  };

  Script script;
  fs::path fence;

  void read_text(std::string_view text, Shell& shell) {
    script.text.append(text).append("\n");
    for (const Words& words : shell_commands(text)) {
      std::span<const std::string> rest = words;
      for (; !rest.empty() && is_listed(rest.front(), keywords); rest = rest.subspan(1)) {
        if (is_listed(rest.front(), "if case do {")) ++shell.conditions;
        if (is_listed(rest.front(), "fi esac done }") && shell.conditions > 0) --shell.conditions;
      }
      if (rest.empty()) continue;
      script.asks_for_node_rank |= !is_listed(rest.front(), "echo printf") &&
                                   join(rest, " ").find("MUSTER_NODE_RANK") != std::string::npos;
      if (words.front() == "case") continue;
      forget_changed(rest, shell.variables);
      // `cd x && A=1 && ...` is common too, but a wrong value would do more harm than none.
      const bool is_certain = shell.conditions == 0 && !is_listed(words.front(), "&& ||");
      const bool declares = is_listed(rest.front(), "export declare local readonly");
      if (declares || unwrap(rest).empty() || rest.front().find("+=") != std::string::npos) {
        for (const std::string& word : rest) shell.variables.assign(word, is_certain);
      }
      read_command(shell.variables.expand({rest.begin(), rest.end()}), shell);
    }
  }

  void read_command(const Words& words, Shell& shell) {
    const std::span<const std::string> own = unwrap(words);
    if (own.empty()) return;
    const Invocation command{.words = {own.begin(), own.end()},
                             .wrappers = {words.begin(), words.end() - std::ssize(own)},
                             .folder = shell.folder,
                             .fence = fence,
                             .origin = shell.origin,
                             .is_conditional = shell.conditions > 0};
    script.commands.push_back(command);
    if (is_listed(command.program(), "cd pushd")) return change_folder(command, shell);
    for (const std::string& word : command.words) {
      if (word.ends_with(".py")) add_file(command, word);
    }
    if (shell.depth < deepest_script) enter(command, shell);
  }

 private:
  static constexpr std::string_view keywords = "if then elif else fi case esac do done { } && ||";

  /// For the commands that change a variable without assigning it.
  static void forget_changed(std::span<const std::string> words, Expansion& variables) {
    if (is_listed(words.front(), "for let read mapfile getopts unset")) {
      for (const std::string& word : words) variables.forget(word);
    } else if (!is_assignment(words.front()) && words.front().find("+=") == std::string::npos) {
      variables.forget(words.front());  // As in `((NAME *= 2))`.
    }
  }

  static void change_folder(const Invocation& command, Shell& shell) {
    const std::string& path = command.words.back();
    const bool is_known =
        command.words.size() == 2 && !is_unknown(path) && !is_one_of(path[0], "/~-");
    shell.folder = is_known && !shell.folder.empty() ? shell.folder / path : fs::path();
  }

  std::shared_ptr<const Source> add_file(const Invocation& command, const std::string& path) {
    auto file = script.files.size() < most_files ? read_beside(command, path) : nullptr;
    if (file) script.files.push_back(file);
    return file;
  }

  /// Reads on in the shell text that `command` runs, if it runs any.
  void enter(const Invocation& command, Shell& parent) {
    const Words& words = command.words;
    const bool is_shell = is_listed(command.program(), "sh bash dash zsh");
    const bool is_sourced = is_listed(words.front(), "source .");
    const auto text = is_shell ? command.value_after('c', "o") : std::nullopt;
    const auto path = !is_shell && !is_sourced
                          ? words.begin()
                          : std::find_if(words.begin() + 1, words.end(), [](const auto& word) {
                              return !word.starts_with('-') && word != "pipefail";
                            });
    const bool is_file = path != words.end() && (is_shell || is_sourced || path->ends_with(".sh"));
    const auto file = !text && is_file ? add_file(command, *path) : nullptr;
    if (is_sourced && !file && !words.back().ends_with("activate"))
      parent.variables.doubt_defaults();
    if (!text && !file) return;
    // A script of one line could otherwise have all the variables copied for each of its commands.
    if (++shells_entered_ > 4 * most_files) return;

    Shell child = parent;
    ++child.depth;
    for (const std::string& word : command.wrappers) {
      child.variables.assign(word, true);
    }
    if (text) return read_text(*text, child);
    child.origin = {.file = file};
    for (auto argument = path + 1; argument != words.end(); ++argument) {
      child.variables.set(std::to_string(argument - path), {*argument});
    }
    if (!is_sourced || path + 1 != words.end()) child.variables.set("@", {path + 1, words.end()});
    read_text(file->text, child);
    if (is_sourced) parent.variables = std::move(child.variables);
  }

  std::size_t shells_entered_ = 0;
};

}  // namespace

Script read_script(const Program& program, const Origin& origin, const Job& job,
                   const fs::path& fence) {
  Reader::Shell shell{.folder = job.workdir, .origin = origin};
  shell.variables.set("PWD", {"."});
  for (const auto& [name, value] : job.env) shell.variables.set(name, {value});
  Reader reader;
  reader.fence = fence;
  program.argv.empty() ? reader.read_text(program.text, shell)
                       : reader.read_command(program.argv, shell);
  return std::move(reader.script);
}

std::shared_ptr<const Source> read_beside(const Invocation& command, const std::string& path) {
  if (command.folder.empty() || path.empty() || is_unknown(path) || is_one_of(path[0], "/~"))
    return nullptr;
  const fs::path file = (command.folder / path).lexically_normal();
  if (!is_within(command.fence, file)) return nullptr;
  std::error_code error;
  // Opening a pipe would wait for ever.
  auto source = fs::is_regular_file(file, error) ? read_source(file) : fail("it is no file");
  if (!source) return nullptr;
  source->path = file.lexically_proximate(fs::current_path(error));
  return std::make_shared<const Source>(std::move(*source));
}

}  // namespace muster::spec
