"""Every benchmark, by name. A benchmark's docstring is its line in `--help`."""

from collections.abc import Callable, Iterator

from bench.benchmarks import (
    clouds,
    commands,
    footprint,
    logs,
    peers,
    peers_slurm,
    placement,
    planning,
    recovery,
    server,
    serving,
    ssh,
)
from bench.plan import Plan
from bench.report import Row

BENCHMARKS: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "version": commands.version,
    "peers": peers.side_by_side,
    "peers-plan": peers.planning,
    "peers-slurm": peers_slurm.launch_and_recovery,
    "run": commands.run,
    "ssh": ssh.first_instruction,
    "ec2": clouds.first_instruction,
    "pool": clouds.warm_start,
    "ec2-calls": clouds.launch_calls,
    "plan": planning.whole_catalog,
    "spot": planning.spot_policy,
    "placement": placement.large_gang,
    "restart": recovery.restart,
    "hangs": recovery.hangs,
    "logs": logs.local,
    "logs-ssh": logs.over_ssh,
    "gateway": serving.gateway,
    "agent": footprint.agent,
    "controller": footprint.controller,
    "server": server.team,
    "metrics": server.long_run,
}
