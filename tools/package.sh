# shellcheck shell=bash
# What `./dev package` does once Muster is built.

: "${root:?}" "${cache:?}"

# The libraries that are built for an architecture. The others are headers, and serve for both.
readonly native_libraries=(
  libacl1-dev libarchive-dev libcurl4-openssl-dev libpcre2-dev libsodium-dev
  libsqlite3-dev libssl-dev libyaml-cpp-dev libzstd-dev
)

# need_sysroot ARCH: unpacks Debian's libraries for it, and leaves the system's own apt alone.
need_sysroot() (
  local sysroot=$cache/sysroot-$1 package
  if grep -qsxF -- "${native_libraries[*]}" "$sysroot/packages.txt"; then return 0; fi

  say "unpacking the libraries for $1 into $sysroot"
  rm -rf "$sysroot"
  mkdir -p "$sysroot/apt/lists/partial"
  cd "$sysroot/apt" || exit
  local apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures::=$1"
    -o "Dir::State::lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  "${apt[@]}" download "${native_libraries[@]}" >&2
  for package in *.deb; do dpkg-deb --extract "$package" "$sysroot"; done
  rm -rf "$sysroot/apt"
  echo "${native_libraries[*]}" >"$sysroot/packages.txt"
)

# cross_compile_agent ARCH MACHINE: the first as dpkg calls it, and the second as uname does.
cross_compile_agent() {
  local dir=$root/build/$1
  need "for-$1"
  need_sysroot "$1"
  cmake -S "$root" -B "$dir" -G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR="$2" -DCMAKE_CXX_COMPILER="$2-linux-gnu-g++" \
    -DCMAKE_FIND_ROOT_PATH="$cache/sysroot-$1" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY \
    -DCMAKE_CXX_FLAGS="-isystem $cache/sysroot-$1/usr/include/$2-linux-gnu" \
    -DBoost_DIR="$(found_by_cmake Boost)" -Dboost_headers_DIR="$(found_by_cmake boost_headers)" \
    -Dfmt_DIR="$(found_by_cmake fmt)" >&2
  cmake --build "$dir" --target muster-agent >&2
  install -D "$dir/muster-agent" "$root/build/agents/muster-agent-$2"
}

# Where this machine's build has found a library of headers.
found_by_cmake() { sed -n "s/^$1_DIR:[A-Z]*=//p" "$root/build/CMakeCache.txt"; }

make_packages() {
  [[ $(os_release ID) == debian ]] || die "packages are made on Debian, which has both architectures"
  case $(dpkg --print-architecture) in
    amd64) cross_compile_agent arm64 aarch64 ;;
    arm64) cross_compile_agent amd64 x86_64 ;;
    *) die "packages are made on x86-64 or arm64" ;;
  esac
  rm -rf "$root/build/package"
  (umask 022 && cpack --config "$root/build/CPackConfig.cmake" >&2)
  ls "$root"/build/package/muster*
}
