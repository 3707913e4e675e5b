"""An AWS account for a peer to plan with: the tests' stand-in, and our prices in its own format."""

import csv
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import yaml

from bench.peers.tools import DSTACK, SKYPILOT, Peer, confined
from fake_aws import FakeAws
from fake_aws.account import REGIONS
from testbed.commands import write_file
from testbed.muster import REPOSITORY

PLACES = ",".join(f"ec2/{region}" for region in REGIONS)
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

Record = Mapping[str, object]


@contextmanager
def skypilot_on_aws() -> Iterator[Peer]:
    with confined(SKYPILOT) as sky, _account(sky) as account:
        write_file(sky.home / ".sky/config.yaml", "allowed_clouds: [aws]\n")
        _write_skypilot_catalog(sky, {region: account.add_ami(region) for region in REGIONS})
        with sky.serving():
            sky("check aws")
            yield sky


@contextmanager
def dstack_on_aws() -> Iterator[Peer]:
    with confined(DSTACK) as dstack, _account(dstack):
        keys = {
            "type": "access_key",
            "access_key": dstack.env["AWS_ACCESS_KEY_ID"],
            "secret_key": dstack.env["AWS_SECRET_ACCESS_KEY"],
        }
        backend = {"type": "aws", "regions": list(REGIONS), "creds": keys}
        config = {"projects": [{"name": "main", "backends": [backend]}]}
        write_file(dstack.home / ".dstack/server/config.yml", yaml.safe_dump(config))
        _write_dstack_catalog(dstack)
        with dstack.serving():
            yield dstack


@contextmanager
def _account(peer: Peer) -> Iterator[Any]:
    with closing(FakeAws()) as account:
        # The stand-in lacks two of these calls, and dstack reads only the first page of subnets.
        account.describe_availability_zones = _describe_zones
        account.describe_route_tables = _always("RouteTables", Routes=[{"GatewayId": "igw-0"}])
        account.describe_subnets = _always("Subnets", SubnetId="subnet-0")
        account.listen_on(peer.stack)
        keys = account.issue_keys("user", lasting=True)
        peer.env.update(
            AWS_ACCESS_KEY_ID=keys["AccessKeyId"],
            AWS_SECRET_ACCESS_KEY=keys["SecretAccessKey"],
            AWS_DEFAULT_REGION=REGIONS[0],
            AWS_ENDPOINT_URL=account.url,
        )
        yield account


def _always(kind: str, **only: object) -> Callable[..., Record]:
    return lambda *_: {kind: [only]}


def _describe_zones(_caller: Any, region: str, _parameters: Any) -> Record:
    zone = {"ZoneId": _zone_id(region), "ZoneName": f"{region}a", "State": "available"}
    return {"AvailabilityZones": [zone]}


def _zone_id(region: str) -> str:
    return f"{region}-az1"


def _offers() -> list[dict[str, str]]:
    """Those with GPUs and a price in the stand-in's regions, each with its GPU's `memory_gb`."""
    memory = {gpu["gpu"]: gpu["memory_gb"] for gpu in _read("gpus.csv")}
    return [
        offer | {"memory_gb": memory[offer["gpu"]]}
        for offer in _read("offers.csv")
        if offer["cloud"] == "aws" and offer["region"] in REGIONS
        if offer["gpu"] and offer["price_usd_hour"]
    ]


def _write_skypilot_catalog(sky: Peer, images: Mapping[str, str]) -> None:
    """It never fetches anew a catalog that its user wrote."""
    folder = sky.home / ".sky/catalogs/v8"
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
            "AvailabilityZone": _zone_id(offer["region"]),
            "Arch": "x86_64",
        }
        for offer in _offers()
    ]
    _write(folder / "aws/vms.csv", machines)
    _write(
        folder / "aws/images.csv",
        [
            {"Tag": SKYPILOT_IMAGE, "Region": region, "ImageId": images[region]}
            for region in REGIONS
        ],
    )
    # With no code of a quota here, it asks for none.
    write_file(folder / "aws/instance_quota_mapping.csv", "InstanceType,OnDemandInstanceCode\n")
    names = sorted({machine["AcceleratorName"] for machine in machines})
    _write(
        folder / "common/accelerators.csv",
        [{"AcceleratorName": name, "Clouds": ["AWS"]} for name in names],
    )


def _write_dstack_catalog(dstack: Peer) -> None:
    folder = dstack.home / "catalog"
    dstack.env["GPUHUNT_CATALOG_URL"] = folder.as_uri()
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


def _read(name: str) -> list[dict[str, str]]:
    with (REPOSITORY / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def _write(path: Path, records: Sequence[Record]) -> Path:
    with write_file(path, "").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path
