#!/bin/sh
# under_nsys.sh REPORT DELAY DURATION TRACE COMMAND...
#
# `nsys profile --duration` would either kill the command or lose its exit status. A session that is
# started and stopped from beside it does neither.
#
# It is installed under a name that starts with `nsys`, so that the signals to save and to stop pass
# it by, as they do Nsight's own processes.
report=$1 delay=$2 duration=$3 trace=$4
shift 4
session=muster-$MUSTER_RUN_ID-${report##*/}
options="--wait=primary ${trace:+--trace=$trace}"

# A profiler that is missing, or refuses its options, must not cost the job an attempt.
# shellcheck disable=SC2086 # Neither option holds a space.
if ! said=$(nsys launch --session-new="$session-trial" $options true 2>&1); then
  echo "muster: this rank is not profiled: $(echo "$said" | head -n 1)" >&2
  exec "$@"
fi

record() {
  sleep "$delay" || return
  tries=0
  # The session takes a moment to come up.
  until said=$(nsys start --session="$session" --output="$report" --force-overwrite=true 2>&1); do
    tries=$((tries + 1))
    [ "$tries" -lt 10 ] || { echo "muster: cannot profile: $said" >&2 && return; }
    sleep 1
  done
  sleep "$duration"
  trap '' TERM # A report that is cut short is lost.
  said=$(nsys stop --session="$session" 2>&1) || echo "muster: cannot profile: $said" >&2
}

record &
recorder=$!
# shellcheck disable=SC2086
nsys launch --session-new="$session" $options "$@"
status=$?
# `launch` waits for the report of a window that is still open, but not for one that `stop` is making.
kill "$recorder" 2>/dev/null
wait "$recorder" 2>/dev/null
exit "$status"
