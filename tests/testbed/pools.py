"""Pools of bare machines on the clouds' stand-ins."""

from dataclasses import dataclass
from typing import Any

from testbed.clouds import UNTIL_TOLD
from testbed.commands import wait_for
from testbed.muster import Muster
from testbed.resources import apply, declare

# By service: the fixtures of its user and its cloud, its region, and a type with one GPU.
SERVICES = {
    "ec2": ("aws_muster", "account", "us-east-1", "g5.xlarge"),
    "gce": ("gcp_muster", "project", "us-central1", "g2-standard-4"),
    "azure-vm": ("azure_muster", "subscription", "eastus", "Standard_NC24ads_A100_v4"),
}


@dataclass
class Fleet:
    """A user with an account at one service. `own` are fields that all their pools have."""

    service: str
    muster: Muster
    cloud: Any
    own: dict[str, Any]

    @property
    def where(self) -> str:
        return f"{self.service}/{SERVICES[self.service][2]}"

    @property
    def machine(self) -> dict[str, str]:
        return {"where": self.where, "instance_type": SERVICES[self.service][3]}

    def pool(self, **fields: Any) -> dict[str, Any]:
        return {"kind": "pool", "name": "dev", "nodes": 1} | self.machine | self.own | fields

    def stand_up(self, **fields: Any) -> None:
        declare(self.muster, self.pool(**fields))
        apply(self.muster)

    def job(self, **fields: Any) -> tuple[str, ...]:
        fields = {"where": "pool/dev", "run": "true"} | fields
        return str(self.muster.write_job(**fields)), "--yes"

    def start(self, **fields: Any) -> str:
        """Returns once a job runs. Unless it has a `run`, it ends at `let_go`."""
        run_id = self.muster.submit(*self.job(**({"run": UNTIL_TOLD} | fields)))
        self.muster.wait_for_state(run_id, "running", timeout=60)
        return run_id

    def machines(self) -> list[Any]:
        return [each for each in self.cloud.live_instances() if each.is_up]

    def wait_for_machines(self, count: int) -> None:
        wait_for(lambda: len(self.machines()) == count, f"{count} machines", 60)

    def delete(self, machine: Any) -> None:
        """As someone at the console would. Returns once it is gone."""
        self.cloud.terminate(machine)
        gone = ("terminated", "DELETED", "Deleted")
        wait_for(
            lambda: (
                getattr(machine, "status", None) in gone or getattr(machine, "state", None) in gone
            ),
            "its end",
        )

    def limit_capacity(self) -> None:
        """There is then no room for a gang of two more."""
        region = SERVICES[self.service][2]
        if self.service == "ec2":
            self.cloud.full = {region}
        else:
            places = [region, *(f"{region}-{zone}" for zone in "abcf")]
            self.cloud.capacity = dict.fromkeys(places, len(self.machines()) + 1)

    def restore_capacity(self) -> None:
        self.cloud.full, self.cloud.capacity = set(), {}

    def close(self) -> None:
        keys = [f"{each['kind']}/{each['name']}" for each in self.muster.json("ps", "--resources")]
        if keys:
            self.muster("destroy", *keys, "--yes", "--force", timeout=120)
