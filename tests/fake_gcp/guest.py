"""How an instance boots and shuts down, with what Google's guest programs do."""

import time

from fake_cloud import guest
from fake_gcp.launch import Launches
from fake_gcp.machine_types import hardware_of

# A real one would be this machine's, if it has any, and would know nothing of the stand-in.
UNMODELLED = 'echo "$0 is not modelled" >&2; exit 127'


class Guest(Launches, guest.Guest):
    """A preempted instance runs its `shutdown-script`, if it has one, and then all of its programs
    get SIGTERM, as from systemd. The power goes when they have ended, or when the notice has.
    """

    def _power_on(self, instance):
        launch = instance.launch
        instance.disk_copy = self.disk_copies.get(launch.image.path)
        hardware = hardware_of(launch.gpu, launch.gpus, launch.local_ssds, launch.rdma_ports)
        self._switch_on(instance, instance.name, hardware, _script(instance, "startup-script"))

    def _furnish(self, instance, host):
        for name in ("gcloud", "gsutil"):
            host.add_program(name, UNMODELLED)
        if instance.is_set("enable-guest-attributes"):
            for kind in ("ecdsa", "ed25519"):
                key = (host.disk / f"etc/ssh/ssh_host_{kind}_key.pub").read_text().split()
                with self._lock:
                    instance.guest_attributes[f"hostkeys/{key[0]}"] = key[1]

    def _tend(self, instance, host, started):
        if not instance.notice_end or time.monotonic() < instance.soft_off:
            return
        if not instance.shutdown:
            script = _script(instance, "shutdown-script") or (["/bin/sh"], b"")
            instance.shutdown = guest.start_script(host, *script, "/run/shutdown-script")
            started.append(instance.shutdown)
        elif instance.shutdown is True:
            if not guest.programs_on(host):
                instance.notice_end = None
        elif instance.shutdown.poll() is not None:
            instance.shutdown = True
            host.run_as_root(f"kill -TERM {' '.join(guest.programs_on(host))}", status=None)


def _script(instance, key):
    text = instance.metadata.get(key, "").encode()
    return (guest.interpreter_of(text) or ["/bin/bash"], text) if text else None
