"""The Muster that is measured: a new user's, on this machine or with SSH hosts."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bench import procfs
from bench.timing import Program
from testbed import Bed, Muster, require_hosts, scratch_folder, wait_for
from testbed.commands import command_lines

POOL = "ssh/bench"


class Subject(Muster):
    """Adds what it takes to time commands from a known state, and to find the processes."""

    def program(self, *arguments: str) -> Program:
        return Program(self.command(*arguments), self.env, self.cwd)

    def seconds(self, *arguments: str, cold: bool = False) -> float:
        """Times `muster ARGUMENTS`, which has to start the controller if `cold`."""
        if cold:
            self.stop_controller()
        return self.program(*arguments).seconds()

    def controller(self) -> int:
        if pid := self.controller_pid():
            return pid
        raise RuntimeError("the controller is not running")

    def settle(self) -> None:
        """Lets the controller finish what follows the end of a run. No run may be live."""
        if pid := self.controller_pid():
            wait_for(lambda: not procfs.has_children(pid), "the controller's children to end")

    def stop_controller(self) -> None:
        """Kills it once it is idle, so its successor must also recover. No run may be live."""
        self.settle()
        self.kill_controller()

    def close(self) -> None:
        """Also waits for the local agents, which write in the folder that is about to go."""
        super().close()
        wait_for(lambda: not agents([str(self.home)]), "the agents to end")


def agents(marks: Collection[str], roles: Collection[str] = ("link", "serve", "keep")) -> list[int]:
    """The agent processes that have one of `marks`, such as run ids, in their node's folder."""
    return [
        pid
        for pid, (program, *arguments) in command_lines()
        if Path(program).name.startswith("muster-agent")
        and len(arguments) == 2
        and arguments[0] in roles
        and any(mark in arguments[1] for mark in marks)
    ]


def whole_agent(run_id: str) -> list[int]:
    """The `link`, `serve` and `keep` processes of a live run's only node."""
    pids = agents([run_id])
    if len(pids) != 3:
        raise RuntimeError(f"expected 3 processes in the agent of {run_id}, but found {pids}")
    return pids


@contextmanager
def fresh_muster(bed: Bed | None = None) -> Iterator[Subject]:
    """A Muster with no state. With a bed, it is its client and has its hosts as `POOL`."""
    with (
        scratch_folder() as folder,
        closing(Subject(folder, bed.prefix if bed else ())) as muster,
    ):
        if bed:
            muster.write_config(bed.muster_config(**{POOL.removeprefix("ssh/"): list(bed.hosts)}))
        yield muster


@contextmanager
def ssh_hosts(count: int) -> Iterator[Bed]:
    require_hosts()
    with closing(Bed()) as bed:
        for number in range(count):
            bed.add_host(f"n{number}")
        yield bed


def bare_ssh(bed: Bed, script: str) -> Program:
    """Plain `ssh` to the bed's first host, over a connection of its own."""
    ssh = ("ssh", "-F", str(bed.ssh_config), "-o", "BatchMode=yes")
    return Program([*bed.prefix, *ssh, next(iter(bed.hosts)), script])
