#include "foreign/prelude.h"

#include <fmt/core.h>

#include "base/text.h"
#include "spec/gpu.h"
#include "spec/paths.h"

namespace muster::foreign {
namespace {

/// A link that starts with `/./` is one of its own, from another run or node. A second link beside
/// it names that run and its keeper, which is the parent of `setup` and lives as long as the job.
constexpr std::string_view show_at =
    R"sh(keeper() { echo "$1:$(cat "/proc/$1/cmdline" 2>/dev/null | cksum)"; }
show_at() ( # FOLDER PATH [THE INPUT'S NAME]
  [ -e "$1" ] || mkdir -p "$1"
  if [ -f "$1/$3" ] && [ "$(ls -A "$1")" = "$3" ]; then set -- "$1/$3" "$2" "$3"; fi
  if mkdir -p "${2%/*}/" 2>/dev/null && [ -w "${2%/*}/" ]; then as=; else as='sudo -n'; fi
  $as mkdir -p "${2%/*}/"
  exec 9<"${2%/*}/" && flock 9 2>/dev/null || true
  $as rmdir "$2" 2>/dev/null || true
  if ls -d "$2" >/dev/null 2>&1 && ! readlink "$2" | grep -q '^/\./'; then
    [ -n "$3" ] && diff -r "$1" "$2" >/dev/null 2>&1 && exit
    echo "$2 is there already, and holds something else" >&2
    exit 1
  fi
  mark=${2%/*}/.${2##*/}.muster
  user=$(readlink "$mark") || true
  run=${user%%:*} user=${user#*:}
  if [ -n "$run" ] && [ -L "$2" ] && [ "$(readlink "$2")" != "/.$1" ] &&
    [ -e "/proc/${user%:*}" ] && [ "$user" = "$(keeper "${user%:*}")" ]; then
    [ "$run" = "$MUSTER_RUN_ID" ] && echo "muster: the nodes on this host share $2" >&2 && exit
    echo "run $run is using $2 on this host; an image would give each run its own" >&2
    exit 1
  fi
  $as ln -sfn "/.$1" "$2"
  case $2 in "$PWD"/*) ;; *) $as ln -sfn "$MUSTER_RUN_ID:$(keeper $PPID)" "$mark" ;; esac
)
)sh";

std::string_view without_last_slashes(std::string_view path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

int gpus_of_replica(const Draft& draft) {
  std::string need = draft.find({"gpus"}) != nullptr ? draft.find({"gpus"})->text() : "none";
  for (const spec::Override& flag : draft.input().overrides) {
    if (flag.field == "gpus") need = flag.value;
  }
  return spec::parse_gpu_need(need).value_or(spec::GpuNeed{}).count;
}

}  // namespace

NodeWords node_words(const Draft& draft) {
  if (draft.kind() != Kind::job) {
    return {.run_id = "$(uname -n)-$$",
            .rank = "0",
            .count = "1",
            .gpus = std::to_string(gpus_of_replica(draft)),
            .addresses = "127.0.0.1",
            .first_address = "127.0.0.1"};
  }
  return {.run_id = "$MUSTER_RUN_ID",
          .rank = "$MUSTER_NODE_RANK",
          .count = "$MUSTER_NUM_NODES",
          .gpus = "$MUSTER_GPUS_PER_NODE",
          .addresses = R"sh("$(printf '%s\n' $MUSTER_NODE_IPS)")sh",
          .first_address = "${MUSTER_NODE_IPS%% *}"};
}

std::string path_word(std::string_view path) {
  const auto below = spec::below_home(path);
  const std::string_view rest = without_last_slashes(below.value_or(path));
  if (!below && path.starts_with('/')) return rest.empty() ? "/" : shell_quote(rest);
  const std::string start = below ? "\"$HOME\"" : "\"$PWD\"";
  return rest.empty() || rest == "." ? start : start + "/" + shell_quote(rest);
}

std::string exported(std::string_view name, std::string_view word) {
  return fmt::format("export {}={}\n", name, word);
}

std::string as_lines(std::string_view text) {
  const std::string_view body = trim(text);
  return body.empty() ? "" : std::string(body) + "\n";
}

void warn_of_unset(std::string_view prefix, std::string_view prelude, const Field& text,
                   Draft& draft) {
  std::string_view rest = text.value().text();
  for (std::size_t start = 0; (start = rest.find(prefix)) != std::string_view::npos;) {
    rest.remove_prefix(start);
    const std::string name(
        rest.substr(0, rest.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")));
    rest.remove_prefix(name.size());
    const bool is_set = holds(prelude, " " + name + "=") || rest.starts_with('=') ||
                        draft.find({"env", name}) != nullptr;
    if (!is_set)
      draft.warn(text, fmt::format("{} has no equivalent, and is not set", cite(name)),
                 "`--env` can give it a value");
  }
}

void Links::add(const std::string& folder, const std::string& path, Need need) {
  const std::string call = fmt::format("show_at {} {}", folder, path);
  calls_ += need == Need::essential
                ? call + "\n"
                : fmt::format("{} || echo {} is not among the outputs >&2\n", call, path);
}

void Links::add_input(const std::string& location, std::string_view mode, const std::string& path,
                      const Field& from, Draft& draft) {
  const std::string name = fmt::format("FILES_{}", ++inputs_);
  draft.set({"inputs", name, "from"}, location, from);
  draft.set({"inputs", name, "mode"}, std::string(mode), from);
  const std::string file = fs::path(without_last_slashes(location)).filename();
  calls_ += fmt::format("show_at \"$MUSTER_INPUT_{}\" {} {}\n", name, path, shell_quote(file));
}

std::string Links::script() const { return calls_.empty() ? "" : std::string(show_at) + calls_; }

std::string clone(std::string_view url, std::string_view revision) {
  std::string text = fmt::format("[ -d .git ] || git clone --quiet -- {} .\n", shell_quote(url));
  if (!revision.empty()) text += fmt::format("git checkout --quiet {} --\n", shell_quote(revision));
  return text;
}

std::string own_location(std::string_view path) { return fmt::format("file://{}", path); }

}  // namespace muster::foreign
