#include <termios.h>
#include <unistd.h>

#include <array>
#include <limits>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/selection.h"
#include "cli/text/glyphs.h"
#include "cli/watching/json.h"
#include "cli/watching/text.h"

namespace muster::cli {
namespace {

constexpr int pause_ms = 1000;

/// While it lasts the terminal shows its other screen, and passes each key on at once.
class FullScreen {
 public:
  FullScreen() : has_keys_(::tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios raw = before_;
    raw.c_lflag &= ~(ICANON | ECHO);
    // Either would leave the terminal as it is now.
    raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    std::ignore = print("\x1b[?1049h\x1b[?25l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    std::ignore = print("\x1b[?25h\x1b[?1049l");
    if (has_keys_) ::tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  pollfd keys() const { return {.fd = has_keys_ ? STDIN_FILENO : -1, .events = POLLIN}; }

 private:
  termios before_{};
  bool has_keys_;
};

/// Shows the lines from `first`, which it keeps within bounds.
Result<> draw(const api::Measures& measures, int& first) {
  const TerminalSize size = size_of_terminal(STDOUT_FILENO);
  const int room = std::max(size.rows - 1, 1);
  const std::string text = format_top(measures, wall_time(), room, stdout_palette());
  std::vector<std::string_view> lines = split(text, '\n');
  lines.pop_back();
  const auto count = static_cast<int>(lines.size());
  first = std::clamp(first, 0, std::max(count - room, 0));
  std::string screen = "\x1b[H";
  for (int line = first; line < std::min(count, first + room); ++line) {
    screen += fit(lines[line], size.columns - 1) + "\x1b[K\n";
  }
  return print(screen + stdout_palette().dim(count > room ? "q quits; ↑ and ↓ scroll" : "q quits") +
               "\x1b[J");
}

/// Until the user leaves or the run ends. Gives the last measures.
Result<api::Measures> watch(api::Client& client, api::Measures measures) {
  Signals signals = TRY(Signals::hold());
  const FullScreen screen;
  for (int first = 0; !api::is_final(measures.run.state);) {
    TRY(draw(measures, first));
    std::array waits{signals.readable(), screen.keys()};
    if (::poll(waits.data(), waits.size(), pause_ms) == 0) {
      auto next = TRY(client.call_until(api::Measure{.id = measures.run.id}, waits));
      if (next) measures = std::move(*next);
    }
    if (signals.take()) break;
    if (waits[1].revents == 0) continue;
    std::array<char, 64> buffer;
    const std::string_view keys = read_some(STDIN_FILENO, buffer, "stdin").value_or("");
    if (keys.empty() || keys.find('q') != std::string_view::npos) break;
    if (keys.ends_with('B') || keys == "j") ++first;
    if (keys.ends_with('A') || keys == "k") --first;
  }
  return measures;
}

Result<int> perform(const Arguments& arguments) {
  api::Client client = TRY(own_client());
  const api::Run run = TRY(find_run(client, arguments.operands().front()));
  api::Measures measures = TRY(client.call(api::Measure{.id = run.id}));
  if (arguments.has("--json")) return report(metrics_json(measures));
  if (!arguments.has("--once") && can_redraw(STDOUT_FILENO) && !api::is_final(run.state)) {
    measures = TRY(watch(client, std::move(measures)));
    if (!api::is_final(measures.run.state)) return exit_status::ok;
  }
  return report(
      format_top(measures, wall_time(), std::numeric_limits<int>::max(), stdout_palette()));
}

}  // namespace

Subcommand top_command() {
  return {
      .name = "top",
      .summary = "Watch a run's GPUs, progress and cost, with advice",
      .details =
          "On a terminal it stays until `q` or the run's end. Of a run that has ended, it shows\n"
          "the means over its training.",
      .operands = {run_operand(Completes::live_runs)},
      .flags = {{.name = "--once", .help = "Print it once, even on a terminal"},
                json_flag("Print the metrics, their history and the advice as JSON")},
      .examples = {{"Watch a run", "muster top llama"},
                   {"List what it wastes", "muster top llama --json | jq .advice"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
