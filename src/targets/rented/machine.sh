# shellcheck shell=sh
# What every cloud's boot script does to a machine, as root, after lines that set these.
: "${user:?}" "${authorized_key:?}" "${first_host_key:?}" "${first_host_key_public:?}"
set -eu

state=/var/lib/muster
mkdir -p $state/signs

# An image that was taken from another of Muster's machines has that one's key, files and watch.
if [ -e $state/key ] && [ "$(cat $state/key)" != "$authorized_key" ]; then
  pkill --full /var/lib/cloud/scripts/per-boot/muster || true
  sed -i "\|$(cat $state/key)|d" /home/*/.ssh/authorized_keys || true
  sed -i '/^LABEL=muster /d' /etc/fstab || true
  rm -rf $state/key $state/root $state/disk $state/used $state/signs/*
fi

# is-spent BOOT_TIME: whether the machine is to end itself now.
cat >$state/is-spent <<'END'
#!/bin/sh
state=/var/lib/muster
now=$(date +%s)
[ ! -e $state/signs/done ] || exit 0

# Unless a pool has told it its idle time, it waits half an hour for a job.
if ! idle=$(cat $state/signs/idle); then
  if ls $state/root/runs/*/agent/tags.json; then
    touch $state/used
    exit 1
  fi
  [ ! -e $state/used ] && [ $((now - $1)) -ge 1800 ]
  exit
fi

# A node uses it until its logs and outputs are stored or its run expires; a terminal, until it is quiet.
for tags in $state/root/runs/*/agent/tags.json; do
  [ -e "$tags" ] && [ ! -e "${tags%/*}/parted" ] || continue
  expiry=$(sed -n 's/.*"expires_at":\([0-9]*\)[0-9]\{3\}.*/\1/p' "$tags")
  if [ -z "$expiry" ] || [ "$now" -lt "$expiry" ]; then touch $state/signs/idle; fi
done
for used_at in "$1" $(stat --format %Y $state/signs/idle /dev/pts/[0-9]*); do
  [ $((now - used_at)) -ge "$idle" ] || exit 1 # So too for "never".
done
END
chmod 755 $state/is-spent

make_user() {
  if ! id "$user"; then
    useradd --create-home --shell /bin/bash --password '*' "$user"
    echo "$user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/muster
  fi
  if getent group docker; then usermod --append --groups docker "$user"; fi
}

# start_jobs_in FOLDER: an image has PyTorch in that environment. Jobs start in it, and may add to it.
start_jobs_in() {
  cat >$state/enter <<END
#!/bin/bash
activate() { source $1/bin/activate; } # Where it does not see our arguments.
if [ -e $1/bin/activate ]; then activate </dev/null >&2; fi
export PATH=\$PATH:\$HOME/.local/bin # Where pip puts programs, if there is no such environment.
exec "\$@"
END
  chmod 755 $state/enter
  if [ -d "$1/lib" ] && [ "$(stat --format %U "$1/lib")" != "$user" ]; then
    find "$1" -type d -exec chown "$user:" {} +
  fi
}

# join_disks MODEL: prints a folder on the machine's own disks of that model. Only those that hold
# nothing are formatted.
join_disks() {
  model=$1
  set --
  for disk in $(lsblk --nodeps --noheadings --paths --output NAME,MODEL | awk "/$model/ { print \$1 }"); do
    blkid --probe "$disk" >&2 || set -- "$@" "$disk"
  done
  [ $# -gt 0 ] || return
  disk=$1
  if [ $# -gt 1 ]; then
    disk=/dev/md/muster
    mdadm --create $disk --run --level=0 --raid-devices=$# "$@" >&2 || return
  fi
  mkdir -p $state/nvme
  mkfs.ext4 -q -m 0 -E nodiscard -L muster "$disk" >&2 && mount "$disk" $state/nvme || return
  echo "LABEL=muster $state/nvme ext4 nofail 0 0" >>/etc/fstab
  echo $state/nvme/muster
}

# keep_runs_in FOLDER: or on the root disk, if that is empty.
keep_runs_in() {
  scratch=${1:-$state/disk}
  mkdir -p "$scratch"
  ln -s "$scratch" $state/root
  chown "$user:" "$scratch" $state/signs
}

# This comes last: Muster trusts no other host key, and so gets in only when all is ready.
let_muster_in() {
  home=$(getent passwd "$user" | cut -d: -f6)
  install -d -m 700 -o "$user" "$home/.ssh"
  printf '\n%s\n' "$authorized_key" >>"$home/.ssh/authorized_keys"
  chown "$user:" "$home/.ssh/authorized_keys"
  printf '%s\n' "$authorized_key" >$state/key

  umask 077
  printf '%s\n' "$first_host_key_public" >/etc/ssh/ssh_host_ecdsa_key.pub
  printf '%s' "$first_host_key" >/etc/ssh/ssh_host_ecdsa_key
  pkill -HUP --oldest --exact sshd || true
}

