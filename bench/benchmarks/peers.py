"""Muster's commands beside those of SkyPilot and dstack."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from bench import procfs
from bench.peers import aws
from bench.peers.tools import DSTACK, SKYPILOT, Tool, confined
from bench.plan import Plan
from bench.report import Row, race
from bench.subject import fresh_muster
from bench.timing import Program, median
from bench.units import memory

SPEEDUP = 50
LISTED_RUNS = 5
GPUS, CHEAPEST = "H100:8", "p5.48xlarge"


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
        theirs = {name: getattr(each, figure) for name, each in peers.items()}
        yield race(what, getattr(own, figure), theirs, SPEEDUP)
    sizes = "; ".join(f"{name} {memory(each.idle_pss)}" for name, each in peers.items())
    yield Row("The idle server, PSS", memory(own.idle_pss), sizes)


def planning(plan: Plan) -> Iterator[Row]:
    """Finding the cheapest machine on EC2, beside `sky launch --dryrun` and `dstack offer`"""
    with fresh_muster() as muster:
        own = muster.program("plan", "--gpus", GPUS, "--where", aws.PLACES, "--", "true")
        seconds = _seconds_to_plan(own, plan.repeats)
    theirs = {}
    for with_account, words in (
        (aws.skypilot_on_aws, f"launch --dryrun --yes --gpus {GPUS} true"),
        (aws.dstack_on_aws, f"offer --gpu {GPUS} --on-demand"),
    ):
        with with_account() as peer:
            theirs[peer.tool.name] = _seconds_to_plan(peer.program(words), plan.peer_repeats)
    yield race(f"Planning for {GPUS} on EC2", seconds, theirs, SPEEDUP)


def _seconds_to_plan(program: Program, repeats: int) -> float:
    """The round that warms up also shows that there is a plan: dstack succeeds with no offers."""
    if CHEAPEST not in (said := program.result()).stdout:
        raise RuntimeError(f"expected {CHEAPEST} from {said!r}")
    return statistics.median(program.seconds() for _ in range(repeats))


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
        version = median(peer.program("--version").seconds, plan.peer_repeats)
        listing = peer.program(tool.listing)
        start = time.perf_counter()
        with peer.serving():
            listing.seconds()
            cold = time.perf_counter() - start
            warm = median(listing.seconds, plan.peer_repeats)
            return Figures(version, warm, cold, procfs.pss(*peer.processes()))
