"""How quickly, and how tightly, a gang is placed on a cluster."""

import subprocess
from collections.abc import Iterator

from bench.plan import Plan
from bench.report import Row
from bench.units import duration
from testbed.muster import BINARY

PROGRAM = BINARY.parent / "src/targets/topology_bench"
NODES = 10_000
PODS = 1_000
SECONDS = 0.050


def large_gang(_plan: Plan) -> Iterator[Row]:
    """1,000 pods among 10,000 nodes, beside a first fit in the order of the nodes' labels"""
    for largest in (32, 4, 1):
        command = [str(each) for each in (PROGRAM, NODES, PODS, largest)]
        lines = subprocess.check_output(command, text=True).splitlines()
        own, first_fit = (line.split() for line in lines)
        yield Row(
            f"Placing {PODS:,} of {NODES:,}, sub-blocks of up to {largest}",
            _describe(*own),
            f"first fit {_describe(*first_fit)}",
            f"within {SECONDS * 1000:g} ms",
            float(own[0]) <= SECONDS,
        )


def _describe(seconds: str, blocks: str, sub_blocks: str) -> str:
    return f"{duration(float(seconds))}, {blocks} blocks, {sub_blocks} sub-blocks"
