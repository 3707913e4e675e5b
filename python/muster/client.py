"""The calls that sweeps and notebooks need."""

import math
import os
import re
import time
import uuid
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from muster import folder
from muster.connection import Connection, MusterError, stored_login
from muster.types import LogLine, Plan, Run

Job = Mapping[str, Any] | str | os.PathLike[str]
"""A job file's fields, or its path."""

FINAL_STATES = ("succeeded", "failed", "cancelled")
LONGEST_WAIT = 25
# The standard library reads no YAML, so this only tells that a file names a folder other than `.`.
OTHER_WORKDIR = re.compile(r"""^\s*["']?workdir["']?\s*:(?!\s*["']?\./?["']?\s*(?:[#,]|$))""", re.M)


def _path_of(run: Run | str) -> str:
    return "runs/" + quote(run if isinstance(run, str) else run["id"], safe="")


class Client:
    """A team's server, or the address that `muster dashboard` prints.

    With no arguments, it is the server that `muster login` chose. A `run` is one that a call has
    given, or an id or a name. Every call raises `MusterError` if it is refused.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca: str | os.PathLike[str] | None = None,
    ) -> None:
        if url is None:
            login = stored_login()
            url, token, ca = login["url"], token or login["token"], ca or login["ca"]
        self._connection = Connection(url, token, ca)

    def submit(
        self,
        job: Job,
        *,
        workdir: str | os.PathLike[str] | None = None,
        env: Mapping[str, object] | None = None,
        secrets: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
    ) -> Run:
        """Starts a run, without asking about its cost.

        `workdir` is the folder to send: by default a file's own, or for fields their `workdir`, if
        they have one. `secrets` has the values of the job's. `flags` are those of `muster run`.
        """
        if any(flag.partition("=")[0] == "--sweep" for flag in flags):
            raise MusterError("`submit` starts one run", "call it in a loop, with `env`")
        words = [*flags, *(f"--env={name}={value}" for name, value in (env or {}).items())]
        body = self._body(job, workdir, words)
        body |= {"secrets": dict(secrets or {}), "key": uuid.uuid4().hex}
        reply = self._connection.call("runs", body)
        for warning in reply["warnings"]:
            warnings.warn(warning["message"], stacklevel=2)
        return cast(Run, reply["runs"][0])

    def plan(
        self, job: Job, *, workdir: str | os.PathLike[str] | None = None, flags: Sequence[str] = ()
    ) -> Plan:
        """Where the job fits, and what finishing it would cost; best first."""
        return cast(Plan, self._connection.call("plans", self._body(job, workdir, flags)))

    def show(self, run: Run | str) -> Run:
        return cast(Run, self._connection.call(_path_of(run)))

    def runs(self, *, live: bool = False, labels: Mapping[str, str] | None = None) -> Iterator[Run]:
        """Newest first."""
        query = {
            "live": str(live).lower(),
            "label": [f"{k}={v}" for k, v in (labels or {}).items()],
        }
        before = ""
        while before is not None:
            page = self._connection.call("runs", None, limit=200, before=before, **query)
            yield from page["runs"]
            before = page["next"]

    def wait(self, run: Run | str, timeout: float = math.inf) -> Run:
        """Gives the run once it has ended, however it did. On `TimeoutError` it goes on."""
        deadline = time.monotonic() + timeout
        shown = self.show(run)
        while shown["state"] not in FINAL_STATES:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"run {shown['id']} is still {shown['state']}")
            wait = math.ceil(min(left, LONGEST_WAIT))
            shown = self._connection.call(_path_of(shown), wait=wait)
        return shown

    def logs(
        self,
        run: Run | str,
        *,
        follow: bool = False,
        rank: int | None = None,
        tail: int | None = None,
    ) -> Iterator[LogLine]:
        """The lines so far or, with `follow`, until the run ends."""
        path = _path_of(self.show(run)) + "/logs"
        unfinished: dict[tuple[int, int | None, int], LogLine] = {}
        cursor = ""
        while True:
            wait = LONGEST_WAIT if follow else 0
            page = self._connection.call(path, cursor=cursor, rank=rank, tail=tail, wait=wait)
            for line in page["lines"]:
                process = line["node"], line["rank"], line["attempt"]
                if start := unfinished.pop(process, None):
                    line["text"] = start["text"] + line["text"]
                if line["partial"]:
                    unfinished[process] = line
                else:
                    yield line
            if page["ended"] or not (follow or page["more"]):
                break
            cursor = page["cursor"]
        yield from unfinished.values()

    def metrics(self, run: Run | str) -> dict[str, Any]:
        """As `muster top --json` prints them."""
        return dict(self._connection.call(_path_of(run) + "/metrics"))

    def cancel(self, run: Run | str) -> Run:
        """Returns at once; `wait` tells when the clean-up is done."""
        return cast(Run, self._connection.call(_path_of(run) + "/cancel", {}))

    def _body(
        self, job: Job, workdir: str | os.PathLike[str] | None, flags: Sequence[str]
    ) -> dict[str, Any]:
        body: dict[str, Any] = {"flags": list(flags)}
        if isinstance(job, Mapping):
            body["job"] = dict(job)
            workdir = workdir or job.get("workdir")
        else:
            file = Path(job).resolve()
            body |= {"job": file.read_text(encoding="utf-8-sig"), "file": file.name}
            if not workdir and OTHER_WORKDIR.search(body["job"]):
                raise MusterError(f"{file.name} has a `workdir`", "pass that folder as `workdir`")
            workdir = workdir or file.parent
        if workdir:
            work = Path(workdir).expanduser().resolve(strict=True)
            body |= self._connection.call("folders", folder.pack(work))
            body["folder_name"] = work.name
            if "file" in body and file.is_relative_to(work):
                body["file"] = str(file.relative_to(work))
        return body
