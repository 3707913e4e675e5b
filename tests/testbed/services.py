"""Services of tests/programs/server.py, and requests to them."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from testbed.commands import Result
from testbed.muster import REPOSITORY, Muster
from testbed.resources import apply, declare

BROKEN = "echo the weights are corrupt; exit 3"


def echo(muster: Muster, word: str = "one", **fields: Any) -> dict[str, Any]:
    """The service of that name, whose work folder is written."""
    muster.write("app/server.py", (REPOSITORY / "tests/programs/server.py").read_text())
    own = {"kind": "service", "name": "echo", "where": "local", "workdir": "app"}
    env = {"WORD": word, "GATE": str(muster.cwd / "gate")} | fields.get("env", {})
    return own | {"run": "exec python3 server.py"} | fields | {"env": env}


def serve(muster: Muster, *, status: int | None = 0, **fields: Any) -> Result:
    declare(muster, echo(muster, **fields))
    return apply(muster, status=status)


def words(muster: Muster, count: int = 1) -> list[str]:
    """The word of the version that answers each of so many calls."""
    return [muster("call", "echo", "-d", "hi").stdout.split()[0] for _ in range(count)]


def versions(muster: Muster) -> list[Any]:
    """With the least traffic first."""
    return sorted(muster.json("show", "echo")["versions"], key=lambda x: x["traffic_percent"])


def tell_a_story(muster: Muster, **fields: Any) -> str:
    """Trains the quickstart on this machine, serves it with these fields, and asks it to go on."""
    shutil.copytree(REPOSITORY / "examples/quickstart", muster.cwd, dirs_exist_ok=True)
    muster("run", "job.yaml", "--nodes=1", "--env=STEPS=20", timeout=120)
    declare(muster, yaml.safe_load((muster.cwd / "service.yaml").read_text()) | fields)
    apply(muster)
    return muster("call", "storyteller", "-d", '{"prompt": "The keeper"}').stdout


@contextmanager
def under_load(ask: Callable[[], str], clients: int = 4) -> Iterator[list[str]]:
    """Gives the list to which answers are added, and the text of each failure."""
    answers: list[str] = []
    stop = threading.Event()

    def keep_asking() -> None:
        while not stop.wait(0.01):
            try:
                answers.append(ask())
            except Exception as error:
                answers.append(repr(error))

    threads = [threading.Thread(target=keep_asking) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield answers
    finally:
        stop.set()
        for thread in threads:
            thread.join()


@contextmanager
def destroying(muster: Muster) -> Iterator[Muster]:
    """So that no gateway or reaper outlives a test."""
    try:
        yield muster
    finally:
        if keys := muster("ps", "--resources", "--quiet").lines:
            muster("destroy", *keys, "--yes", "--force", timeout=120)
