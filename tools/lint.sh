# shellcheck shell=bash
# The checks behind `./dev lint` and `./dev format`. They expect to be in the repository's root.

: "${cache:?}"

# sources PATTERN...: the matching files that git tracks or would track, each ended by a NUL.
sources() {
  local file
  git ls-files -z --cached --others --exclude-standard -- "$@" | while read -rd '' file; do
    [[ ! -f $file ]] || printf '%s\0' "$file"
  done
}

shell_sources() {
  local file
  sources | while read -rd '' file; do
    if [[ $file == *.sh || $file == *.bash ]] ||
      { [[ -x $file ]] && head -n 1 "$file" | grep -Eq '^#!.*[/ ](ba)?sh$'; }; then
      printf '%s\0' "$file"
    fi
  done
}

clang_format() { sources '*.cc' '*.h' | xargs -0r clang-format-19 "$@"; }
ruff() { "$cache/tools/bin/ruff" "$@"; }
mypy() { "$cache/tools/bin/mypy" --cache-dir "$cache/mypy" "$@"; }

page=src/cli/web/page
biome() { (cd "$page" && "$cache/biome/bin/biome" "$@"); }

lint_format() { clang_format --dry-run --Werror; }
lint_shell() { shell_sources | xargs -0r shellcheck --external-sources; }
lint_ruff() { ruff check --quiet && ruff format --quiet --diff; }
lint_page() { biome ci --colors=off --error-on-warnings && "$cache/typescript/bin/tsc" --project "$page"; }

lint_types() {
  local files example
  mapfile -d '' files < <(sources '*.py' ':!tests/' ':!examples/')
  mypy "${files[@]}" || return
  # Each example is a program of its own. PyTorch is not among the tools, so its classes are Any.
  for example in examples/*/; do
    mapfile -d '' files < <(sources "$example*.py")
    ((${#files[@]} == 0)) || mypy --allow-subclassing-any "${files[@]}" || return
  done
}

lint_cpp() { werror=1 compile release all unit-tests && "$cache/tools/bin/python" tools/tidy.py; }

# Runs every check, quickest first, even after one has failed.
lint_all() {
  local check failed=()
  for check in format shell ruff page types cpp; do
    say "lint: $check"
    "lint_$check" || failed+=("$check")
  done
  ((${#failed[@]} == 0)) || die "lint failed: ${failed[*]}"
}

format_all() {
  clang_format -i
  ruff check --quiet --select I --fix
  ruff format --quiet
  biome check --write --linter-enabled=false
}
