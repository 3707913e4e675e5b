"""What Muster itself adds to the start of a job on a cloud, against the tests' stand-in."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from bench.plan import Plan
from bench.report import Row
from bench.subject import Subject, bare_ssh, fresh_muster, ssh_hosts
from bench.timing import median
from bench.units import duration
from fake_aws import FakeAws
from testbed import Bed, wait_for
from testbed.clouds import cloud_job
from testbed.pools import Fleet
from testbed.runs import wait_for_run

MOST_SECONDS = 2
MOST_WARM_SECONDS = 1
SIZES = (3, 64)
PER_NODE_CALLS = ("AllocateAddress", "AssociateAddress")


@contextmanager
def _account(bed: Bed) -> Iterator[tuple[Any, Subject]]:
    with closing(FakeAws(bed=bed)) as account, fresh_muster(bed) as muster:
        muster.env = {key: text for key, text in muster.env.items() if not key.startswith("AWS_")}
        muster.env |= account.env() | {"HOME": str(muster.folder)}
        yield account, muster


def _launch(muster: Subject, **fields: Any) -> str:
    """Returns once Muster is knocking at the machines."""
    run_id = muster.submit(*cloud_job(muster, "ec2", **fields))
    wait_for_run(muster, run_id, lambda shown: "to boot" in (shown["message"] or ""), "a launch")
    return run_id


def first_instruction(plan: Plan) -> Iterator[Row]:
    """From when a new EC2 machine's SSH answers to the job's first instruction"""
    with ssh_hosts(1) as bed, _account(bed) as (account, muster):
        floor = median(bare_ssh(bed, "true").seconds, plan.slow_repeats)
        seconds = statistics.median(
            _seconds_from_boot(account, muster) for _round in range(plan.slow_repeats)
        )
    yield Row(
        "First instruction on a new EC2 machine",
        duration(seconds),
        f"`ssh HOST true` {duration(floor)}",
        f"{MOST_SECONDS} s",
        seconds <= MOST_SECONDS,
    )


def _seconds_from_boot(account: Any, muster: Subject) -> float:
    """The boot script's last act is to install the host key, without which Muster stays out."""
    account.boot_gate.clear()
    run = "date +%s.%N; stat --format %.6Y /etc/ssh/ssh_host_ecdsa_key"
    run_id = _launch(muster, run=run)
    wait_for(lambda: account.instances[-1].host, "the machine")
    account.boot_gate.set()
    muster("wait", run_id)
    started, answered = map(float, muster("logs", run_id).stdout.split()[-2:])
    if not answered < started < time.time():
        raise RuntimeError(f"cannot believe a start at {started} and a boot at {answered}")
    return started - answered


def warm_start(plan: Plan) -> Iterator[Row]:
    """From `muster run` to the job's first instruction, on a pool's warm EC2 machine"""

    def seconds_to_start() -> float:
        asked = time.time()
        return float(muster("run", *fleet.job(run="date +%s.%N")).stdout.split()[-1]) - asked

    with ssh_hosts(1) as bed, _account(bed) as (account, muster):
        floor = median(bare_ssh(bed, "true").seconds, plan.slow_repeats)
        with closing(Fleet("ec2", muster, account, {})) as fleet:
            fleet.stand_up()
            seconds = median(seconds_to_start, plan.slow_repeats)
    yield Row(
        "First instruction on a pool's warm machine",
        duration(seconds),
        f"`ssh HOST true` {duration(floor)}",
        f"{MOST_WARM_SECONDS} s",
        seconds <= MOST_WARM_SECONDS,
    )


def launch_calls(_plan: Plan) -> Iterator[Row]:
    """The calls that launch 64 EC2 machines with 32 EFA cards each, beside those for 3"""
    counts = {}
    with ssh_hosts(1) as bed, _account(bed) as (account, muster):
        account.boots = False
        account.quotas["us-east-1", "L-0263D0A3"] = 100
        account.quotas["us-east-1", "L-417A185B"] = 100 * 192
        for nodes in (1, *SIZES):  # The first makes the bucket.
            account.calls.clear()
            run_id = _launch(muster, instance_type="p5.48xlarge", nodes=nodes)
            # The stand-in cuts its pages far shorter than AWS does.
            counts[nodes] = sum(
                call.action not in PER_NODE_CALLS and "NextToken" not in call.parameters
                for call in account.calls
            )
            muster("cancel", run_id)
    few, many = SIZES
    yield Row(
        f"Calls to launch {many} EC2 machines, their addresses aside",
        str(counts[many]),
        f"{counts[few]} for {few}",
        "no more",
        counts[many] <= counts[few],
    )
