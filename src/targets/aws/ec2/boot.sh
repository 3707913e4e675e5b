# shellcheck shell=sh
# Runs when a machine first boots, after machine.sh and lines that set these.
: "${state:?}" "${expires?}" "${rclone?}"

mkdir -p /var/lib/cloud/scripts/per-boot
echo "$expires" >"$state/expires"

# This comes first, so that the machine ends whatever else fails. cloud-init starts it again after a
# reboot. Powering off terminates the machine.
cat >/var/lib/cloud/scripts/per-boot/muster <<'END'
#!/bin/sh
state=/var/lib/muster
metadata=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}

get() { curl --silent --fail --max-time 2 --noproxy '*' "$@"; }
look_up() { get --header "X-aws-ec2-metadata-token: $token" "${metadata%/}/latest/meta-data/$1"; }

keep_watch() {
  booted_at=$(date +%s)
  expires=$(cat $state/expires) # Read only once, since a full disk may lose a later one.
  while sleep 2; do
    token=$(get --request PUT --header 'X-aws-ec2-metadata-token-ttl-seconds: 60' \
      "${metadata%/}/latest/api/token")
    if look_up spot/instance-action; then touch $state/signs/notice; fi
    if tag=$(look_up tags/instance/muster:expires) && [ "$tag" != "$expires" ] &&
      date --date "$tag"; then
      expires=$tag
      echo "$tag" >$state/expires.new && mv $state/expires.new $state/expires
    fi
    if $state/is-spent "$booted_at" ||
      { [ -n "$expires" ] && [ "$(date +%s)" -ge "$(date --date "$expires" +%s)" ]; }; then
      poweroff
    fi
  done
}

keep_watch </dev/null >/dev/null 2>&1 &
END
chmod 755 /var/lib/cloud/scripts/per-boot/muster
setsid /var/lib/cloud/scripts/per-boot/muster

make_user

# If this fails, the controller sends it.
if [ -n "$rclone" ] && ! rclone version &&
  timeout 60 aws s3 cp --quiet "$rclone" "$state/rclone"; then
  install -m 755 "$state/rclone" /usr/local/bin/rclone || true
fi

start_jobs_in /opt/pytorch

# A Deep Learning AMI mounts the machine's own disks itself, and may be doing so now.
systemctl start dlami-nvme || true
if mountpoint --quiet /opt/dlami/nvme; then
  keep_runs_in /opt/dlami/nvme/muster
else
  keep_runs_in "$(join_disks 'Instance Storage' || true)"
fi

let_muster_in
