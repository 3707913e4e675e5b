"""dstack's idle server, as the baseline of several benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import pytest

from bench import procfs
from bench.peers.tools import DSTACK, confined
from bench.plan import Plan
from bench.report import NOT_MEASURED


@dataclass(frozen=True)
class Server:
    """Figures of a server that has no runs."""

    rss: int
    idle: procfs.Activity


def baseline(plan: Plan, figure: Callable[[Server], str]) -> str:
    """A row's baseline. The first call runs the server, so make it when Muster is not measured."""
    try:
        return f"idle dstack server {figure(_measure(plan))}"
    except pytest.skip.Exception as lack:
        return f"{NOT_MEASURED}: {lack}"


@cache
def _measure(plan: Plan) -> Server:
    with confined(DSTACK) as dstack, dstack.serving():
        dstack.program(DSTACK.listing).seconds()  # It is then past its start-up.
        idle = procfs.watch(dstack.processes(), plan.idle_seconds)
        return Server(procfs.rss(*dstack.processes()), idle)
