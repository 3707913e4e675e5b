# shellcheck shell=bash
# SkyPilot and dstack for `./dev bench`, with all that they would otherwise download as they run.

: "${cache:?}"

need_peers() {
  need_venv dstack-aws
  need_venv skypilot-aws
  need_program skypilot-node "python=3.10 pip -- skypilot[remote]==0.14.3 pip setuptools wheel" \
    micromamba install_skypilot_node
}

# What SkyPilot fetches for each new node: uv, its choice of Python, and wheels.
install_skypilot_node() {
  local packages
  read -ra packages <<<"${2#* -- }"
  from_conda "$@"
  cp "$cache/skypilot-aws/bin/uv" "$1/bin"
  "$1/bin/python" -m pip wheel --quiet --disable-pip-version-check --wheel-dir "$1/wheels" \
    "${packages[@]}"
}
