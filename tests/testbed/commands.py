"""Running programs and waiting for their effects."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Argument = str | Path

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Result:
    """How a command ended. Output is decoded with no translation of line ends."""

    command: str
    status: int
    raw_stdout: bytes
    raw_stderr: bytes

    @property
    def stdout(self) -> str:
        return self.raw_stdout.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.raw_stderr.decode(errors="replace")

    @property
    def lines(self) -> list[str]:
        """The lines of stdout."""
        return self.stdout.splitlines()

    def json(self) -> Any:
        return json.loads(self.raw_stdout)

    def expect(self, status: int | None) -> "Result":
        """Fails, showing the output, unless the command ended with `status`. None accepts any."""
        if status is not None and self.status != status:
            raise AssertionError(f"expected status {status} from {self!r}")
        return self

    def __repr__(self) -> str:
        return (
            f"`{self.command}`, which ended with {self.status}\n"
            f"--- stdout\n{self.stdout[-4000:]}\n--- stderr\n{self.stderr[-4000:]}"
        )


def run(
    *command: Argument,
    status: int | None = 0,
    stdin: str | bytes = b"",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 60,
) -> Result:
    """Runs a command to its end, which must come within `timeout` seconds and with `status`."""
    name = shlex.join(map(str, command))
    try:
        done = subprocess.run(
            command,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env=clean_environment() if env is None else env,
            cwd=cwd,
            timeout=timeout,
            check=False,
        )
    except subprocess.TimeoutExpired as late:
        killed = Result(name, -9, late.stdout or b"", late.stderr or b"")
        raise TimeoutError(f"after {timeout} s, killed {killed!r}") from None
    return Result(name, done.returncode, done.stdout, done.stderr).expect(status)


def clean_environment() -> dict[str, str]:
    """Our environment, less what could lead out of the test: proxies, agents, engines, settings."""
    prefixes = ("MUSTER_", "SSH_", "DOCKER_", "CONTAINER", "REGISTRY_", "NO_COLOR")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(prefixes) and not name.lower().endswith("_proxy")
    }
    return kept | {"PATH": f"{os.environ['PATH']}:{SYSTEM_PATH}"}


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 30) -> T:
    """Returns the first true value of `condition`. `what` completes "timed out waiting for"."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out waiting for {what} ({timeout} s)")
        time.sleep(pause)
        pause = min(2 * pause, 0.1) if pause < 0.1 else min(1.03 * pause, 0.25)
    return value


def command_lines(proc: Path = Path("/proc")) -> Iterator[tuple[int, list[str]]]:
    """The id and arguments of each process, in namespaces below too, less zombies."""
    for entry in proc.glob("[0-9]*"):
        with suppress(OSError):  # It ended as we looked.
            if line := (entry / "cmdline").read_bytes():
                yield int(entry.name), os.fsdecode(line).rstrip("\0").split("\0")


def is_running(pid: int) -> bool:
    """Whether the process exists, and is more than a zombie."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False
    return "State:\tZ" not in status


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder whose path, unlike pytest's, is short enough to hold Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="muster-") as folder:
        yield Path(folder).resolve()


def write_file(path: Path, content: str | bytes, *, executable: bool = False) -> Path:
    """Writes a file, and any folders missing above it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(0o755 if executable else 0o644)
    return path


def files_in(folder: Path) -> dict[str, str]:
    """The text of every file under `folder`, by its path from there."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text() for path in files}
