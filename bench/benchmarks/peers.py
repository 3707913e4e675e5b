"""Muster beside SkyPilot and dstack, in all that those can do without a network."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from bench import procfs
from bench.peers import DSTACK, SKYPILOT, Tool, confined
from bench.plan import Plan
from bench.report import Row
from bench.subject import fresh_muster
from bench.timing import median
from bench.units import duration, memory

SPEEDUP = 50
LISTED_RUNS = 5


@dataclass(frozen=True)
class Figures:
    version: float
    listing: float
    cold_listing: float
    idle_pss: int


def side_by_side(plan: Plan) -> Iterator[Row]:
    """Start-up, listing and idle memory, beside SkyPilot and dstack with no runs"""
    own = _measure_muster(plan)
    peers = {tool.name: _measure_peer(tool, plan) for tool in (SKYPILOT, DSTACK)}
    for what, figure in (
        ("`--version`", "version"),
        (f"Listing; Muster has {LISTED_RUNS} live and {plan.ended_runs} ended runs", "listing"),
        ("Listing, with the server's start; a peer's also makes its database", "cold_listing"),
    ):
        seconds = getattr(own, figure)
        theirs = {name: getattr(each, figure) for name, each in peers.items()}
        speedup = min(theirs.values()) / seconds
        yield Row(
            what,
            f"{duration(seconds)} ({speedup:.0f} times faster)",
            "; ".join(f"{name} {duration(each)}" for name, each in theirs.items()),
            f"{SPEEDUP} times faster",
            speedup >= SPEEDUP,
        )
    sizes = "; ".join(f"{name} {memory(each.idle_pss)}" for name, each in peers.items())
    yield Row("The idle server, PSS", memory(own.idle_pss), sizes)


def _measure_muster(plan: Plan) -> Figures:
    with fresh_muster() as muster:
        version = median(muster.program("--version").seconds, plan.repeats)
        for _ in range(plan.ended_runs):
            muster("run", "--", "true")
        # The controller leaves only when no run is live, so that is when `ps` has to start it.
        cold = median(partial(muster.seconds, "ps", cold=True), plan.repeats)
        size = procfs.pss(muster.controller())
        for _ in range(LISTED_RUNS):
            muster.wait_for_state(muster.submit("--", "sleep", "1h"), "running")
        return Figures(version, median(partial(muster.seconds, "ps"), plan.repeats), cold, size)


def _measure_peer(tool: Tool, plan: Plan) -> Figures:
    with confined(tool) as peer:
        version = median(peer.program("--version").seconds, plan.slow_repeats)
        listing = peer.program(tool.listing)
        start = time.perf_counter()
        with peer.serving():
            listing.seconds()
            cold = time.perf_counter() - start
            warm = median(listing.seconds, plan.slow_repeats)
            return Figures(version, warm, cold, procfs.pss(*peer.processes()))
