"""How soon a job that fails or hangs on warm SSH hosts is going again."""

import json
import re
import shlex
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from bench.plan import Plan
from bench.report import Row
from bench.subject import POOL, Subject, fresh_muster, ssh_hosts
from bench.timing import medians
from bench.units import MB, duration, volume
from testbed import Bed, Host, require_torch
from testbed.runs import bring_program, wait_for_attempt, wait_for_checkpoint

RESTART_SECONDS = 1
FROZEN_SECONDS = 30
DEADLOCK_SECONDS = 90
SHARD_BYTES = 50 * MB
TRAINING = "sharded_training.py"

# Rank 1 fails once. The hosts share our clock.
FAILS_ONCE = """
    [ $TORCHELASTIC_RESTART_COUNT = 0 ] || { echo up $(date +%s.%N); exit; }
    [ -z "$SHARD" ] || head -c $SHARD /dev/urandom >$MUSTER_CHECKPOINT_DIR/shard-$RANK
    [ $RANK = 1 ] || exec sleep 1h
    for step in $(seq 20); do sleep 0.1; echo step $step; done
    echo down $(date +%s.%N); exit 1
"""


def restart(plan: Plan) -> Iterator[Row]:
    """From a rank's failure to the next attempt's first instruction, beside torchrun"""
    python = require_torch(on_hosts=True)
    with ssh_hosts(2) as bed, fresh_muster(bed) as muster:
        host = next(iter(bed.hosts.values()))
        trials = [
            partial(_restart_by_muster, muster, ""),
            partial(_restart_by_muster, muster, str(SHARD_BYTES)),
            partial(_restart_by_torchrun, host, python),
        ]
        bare, with_shards, torchrun = medians(trials, plan.slow_repeats)
    baseline = f"torchrun on one host {duration(torchrun)}"
    for what, seconds in [
        ("Restart on 2 hosts", bare),
        (f"The same, each fetching the other's {volume(SHARD_BYTES)} shard", with_shards),
    ]:
        target = f"under {RESTART_SECONDS} s"
        yield Row(what, duration(seconds), baseline, target, seconds < RESTART_SECONDS)


def hangs(_: Plan) -> Iterator[Row]:
    """From a hang under PyTorch to the next attempt's first step, with default settings"""
    for what, hang, limit in [
        ("A frozen rank", _freeze, FROZEN_SECONDS),
        ("A deadlock", _deadlock, DEADLOCK_SECONDS),
    ]:
        with ssh_hosts(2) as bed, fresh_muster(bed) as muster:
            seconds = _seconds_until_training(muster, bed, hang)
        yield Row(
            f"{what}, until it trains again",
            duration(seconds),
            "torchrun has no watchdog",
            f"within {limit} s",
            seconds <= limit,
        )


def _restart_by_muster(muster: Subject, shard_bytes: str) -> float:
    flags = ["--where", POOL, "--nodes", "2", "--launcher", "torch", "--restarts", "1"]
    ran = muster("run", *flags, "-e", f"SHARD={shard_bytes}", "--", "sh", "-c", FAILS_ONCE)
    muster.settle()
    return _downtime(ran.stdout)


def _restart_by_torchrun(host: Host, python: str) -> float:
    # Debian 12's copy starts only with --redirects and --tee. The interval is PyTorch 2's default.
    flags = "--nproc_per_node 2 --max_restarts 1 --monitor_interval 0.1 --redirects 2 --tee 2"
    job = f"--no_python sh -c {shlex.quote(FAILS_ONCE)}"
    return _downtime(
        host.run(f"USE_LIBUV=0 {python} -m torch.distributed.run {flags} {job}").stdout
    )


def _downtime(log: str) -> float:
    (down,), ups = (re.findall(rf"{word} ([\d.]+)", log) for word in ("down", "up"))
    if len(ups) != 2:
        raise RuntimeError(f"expected both ranks to start again in {log!r}")
    return max(map(float, ups)) - float(down)


def _freeze(host: Host) -> None:
    (rank,) = (each for each in host.processes() if each.command.endswith(TRAINING))
    host.run(f"kill -STOP {rank.pid}")


def _deadlock(host: Host) -> None:
    (host.home / "deadlock").touch()


def _seconds_until_training(muster: Subject, bed: Bed, hang: Callable[[Host], None]) -> float:
    hosts = list(bed.hosts.values())
    for host in hosts:
        (host.home / "slow").touch()
    run_id = muster.submit_job(
        where=POOL,
        nodes=2,
        launcher="torch",
        env={"USE_LIBUV": "0", "OMP_NUM_THREADS": "1"},
        run=[require_torch(on_hosts=True), bring_program(muster, TRAINING)],
    )
    wait_for_checkpoint(muster, run_id)
    hung_at = time.time()
    hang(hosts[1])
    wait_for_attempt(muster, run_id, 1, timeout=2 * DEADLOCK_SECONDS)
    muster("wait", run_id)
    lines = muster("logs", run_id, "--attempt", "1", "--json").stdout.splitlines()
    first_step = next(json.loads(line) for line in lines if "loss" in line)
    return datetime.fromisoformat(first_step["time"]).timestamp() - hung_at
