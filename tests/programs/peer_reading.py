"""Prints, as JSON, what SkyPilot's or dstack's own parser makes of each file: TOOL FILE..."""

import json
import sys
from pathlib import Path

import yaml


def skypilot(path):
    import sky

    task = sky.Task.from_yaml(path)
    options = list(task.resources)
    gpus = {
        f"{name}:{n}".upper() for each in options for name, n in (each.accelerators or {}).items()
    }
    first = options[0]
    return {
        "nodes": task.num_nodes,
        "env": task.envs,
        "gpus": sorted(gpus),
        "cpus": first.cpus and int(first.cpus.rstrip("+")),
        "memory": first.memory and float(first.memory.rstrip("+")),
        "spot": first.use_spot,
        "image": first.extract_docker_image(),
        "inputs": sorted((task.file_mounts or {}).values()),
    }


def dstack(path):
    from dstack._internal.core.models import configurations

    task = configurations.parse_apply_configuration(yaml.safe_load(Path(path).read_text()))
    resources = task.node_groups[0].resources
    gpu = resources.gpu
    return {
        "nodes": sum(group.nodes for group in task.node_groups),
        "env": {name: value for name, value in task.env.items() if isinstance(value, str)},
        "gpus": sorted(f"{name}:{gpu.count.min}".upper() for name in gpu.name or []),
        "cpus": resources.cpu.count.min,
        "memory": resources.memory.min,
        "spot": task.spot_policy == "spot",
        "image": task.image,
        "seconds": task.max_duration,
    }


def reading(tool, path):
    try:
        return {"skypilot": skypilot, "dstack": dstack}[tool](path)
    except Exception as error:
        if not isinstance(error, ValueError) and type(error).__name__ != "ConfigurationError":
            raise
        return "refused"


print(json.dumps([reading(sys.argv[1], path) for path in sys.argv[2:]]))
