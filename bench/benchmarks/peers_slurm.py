"""Launches and recovery beside SkyPilot's: the same job, in turn on the same two nodes of Slurm."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import yaml

from bench.peers.slurm import skypilot_on_slurm
from bench.peers.tools import PATIENCE_SECONDS
from bench.plan import Plan
from bench.report import Row, race
from bench.subject import fresh_muster
from bench.timing import median
from bench.units import duration
from testbed import Bed, Slurm, require_slurm, wait_for
from testbed.clouds import use_jump_hosts
from testbed.commands import write_file

SPEEDUP = 10
FROZEN_SECONDS = 30  # How long a frozen rank is left to be noticed. SkyPilot looks every 15 s.
NODES = 2

# The nodes share our clock, and a home folder that we can read.
STARTS = "date +%s.%N >>/root/starts"
# Muster calls no job hung that has never printed a step.
TRAINS = f"""rm -f /root/pid-$(hostname); {STARTS}
for step in $(seq 3600); do
    echo step $step; sleep 0.5
    [ $step != 5 ] || echo $$ >/root/pid-$(hostname)
done
"""


@dataclass(frozen=True)
class Figures:
    launch: float
    held_launch: float  # On nodes that an earlier job has left allocated.
    killed: float
    frozen: float | None  # None if nothing was done about it.


@dataclass(frozen=True)
class Gang:
    """Watches and hurts the job from outside, so that both tools are timed alike."""

    slurm: Slurm

    def seconds_to_start(
        self, cause: Callable[[], object], timeout: float = PATIENCE_SECONDS
    ) -> float:
        """From the call of `cause` to the next first instruction of the later node."""
        starts = write_file(self.slurm.home / "starts", "")
        before = time.time()
        cause()
        wait_for(lambda: starts.read_text().count("\n") >= NODES, "the job to start", timeout)
        return max(map(float, starts.read_text().split())) - before

    def seconds_to_launch(self, submit: Callable[[], object]) -> float:
        """Of a job that ends at once. It leaves the nodes free."""
        seconds = self.seconds_to_start(submit)
        self.wait_until_gone()
        return seconds

    def seconds_to_recover(self, signal: str, timeout: float = PATIENCE_SECONDS) -> float:
        """Sends the signal to the last node's rank, once that has made a few steps."""
        node = self.slurm.nodes[-1]
        file = self.slurm.home / f"pid-{node.name}"
        pid = wait_for(lambda: file.exists() and file.read_text(), "the rank's first steps")
        return self.seconds_to_start(partial(node.run, f"kill -{signal} {pid}"), timeout)

    def wait_until_gone(self) -> None:
        wait_for(lambda: not self.slurm.jobs(), "Slurm's jobs to end", PATIENCE_SECONDS)


def launch_and_recovery(plan: Plan) -> Iterator[Row]:
    """The first instruction, and recovery from a killed and a frozen rank, beside SkyPilot"""
    require_slurm()
    with closing(Bed()) as bed:
        gang = Gang(Slurm(bed))
        batch = partial(bed.ssh, "login", f"sbatch -N{NODES} --wrap \"srun sh -c '{STARTS}'\"")
        floor = median(partial(gang.seconds_to_launch, batch), plan.peer_repeats)
        own = _measure_muster(plan, bed, gang)
        sky = _measure_skypilot(bed, gang)

    what = f"First instruction on {NODES} nodes of Slurm"
    yield race(what, own.launch, {"`sky launch`": sky.launch}, SPEEDUP)
    yield Row("The same", duration(own.launch), f"`ssh HOST sbatch` {duration(floor)}")
    held = {"`sky exec`": sky.held_launch}
    yield race("The same on nodes that are already held", own.held_launch, held, SPEEDUP)
    yield race("From a killed rank to the next attempt", own.killed, {"SkyPilot": sky.killed})
    yield Row("From a frozen rank to the same", _wait(own.frozen), f"SkyPilot {_wait(sky.frozen)}")


def _wait(seconds: float | None) -> str:
    return f"did nothing in {FROZEN_SECONDS} s" if seconds is None else duration(seconds)


def _measure_muster(plan: Plan, bed: Bed, gang: Gang) -> Figures:
    job = {"where": "slurm/login", "nodes": NODES, "cpus": 1, "memory": "1GB"}
    with fresh_muster(bed) as muster:
        use_jump_hosts(muster, bed)
        run = partial(muster, "run", muster.write_job(**job, run=STARTS))
        launched = median(partial(gang.seconds_to_launch, run), plan.peer_repeats)

        run("--keep", "5m")
        held = median(
            lambda: gang.seconds_to_start(partial(run, "--on", muster.latest()["id"])),
            plan.peer_repeats,
        )
        muster("cancel", muster.latest()["id"])
        gang.wait_until_gone()

        limits = {"restarts": plan.peer_repeats}
        gang.seconds_to_start(partial(muster.submit_job, **job, limits=limits, run=TRAINS))
        frozen = gang.seconds_to_recover("STOP", FROZEN_SECONDS)
        killed = statistics.median(
            gang.seconds_to_recover("KILL") for _ in range(plan.peer_repeats)
        )
    gang.wait_until_gone()
    return Figures(launched, held, killed, frozen)


def _measure_skypilot(bed: Bed, gang: Gang) -> Figures:
    """Each figure is one reading, since each takes up to a minute."""
    resources = {"cpus": 1, "memory": 1}
    recovery = {"job_recovery": {"max_restarts_on_errors": 2}}
    with skypilot_on_slurm(bed, gang.slurm) as sky:
        for name, task in {
            "brief": {"resources": resources, "run": STARTS},
            "lasting": {"resources": resources | recovery, "run": TRAINS},
        }.items():
            write_file(sky.home / f"{name}.yaml", yaml.safe_dump({"num_nodes": NODES, **task}))

        # The first launch is not timed: it builds a wheel, and fills uv's cache on the nodes.
        gang.seconds_to_start(partial(sky, "jobs launch --yes --detach-run lasting.yaml"))
        frozen = None
        with suppress(TimeoutError):
            frozen = gang.seconds_to_recover("STOP", FROZEN_SECONDS)
        killed = gang.seconds_to_recover("KILL")
        sky("jobs cancel --yes --all")
        gang.wait_until_gone()

        launched = gang.seconds_to_start(partial(sky, "launch --yes --cluster held brief.yaml"))
        held = gang.seconds_to_start(partial(sky, "exec --detach-run held brief.yaml"))
    return Figures(launched, held, killed, frozen)
