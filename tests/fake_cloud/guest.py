"""What runs within a virtual machine: an Ubuntu-like host, and its boot script."""

from dataclasses import dataclass, field

from fake_cloud.machines import Machines, boot, client_rules
from testbed.commands import write_file
from testbed.host import Host, make_key, with_quick_logins

BOOT_LOG = "root/.boot.log"  # On the host's disk, which outlasts it.
DISK_COPY = "root/.disk.tar"
POWER_OFF_PATH = "/power-off"
SSHD_CONFIG = """\
Include /etc/ssh/sshd_config.d/*.conf
HostKey /etc/ssh/ssh_host_ecdsa_key
HostKey /etc/ssh/ssh_host_ed25519_key
AuthenticationMethods publickey
UsePAM no
MaxStartups 200
Subsystem sftp internal-sftp
"""
PREPARE = """
    /bin/mount -t devpts -o newinstance,ptmxmode=666 devpts /dev/pts
    install -m 666 /dev/null /run/disk-calls
    install -d -m 700 -o ubuntu -g ubuntu ~ubuntu/.ssh
    install -m 600 -o ubuntu -g ubuntu /dev/null ~ubuntu/.ssh/authorized_keys
"""
AS_ROOT = '[ "$(id -u)" = 0 ] || { echo "$0: must be run as root" >&2; exit 1; }\n'
SHUTDOWN = """
minutes=1
for word; do
  case $word in
    -c) rm -f /run/shutdown-plan; exit;;
    now) minutes=0;;
    +*) minutes=${word#+};;
  esac
done
echo $$ >/run/shutdown-plan
(sleep $((60 * minutes)); grep -qx $$ /run/shutdown-plan && poweroff) </dev/null >/dev/null 2>&1 &
"""


@dataclass(eq=False, kw_only=True)
class VirtualMachine:
    """`host` is None until it has booted. A cloud adds the property `is_up`."""

    private_address: str
    public_address: str | None
    host: Host | None = field(default=None, repr=False)
    disk_copy: bytes | None = field(default=None, repr=False)  # That of its image.
    is_powered: bool = False
    is_reboot_due: bool = False

    @property
    def boot_log(self):
        """All that the boot script has printed."""
        log = self.host and self.host.disk / BOOT_LOG
        return log.read_text(errors="replace") if log and log.exists() else ""


