"""A team's server with many runs, and the metrics of one large and long run."""

import http.client
import json
import sqlite3
import statistics
import struct
import time
import uuid
from collections.abc import Iterator
from contextlib import closing

from bench import procfs
from bench.peers import dstack
from bench.plan import Plan
from bench.report import Row
from bench.subject import Subject, agents, fresh_muster
from bench.units import MIB, duration, load, memory
from testbed import wait_for
from testbed.site import Site, start_server

SERVER_BYTES = 150 * MIB
LISTING_SECONDS = 0.020
MONTH_MS = 30 * 24 * 3600 * 1000
NODES, GPUS_PER_NODE = 125, 8
MOST_POINTS = 320  # As metrics::Series has it.


def team(plan: Plan) -> Iterator[Row]:
    """The server's memory, and its listings, with many live runs and ten times as many ended"""
    with fresh_muster() as muster:
        muster("run", "--", "true")
        _copy_only_run(muster, 10 * plan.team_runs)
        muster.write_config({"server": {"requests_per_minute": 1_000_000}})
        site = start_server(muster)
        token = site.add_user("bench", "--role", "admin")
        for _ in range(plan.team_runs):
            muster.submit("--", "sleep", "1h")
        wait_for(
            lambda: {run["state"] for run in muster.json("ps")} == {"running"}, "all to start", 300
        )
        time.sleep(plan.agent_seconds * 2)  # Nodes are sampled more often at first.

        pids = [site.process.process.pid, muster.controller()]
        cores = procfs.watch(pids, plan.idle_seconds).cores
        times = {
            what: _seconds(site, token, path, repeats)
            for what, path, repeats in [
                ("floor", "/api/v1/resources", plan.team_runs),
                ("A page of 50 live runs", "/api/v1/runs", plan.team_runs),
                ("A page of 50 ended runs", "/api/v1/runs?search=old", plan.team_runs),
                ("All live runs at once", "/api/v1/runs?live=true&limit=1000", plan.repeats),
                ("`/metrics`", "/metrics", plan.slow_repeats),
            ]
        }
        size = procfs.peak_rss(*pids)
        links = procfs.pss(*agents([str(muster.home)], roles=["link"]))
        muster("cancel", *muster("ps", "--quiet").lines, timeout=600)

    peer = dstack.baseline(plan, lambda server: memory(server.rss))
    what = f"Server and controller with {plan.team_runs} live runs, peak RSS"
    yield Row(what, memory(size), peer, f"under {SERVER_BYTES // MIB} MiB", size < SERVER_BYTES)
    yield Row("Their link processes, PSS", memory(links))
    yield Row("Their CPU while no one asks", load(cores))
    floor = f"an empty list {duration(_p99(times.pop('floor')))}"
    for what, seconds in times.items():
        figure = f"{duration(statistics.median(seconds))} / {duration(_p99(seconds))}"
        is_page = what.startswith("A page")
        target = f"under {duration(LISTING_SECONDS)}" if is_page else ""
        met = _p99(seconds) < LISTING_SECONDS if is_page else None
        yield Row(f"{what}, median / 99th percentile", figure, floor, target, met)


def long_run(plan: Plan) -> Iterator[Row]:
    """The metrics of a month on 1,000 GPUs, made up, and as full as their files ever are"""
    with fresh_muster() as muster:
        muster("run", "--", "true")
        short = muster.program("top", "true", "--json")
        before = statistics.median(short.seconds() for _ in range(plan.repeats))
        size = _stretch_only_run(muster)
        top = muster.json("top", "true")
        if sum(len(node["latest"]["gpus"]) for node in top["nodes"]) != NODES * GPUS_PER_NODE:
            raise RuntimeError("the made-up samples were not read")
        after = statistics.median(short.seconds() for _ in range(plan.repeats))
    unthinned = size // MOST_POINTS * MONTH_MS // 5000
    yield Row("A month's samples of 1,000 GPUs", memory(size), f"unthinned {memory(unthinned)}")
    yield Row("`top --json` of them", duration(after), f"of a short run {duration(before)}")


def _p99(seconds: list[float]) -> float:
    return sorted(seconds)[int(len(seconds) * 0.99)]


def _seconds(site: Site, token: str, path: str, repeats: int) -> list[float]:
    times = []
    with closing(http.client.HTTPConnection("127.0.0.1", site.port)) as connection:
        for _ in range(repeats):
            start = time.perf_counter()
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            body = response.read()
            times.append(time.perf_counter() - start)
            if response.status != 200:
                raise RuntimeError(f"{path}: {body!r}")
    return times


def _copy_only_run(muster: Subject, copies: int) -> None:
    muster.stop_controller()
    with closing(sqlite3.connect(muster.home / "muster.db")) as database, database:
        database.executemany(
            "INSERT INTO runs (id, name, live, submission, state, revision) "
            "SELECT :id, 'old', 0, replace(submission, id, :id), state, revision "
            "FROM runs WHERE sequence = 1",
            ({"id": uuid.uuid4().hex[:10]} for _ in range(copies)),
        )


def _stretch_only_run(muster: Subject) -> int:
    """Gives the bytes of its samples."""
    muster.stop_controller()
    with closing(sqlite3.connect(muster.home / "muster.db")) as database, database:
        run_id, text = database.execute("SELECT id, state FROM runs").fetchone()
        state = json.loads(text)
        start = state["attempts"][0]["started_at"] = state["ended_at"] - MONTH_MS
        state["attempts"][0]["took"] = MONTH_MS
        (node,) = state["nodes"]
        state["nodes"] = [
            node | {"rank": rank, "machine": node["machine"] | {"serial": rank}}
            for rank in range(NODES)
        ]
        database.execute("UPDATE runs SET state = ?", [json.dumps(state)])

    figures = [50.0] * 8
    for index in range(GPUS_PER_NODE):
        figures += [index, 98, 45, 7e10, 8e10, 650, 700, 61, 1980, 50, 0, 0]
    frames, span = b"", MONTH_MS // MOST_POINTS
    for at in range(start, start + MONTH_MS, span):
        sample = struct.pack(f"<qqHH{len(figures)}f", at, at + span, 8, 12, *figures)
        length = struct.pack("<I", len(sample))
        frames += length + b"D" + sample + length
    for rank in range(NODES):
        (muster.home / f"runs/{run_id}/samples-{rank}").write_bytes(frames)
    return NODES * len(frames)
