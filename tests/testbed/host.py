"""A machine that Muster can reach over SSH, and the things that can go wrong with it."""

import os
import platform
import shlex
import uuid
from pathlib import Path
from textwrap import dedent

from testbed.commands import SYSTEM_PATH, Result, run, write_file
from testbed.machine import Machine
from testbed.network import CLIENT_ADDRESS, SUBNET, Stack
from testbed.podman import write_podman_config

HOST_NUMBERS = range(11, 255)
PEER_ADDRESSES = f"{SUBNET}.{HOST_NUMBERS[0]}-{SUBNET}.{HOST_NUMBERS[-1]}"
ORDINARY_UID = 2000

SSHD_CONFIG = """\
HostKey /etc/ssh/host_key
AuthorizedKeysFile /etc/ssh/authorized_keys
AuthenticationMethods publickey
PermitRootLogin yes
StrictModes no
UsePAM no
PidFile none
MaxStartups 200
Subsystem sftp internal-sftp
"""


def with_quick_logins(config: str) -> str:
    """Most of a login's CPU time goes into the default key exchange. The benchmarks keep that."""
    is_test = "PYTEST_CURRENT_TEST" in os.environ
    return config + ("KexAlgorithms curve25519-sha256\n" if is_test else "")


def make_key(path: Path, kind: str = "ed25519") -> str:
    """Writes a new private key, and returns its public half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    run("ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", "-f", path)
    return Path(f"{path}.pub").read_text().strip()


class Host(Machine):
    """A real sshd with one login. `Bed.add_host` makes one.

    `home` is the login's home folder as seen from here, and `remote_home` as seen on the host. The
    host cannot see our temporary files, nor resolve its peers' names. Podman works for root only.
    """

    def __init__(
        self, name: str, disk: Path, stack: Stack, *, user: str, client_key: str, via: "Host | None"
    ) -> None:
        super().__init__(name, disk, stack, ["/usr/sbin/sshd", "-D", "-e"], port=22)
        self.user = user
        self.via = via
        self.remote_home = "/root" if user == "root" else f"/home/{user}"
        self.home = disk / self.remote_home.lstrip("/")
        self.public_key = make_key(disk / "etc/ssh/host_key")
        self._uid = 0 if user == "root" else ORDINARY_UID
        self._dropped: set[str] = set()

        write_file(disk / "etc/ssh/sshd_config", with_quick_logins(SSHD_CONFIG))
        write_file(disk / "etc/ssh/authorized_keys", client_key)
        write_podman_config(disk / "etc/containers", Path("/var/lib/containers"), Path("/run"))
        self._create_accounts()
        if via:
            self.cut_from_client()

    def run(
        self, script: str, *, status: int | None = 0, stdin: str | bytes = b"", timeout: float = 60
    ) -> Result:
        """Runs shell text as the login, in its home. Needs no network, so works on a cut host."""
        return run(
            *(*self._enter(), f"--setuid={self._uid}", f"--setgid={self._uid}"),
            *("env", f"--chdir={self.remote_home}", "bash", "--norc", "-ec", script),
            env={"PATH": SYSTEM_PATH, "HOME": self.remote_home, "USER": self.user}
            | self.environment,
            status=status,
            stdin=stdin,
            timeout=timeout,
        )

    def run_as_root(self, script: str, *, status: int | None = 0) -> Result:
        env = {"PATH": SYSTEM_PATH} | self.environment
        return run(*self._enter(), "bash", "--norc", "-ec", script, env=env, status=status)

    def is_running(self, text: str) -> bool:
        """Whether any process has `text` in its command line."""
        return any(text in process.command for process in self.processes())

    def cut_from_client(self) -> None:
        """Silently drops all packets between this host and the client, as a dead link would."""
        self._drop(self._dropped | {CLIENT_ADDRESS})

    def cut_from_peers(self) -> None:
        """Silently drops all packets between this host and the other hosts."""
        self._drop(self._dropped | {PEER_ADDRESSES})

    def mend_to_client(self) -> None:
        self._drop(self._dropped - {CLIENT_ADDRESS})

    def mend_to_peers(self) -> None:
        self._drop(self._dropped - {PEER_ADDRESSES})

    def add_program(self, name: str, script: str) -> None:
        """Puts a shell script first on the PATH, for SSH sessions and `run` alike, at once."""
        program = self.disk / "usr/local/bin" / name
        write_file(program, f"#!/bin/sh\n{dedent(script)}\n", executable=True)

    def fake_gpus(self, count: int, name: str = "NVIDIA A100-SXM4-80GB", mib: int = 81920) -> None:
        """Gives the host an `nvidia-smi` that reports these GPUs."""
        self.add_program("nvidia-smi", nvidia_smi_script(self.name, count, name, mib))

    def fake_fabric(self, active: int, down: int = 0) -> None:
        """Gives the host RDMA devices with one port each, as far as /sys shows them."""
        states = ["4: ACTIVE"] * active + ["1: DOWN"] * down
        ports = [f"/sys/class/infiniband/mlx5_{index}/ports/1" for index in range(len(states))]
        self.run_as_root(
            "/bin/mount -t tmpfs tmpfs /sys/class\n"
            + "\n".join(
                f"mkdir -p {port}; echo {state} >{port}/state"
                for port, state in zip(ports, states, strict=True)
            )
        )

    def fake_architecture(self, architecture: str) -> None:
        """Makes `uname` report another processor, such as aarch64."""
        self.add_program("uname", f'/bin/uname "$@" | sed s/{platform.machine()}/{architecture}/g')

    def load_image(self, archive: Path) -> None:
        """Loads the `image_archive` fixture, so that the host has `IMAGE`."""
        self.run("podman load --quiet", stdin=archive.read_bytes())

    def _drop(self, addresses: set[str]) -> None:
        self._stack.drop(addresses)
        self._dropped = addresses

    def _create_accounts(self) -> None:
        accounts = {"root": (0, "/root"), "sshd": (100, "/run/sshd")}
        accounts[self.user] = (self._uid, self.remote_home)
        passwd = (f"{n}:*:{uid}:{uid}::{home}:/bin/bash\n" for n, (uid, home) in accounts.items())
        groups = (f"{n}:*:{uid}:\n" for n, (uid, _) in accounts.items())
        write_file(self.disk / "etc/passwd", "".join(passwd))
        write_file(self.disk / "etc/group", "".join(groups))
        write_file(self.disk / "etc/shadow", "")
        self.home.mkdir(parents=True)
        os.chown(self.home, self._uid, self._uid)


def nvidia_smi_script(machine: str, count: int, name: str, mib: int) -> str:
    """Shell text that answers the queries that list and check GPUs, and fails on any other.

    A file `gpu-health` in the home folder takes the place of the second's answer.
    """
    listing = [
        f"{index}, GPU-{uuid.uuid5(uuid.NAMESPACE_DNS, f'{index}.{machine}')}, {name}, {mib}"
        for index in range(count)
    ]
    health = [f"{index}, No, No, [N/A], 0" for index in range(count)]
    symptoms = (
        "remapped_rows.failure,remapped_rows.pending,retired_pages.pending,"
        "ecc.errors.uncorrected.volatile.total"
    )
    form = "--format=csv,noheader,nounits"
    return f"""case "$*" in
        "--query-gpu=index,uuid,name,memory.total {form}") printf '%s\\n' {shlex.join(listing)};;
        "--query-gpu=index,{symptoms} {form}")
            cat ~/gpu-health 2>/dev/null || printf '%s\\n' {shlex.join(health)};;
        *) echo "nvidia-smi: unexpected: $*" >&2; exit 2;;
    esac"""
