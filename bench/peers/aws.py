"""An AWS account for a peer to plan with: the tests' stand-in, on the peer's own loopback."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import yaml

from bench.peers.catalogs import Record, write_skypilot_images, zone_id
from bench.peers.tools import DSTACK, SKYPILOT, Peer, confined
from fake_aws import FakeAws
from fake_aws.account import REGIONS
from testbed.commands import write_file

PLACES = ",".join(f"ec2/{region}" for region in REGIONS)


@contextmanager
def skypilot_on_aws() -> Iterator[Peer]:
    with confined(SKYPILOT) as sky, _account(sky) as account:
        write_file(sky.home / ".sky/config.yaml", "allowed_clouds: [aws]\n")
        write_skypilot_images(sky.home, {region: account.add_ami(region) for region in REGIONS})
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
    zone = {"ZoneId": zone_id(region), "ZoneName": f"{region}a", "State": "available"}
    return {"AvailabilityZones": [zone]}
