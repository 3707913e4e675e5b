"""The real SkyPilot and dstack, kept from the user's files and from every network."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.peers import catalogs
from bench.timing import Program
from testbed import require, require_hosts, scratch_folder, wait_for
from testbed.commands import SYSTEM_PATH, Result, command_lines, run, write_file
from testbed.needs import CACHE
from testbed.network import Stack

# A peer gets no variable of ours.
SETTINGS = {"LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
# All that a server starts ends with it.
WITH_ITS_CHILDREN = ("unshare", "--pid", "--mount-proc", "--kill-child")
PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Tool:
    name: str
    program: Path
    serving: str
    port: int
    listing: str
    furnish: Callable[[Path], dict[str, str]]  # Fills a new home, and gives the tool's variables.


def _furnish_dstack(home: Path) -> dict[str, str]:
    """It sends telemetry only where its environment says to."""
    # No setting turns the update check off, but it is skipped while this file bears today's date.
    write_file(home / ".cache/.dstack/cli/last_check", "")
    prices = home / "prices"
    catalogs.write_for_dstack(prices)
    return {"DSTACK_DEFAULT_CREDS_DISABLED": "1", "GPUHUNT_CATALOG_URL": prices.as_uri()}


def _furnish_skypilot(home: Path) -> dict[str, str]:
    catalogs.write_for_skypilot(home)
    return {"SKYPILOT_DISABLE_USAGE_COLLECTION": "1"}


DSTACK = Tool(
    "dstack",
    CACHE / "dstack-aws/bin/dstack",
    serving="server --yes",
    port=3000,
    listing="ps",
    furnish=_furnish_dstack,
)
SKYPILOT = Tool(
    "SkyPilot",
    CACHE / "skypilot-aws/bin/sky",
    serving="api start --foreground",
    port=46580,
    listing="status",
    furnish=_furnish_skypilot,
)


@dataclass(frozen=True)
class Peer:
    """A tool with a scratch home, on a network that has no route out."""

    tool: Tool
    home: Path
    stack: Stack
    env: dict[str, str]

    def program(self, words: str, wrapper: Sequence[str] = ()) -> Program:
        env = {**SETTINGS, **self.env, "HOME": str(self.home), "TMPDIR": str(self.home)}
        env["PATH"] = f"{self.tool.program.parent}:{SYSTEM_PATH}"
        command = [*self.stack.prefix, *wrapper, str(self.tool.program), *words.split()]
        return Program(command, env, self.home)

    def __call__(self, words: str) -> Result:
        return self.program(words).result(PATIENCE_SECONDS)

    @contextmanager
    def serving(self) -> Iterator[None]:
        log = self.home / "server.log"
        program = self.program(self.tool.serving, WITH_ITS_CHILDREN)
        with log.open("wb") as output, program.running(output) as server:

            def is_listening() -> bool:
                if server.poll() is not None:
                    raise RuntimeError(f"{self.tool.name}'s server ended with {server.returncode}")
                return f":{self.tool.port} " in run(*self.stack.prefix, "ss", "-Hltn").stdout

            wait_for(is_listening, f"{self.tool.name}'s server to listen", timeout=PATIENCE_SECONDS)
            yield
            # A server may answer while its own work fails, and its figures would mean nothing.
            if (at := (said := log.read_text()).find("Traceback")) >= 0:
                raise RuntimeError(f"{self.tool.name}'s server is unwell: {said[at : at + 4000]}")
        # Or the next server would seem to be listening already.
        wait_for(lambda: not self.processes(), f"{self.tool.name}'s server to end")

    def processes(self) -> list[int]:
        """The tool's own, of all that are on its network."""
        network = Path(f"/proc/{self.stack.pid}/ns/net").readlink()
        found = []
        for pid, (program, *_) in command_lines():
            with suppress(OSError):  # It ended as we looked.
                is_ours = Path(f"/proc/{pid}/ns/net").readlink() == network
                if is_ours and program not in ("sh", "unshare"):
                    found.append(pid)
        return found


@contextmanager
def confined(tool: Tool, stack: Stack | None = None) -> Iterator[Peer]:
    """Unless it is given a test bed's `stack`, it has nothing but loopback."""
    require(tool.program.is_file(), f"needs {tool.program}")
    require_hosts()
    with (
        scratch_folder() as home,
        nullcontext(stack) if stack else closing(Stack("127.0.0.1")) as network,
    ):
        yield Peer(tool, home, network, tool.furnish(home))
