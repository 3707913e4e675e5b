"""What Vertex AI asks of a custom job."""

import re

from fake_gcp.discovery import seconds_in
from fake_gcp.faults import insist, only
from fake_gcp.listing import check_labels
from fake_gcp.machine_types import GPUS, TYPES, takes

WEEK = 7 * 86400
VERTEX_GPUS = {each.vertex_name: each for each in GPUS.values()}
# Compute Engine has these, and the list of machine types for training does not.
TOO_SMALL = ("e2-medium", "e2-standard-2", "n1-standard-1", "n1-standard-2", "n2-standard-2")
PREBUILT = r"(us|europe|asia)-docker\.pkg\.dev/vertex-ai/training/[-.\w]+(:[-.\w]+)?"
IMAGE = r"[a-z0-9][-._a-z0-9:/]*(:[-.\w]+)?(@sha256:[0-9a-f]{64})?"
KEY = "compute.googleapis.com/reservation-name"


def check_job(job):
    only(job, "displayName jobSpec labels")
    insist(len(job["displayName"]) <= 128, "The display name is longer than 128 characters.")
    check_labels(job.get("labels", {}))
    spec = job["jobSpec"]
    only(spec, "baseOutputDirectory network scheduling serviceAccount workerPoolSpecs")
    pools = spec["workerPoolSpecs"]
    insist(len(pools) <= 4, "There may be at most 4 worker pools.")
    insist(pools[0].get("replicaCount") == "1", "Replica count for master worker pool should be 1.")
    for pool in filter(None, pools):
        _check_pool(pool)
    if "network" in spec:
        is_valid = re.fullmatch(r"projects/\d+/global/networks/[-a-z0-9]+", spec["network"])
        insist(is_valid, "The network must be projects/NUMBER/global/networks/NAME.")
    output = spec.get("baseOutputDirectory", {}).get("outputUriPrefix", "gs://")
    insist(output.startswith("gs://"), f"Invalid Cloud Storage URI '{output}'.")
    _check_scheduling(spec.get("scheduling", {}), [each["machineSpec"] for each in pools if each])


def _check_pool(pool):
    only(pool, "containerSpec diskSpec machineSpec pythonPackageSpec replicaCount")
    insist(int(pool.get("replicaCount", 0)) > 0, "A worker pool needs a replica count.")
    kind = check_machine(pool.get("machineSpec", {}))
    disk = pool.get("diskSpec", {})
    allowed = {"pd-ssd", "pd-standard", "hyperdisk-balanced"} & set(kind.boot_disks)
    is_allowed = "bootDiskType" not in disk or disk["bootDiskType"] in allowed
    insist(is_allowed, f"The boot disk type is not supported for {kind.name}.")
    insist(100 <= disk.get("bootDiskSizeGb", 100) <= 64000, "The disk must have 100 to 64000 GB.")

    is_package = "pythonPackageSpec" in pool
    insist(is_package != ("containerSpec" in pool), "A pool has one container or one package.")
    task = task_of(pool)
    insist(len(task.get("env", [])) <= 100, "There may be at most 100 environment variables.")
    for variable in task.get("env", []):
        is_valid = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable["name"])
        insist(is_valid, f"The variable '{variable['name']}' is not a C identifier.")
    insist(sum(map(len, task.get("args", []))) < 100000, "The arguments are too long.")
    if is_package:
        image, uris = task["executorImageUri"], task["packageUris"]
        insist(re.fullmatch(PREBUILT, image), f"The image '{image}' is not supported.")
        insist(
            len(uris) <= 100 and all(re.match("gs://.+/.", x) for x in uris), "Invalid packages."
        )
    else:
        insist(re.fullmatch(IMAGE, task["imageUri"]), f"Invalid image URI {task['imageUri']}.")


def check_machine(machine):
    only(machine, "acceleratorCount acceleratorType machineType reservationAffinity")
    name = machine.get("machineType")
    insist(name in TYPES and name not in TOO_SMALL, f'Machine type "{name}" is not supported.')
    gpu, count = gpus_of(machine)
    is_valid = takes(TYPES[name], gpu, count) if gpu else not count and not TYPES[name].gpu
    asked = f"{count} of {machine.get('acceleratorType')}"
    insist(is_valid, f'Accelerator "{asked}" is not supported for machine type "{name}".')
    affinity = machine.get("reservationAffinity", {})
    if affinity.get("reservationAffinityType") == "SPECIFIC_RESERVATION":
        pattern, values = r"projects/[^/]+/zones/[^/]+/reservations/.+", affinity.get("values")
        is_valid = values and all(re.fullmatch(pattern, each) for each in values)
        insist(is_valid and affinity.get("key") == KEY, "Invalid reservation affinity.")
    return TYPES[name]


def _check_scheduling(scheduling, machines):
    timeout = seconds_in(scheduling.get("timeout", f"{WEEK}s"))
    insist(timeout > 0, "The timeout must be positive.")
    strategy = scheduling.get("strategy", "STANDARD")
    assert strategy in ("STANDARD", "SPOT", "FLEX_START"), f"{strategy} is not modelled"
    if strategy != "FLEX_START":
        insist("maxWaitDuration" not in scheduling, "maxWaitDuration is only for FLEX_START.")
        return
    gpu, _ = gpus_of(machines[0])
    insist(gpu and not gpu.on_n1, "FLEX_START is not supported for this accelerator.")
    insist(timeout <= WEEK, "With FLEX_START, the timeout must be 7 days or less.")
    insist(all(each == machines[0] for each in machines), "FLEX_START needs pools that are alike.")


def task_of(pool):
    return pool.get("containerSpec") or pool["pythonPackageSpec"]


def gpus_of(machine):
    return VERTEX_GPUS.get(machine.get("acceleratorType")), machine.get("acceleratorCount", 0)
