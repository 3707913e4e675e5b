"""Files of things that stay, and the commands that take them."""

import itertools
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import yaml

from testbed.commands import Result
from testbed.muster import Muster

FILE = "infra.yaml"


def declare(muster: Muster, *resources: dict[str, Any], file: str = FILE) -> str:
    muster.write(file, yaml.safe_dump_all(resources, sort_keys=False))
    return file


def apply(muster: Muster, *flags: str, status: int | None = 0) -> Result:
    return muster("apply", FILE, "--yes", *flags, status=status, timeout=120)


def destroy(muster: Muster, *flags: str, status: int | None = 0) -> Result:
    return muster("destroy", FILE, "--yes", *flags, status=status, timeout=120)


def actions(muster: Muster, *flags: str) -> dict[str, str]:
    """What `diff` would do, by key. What is to be kept is left out."""
    steps = muster.json("diff", FILE, *flags)["resources"]
    return {_key(each): each["action"] for each in steps if each["action"] != "keep"}


def outputs(muster: Muster) -> dict[str, dict[str, str]]:
    """Of all that `ps` lists, by key."""
    return {_key(each): each["outputs"] for each in muster.json("ps", "--resources")}


def writes(cloud: Any) -> list[Any]:
    """The calls to a stand-in that may have changed something."""

    def is_write(call: Any) -> bool:
        if not hasattr(call, "request"):
            return not call.action.startswith(("BatchGet", "Describe", "Get", "Head", "List"))
        verb = call.action.rpartition(".")[2]
        return call.request.method != "GET" and not verb.startswith(("list", "token"))

    return [call for call in cloud.calls if is_write(call)]


def is_cut_off(muster: Muster, cloud: Any, command: str, when: Callable[[], bool]) -> bool:
    """Kills `command` before a call's reply, once `when` holds. False if it succeeds first."""
    running: list[int] = []

    def kill() -> None:
        if running and when():
            with suppress(ProcessLookupError):
                os.kill(running.pop(), signal.SIGKILL)

    cloud.after_call = kill
    started = muster.start(command, FILE, "--yes")
    running.append(started.process.pid)
    ended = started.wait(status=None, timeout=120)
    running.clear()
    assert ended.status in (0, -signal.SIGKILL), ended
    return ended.status != 0


def at_call(number: int) -> Callable[[], bool]:
    calls = itertools.count(1)
    return lambda: next(calls) == number


def _key(resource: Any) -> str:
    return f"{resource['kind']}/{resource['name']}"
