"""Our prices for AWS in each peer's format, in place of the catalog that it would download."""

import csv
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from fake_aws.account import REGIONS
from testbed.commands import write_file
from testbed.muster import REPOSITORY

# It loads the prices of each, whichever it has an account with.
DSTACK_CLOUDS = (
    "aws",
    "azure",
    "cloudrift",
    "gcp",
    "lambdalabs",
    "nebius",
    "oci",
    "runpod",
    "verda",
)
SKYPILOT_IMAGE = "skypilot:custom-gpu-ubuntu-cuda13-ray256"
SKYPILOT_FOLDER = ".sky/catalogs/v8"

Record = Mapping[str, object]


def zone_id(region: str) -> str:
    return f"{region}-az1"


def write_for_skypilot(home: Path) -> None:
    """It never fetches anew a catalog that its user wrote."""
    folder = home / SKYPILOT_FOLDER
    machines = [
        {
            "InstanceType": offer["instance_type"],
            "AcceleratorName": offer["gpu"],
            "AcceleratorCount": offer["gpu_count"],
            "vCPUs": offer["vcpus"],
            "MemoryGiB": offer["memory_gib"],
            "GpuInfo": "",
            "Price": offer["price_usd_hour"],
            "SpotPrice": offer["spot_price_usd_hour"],
            "Region": offer["region"],
            "AvailabilityZone": zone_id(offer["region"]),
            "Arch": "x86_64",
        }
        for offer in _offers()
    ]
    _write(folder / "aws/vms.csv", machines)
    # With no code of a quota here, it asks for none.
    write_file(folder / "aws/instance_quota_mapping.csv", "InstanceType,OnDemandInstanceCode\n")
    names = sorted({machine["AcceleratorName"] for machine in machines})
    _write(
        folder / "common/accelerators.csv",
        [{"AcceleratorName": name, "Clouds": ["AWS"]} for name in names],
    )


def write_skypilot_images(home: Path, by_region: Mapping[str, str]) -> None:
    _write(
        home / SKYPILOT_FOLDER / "aws/images.csv",
        [{"Tag": SKYPILOT_IMAGE, "Region": key, "ImageId": ami} for key, ami in by_region.items()],
    )


def write_for_dstack(folder: Path) -> None:
    """As the bucket that its server loads when it starts."""
    machines = [
        {
            "instance_name": offer["instance_type"],
            "location": offer["region"],
            "price": price,
            "cpu": offer["vcpus"],
            "memory": offer["memory_gib"],
            "gpu_count": offer["gpu_count"],
            "gpu_name": offer["gpu"],
            "gpu_memory": offer["memory_gb"],
            "spot": spot,
        }
        for offer in _offers()
        for spot, price in ((False, offer["price_usd_hour"]), (True, offer["spot_price_usd_hour"]))
        if price
    ]
    table = _write(folder / "aws.csv", machines)
    for cloud in DSTACK_CLOUDS:
        write_file(folder / cloud / "version", "1")
        with zipfile.ZipFile(write_file(folder / cloud / "1/catalog.zip", ""), "w") as archive:
            archive.writestr(f"{cloud}.csv", table.read_text() if cloud == "aws" else "")


def _offers() -> list[dict[str, str]]:
    """Those with GPUs and a price in the stand-in's regions, each with its GPU's `memory_gb`."""
    memory = {gpu["gpu"]: gpu["memory_gb"] for gpu in _read("gpus.csv")}
    return [
        offer | {"memory_gb": memory[offer["gpu"]]}
        for offer in _read("offers.csv")
        if offer["cloud"] == "aws" and offer["region"] in REGIONS
        if offer["gpu"] and offer["price_usd_hour"]
    ]


def _read(name: str) -> list[dict[str, str]]:
    with (REPOSITORY / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def _write(path: Path, records: Sequence[Record]) -> Path:
    with write_file(path, "").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path
