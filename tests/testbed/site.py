"""`muster server` and `muster dashboard`, with each reply held against the OpenAPI document."""

import http.client
import json
import re
import socket
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator

from testbed.commands import wait_for
from testbed.muster import REPOSITORY, Muster
from testbed.network import Stack

OPENAPI = json.loads((REPOSITORY / "schema/openapi.json").read_text())


@dataclass(frozen=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def error(self) -> str:
        return str(self.json()["error"]["message"])


def check_reply(method: str, path: str, answer: Answer) -> None:
    for pattern, operations in OPENAPI["paths"].items():
        operation = operations.get(method.lower())
        if not operation or not re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path):
            continue
        refusal = OPENAPI["components"]["responses"]["Refusal"]
        response = operation["responses"][str(answer.status)] if answer.status < 400 else refusal
        media = response["content"][answer.headers.get_content_type()]
        if "schema" in media:
            schema = media["schema"] | {"components": OPENAPI["components"]}
            Draft202012Validator(schema).validate(answer.json())


class Site:
    """`stack` is the network that `muster` is in, if that is a bed's."""

    def __init__(self, muster: Muster, *command: str, stack: Stack | None = None) -> None:
        self.muster = muster
        self._stack = stack
        self.start(*command)

    def start(self, *command: str) -> None:
        self.process = self.muster.start(*command)
        self.process.wait_for_output("://")
        found = wait_for(lambda: re.search(r"\w+://\S+(?=\n)", self.process.output()), "a URL")
        self.address = found[0]
        self.url, _, self.token = self.address.partition("/#token=")
        self.port = urlsplit(self.url).port or 0

    def restart(self) -> None:
        self.process.kill()
        self.start("server", "--listen", f"127.0.0.1:{self.port}")

    def add_user(self, name: str, *flags: str) -> str:
        """Gives the token."""
        return self.muster("team", "add", name, *flags).stdout.strip()

    def connect(self) -> socket.socket:
        if self._stack:
            return self._stack.connect("127.0.0.1", self.port, 60)
        return socket.create_connection(("127.0.0.1", self.port), 60)

    def __call__(
        self, method: str, target: str, token: str | None, body: Any = None, **headers: str
    ) -> Answer:
        """`target` is below /api/v1/, unless it starts with a slash."""
        target = target if target.startswith("/") else f"/api/v1/{target}"
        if token is not None:
            headers["Authorization"] = f"Bearer {token}"
        content = json.dumps(body) if isinstance(body, dict) else body
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        with self.connect() as connection.sock:
            connection.request(method, target, content, headers)
            response = connection.getresponse()
            answer = Answer(response.status, response.headers, response.read())
        check_reply(method, urlsplit(target).path, answer)
        return answer

    def submit(self, token: str, **fields: Any) -> str:
        """Gives the run's id."""
        answer = self("POST", "runs", token, {"job": fields})
        assert answer.status == 201, answer.body
        return str(answer.json()["runs"][0]["id"])

    def wait(self, token: str, run_id: str) -> Any:
        run = self("GET", f"runs/{run_id}?wait=50", token).json()
        assert run["ended_at"], run
        return run


def start_server(muster: Muster, *flags: str, stack: Stack | None = None) -> Site:
    return Site(muster, "server", "--listen", "127.0.0.1:0", *flags, stack=stack)
