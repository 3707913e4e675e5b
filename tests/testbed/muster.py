"""Drives the real `muster` the way that a user would."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from textwrap import dedent
from typing import Any

import pexpect
import yaml

from testbed.commands import Argument, Result, clean_environment, run, wait_for, write_file

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("MUSTER_BIN") or REPOSITORY / "build/muster").resolve()
SHARED = REPOSITORY.parent / "shared"
FINAL_STATES = ("succeeded", "failed", "cancelled")


def _heed_signals() -> None:
    """Tests that start in the background or by nohup ignore these, as would their children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Background:
    """A command that is still running. Its output goes to files, so it never waits for a reader."""

    def __init__(self, command: list[str], env: Mapping[str, str], cwd: Path, logs: Path) -> None:
        self._name = shlex.join(command)
        self._stdout = write_file(logs / "stdout", "")
        self._stderr = write_file(logs / "stderr", "")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                preexec_fn=_heed_signals,  # noqa: PLW1509 (it takes no lock)
            )

    def output(self) -> str:
        """Its stdout so far, followed by its stderr so far."""
        return (self._stdout.read_bytes() + self._stderr.read_bytes()).decode(errors="replace")

    def wait_for_output(self, text: str, timeout: float = 30) -> None:
        """Returns when `text` is on either stream; fails at once if the command ends without it."""
        wait_for(
            lambda: self.process.poll() is not None or text in self.output(),
            f"{text!r} from {self._name}",
            timeout,
        )
        if text not in self.output():
            raise AssertionError(f"expected {text!r} from {self.wait(status=None)!r}")

    def signal(self, number: int) -> None:
        self.process.send_signal(number)

    def wait(self, *, status: int | None = 0, timeout: float = 60) -> Result:
        """Waits for the end, which must come with `status`: negative for death by a signal."""
        code = self.process.wait(timeout)
        output = self._stdout.read_bytes(), self._stderr.read_bytes()
        return Result(self._name, code, *output).expect(status)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Muster:
    """One user's Muster, with a $MUSTER_HOME (`home`) and a working directory (`cwd`) in `folder`.

        muster.write_job(run="echo hello", nodes=2)
        assert "hello" in muster("run", "job.yaml").stdout
        assert "no such" in muster("show", "nothing", status=2).stderr

    `env`, `binary` and `prefix` (a `Bed`'s, to be its client) may be changed between commands.
    """

    def __init__(self, folder: Path, prefix: Sequence[str] = ()) -> None:
        self.binary = BINARY
        self.prefix = list(prefix)
        self.home = folder / "home"
        self.cwd = folder / "work"
        self.env = clean_environment() | {"MUSTER_HOME": str(self.home)}
        self.folder = folder
        self._background: list[Background] = []
        self._terminals: list[pexpect.spawn[str]] = []
        self.home.mkdir(mode=0o700, parents=True)
        self.cwd.mkdir()

    def __call__(
        self,
        *arguments: Argument,
        status: int | None = 0,
        stdin: str | bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> Result:
        """Runs `muster ARGUMENTS` with `env` added. It must end with `status`; None accepts any."""
        return run(
            *self.command(*arguments),
            status=status,
            stdin=stdin,
            env={**self.env, **(env or {})},
            cwd=self.cwd,
            timeout=timeout,
        )

    def command(self, *arguments: Argument) -> list[str]:
        """The whole command line, for pexpect or a pipeline. Run it with `env`, in `cwd`."""
        return [*self.prefix, str(self.binary), *map(str, arguments)]

    def start(self, *arguments: Argument, env: Mapping[str, str] | None = None) -> Background:
        """Starts `muster ARGUMENTS` without waiting. `close` kills it if need be."""
        logs = self.folder / "background" / str(len(self._background))
        started = Background(self.command(*arguments), {**self.env, **(env or {})}, self.cwd, logs)
        self._background.append(started)
        return started

    def at_terminal(self, *command: str) -> "pexpect.spawn[str]":
        """Starts any program on a terminal of its own, with `env`, in `cwd`."""
        terminal = pexpect.spawn(
            command[0],
            list(command[1:]),
            env=self.env | {"TERM": "xterm"},
            cwd=str(self.cwd),
            encoding="utf-8",
            codec_errors="replace",
            dimensions=(24, 200),
            preexec_fn=_heed_signals,
        )
        terminal.delaybeforesend = None
        self._terminals.append(terminal)
        return terminal

    def json(self, *arguments: Argument) -> Any:
        """The parsed output of `muster ARGUMENTS --json`."""
        return self(*arguments, "--json").json()

    def submit(self, *arguments: Argument, env: Mapping[str, str] | None = None) -> str:
        """Runs `muster run -d ARGUMENTS`, and returns the run's id."""
        return self("run", "-d", *arguments, env=env).stdout.strip()

    def run_job(self, *, status: int | None = 0, **fields: Any) -> Result:
        """Runs a job with these fields to its end, which must come with `status`."""
        return self("run", self.write_job(**fields), status=status)

    def submit_job(self, **fields: Any) -> str:
        """Submits a job with these fields, and returns the run's id."""
        return self.submit(self.write_job(**fields))

    def latest(self) -> Any:
        """The newest run, as `show --json` gives it."""
        return self.json("ps", "--all")[0]

    def add_program(self, name: str, script: str) -> None:
        """Puts a shell script on the PATH of later commands, and so of their local jobs."""
        folder = self.folder / "bin"
        write_file(folder / name, f"#!/bin/sh\n{dedent(script)}\n", executable=True)
        if not self.env["PATH"].startswith(f"{folder}:"):
            self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def remove_program(self, name: str) -> None:
        (self.folder / "bin" / name).unlink()

    def write(self, name: str, text: str, *, executable: bool = False) -> Path:
        """Writes `text`, less its common indentation, to a file under `cwd`."""
        return write_file(self.cwd / name, dedent(text).lstrip("\n"), executable=executable)

    def write_job(self, file: str = "job.yaml", /, **fields: Any) -> Path:
        """Writes a job file with these fields under `cwd`."""
        return write_file(self.cwd / file, yaml.safe_dump(fields, sort_keys=False))

    def write_config(self, config: Mapping[str, Any]) -> Path:
        """Replaces the user's config."""
        return write_file(self.home / "config.yaml", yaml.safe_dump(config, sort_keys=False))

    def wait_for_state(self, run_id: str, state: str, timeout: float = 30) -> Any:
        """Returns `show --json` once the run is in `state`; fails at once if it ends in another."""

        def settled() -> Any:
            shown = self.json("show", run_id)
            return shown if shown["state"] in (state, *FINAL_STATES) else None

        shown = wait_for(settled, f"{run_id} to be {state}", timeout)
        assert shown["state"] == state, f"expected the state {state}: {shown}"
        return shown

    def wait_for_log(self, run_id: str, text: str, timeout: float = 30) -> None:
        """Returns once the run has printed `text`."""
        wait_for(lambda: text in self("logs", run_id).stdout, f"{text!r} from {run_id}", timeout)

    def node_folders(self) -> list[Path]:
        """The folders that local nodes have now, over all runs."""
        return sorted(self.home.glob("targets/local/runs/*"))

    def processes(self, run_id: str) -> dict[int, list[str]]:
        """The arguments, by pid, of a local run's agents and of whatever works in its folders."""
        marker = f"{self.home}/targets/local/runs/{run_id}-"
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # It has ended, or is another user's.
                arguments = os.fsdecode((entry / "cmdline").read_bytes()).split("\0")[:-1]
                paths = [*arguments, str((entry / "cwd").readlink())]
                if any(path.startswith(marker) for path in paths):
                    found[int(entry.name)] = arguments
        return found

    def wait_for_no_processes(self, run_id: str) -> None:
        """Returns once nothing of a local run is running, not even its agents."""
        try:
            wait_for(lambda: not self.processes(run_id), f"the processes of {run_id} to end")
        except TimeoutError as error:
            error.add_note(f"still running: {self.processes(run_id)}")
            raise

    def controller_pid(self) -> int | None:
        """The live controller, if any. A pid in the lock file counts only while it has it open."""
        lock = self.home / "controller.lock"
        with suppress(OSError, ValueError):
            pid = int(lock.read_text())
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):  # It was closed as we looked.
                    if descriptor.samefile(lock):
                        return pid
        return None

    def kill_controller(self) -> None:
        """Sends SIGKILL to the controller, if there is one, and returns when it is gone."""
        if pid := self.controller_pid():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            wait_for(lambda: self.controller_pid() != pid, "the controller to die")

    def close(self) -> None:
        """Ends background commands, then live runs, then the controller."""
        with ExitStack() as cleanup:
            cleanup.callback(self.kill_controller)
            cleanup.callback(self._cancel_runs)
            for command in self._background:
                cleanup.callback(command.kill)
            for terminal in self._terminals:
                cleanup.callback(terminal.close, force=True)

    def _cancel_runs(self) -> None:
        if not (self.home / "controller.lock").exists():
            return  # No controller ever ran, and asking would start one.
        for run_id in self._live_runs():
            self("cancel", "--force", run_id, status=None)  # It may have ended meanwhile.
        wait_for(lambda: not self._live_runs(), "cancelled runs to end")

    def _live_runs(self) -> list[str]:
        listing = self("ps", "--json", status=None)
        if listing.status != 0:
            return []  # The test broke the config or the store on purpose.
        return [entry["id"] for entry in listing.json() if entry.get("state") not in FINAL_STATES]
