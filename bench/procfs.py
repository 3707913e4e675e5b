"""What the kernel says about running processes."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from testbed.commands import command_lines

PROC = Path("/proc")


@dataclass(frozen=True)
class Activity:
    cores: float
    wakeups_per_second: float


def has_children(pid: int) -> bool:
    """Zombies do not count."""
    for other, _ in command_lines():
        with suppress(OSError):
            if _field(PROC / f"{other}/status", "PPid") == pid:
                return True
    return False


def rss(*pids: int) -> int:
    """Resident bytes. A page that several of the processes share counts for each."""
    return _total(pids, "smaps_rollup", "Rss")


def pss(*pids: int) -> int:
    """Resident bytes, with each shared page divided among all the processes that map it."""
    return _total(pids, "smaps_rollup", "Pss")


def peak_rss(*pids: int) -> int:
    return _total(pids, "status", "VmHWM")


def watch(pids: Sequence[int], seconds: float) -> Activity:
    """What the processes do in the next `seconds`, over all threads that are left at the end."""
    start = time.monotonic()
    before = _thread_counters(pids)
    time.sleep(seconds)
    after = _thread_counters(pids)
    elapsed = time.monotonic() - start

    nanoseconds = switches = 0
    for thread, (ran, switched) in after.items():
        had_run, had_switched = before.get(thread, (0, 0))
        nanoseconds += ran - had_run
        switches += switched - had_switched
    return Activity(cores=nanoseconds / 1e9 / elapsed, wakeups_per_second=switches / elapsed)


def _thread_counters(pids: Sequence[int]) -> dict[Path, tuple[int, int]]:
    """Each thread's nanoseconds on a CPU, and its context switches."""
    counters = {}
    for pid in pids:
        for thread in (PROC / f"{pid}/task").iterdir():
            with suppress(ProcessLookupError, FileNotFoundError):  # It ended as we looked.
                ran = int((thread / "schedstat").read_text().split()[0])
                yielded = _field(thread / "status", "voluntary_ctxt_switches")
                preempted = _field(thread / "status", "nonvoluntary_ctxt_switches")
                counters[thread] = ran, yielded + preempted
    if not any(ran for ran, _ in counters.values()):
        raise RuntimeError("this kernel does not report CPU time in /proc/PID/schedstat")
    return counters


def _total(pids: Sequence[int], file: str, name: str) -> int:
    return 1024 * sum(_field(PROC / f"{pid}/{file}", name) for pid in pids)


def _field(file: Path, name: str) -> int:
    if found := re.search(rf"^{name}:\s*(\d+)".encode(), file.read_bytes(), re.MULTILINE):
        return int(found[1])
    raise ProcessLookupError(f"{file} has no {name}")
