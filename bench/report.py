"""What the benchmarks found, and on which machine."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.units import duration

HEADINGS = ("What", "Muster", "Baseline", "Target", "Result")
NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Row:
    what: str
    figure: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None  # None if there is no target, or no baseline to judge it by.

    def cells(self) -> tuple[str, ...]:
        result = {True: "met", False: "**missed**", None: ""}[self.met]
        return self.what, self.figure, self.baseline, self.target, result


def race(what: str, seconds: float, rivals: Mapping[str, float], target: int | None = None) -> Row:
    """Muster beside the quickest of its rivals. `target` is how many times faster it should be."""
    speedup = min(rivals.values()) / seconds
    return Row(
        what,
        f"{duration(seconds)} ({speedup:.{1 if speedup < 20 else 0}f} times faster)",
        "; ".join(f"{name} {duration(each)}" for name, each in rivals.items()),
        f"{target} times faster" if target else "",
        speedup >= target if target else None,
    )


def table(rows: Sequence[Row]) -> str:
    """Markdown, padded so that it also reads well in a terminal."""
    lines = [HEADINGS, *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs, "
        f"{memory / 2**30:.0f} GiB; {platform.freedesktop_os_release()['PRETTY_NAME']}, "
        f"Linux {platform.release()}; load average {os.getloadavg()[0]:.2f} at the start."
    )
