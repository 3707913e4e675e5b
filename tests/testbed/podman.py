"""Real Podman, set up so that it needs no flags and no systemd, and one small image for it."""

import hashlib
import io
import json
import platform
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

from testbed.commands import (
    Argument,
    Result,
    clean_environment,
    command_lines,
    run,
    wait_for,
    write_file,
)
from testbed.network import REGISTRY_ADDRESS

IMAGE = "localhost/busybox:test"
REGISTRY_PORT = 5000


def write_podman_config(folder: Path, storage: Path, runtime: Path) -> None:
    """Configures a Podman that keeps its images under `storage` and the rest under `runtime`.

    Containers get no network unless they ask for the host's. The runtime is runc, because crun
    does not support kernels that mix both versions of cgroups.
    """
    engine = f"""
        [containers]
        default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
        log_driver = "k8s-file"
        netns = "none"
        pids_limit = 0

        [engine]
        cgroup_manager = "cgroupfs"
        events_logger = "file"
        lock_type = "file"
        runtime = "runc"
        tmp_dir = "{runtime}/libpod"

        [network]
        network_config_dir = "{storage}/networks"
    """
    # vfs works on any file system and leaves no mounts behind. The image is too small to mind.
    store = f"""
        [storage]
        driver = "vfs"
        graphroot = "{storage}/storage"
        runroot = "{runtime}/containers"
    """
    registries = f"""
        unqualified-search-registries = []

        [[registry]]
        location = "{REGISTRY_ADDRESS}:{REGISTRY_PORT}"
        insecure = true
    """
    write_file(folder / "containers.conf", engine)
    write_file(folder / "storage.conf", store)
    write_file(folder / "registries.conf", registries)


class Podman:
    """Podman on this machine, with all its state in `folder`. Any process given `env` shares it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        write_podman_config(folder, storage=folder, runtime=folder / "run")
        self.env = {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(folder / "registries.conf"),
            "REGISTRY_AUTH_FILE": str(write_file(folder / "auth.json", "{}")),
        }

    def __call__(self, *arguments: Argument, status: int | None = 0) -> Result:
        return run("podman", *arguments, status=status, env=clean_environment() | self.env)

    def containers(self) -> list[str]:
        """The names of all containers, running or not."""
        return self("ps", "--all", "--format={{.Names}}").stdout.split()

    def close(self) -> None:
        self("rm", "--all", "--force", "--time=0")
        # conmon outlives its container, to run a `podman container cleanup` that writes there.
        wait_for(lambda: not _is_named_by_a_process(self._folder), "Podman's cleanup", timeout=60)


def _is_named_by_a_process(folder: Path) -> bool:
    return any(f"{folder}/" in word for _, words in command_lines() for word in words)


def build_image(archive: Path, name: str = IMAGE, command: Sequence[str] = ("/bin/sh",)) -> Path:
    """Writes `IMAGE` in the form that `podman load` reads: this machine's static busybox, no bash.

    A job can tell that it runs in the image by /etc/testbed-image or $TESTBED_IMAGE.
    """
    busybox = shutil.which("busybox") or "/bin/busybox"
    layer = _tar(
        {
            "bin/busybox": Path(busybox).read_bytes(),
            "etc/passwd": b"root:x:0:0::/root:/bin/sh\n",
            "etc/testbed-image": b"busybox\n",
        },
        folders={"bin": 0o755, "etc": 0o755, "root": 0o700, "tmp": 0o1777},
        links={f"bin/{each}": "busybox" for each in run(busybox, "--list").stdout.split()},
    )
    machine = platform.machine()
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "os": "linux",
        "history": [{"created": "2026-01-01T00:00:00Z"}],
        "config": {"Env": ["PATH=/bin", "TESTBED_IMAGE=busybox"], "Cmd": list(command)},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    files = {
        "manifest.json": json.dumps(manifest).encode(),
        "config.json": json.dumps(config).encode(),
        "layer.tar": layer,
    }
    return write_file(archive, _tar(files, folders={}, links={}))


def _tar(files: dict[str, bytes], folders: dict[str, int], links: dict[str, str]) -> bytes:
    """An archive of files by content, folders by mode and, where no file is, links by target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, mode in folders.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, mode
            tar.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for name in sorted(links.keys() - files.keys()):
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, links[name]
            tar.addfile(entry)
    return buffer.getvalue()
