"""The real SkyPilot and dstack, kept from the user's files and from every network."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench import procfs
from bench.timing import Program
from testbed import require, require_hosts, scratch_folder, wait_for
from testbed.commands import SYSTEM_PATH, run, write_file
from testbed.needs import CACHE
from testbed.network import Stack

# A peer gets no variable of ours.
SETTINGS = {"LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
# All that a server starts ends with it.
WITH_ITS_CHILDREN = ("unshare", "--pid", "--mount-proc", "--kill-child")


@dataclass(frozen=True)
class Tool:
    name: str
    program: Path
    serving: str
    port: int
    listing: str
    settings: Mapping[str, str]
    empty_files: Sequence[str] = ()


DSTACK = Tool(
    "dstack",
    CACHE / "peers/bin/dstack",
    serving="server --yes",
    port=3000,
    listing="ps",
    # It sends telemetry only where its environment says to.
    settings={"DSTACK_DEFAULT_CREDS_DISABLED": "1", "DSTACK_SERVER_CONFIG_DISABLED": "1"},
    # No setting turns the update check off, but it is skipped while this file bears today's date.
    empty_files=[".cache/.dstack/cli/last_check"],
)
SKYPILOT = Tool(
    "SkyPilot",
    CACHE / "skypilot/bin/sky",
    serving="api start --foreground",
    port=46580,
    listing="status",
    settings={"SKYPILOT_DISABLE_USAGE_COLLECTION": "1"},
)


@dataclass(frozen=True)
class Peer:
    """A tool with a scratch home, on a network that has nothing but loopback."""

    tool: Tool
    home: Path
    stack: Stack

    def program(self, words: str, wrapper: Sequence[str] = ()) -> Program:
        env = {**SETTINGS, **self.tool.settings, "HOME": str(self.home), "TMPDIR": str(self.home)}
        env["PATH"] = f"{self.tool.program.parent}:{SYSTEM_PATH}"
        command = [*self.stack.prefix, *wrapper, str(self.tool.program), *words.split()]
        return Program(command, env, self.home)

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self.program(self.tool.serving, WITH_ITS_CHILDREN).running(
            subprocess.DEVNULL
        ) as server:

            def is_listening() -> bool:
                if server.poll() is not None:
                    raise RuntimeError(f"{self.tool.name}'s server ended with {server.returncode}")
                return f":{self.tool.port} " in run(*self.stack.prefix, "ss", "-Hltn").stdout

            wait_for(is_listening, f"{self.tool.name}'s server to listen", timeout=180)
            yield
        # Or the next server would seem to be listening already.
        wait_for(lambda: not self.processes(), f"{self.tool.name}'s server to end")

    def processes(self) -> list[int]:
        """The tool's own, of all that are on its network."""
        network = Path(f"/proc/{self.stack.pid}/ns/net").readlink()
        found = []
        for pid, (program, *_) in procfs.command_lines():
            with suppress(OSError):  # It ended as we looked.
                is_ours = Path(f"/proc/{pid}/ns/net").readlink() == network
                if is_ours and program not in ("sh", "unshare"):
                    found.append(pid)
        return found


@contextmanager
def confined(tool: Tool) -> Iterator[Peer]:
    require(tool.program.is_file(), f"needs {tool.name}")
    require_hosts()
    with scratch_folder() as home, closing(Stack("127.0.0.1")) as stack:
        for name in tool.empty_files:
            write_file(home / name, "")
        yield Peer(tool, home, stack)
