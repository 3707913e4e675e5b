# shellcheck shell=sh
# Runs whenever a machine boots, after machine.sh, gpudirect.sh and lines that set these.
: "${state:?}" "${compute:?}" "${rclone?}" "${has_image?}" "${fabric?}"

cat >"$state/look-up" <<'END'
#!/bin/sh
exec curl --silent --fail --max-time 2 --noproxy '*' --header 'Metadata-Flavor: Google' \
  "http://${GCE_METADATA_HOST:-169.254.169.254}/computeMetadata/v1/$1"
END
cat >"$state/token" <<'END'
#!/bin/sh
/var/lib/muster/look-up instance/service-accounts/default/token |
  sed -n 's/.*"access_token": *"\([^"]*\)".*/\1/p'
END
cat >"$state/call" <<'END'
#!/bin/sh
echo "Authorization: Bearer $(/var/lib/muster/token)" | curl --silent --fail --max-time 60 --header @- "$@"
END

cat >"$state/watch" <<'END'
#!/bin/sh
state=/var/lib/muster
look_up() { $state/look-up "$1"; }
has_come() { [ "$(date +%s)" -ge "$1" ]; } # Fails for "never".

# To power off only stops a machine, whose disk then bills until Muster is next run.
end_machine() {
  $state/call --request DELETE "$1$(look_up instance/zone)/instances/$(look_up instance/name)" &&
    sleep 120
  poweroff
}

booted_at=$(date +%s)
while sleep 2; do
  told=$(look_up instance/attributes/muster-end-at) && end_at=$told
  told=$(look_up instance/attributes/muster-vacate-at) && vacate_at=$told
  if [ "$(look_up instance/preempted)" = TRUE ] || has_come "$vacate_at"; then
    touch $state/signs/notice
  fi
  if $state/is-spent "$booted_at" || has_come "$end_at"; then
    end_machine "$1"
  fi
done
END
chmod 755 "$state/look-up" "$state/token" "$state/call" "$state/watch"

# This comes first, so that the machine ends whatever else fails.
setsid "$state/watch" "$compute" </dev/null >/dev/null 2>&1 &

if [ -n "$fabric" ]; then set_up_fabric; fi
if [ -e "$state/root" ]; then exit; fi

if [ -n "$has_image" ] && ! command -v podman; then need_docker || true; fi
make_user

# If this fails, the controller sends it.
if [ -n "$rclone" ] && ! rclone version && "$state/call" --output "$state/rclone" "$rclone"; then
  install -m 755 "$state/rclone" /usr/local/bin/rclone || true
fi

start_jobs_in /opt/conda
if ! command -v python && [ ! -e /opt/conda ]; then
  ln -s "$(command -v python3)" /usr/local/bin/python || true
fi

# A persistent disk's model is nvme_card-pd.
keep_runs_in "$(join_disks 'nvme_card[0-9]* *$' || true)"

let_muster_in
