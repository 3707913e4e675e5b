"""How quickly a job is planned, and how cheaply `spot: auto` finishes one."""

import csv
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.plan import Plan
from bench.report import NOT_MEASURED, Row
from bench.subject import fresh_muster
from bench.timing import Program, medians
from bench.units import duration
from testbed.muster import REPOSITORY, SHARED

PLAN_SECONDS = 0.100
PLAN_MIB = 50
COPIES = 10
OVER_OPTIMUM = 0.08
H100_TRACES = SHARED / "spot-traces/gcp-h100-skynomad"
HALF_OF_TRACES = "176h"

# Megatron has the most layouts to search, and `spot: auto` weighs both markets.
JOB: dict[str, Any] = {
    "where": "any",
    "spot": "auto",
    "model": {"name": "llama-3-70b", "framework": "megatron", "seq_len": 8192, "tokens": "10B"},
    "limits": {"deadline": "14d"},
    "run": "true",
}


def whole_catalog(plan: Plan) -> Iterator[Row]:
    """`muster plan` over every offer, beside `muster offers`, and over ten times as many"""
    with fresh_muster() as muster:
        muster.write_job(**JOB)
        once = muster.program("plan", "job.yaml")
        larger = _write_larger_catalog(muster.folder / "data")
        tenfold = Program(once.command, {**once.env, "MUSTER_DATA_DIR": str(larger)}, once.cwd)
        listing = muster.program("offers", "--top", "1")
        trials = [once.seconds, tenfold.seconds, listing.seconds]
        seconds, tenfold_seconds, floor = medians(trials, plan.repeats)
        mib, tenfold_mib = _peak_mib(once), _peak_mib(tenfold)
    yield Row(
        "`plan`, whole catalog",
        f"{duration(seconds)}, {mib:.1f} MiB",
        f"`offers` {duration(floor)}",
        f"within {PLAN_SECONDS * 1000:g} ms and {PLAN_MIB} MiB",
        seconds <= PLAN_SECONDS and mib <= PLAN_MIB,
    )
    yield Row(
        f"`plan`, {COPIES} times the catalog",
        f"{duration(tenfold_seconds)}, {tenfold_mib:.1f} MiB",
        "the row above",
        f"within {COPIES} times that",
        tenfold_seconds <= COPIES * seconds and tenfold_mib <= COPIES * mib,
    )


def spot_policy(_plan: Plan) -> Iterator[Row]:
    """`spot: auto` on the second half of 13 zones' H100 traces, beside other policies"""
    if not H100_TRACES.exists():
        yield Row("`spot: auto`", f"{NOT_MEASURED}: there is no {H100_TRACES}")
        return
    task = ("--work", "48h", "--deadline", "60h", "--changeover", "12m", "--from", HALF_OF_TRACES)
    traces = sorted(map(str, H100_TRACES.glob("*.json")))
    market = (*traces, "--prices", str(H100_TRACES / "prices.csv"))
    for nodes in (1, 4, 8, 12, 16):
        with fresh_muster() as muster:
            scores = muster.json("replay", *market, *task, "--nodes", str(nodes))["policies"]
        over = {name: each["usd"] / scores["optimum"]["usd"] - 1 for name, each in scores.items()}
        missed = scores["muster"]["missed"]
        yield Row(
            f"`spot: auto` over the optimum, `--nodes {nodes}`",
            f"{over['muster']:.1%}, {missed} missed",
            f"Uniform Progress {over['uniform_progress']:.1%}; greedy {over['greedy']:.1%}",
            f"within {OVER_OPTIMUM:.0%}",
            over["muster"] <= min(OVER_OPTIMUM, over["uniform_progress"]) and missed == 0,
        )


def _write_larger_catalog(folder: Path) -> Path:
    """Each copy has machine types and networks of its own, so no layout is found only once."""
    folder.mkdir()
    for name in ("offers.csv", "networks.csv"):
        with (REPOSITORY / "data" / name).open(newline="") as file:
            rows = list(csv.DictReader(file))
        with (folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            for copy in range(COPIES):
                for row in rows:
                    changes = {"instance_type": f"{row['instance_type']}-{copy}"}
                    if "gbit_s" in row:
                        changes["gbit_s"] = str(int(row["gbit_s"]) + copy)
                    writer.writerow(row | changes)
    return folder


def _peak_mib(program: Program) -> float:
    """A child's peak starts at its parent's size, so the parent must be a small one."""
    timed = ["/usr/bin/time", "--format=%M", *program.command]
    done = subprocess.run(
        timed, env=program.env, cwd=program.cwd, capture_output=True, text=True, check=True
    )
    return int(done.stderr.splitlines()[-1]) / 1024
