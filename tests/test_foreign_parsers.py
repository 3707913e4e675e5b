"""Muster reads a file as the parser of the tool that it was written for does."""

import json
import re
from contextlib import closing

import pytest
import yaml

from testbed import require, require_hosts
from testbed.commands import SYSTEM_PATH, run
from testbed.muster import REPOSITORY
from testbed.needs import CACHE
from testbed.network import Stack

SKYPILOT = [
    "resources: {accelerators: a10g, cpus: 4, memory: 32}",
    "resources: {accelerators: {H100:8, H200:8, H100:4}, cpus: 32+, memory: 1TB+}",
    "resources: {accelerators: {L4: 2}, use_spot: True, image_id: 'docker:a/b:1'}\nnum_nodes: 3",
    "resources: {accelerators: [L4:1, 'A100-80GB:2'], use_spot: no, memory: 2048MB}",
    "resources: {cpus: 2+, any_of: [{accelerators: T4}, {accelerators: 'L4:4', infra: gcp}]}",
    "envs: {A: true, B: 'true', C: Off, D: 7, E: 1e-5, F: '', G: a $b}",
    "envs: {N: 7}\nfile_mounts: {/a: 's3://ours/x-${N}b', /b: gs://ours/$N/y}",
    "resources: {accelerator: T4}",
    "resources: {cpus: many}",
    "resources: {accelerators: 'T4:1:2:3'}",
    "envs: {}\nnum_node: 2",
]
DSTACK = [
    "resources: {gpu: 'H100:8', cpu: 4.., memory: 1TB..}\nnodes: 2\nmax_duration: 1w",
    "resources: {gpu: '2..4:L4, T4', cpu: 'x86:8..16', memory: 512MB..4GB}\nmax_duration: 90",
    "resources: {gpu: {name: [A10G], count: 4}, cpu: {count: 2}, memory: {min: 24GB}}",
    "resources: {gpu: 'nvidia:l40s', cpu: 2, memory: 16}\nspot_policy: spot\nimage: a/b:1",
    "resources: {cpu: 2, memory: 8}\nenv: [A=b=c, B=]\nmax_duration: 2 h",
    "resources: {cpu: 2, memory: 8}\nenv: {A: 8080, B: a $b}",
    "groups: [&g {nodes: 2, commands: [a], resources: {gpu: 'L4:2', cpu: 2, memory: 8}}, *g]",
    "groups: [{commands: [a]}]\nnodes: 2",
    "resources: {gpus: 1}",
    "resources: {gpu: 'H100::8'}",
    "spot_policy: sometimes",
]


def with_commands(case):
    return case if "commands" in case else f"commands: [x]\n{case}"


TOOLS = {
    "skypilot": ("skypilot", "run: x\n", SKYPILOT),
    "dstack": ("peers", "type: task\n", [with_commands(each) for each in DSTACK]),
}


def peers_readings(muster, tool, paths):
    """Its home is empty and its network has only loopback, so it reports to no one."""
    python = CACHE / TOOLS[tool][0] / "bin/python"
    require(python.exists(), f"needs {tool}")
    require_hosts()
    env = {
        "PATH": SYSTEM_PATH,
        "HOME": str(muster.folder),
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
    }
    env |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    with closing(Stack("127.0.0.1")) as stack:
        program = [*stack.prefix, python, REPOSITORY / "tests/programs/peer_reading.py"]
        return json.loads(run(*program, tool, *paths, env=env, timeout=180).lines[-1])


def gigabytes(text):
    number, unit = re.fullmatch(r"([\d.]+)([MGT]?)B?\+?", text).groups()
    return float(number) * {"M": 1 / 1024, "T": 1024}.get(unit, 1)


def own_reading(muster, path):
    job = json.loads(muster("check", path, "--json", status=None).stdout)["job"]
    if job is None:
        return "refused"
    native = yaml.load(muster("convert", path).stdout, yaml.BaseLoader)
    return {
        "nodes": job["nodes"],
        "env": job["env"],
        "gpus": sorted(each.upper() for each in job["gpus"] if each != "none"),
        "cpus": int(native["cpus"]) if "cpus" in native else None,
        "memory": gigabytes(native["memory"]) if "memory" in native else None,
        "spot": "spot" in native,
        "image": job["image"],
        "seconds": job["limits"]["time_seconds"],
        "inputs": sorted(each["from"] for each in native.get("inputs", {}).values()),
    }


@pytest.mark.parametrize("tool", TOOLS)
def test_both_read_the_same_values_and_refuse_the_same_files(muster, tool):
    _, start, cases = TOOLS[tool]
    paths = [muster.write(f"{number}.yaml", start + case) for number, case in enumerate(cases)]
    readings = peers_readings(muster, tool, paths)
    assert readings.count("refused") == 4
    for case, path, theirs in zip(cases, paths, readings, strict=True):
        ours = own_reading(muster, path)
        if "refused" not in (ours, theirs):
            ours = {key: ours[key] for key in theirs}
        assert ours == theirs, case
