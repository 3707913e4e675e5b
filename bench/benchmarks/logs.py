"""How fast a job's output reaches the reader of `muster run`, and in how much memory."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import procfs
from bench.plan import Plan
from bench.report import Row
from bench.subject import POOL, bare_ssh, fresh_muster, ssh_hosts, whole_agent
from bench.timing import Program, await_input
from bench.units import MB, MIB, memory, speed, volume
from testbed import Bed, require

BYTES_PER_SECOND = 100 * MB
FLAT_GROWTH = 2 * MIB
LINE_BYTES = 100
PREFIX_BYTES = len("[rank 0] ")


@dataclass(frozen=True)
class Route:
    """Where the output is written, and by how many processes."""

    what: str
    ranks: int = 1
    bed: Bed | None = None

    def producer(self, size: int) -> str:
        """Shell text that writes one rank's share of `size` bytes."""
        return f"yes {'x' * (LINE_BYTES - 1)} | head -c {size // self.ranks}"

    def flags(self) -> list[str]:
        ranks = ["--launcher", "torch", "--processes-per-node", str(self.ranks)]
        return ["--where", POOL if self.bed else "local", *(ranks if self.ranks > 1 else [])]

    def shown_bytes(self, size: int) -> int:
        return size + (size // LINE_BYTES * PREFIX_BYTES if self.ranks > 1 else 0)


@dataclass(frozen=True)
class Followed:
    seconds: float
    peaks: tuple[int, int, int]  # Of the command line, the controller and the whole agent.


def local(plan: Plan) -> Iterator[Row]:
    """Following a job's output on this machine, beside a plain pipe"""
    yield from _measure(plan, Route("1 rank"))
    yield from _measure(plan, Route("2 prefixed ranks", ranks=2))


def over_ssh(plan: Plan) -> Iterator[Row]:
    """Following a job's output from an SSH host, beside bare `ssh`"""
    with ssh_hosts(1) as bed:
        yield from _measure(plan, Route("over SSH", bed=bed))


def _measure(plan: Plan, route: Route) -> Iterator[Row]:
    small, large = plan.small_stream_bytes, plan.large_stream_bytes
    room = 3 * large  # The node and the controller each keep a copy.
    folder = tempfile.gettempdir()
    require(shutil.disk_usage(folder).free >= room, f"needs {volume(room)} free in {folder}")

    before = _follow(route, small).peaks  # The small size also serves to warm up.
    _seconds_without_muster(route, small)
    followed, bare = [], []
    for _ in range(plan.stream_repeats):
        followed.append(_follow(route, large))
        bare.append(_seconds_without_muster(route, large))

    rate = large / statistics.median(each.seconds for each in followed)
    yield Row(
        f"Logs, {route.what}, {volume(large)}",
        speed(rate),
        f"{'bare `ssh`' if route.bed else 'a pipe'} {speed(large / statistics.median(bare))}",
        speed(BYTES_PER_SECOND),
        rate >= BYTES_PER_SECOND,
    )
    after = [max(peaks) for peaks in zip(*(each.peaks for each in followed), strict=True)]
    yield Row(
        "Peak RSS of its command / controller / agent",
        memory(*after),
        f"at {volume(small)}: {memory(*before)}",
        f"each grows under {FLAT_GROWTH // MIB} MiB",
        all(new - old < FLAT_GROWTH for old, new in zip(before, after, strict=True)),
    )


def _follow(route: Route, size: int) -> Followed:
    """Times `muster run` from its start to the last byte, with a controller that is new but up."""
    # The job stays after its last byte, so that every process is still there to be asked its peak.
    job = f"{route.producer(size)}; exec sleep 1h"
    with fresh_muster(route.bed) as muster:
        muster("run", *route.flags(), "--", "true")
        muster.settle()
        start = time.perf_counter()
        command = muster.program("run", *route.flags(), "--", "sh", "-c", job)
        with command.running(subprocess.PIPE) as follower:
            _read(follower, route.shown_bytes(size))
            seconds = time.perf_counter() - start
            run_id = muster("ps", "--quiet").stdout.strip()
            peaks = (
                procfs.peak_rss(follower.pid),
                procfs.peak_rss(muster.controller()),
                procfs.peak_rss(*whole_agent(run_id)),
            )
            muster("cancel", run_id)
            _expect_end(follower)
    return Followed(seconds, peaks)


def _seconds_without_muster(route: Route, size: int) -> float:
    script = f"{route.producer(size)} & " * route.ranks + "wait"
    program = bare_ssh(route.bed, script) if route.bed else Program(["sh", "-c", script])
    start = time.perf_counter()
    with program.running(subprocess.PIPE) as producer:
        _read(producer, size)
        seconds = time.perf_counter() - start
        _expect_end(producer)
    return seconds


def _read(process: subprocess.Popen[bytes], size: int) -> None:
    """Reads exactly `size` bytes of the process's output, and drops them."""
    assert process.stdout
    pipe, buffer = process.stdout.fileno(), memoryview(bytearray(MIB))
    while size:
        await_input(pipe, f"the last {size} bytes")
        if not (count := os.readv(pipe, [buffer[:size]])):
            raise RuntimeError(f"the output ended {size} bytes short")
        size -= count


def _expect_end(process: subprocess.Popen[bytes]) -> None:
    if surplus := process.communicate(timeout=30)[0]:
        raise RuntimeError(f"the output was {len(surplus)} bytes too long")
