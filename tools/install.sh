# shellcheck shell=bash
# Gets what ./dev's commands need: system packages, and other programs under $cache.

: "${root:?}" "${cache:?}"

# The packages that start a service when installed, each with that service's name.
declare -rA services=(
  [openssh-server]=ssh [docker-registry]=docker-registry [containerd]=containerd
  [slurmctld]=slurmctld [slurmd]=slurmd [munge]=munge
)

os_release() {
  [[ -r /etc/os-release ]] || return 0
  # shellcheck source=/dev/null
  (source /etc/os-release && echo "${!1-}")
}

uses_apt() { [[ " $(os_release ID) $(os_release ID_LIKE) " == *" debian "* ]]; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Looks where the examples look. Finding the package is instant, where importing it takes seconds.
has_torch() {
  local python
  for python in python3 python /usr/bin/python3; do
    "$python" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' 2>/dev/null &&
      return 0
  done
  return 1
}

# Prints "PACKAGE EVIDENCE" for each member of the given groups.
members() {
  local group package evidence
  while read -r group package evidence; do
    [[ -n $group && " $* " == *" $group "* ]] || continue
    if [[ $group == torch ]] && has_torch; then
      continue
    elif [[ $package == libboost-dev && $(os_release VERSION_CODENAME) == bookworm ]]; then
      package=libboost1.81-dev # Debian 12's default is 1.74, and we need 1.77.
    fi
    echo "$package $evidence"
  done <"$root/tools/packages.txt" | sort -u
}

# need GROUP...: sees to it that these groups of packages.txt are there.
need() {
  if uses_apt; then install_missing "$@"; else name_missing "$@"; fi
}

install_missing() {
  local installed package missing=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status}=${Package} ')
  while read -r package _; do
    [[ " $installed" == *" installed=$package "* ]] || missing+=("$package")
  done < <(members "$@")
  ((${#missing[@]})) || return 0

  if ((EUID == 0)); then
    say "installing with apt-get: ${missing[*]}"
  elif command -v sudo >/dev/null; then
    say "installing with sudo apt-get: ${missing[*]}"
  else
    die "there is no sudo; as root, run: apt-get install ${missing[*]}"
  fi
  apt_install "${missing[@]}" >&2
}

# The tests start their own sshd, registry and clusters on a private network, so the system-wide
# services of those packages are kept off. A package that was there before is never touched.
apt_install() {
  local package service new_services=()
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  for package; do
    [[ -z ${services[$package]-} ]] || new_services+=("${services[$package]}")
  done

  as_root "${apt[@]}" update
  for service in "${new_services[@]}"; do hold_back "$service"; done
  as_root "${apt[@]}" install --yes --no-install-recommends "$@" </dev/null
  for service in "${new_services[@]}"; do turn_off "$service"; done
}

uses_systemd() { [[ -d /run/systemd/system ]]; }

# Under systemd, a service that is masked before its package arrives never starts at all.
hold_back() {
  uses_systemd || return 0
  say "keeping the $1 service off; to allow it: systemctl unmask $1.service $1.socket"
  as_root systemctl --quiet mask "$1.service" "$1.socket"
}

# Other init systems have no mask, so the service is stopped as soon as it is installed.
turn_off() {
  if uses_systemd || [[ ! -x /etc/init.d/$1 ]]; then return 0; fi
  say "turning the $1 service off; to allow it: update-rc.d $1 enable"
  as_root update-rc.d "$1" disable
  as_root invoke-rc.d "$1" stop
}

# Goes on regardless: the list may be wrong about this system, and whatever is really absent will
# stop the build or skip its tests by name.
name_missing() {
  local package evidence missing=()
  while read -r package evidence; do
    is_present "$evidence" || missing+=("$evidence (Debian's $package)")
  done < <(members "$@")
  ((${#missing[@]})) || return 0

  say "packages are installed for you only on Debian and Ubuntu. Please install what provides:"
  printf '  %s\n' "${missing[@]}" >&2
}

is_present() {
  if [[ $1 == '<'* ]]; then
    printf '#if !__has_include(%s)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - &>/dev/null
  else
    PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null
  fi
}

# need_venv NAME: sees to it that $cache/NAME holds the packages pinned for it.
need_venv() {
  local venv=$cache/$1 pins=$root/tools/requirements.txt python=python3
  [[ $1 == tools ]] || pins=$root/tools/requirements-$1.txt
  # The copy of the pins is made last, so an interrupted installation is done again.
  if cmp -s "$pins" "$venv/pins.txt" && [[ -x $venv/bin/python ]]; then return 0; fi

  say "installing ${pins#"$root"/} into $venv"
  if uses_apt; then python=/usr/bin/python3; fi
  "$python" -m venv --clear "$venv" >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$pins" >&2
  cp "$pins" "$venv/pins.txt"
}

# The stand-ins for S3, Azure Blob Storage and Cloud Storage. Debian has none of them, and its Go is
# too old for the last; without npm or Go, the tests that need one are skipped by name.
need_emulators() {
  need_venv moto
  need_program azurite 3.35.0 npm install_azurite
  need_program fake-gcs-server v1.56.1 go install_fake_gcs_server
}

# The dashboard's linter and type checker. Building Muster needs neither.
need_web_tools() {
  need_program biome 2.6.12 npm install_biome
  need_program typescript 7.1.2 npm install_typescript
}

# need_program NAME VERSION TOOL INSTALLER: sees to it that $cache/NAME holds that version.
need_program() {
  local folder=$cache/$1
  if grep -qsxF -- "$2" "$folder/version.txt"; then return 0; fi
  if ! command -v "$3" >/dev/null; then
    say "cannot install $1 without $3"
    return 0
  fi

  say "installing $1 into $folder: $2"
  rm -rf "$folder"
  mkdir -p "$folder"
  "$4" "$folder" "$2" >&2
  echo "$2" >"$folder/version.txt"
}

install_azurite() { npm_install "$1" "azurite@$2"; }
install_biome() { npm_install "$1" "@biomejs/biome@$2"; }
install_typescript() { npm_install "$1" "typescript@$2"; }

# npm_install FOLDER PACKAGE@VERSION
npm_install() {
  npm install --global --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel error "$2"
}

install_fake_gcs_server() { go_install "$1" "github.com/fsouza/fake-gcs-server@$2"; }

# go_install FOLDER PACKAGE@VERSION. Without optimisation it compiles much sooner.
go_install() {
  GOBIN=$1/bin CGO_ENABLED=0 go install -gcflags='all=-N -l' -ldflags='-s -w' "$2"
}
