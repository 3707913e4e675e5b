"""How long a job takes to start on SSH hosts that already have the agent."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from bench.plan import Plan
from bench.report import Row
from bench.subject import POOL, Subject, bare_ssh, fresh_muster, ssh_hosts
from bench.timing import medians
from bench.units import duration
from testbed.commands import write_file

SLOWDOWN = 2
WORK_FILES = 100
WORK_FILE_BYTES = 10_000


@dataclass(frozen=True)
class Case:
    what: str
    nodes: int
    cold: bool = False
    edited: bool = False


CASES = (
    Case("1 node", 1),
    Case("2 nodes", 2),
    Case("1 node, no controller", 1, cold=True),
    Case("2 nodes, no controller", 2, cold=True),
    Case("1 node, changed work folder", 1, edited=True),
    Case("2 nodes, changed work folder", 2, edited=True),
)


def first_instruction(plan: Plan) -> Iterator[Row]:
    """From `muster run` to the job's first instruction, beside `ssh HOST true`"""
    with ssh_hosts(max(case.nodes for case in CASES)) as bed, fresh_muster(bed) as muster:
        for number in range(WORK_FILES):
            _write_work_file(muster, number)
        for case in CASES:
            # The round that warms up also brings the hosts the agent and the work folder.
            trials = (partial(_seconds_to_start, muster, case), bare_ssh(bed, "true").seconds)
            seconds, floor = medians(trials, plan.slow_repeats)
            yield Row(
                f"First instruction over SSH, {case.what}",
                f"{duration(seconds)} ({seconds / floor:.2f} times)",
                f"`ssh HOST true` {duration(floor)}",
                f"within {SLOWDOWN} times",
                seconds <= SLOWDOWN * floor,
            )


def _seconds_to_start(muster: Subject, case: Case) -> float:
    """Until the last node reads the clock, which the hosts share with us."""
    if case.cold:
        muster.stop_controller()
    if case.edited:
        _write_work_file(muster, 0)
    start = time.time()
    output = muster("run", "--where", POOL, "--nodes", str(case.nodes), "--", "date", "+%s.%N")
    muster.settle()
    readings = [float(line.split()[-1]) for line in output.stdout.splitlines()]
    if len(readings) != case.nodes:
        raise RuntimeError(f"expected the time on {case.nodes} nodes from {output!r}")
    return max(readings) - start


def _write_work_file(muster: Subject, number: int) -> None:
    write_file(muster.cwd / f"file-{number}", os.urandom(WORK_FILE_BYTES // 2).hex())
