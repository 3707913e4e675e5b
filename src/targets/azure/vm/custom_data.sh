# shellcheck shell=sh
# Runs when a machine first boots, after machine.sh and lines that set these.
: "${state:?}" "${deletion:?}" "${client:?}" "${life:?}"

mkdir -p /var/lib/cloud/scripts/per-boot
printf '%s\n' "$deletion $client $(($(date +%s) + life))" >"$state/orders"

# This comes first, so that the machine ends whatever else fails. cloud-init starts it again after a
# reboot.
cat >/var/lib/cloud/scripts/per-boot/muster <<'END'
#!/bin/sh
state=/var/lib/muster
read -r deletion client vacate_at <$state/orders

# The first request for events switches them on, and may take minutes.
look_up() {
  curl --silent --fail --max-time 150 --noproxy '*' --header 'Metadata: true' \
    "${AZURE_POD_IDENTITY_AUTHORITY_HOST:-http://169.254.169.254}/metadata/$1"
}

# Every machine of the scale set sees every event, which holds no other object.
is_doomed() {
  look_up 'scheduledevents?api-version=2020-07-01' | tr -d ' \n\r' | tr '{' '\n' |
    grep -E '"EventType":"(Preempt|Terminate|Redeploy|Reboot)"' | grep -qF "\"$name\""
}

# A machine that is merely powered off goes on billing.
delete_machine() {
  token=$(look_up "identity/oauth2/token?api-version=2018-02-01&client_id=$client&resource=https://management.azure.com" |
    sed -n 's/.*"access_token": *"\([^"]*\)".*/\1/p')
  echo "Authorization: Bearer $token" |
    curl --silent --fail --max-time 60 --header @- --request DELETE \
      "${deletion%/NUMBER*}/${name##*_}${deletion##*/NUMBER}"
}

keep_watch() {
  booted_at=$(date +%s)
  until name=$(look_up 'instance/compute/name?api-version=2021-02-01&format=text'); do sleep 1; done
  while sleep 1; do
    now=$(date +%s)
    if is_doomed || [ "$now" -ge "$vacate_at" ]; then
      touch $state/signs/notice
    else
      rm -f $state/signs/notice # A pool's machine outlasts a reboot.
    fi
    if $state/is-spent "$booted_at"; then
      delete_machine && sleep 120
      sleep 10 # Its role may take minutes to spread.
    fi
  done
}

keep_watch </dev/null >/dev/null 2>&1 &
END
chmod 755 /var/lib/cloud/scripts/per-boot/muster
setsid /var/lib/cloud/scripts/per-boot/muster

make_user
start_jobs_in /opt/conda
if ! command -v python; then ln -s "$(command -v python3)" /usr/local/bin/python || true; fi

# The HPC image writes the size's own settings for NCCL as it boots, but a container cannot see them.
mkdir -p /opt/microsoft
systemctl start sku-customizations || true
{
  echo 'export NCCL_SOCKET_IFNAME=eth0 NCCL_IB_PCI_RELAXED_ORDERING=1'
  sed -n 's|^NCCL_[A-Z0-9_]*=[-A-Za-z0-9_./,^]*$|export &|p' /etc/nccl.conf || true
} >"$state/fabric.sh"

keep_runs_in "$(join_disks 'NVMe Direct Disk' || true)"

let_muster_in
