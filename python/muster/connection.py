"""HTTP to one server, as one user."""

import http.client
import ipaddress
import json
import os
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

TIMEOUT = 600  # Planning may have to ask clouds.
PAUSES = (0.5, 1, 2, 4, 8, 15, 30)


class MusterError(Exception):
    """`status` is HTTP's, or None if no answer came."""

    def __init__(self, message: str, hint: str | None = None, status: int | None = None) -> None:
        super().__init__(f"{message}; {hint}" if hint else message)
        self.message = message
        self.hint = hint
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token along."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def stored_login() -> Mapping[str, str]:
    """From $MUSTER_SERVER and its kin, or else as `muster login` left it."""
    env = os.environ
    if url := env.get("MUSTER_SERVER"):
        login = {"url": url, "token": env.get("MUSTER_TOKEN", ""), "ca": env.get("MUSTER_CA", "")}
        if url.lower() != "off":
            return login
    else:
        states = Path(env.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        file = Path(env.get("MUSTER_HOME") or states / "muster", "login.json")
        if file.exists():
            return dict(json.loads(file.read_text()))
    raise MusterError("no server is known", "run `muster login URL`, or give a URL and a token")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _error_in(response: urllib.error.HTTPError) -> MusterError:
    try:
        with response:
            said = json.load(response)["error"]
    except (ValueError, LookupError, TypeError):
        return MusterError(f"the server answered with status {response.code}", None, response.code)
    place = f"{said['file']}:{said['line']}: " if said["line"] else ""
    return MusterError(place + said["message"], said["hint"], response.code)


class Connection:
    def __init__(self, url: str, token: str | None, ca: str | os.PathLike[str] | None) -> None:
        url, _, in_url = url.strip().partition("#token=")  # As `muster dashboard` prints it.
        self._url = (url if "://" in url else f"https://{url}").rstrip("/")
        self._token = (token or in_url).strip()
        self._has_answered = False
        parts = urllib.parse.urlsplit(self._url)
        is_near = _is_loopback(parts.hostname or "")
        if parts.scheme != "https" and not is_near:
            raise MusterError("the token would cross the network unencrypted", "use https://")
        self._opener = urllib.request.build_opener(
            _NoRedirects,
            urllib.request.ProxyHandler({} if is_near else None),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca or None)),
        )

    def call(self, path: str, body: bytes | Mapping[str, Any] | None = None, **query: Any) -> Any:
        """A POST if there is a body. It is repeated while the server is busy or restarts."""
        given = {name: value for name, value in query.items() if value is not None}
        request = urllib.request.Request(
            f"{self._url}/api/v1/{path}?{urllib.parse.urlencode(given, doseq=True)}",
            json.dumps(body, default=os.fspath).encode() if isinstance(body, Mapping) else body,
            {"Authorization": f"Bearer {self._token}"},
        )
        for pause in PAUSES:
            try:
                return self._send(request)
            except MusterError as error:
                if not (error.status in (429, 502, 503) if error.status else self._has_answered):
                    raise
            time.sleep(pause)
        return self._send(request)

    def _send(self, request: urllib.request.Request) -> Any:
        try:
            with self._opener.open(request, timeout=TIMEOUT) as response:
                self._has_answered = True
                return json.load(response)
        except urllib.error.HTTPError as response:
            raise _error_in(response) from None
        except (OSError, http.client.HTTPException) as error:
            raise MusterError(f"no answer from {self._url}: {error}") from error
