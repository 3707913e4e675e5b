"""Hosts that stand in for the containers of a managed endpoint."""

import io
import itertools
import tarfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException

from fake_cloud.containers import LOG, Containers, remove_containers, start_entry_point
from fake_cloud.machines import Hardware
from fake_cloud.server import Reply
from testbed.commands import write_file


@dataclass(eq=False)
class Group:
    """The replicas of one version, and how its platform starts and checks them.

    A replica is a host with the image's last layer on it, running the image's entry point. `files`
    are by their paths there. `trouble` is None until they are all healthy (""), or have failed.
    """

    image: str
    port: int
    health: str
    predict: str
    patience: float
    count: int
    arguments: tuple = ()
    env: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict, repr=False)
    on_boot: object = None
    running: dict = field(default_factory=dict, repr=False)  # Each host's entry point.
    trouble: str | None = None
    is_ended: bool = False

    def logs(self):
        """The lines of each replica."""
        paths = {host.name: host.disk / LOG for host in list(self.running)}
        return {name: path.read_text().splitlines() for name, path in paths.items()}

    def ask(self, host, method, path, body=b"", headers=None, timeout=60):
        with closing(HTTPConnection(host.address, self.port)) as link:
            try:
                link.sock = host.stack.connect(host.address, self.port, timeout)
                link.request(method, path, body, headers or {})
                answer = link.getresponse()
                return Reply(answer.status, answer.read())
            except (OSError, HTTPException) as error:
                return Reply(502, str(error))


class Serving(Containers):
    """Images are pulled from `image_store`. `served` holds every `Group`."""

    def __init__(self):
        super().__init__()
        self.image_store = None
        self.served = []
        self._turns = itertools.count()

    def _start_group(self, group):
        self.served.append(group)
        self._in_background(self._keep_group, group)
        return group

    def _keep_group(self, group):
        try:
            trouble = self._bring_up(group)
            with self._lock:
                group.trouble = trouble
                self._lock.notify_all()
                self._lock.wait_for(lambda: trouble or group.is_ended or self._is_closing)
        finally:
            remove_containers(list(group.running), group.running)

    def _bring_up(self, group):
        settings, layer = self.image_store.pull(group.image)
        for _ in range(group.count):
            hosts = []
            self._boot_containers([f"replica-{next(self._serials)}"], [Hardware()], hosts)
            (host,) = hosts
            with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
                own = [each for each in archive if each.name.startswith("opt/")]
                archive.extractall(host.path("/"), own)
            for path, content in group.files.items():
                write_file(host.path(path), content)
            if group.on_boot:
                group.on_boot(host)
            command = settings["Entrypoint"] + list(group.arguments or settings.get("Cmd") or ())
            group.running[host] = start_entry_point(host, command, group.env, [])
        deadline = time.monotonic() + group.patience
        while any(
            group.ask(x, "GET", group.health, timeout=2).status != 200 for x in group.running
        ):
            if any(process.poll() is not None for process in group.running.values()):
                return "its container has exited"
            if time.monotonic() > deadline or group.is_ended or self._is_closing:
                return "it did not pass its health check"
            time.sleep(0.1)
        return ""

    def _predict(self, weights, request):
        """Passes the request to one of the groups in `weights`. Each ten turns follow those."""
        mark = (next(self._turns) % 10 + 0.5) / 10 * sum(weights.values())
        ends = itertools.accumulate(weights.values())
        group = next((x for x, end in zip(weights, ends, strict=True) if mark < end), None)
        if not group:
            return Reply(503, "no healthy upstream")
        headers = {"content-type": request.headers["content-type"]}
        return group.ask(next(iter(group.running)), "POST", group.predict, request.body, headers)
