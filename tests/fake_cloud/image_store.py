"""Where the images of a cloud's registries really lie."""

import base64
import errno
import json
import re
import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from subprocess import DEVNULL, Popen
from urllib.parse import parse_qsl

from fake_cloud.server import Reply, Server
from testbed import require_registry, wait_for
from testbed.commands import write_file

LOOPBACK = "127.0.0.1"
OCI = "application/vnd.oci.image.manifest.v1+json"
DOCKER = "application/vnd.docker.distribution.manifest.v2+json"


def _listen_on_each(stacks):
    """All on one port. One that is free in the first stack may be taken in another."""
    while True:
        listeners = [stacks[0].listen(LOOPBACK)]
        try:
            for each in stacks[1:]:
                listeners.append(each.listen(LOOPBACK, listeners[0].getsockname()[1]))
        except OSError as error:
            for each in listeners:
                each.close()
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            return listeners


class ImageStore:
    """A real registry, behind a door that admits the logins which pass `admits`.

    The door also trades tokens as Azure's registries do. `pushes` counts manifests. It is on the
    loopback of each of the `stacks`, or else on ours. `podman` is told that it has no TLS.
    """

    def __init__(self, folder, podman_env, stacks=()):
        require_registry()
        self.admits = lambda user, password: (user, password) == ("me", "a-password")
        self.pushes = 0
        self._socket = str(folder / "registry.sock")
        config = f"""
            version: 0.1
            storage: {{filesystem: {{rootdirectory: {folder}/images}}}}
            http: {{net: unix, addr: {self._socket}}}
        """
        command = ["docker-registry", "serve", write_file(folder / "registry.yml", config)]
        self._process = Popen(command, stdout=DEVNULL, stderr=DEVNULL)
        listeners = _listen_on_each(stacks) if stacks else [socket.create_server((LOOPBACK, 0))]
        port = listeners[0].getsockname()[1]
        self._doors = [Server(each, self._answer) for each in listeners]
        self.server = f"{LOOPBACK}:{port}"
        with Path(podman_env["CONTAINERS_REGISTRIES_CONF"]).open("a") as known:
            known.write(f'\n[[registry]]\nlocation = "{self.server}"\ninsecure = true\n')
        wait_for((folder / "registry.sock").exists, "the registry")

    def pull(self, image):
        """Its settings, and its last layer as an archive."""
        found = re.fullmatch(r"([^/]+)/([^:@]+)[:@](.+)", image)
        server, repository, reference = found.groups()
        assert server == self.server, f"{image} is elsewhere"

        def get(path):
            reply = self._relay("GET", f"/v2/{repository}/{path}", b"", {})
            assert reply.status == 200, f"{image} has no {path}"
            return reply.body

        manifest = json.loads(get(f"manifests/{reference}"))
        assert manifest.get("mediaType") == DOCKER, "SageMaker takes no other kind of manifest"
        settings = json.loads(get(f"blobs/{manifest['config']['digest']}"))["config"]
        return settings, get(f"blobs/{manifest['layers'][-1]['digest']}")

    def close(self):
        for door in self._doors:
            door.close()
        self._process.kill()
        self._process.wait()

    def _answer(self, request):
        if request.path == "/oauth2/exchange":
            form = dict(parse_qsl(request.body.decode()))
            assert (form["grant_type"], form["service"]) == ("access_token", self.server)
            return Reply(200, f'{{"refresh_token": "for {form["access_token"]}"}}')
        login = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic "))
        if not self.admits(*login.decode().partition(":")[::2]):
            return Reply(401, "", {"WWW-Authenticate": 'Basic realm="tests"'})
        self.pushes += request.method == "PUT" and "/manifests/" in request.path
        headers = {x: text for x, text in request.headers.items() if x != "transfer-encoding"}
        return self._relay(
            request.method, f"{request.path}?{request.query_text}", request.body, headers
        )

    def _relay(self, method, target, body, headers):
        headers["accept"] = f"{OCI}, {DOCKER}"  # Podman sends several.
        with closing(HTTPConnection(self.server)) as link:
            link.sock = socket.socket(socket.AF_UNIX)
            link.sock.connect(self._socket)
            link.request(method, target, body, headers)
            answer = link.getresponse()
            kept = {x: text for x, text in answer.getheaders() if x != "Transfer-Encoding"}
            return Reply(answer.status, answer.read(), kept)