class Guest(Machines):
    """One thread does all that is done to an instance's host, so that nothing races its boot.

    The host's disk programs and `systemctl` do nothing but add a line, of their name and their
    arguments, to /run/disk-calls. `disk_copies` holds the files of each image that was made.
    """

    def __init__(self):
        super().__init__()
        self.disk_copies = {}

    def _inbound_rules(self, instance):
        """Its firewall at present, as nft rules. It runs under the lock."""
        raise NotImplementedError

    def _furnish(self, instance, host):
        """Adds what the cloud's images have, before anything else runs on the host."""

    def _tend(self, instance, host, started):
        """Called often while the host is up. What it starts, it adds to `started`."""

    def _switch_on(self, instance, name, hardware, script):
        """`script`, if any, is the command that runs its boot script, and that script's text."""
        if self._is_real:
            instance.is_powered = True
            self._in_background(self._live, instance, name, hardware, script)

    def _live(self, instance, name, hardware, script):
        host, started, closed = None, [], (None, client_rules(None))
        try:
            host = self._make_host(name, instance.private_address, "ubuntu")
            self._boot_ubuntu(host, hardware)
            if instance.disk_copy:
                (host.disk / DISK_COPY).write_bytes(instance.disk_copy)
                host.run_as_root(f"tar -C / -xpf /{DISK_COPY}")
            self._furnish(instance, host)
            instance.host = host
            if self.on_boot:
                self.on_boot(host)
            exposure, is_due = closed, True
            while instance.is_up and not self._is_closing:
                with self._lock:
                    wanted = instance.public_address, self._inbound_rules(instance)
                exposure = self._expose(host, exposure, wanted)
                if instance.is_reboot_due:
                    _restart_programs(host)
                    instance.is_reboot_due, is_due = False, True
                if script and is_due and self.boot_gate.is_set():
                    is_due = False
                    started.append(start_script(host, *script))
                self._tend(instance, host, started)
                with self._lock:
                    self._lock.wait(0.05)
            host.kill()
            self._expose(host, exposure, closed)
        finally:
            if host:
                host.kill()
            for process in started:
                process.wait()
            with self._lock:
                instance.is_powered = False
                self._lock.notify_all()

    def _boot_ubuntu(self, host, hardware):
        for kind in ("ecdsa", "ed25519"):
            make_key(host.disk / f"etc/ssh/ssh_host_{kind}_key", kind)
        settings = " ".join(f"{name}={value}" for name, value in host.environment.items())
        write_file(
            host.disk / "etc/ssh/sshd_config",
            with_quick_logins(f"{SSHD_CONFIG}SetEnv {settings}\n"),
        )
        boot(host, hardware)
        host.run_as_root(PREPARE)

        disks = [f"/dev/fake{number} {model}" for number, model in enumerate(hardware.disks)]
        endings = {
            "blkid": "exit 2",
            "systemctl": "exit 1",
            "mdadm": "",
            "mkfs.ext4": "",
            "mount": "",
        }
        endings["lsblk"] = "\n".join(f"echo {line}" for line in disks)
        for name, ending in endings.items():
            host.add_program(name, f'echo "{name} $*" >>/run/disk-calls\n{ending}')
        tell = f"exec curl -fsS --noproxy '*' -X PUT {self.url}{POWER_OFF_PATH}"
        host.add_program("poweroff", AS_ROOT + tell)
        host.add_program("shutdown", AS_ROOT + SHUTDOWN)

    def _expose(self, host, old, new):
        """Each exposure is the host's public address, and its inbound rules."""
        if old == new:
            return new
        host.stack.filter("cloud", new[1])
        if old[0] and old[0] != new[0]:
            host.stack.ip(f"address delete {old[0]}/32 dev lo")
        if new[0] and old[0] != new[0]:
            # A cloud translates it, so eth0 has only the private one. Open MPI relies on that.
            host.stack.ip(f"address add {new[0]}/32 dev lo")
            self._bed.client.ip(f"neighbor flush to {new[0]}")  # Another host may have had it.
        return new


def copy_disk(instance):
    """An archive of the folders that Muster or a user may have written to."""
    folders = "home/ubuntu opt var/lib/cloud/scripts var/lib/muster"
    instance.host.run_as_root(
        f"tar -C / --ignore-failed-read -cf /{DISK_COPY} {folders} || [ $? = 1 ]"
    )
    return (instance.host.disk / DISK_COPY).read_bytes()


def start_script(host, interpreter, text, path="/run/boot-script"):
    """As under cloud-init or systemd, it has no HOME."""
    write_file(host.path(path), text).chmod(0o600)
    # A file that this process has just written may be open in a fork of it, and so not runnable.
    return host.start([*interpreter, path], {}, host.disk / BOOT_LOG)


def programs_on(host):
    """Their pids, as text."""
    return [str(process.pid) for process in host.processes() if process.pid != 1]


def end_programs(host):
    while pids := programs_on(host):
        host.run_as_root(f"kill -KILL {' '.join(pids)}", status=None)


def _restart_programs(host):
    """A real boot would lose /etc and /var/lib, which a test machine keeps in memory."""
    end_programs(host)
    host.run_as_root("/usr/sbin/sshd -E /dev/null")


def interpreter_of(script):
    """The command in the first line of a script, if it names one."""
    line = script.partition(b"\n")[0].decode()
    return line[2:].split(maxsplit=1) if line.startswith("#!") else None
