"""Timing programs from the outside, start-up included."""

import os
import select
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from testbed.commands import Result, clean_environment, run

PATIENCE_SECONDS = 60

Trial = Callable[[], float]


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=clean_environment)
    cwd: Path | None = None

    @contextmanager
    def running(self, stdout: int | IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
        """Kills the program if it outlives the block. An error there gains the program's stderr."""
        with (
            tempfile.TemporaryFile() as stderr,
            subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=self.env,
                cwd=self.cwd,
            ) as process,
        ):
            try:
                yield process
            except Exception as error:
                stderr.seek(0)
                said = stderr.read()[-4000:].decode(errors="replace")
                error.add_note(f"--- stderr of `{shlex.join(self.command)}`\n{said}")
                raise
            finally:
                process.kill()

    def result(self, timeout: float = PATIENCE_SECONDS) -> Result:
        """Runs the program once, untimed. It must succeed."""
        return run(*self.command, env=self.env, cwd=self.cwd, timeout=timeout)

    def seconds(self) -> float:
        """Runs the program once, and returns how long it took to succeed."""
        start = time.perf_counter()
        with self.running(subprocess.DEVNULL) as process:
            status = _wait(process)
            elapsed = time.perf_counter() - start
            if status != 0:
                raise RuntimeError(f"the program ended with {status}")
        return elapsed


def median(trial: Trial, repeats: int) -> float:
    return medians([trial], repeats)[0]


def medians(trials: Sequence[Trial], repeats: int) -> list[float]:
    """Each trial's median, after a round to warm up. They take turns, so that noise hits all."""
    _, *rounds = ([trial() for trial in trials] for _ in range(1 + repeats))
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def await_input(descriptor: int, what: str) -> None:
    """Returns as soon as the descriptor is readable. `what` completes "timed out waiting for"."""
    if not select.select([descriptor], [], [], PATIENCE_SECONDS)[0]:
        raise TimeoutError(f"timed out waiting for {what} ({PATIENCE_SECONDS} s)")


def _wait(process: subprocess.Popen[bytes]) -> int:
    """Given a timeout, `Popen.wait` polls, and its naps would count towards the program's time."""
    descriptor = os.pidfd_open(process.pid)
    try:
        await_input(descriptor, "the program to end")
    finally:
        os.close(descriptor)
    return process.wait()
