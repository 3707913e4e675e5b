"""dstack's idle server, as the baseline of several benchmarks."""

from dataclasses import dataclass
from functools import cached_property

import pytest

from bench import procfs
from bench.peers import DSTACK, confined
from bench.plan import Plan


@dataclass(frozen=True)
class Server:
    """Figures of a server that has no runs."""

    rss: int
    idle: procfs.Activity


class Dstack:
    """Measures when it is first asked, so no server runs while Muster is measured.

    Where the machine cannot host dstack the figures are None, and `lack` says why.
    """

    def __init__(self, plan: Plan) -> None:
        self.lack: str | None = None
        self._plan = plan

    @cached_property
    def server(self) -> Server | None:
        try:
            with confined(DSTACK) as dstack, dstack.serving():
                dstack.program(DSTACK.listing).seconds()  # It is then past its start-up.
                idle = procfs.watch(dstack.processes(), self._plan.idle_seconds)
                return Server(procfs.rss(*dstack.processes()), idle)
        except pytest.skip.Exception as lack:
            self.lack = str(lack)
            return None
