"""What Muster's long-lived processes cost while jobs run."""

import subprocess
import sys
import time
from collections.abc import Iterator

from bench import procfs
from bench.peers import dstack
from bench.plan import Plan
from bench.report import Row
from bench.subject import agents, fresh_muster, whole_agent
from bench.timing import Program
from bench.units import MIB, frequency, load, memory
from testbed import wait_for

AGENT_BYTES = 10 * MIB
AGENT_CORES = 0.005
CONTROLLER_BYTES = 50 * MIB
# What counts as no busy polling: each node's sample wakes the controller, and nothing else does.
WAKEUPS_PER_SAMPLE = 1.2
SAMPLE_SECONDS, EAGER_SECONDS = 5, 30  # As agent::Meter has them.

LINES_PER_SECOND = 10
STEADY_JOB = f"""
import itertools, time
for step in itertools.count():
    print("step", step, flush=True)
    time.sleep(1 / {LINES_PER_SECOND})
"""


def agent(plan: Plan) -> Iterator[Row]:
    """A node's three agent processes, under a job that prints ten lines a second"""
    asleep = Program([sys.executable, "-I", "-c", "import signal; signal.pause()"])
    with fresh_muster() as muster, asleep.running(subprocess.DEVNULL) as python:
        run_id = muster.submit("--", sys.executable, "-c", STEADY_JOB)
        muster.wait_for_log(run_id, "step 0")
        pids = whole_agent(run_id)
        cores = procfs.watch(pids, plan.agent_seconds).cores
        sizes = {
            "PSS": (procfs.pss(*pids), procfs.pss(python.pid)),
            "RSS": (procfs.rss(*pids), procfs.rss(python.pid)),
        }
        muster.wait_for_log(run_id, f"step {plan.agent_seconds * LINES_PER_SECOND}")

    for kind, (size, floor) in sizes.items():
        baseline = f"Python asleep {memory(floor)}"
        yield _under(f"Agent, {kind} of its 3 processes", size, baseline, AGENT_BYTES)
    yield Row(
        f"Agent, CPU at {LINES_PER_SECOND} lines a second",
        load(cores),
        dstack.baseline(plan, lambda server: load(server.idle.cores)),
        f"under {AGENT_CORES:.1%}",
        cores < AGENT_CORES,
    )


def controller(plan: Plan) -> Iterator[Row]:
    """The controller's memory and idle wake-ups with many live runs, beside dstack's server"""
    with fresh_muster() as muster:
        run_ids = [muster.submit("--", "sleep", "1h") for _ in range(plan.live_runs)]

        def all_running() -> bool:
            return [run["state"] for run in muster.json("ps")] == ["running"] * len(run_ids)

        wait_for(all_running, f"{len(run_ids)} runs to start", timeout=120)
        time.sleep(EAGER_SECONDS)
        idle = procfs.watch([muster.controller()], plan.idle_seconds)
        size = procfs.rss(muster.controller())
        links = agents(run_ids, roles=["link"])
        links_size = procfs.pss(*links)
        if not all_running():
            raise RuntimeError("a run ended while the controller was being measured")
        muster("cancel", *run_ids)

    yield _under(
        f"Controller, RSS with {len(run_ids)} live runs",
        size,
        dstack.baseline(plan, lambda server: memory(server.rss)),
        CONTROLLER_BYTES,
    )
    yield Row(f"Its {len(links)} link processes, PSS", memory(links_size))
    samples = len(run_ids) / SAMPLE_SECONDS
    yield Row(
        f"Controller, wake-ups for samples that come {frequency(samples)}",
        frequency(idle.wakeups_per_second),
        dstack.baseline(plan, lambda server: frequency(server.idle.wakeups_per_second)),
        "one for each",
        idle.wakeups_per_second < WAKEUPS_PER_SAMPLE * samples,
    )
    yield Row("Its CPU meanwhile", load(idle.cores))


def _under(what: str, size: int, baseline: str, limit: int) -> Row:
    return Row(what, memory(size), baseline, f"under {limit // MIB} MiB", size < limit)
