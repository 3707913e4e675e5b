"""What the gateway of a service adds to a request."""

import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from bench.plan import Plan
from bench.report import Row
from bench.subject import fresh_muster
from bench.timing import Trial, medians
from testbed.resources import outputs
from testbed.services import destroying, serve

MOST_ADDED_SECONDS = 0.001
BODY = b"x" * 1000


def gateway(plan: Plan) -> Iterator[Row]:
    """A request of 1 kB through a local service's gateway, beside one straight to its replica"""
    with fresh_muster() as muster, destroying(muster):
        serve(muster)
        made = outputs(muster)["service/echo"]
        headers = {"Authorization": f"Bearer {Path(made['token_file']).read_text()}"}
        (replica,) = muster.json("ps")
        with (
            closing(HTTPConnection(made["url"].removeprefix("http://"))) as front,
            closing(HTTPConnection("127.0.0.1", replica["ports"][0]["local_port"])) as back,
        ):
            for sort, is_kept in (("one connection", True), ("a new connection each", False)):
                trials = [_request(each, headers, is_kept=is_kept) for each in (front, back)]
                through, straight = medians(trials, 100 * plan.repeats)
                yield Row(
                    f"Requests through the gateway, on {sort}",
                    f"{through * 1000:.2f} ms",
                    f"straight to the replica {straight * 1000:.2f} ms",
                    f"{MOST_ADDED_SECONDS * 1000:.0f} ms more",
                    through - straight < MOST_ADDED_SECONDS,
                )


def _request(link: HTTPConnection, headers: dict[str, str], *, is_kept: bool) -> Trial:
    def seconds() -> float:
        if not is_kept:
            link.close()
        start = time.perf_counter()
        link.request("POST", "/predict", BODY, headers)
        if not link.getresponse().read().endswith(BODY):
            raise RuntimeError("the answer is not the replica's")
        return time.perf_counter() - start

    return seconds
