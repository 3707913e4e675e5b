"""How long everyday commands take on this machine."""

from collections.abc import Iterator
from functools import partial

from bench.plan import Plan
from bench.report import Row
from bench.subject import fresh_muster
from bench.timing import Program, medians
from bench.units import duration

VERSION_SECONDS = 0.015
RUN_SECONDS = 0.100


def version(plan: Plan) -> Iterator[Row]:
    """`muster --version`, beside `true`"""
    with fresh_muster() as muster:
        trials = [muster.program("--version").seconds, Program(["true"]).seconds]
        seconds, floor = medians(trials, plan.repeats)
    yield _within("`muster --version`", seconds, f"`true` {duration(floor)}", VERSION_SECONDS)


def run(plan: Plan) -> Iterator[Row]:
    """`muster run -- true`, beside `sh -c true`"""
    with fresh_muster() as muster:

        def run_true(cold: bool) -> float:
            seconds = muster.seconds("run", "--", "true", cold=cold)
            muster.settle()
            return seconds

        shell = Program(["sh", "-c", "true"])
        trials = (partial(run_true, cold=True), partial(run_true, cold=False), shell.seconds)
        cold, warm, floor = medians(trials, plan.repeats)
    baseline = f"`sh -c true` {duration(floor)}"
    yield _within("`run -- true`", warm, baseline, RUN_SECONDS)
    yield _within("`run -- true`, no controller", cold, baseline, RUN_SECONDS)


def _within(what: str, seconds: float, baseline: str, limit: float) -> Row:
    return Row(what, duration(seconds), baseline, f"within {limit * 1000:g} ms", seconds <= limit)
