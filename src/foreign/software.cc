#include "foreign/software.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"

namespace muster::foreign {
namespace {

/// The lock is for nodes and runs that share a home folder.
constexpr std::string_view helpers = R"sh(muster_tools=$HOME/.cache/muster/tools
install_once() { # NAME COMMAND, which fills the folder $to
  mkdir -p "$muster_tools" && (
    flock 9
    to=$muster_tools/$1
    [ -e "$to.done" ] && exit
    echo "muster: installing $1 in $to" >&2
    rm -rf "$to" && eval "$2" && touch "$to.done"
  ) 9>"$muster_tools/$1.lock"
}
get_installer() { curl -fsSL --connect-timeout 10 -o "$to.sh" "$1"; }
need_uv() {
  command -v uv >/dev/null && return
  install_once uv 'get_installer https://astral.sh/uv/install.sh &&
    UV_UNMANAGED_INSTALL=$to sh "$to.sh"' && PATH=$PATH:$muster_tools/uv
}
)sh";

constexpr std::string_view conda = R"sh(if command -v conda >/dev/null; then
  . "$(conda info --base)/etc/profile.d/conda.sh"
else
  install_once conda 'releases=https://github.com/conda-forge/miniforge/releases &&
    get_installer "$releases/latest/download/Miniforge3-Linux-$(uname -m).sh" &&
    bash "$to.sh" -b -p "$to"' && . "$muster_tools/conda/etc/profile.d/conda.sh"
fi
)sh";

constexpr std::string_view has_environment = R"([ -n "$VIRTUAL_ENV$CONDA_PREFIX" ])";
/// A distribution's own Python refuses `pip install`.
constexpr std::string_view can_install = R"sh(python -c 'import os, pip, sys, sysconfig
marker = sysconfig.get_path("stdlib") + "/EXTERNALLY-MANAGED"
sys.exit(sys.prefix == sys.base_prefix and os.path.exists(marker))' 2>/dev/null)sh";

/// Debian and Ubuntu leave out what `venv` needs, and uv then does without.
constexpr std::string_view any_python = R"sh({} || {{
  install_once python 'python3 -m venv --system-site-packages "$to" >/dev/null 2>&1 ||
    {{ rm -rf "$to" && need_uv && uv venv -q --no-project --seed "$to"; }}' &&
    . "$muster_tools/python/bin/activate"{}
}}
)sh";

constexpr std::string_view exact_python =
    R"sh({{ {{ {0}; }} && python -V 2>&1 | grep -q ' {1}\b'; }} || {{
  need_uv && install_once python{1} 'uv venv -q --no-project --seed --python {1} "$to"' &&
    . "$muster_tools/python{1}/bin/activate"
}} || {{ echo "this node lacks Python {1}, and could not get it" >&2; exit 1; }}
)sh";

/// Whether `program` stands as a word with another after it, outside a line of comment.
bool calls(std::string_view commands, std::string_view program) {
  const std::string word = fmt::format("{} ", program);
  return std::ranges::any_of(split(commands, '\n'), [&](std::string_view line) {
    if (trim(line).starts_with('#')) return false;
    for (std::size_t at = 0; (at = line.find(word, at)) != std::string_view::npos; ++at) {
      if (at == 0 || spec::is_one_of(line[at - 1], " \t;&|(`'\"")) return true;
    }
    return false;
  });
}

/// A shell condition under which the node's Python will do; empty if `commands` want none. A script
/// of theirs may call anything.
std::string python_will_do(std::string_view commands) {
  // `uv pip` needs an environment that is active, or one that `uv venv` has made here.
  if (calls(commands, "uv pip") && !calls(commands, "uv venv")) return std::string(has_environment);
  if (calls(commands, "pip") || calls(commands, "pip3") || holds(commands, ".sh"))
    return fmt::format("{} || {}", has_environment, can_install);
  return calls(commands, "python") || holds(commands, ".py") ? "command -v python >/dev/null" : "";
}

}  // namespace

std::string software_for(std::string_view commands, std::string_view python_version,
                         const Draft& draft) {
  const bool has_image = draft.find({"image"}) != nullptr || draft.has_flag_for("image");
  const std::string will_do = python_will_do(commands);
  std::string text = calls(commands, "uv") || calls(commands, "uvx") ? "need_uv\n" : "";
  if (calls(commands, "conda")) {
    text += conda;
    if (!has_image) text += fmt::format("{} || conda activate\n", has_environment);
  }
  if (!has_image && !python_version.empty()) {
    text += fmt::format(exact_python, will_do.empty() ? "true" : will_do, python_version);
  } else if (!has_image && !will_do.empty()) {
    text +=
        fmt::format(any_python, will_do, calls(commands, "uv venv") ? " && unset VIRTUAL_ENV" : "");
  }
  return text.empty() ? "" : std::string(helpers) + text;
}

}  // namespace muster::foreign
