"""A scale set and its instances, and how listings show them."""

import itertools
import time
from dataclasses import dataclass, field
from ipaddress import ip_network

from fake_azure.launch import Launch
from fake_azure.resources import Resource
from fake_cloud.guest import VirtualMachine

DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"


@dataclass(eq=False, kw_only=True)
class ScaleSet(Resource):
    """`instances` holds all that it has ever had, and `members` those that make its capacity."""

    launch: Launch = field(repr=False)
    instances: list = field(default_factory=list, repr=False)
    numbers: itertools.count = field(default_factory=itertools.count, repr=False)
    events: int = field(default=0, repr=False)  # How often its scheduled events have changed.

    @property
    def profile(self):
        return self.properties["virtualMachineProfile"]

    @property
    def listed(self):
        return [each for each in self.instances if each.state != "Deleted"]

    @property
    def members(self):
        return [each for each in self.listed if each.state != "Deleting"]

    def describe(self, root):
        facts = super().describe(root)
        facts["sku"] = facts["sku"] | {"capacity": len(self.members)}
        system = {x: value for x, value in self.profile["osProfile"].items() if x != "customData"}
        profile = {x: value for x, value in self.profile.items() if x != "userData"}
        facts["properties"]["virtualMachineProfile"] = profile | {"osProfile": system}
        return facts


@dataclass(eq=False, kw_only=True)
class Instance(VirtualMachine):
    """`state` is its `provisioningState`, or "Deleted", and `power` is None if it got no machine.

    `reason` tells what ended it: "deleted", "evicted" or "powered off". `tags` are the scale set's
    as of its last boot, which is all that the metadata service knows of them.
    """

    scale_set: ScaleSet = field(repr=False)
    number: int
    tags: dict = field(repr=False)
    state: str = "Creating"
    power: str | None = "starting"
    reason: str | None = None
    error: dict | None = None
    is_reserved: bool = False
    eviction: float | None = None  # When it comes, by the system's clock.
    changed: float = field(default_factory=time.monotonic, repr=False)

    @property
    def name(self):
        return f"{self.scale_set.name}_{self.number}"

    @property
    def id(self):
        return f"{self.scale_set.id}/virtualMachines/{self.number}"

    @property
    def launch(self):
        return self.scale_set.launch

    @property
    def computer_name(self):
        ending = "".join(DIGITS[self.number // 36**place % 36] for place in range(5, -1, -1))
        return self.scale_set.profile["osProfile"]["computerNamePrefix"] + ending

    @property
    def subnet_address(self):
        """What security rules take it for, although its host has an address of the bed's."""
        return str(ip_network(self.launch.subnet.properties["addressPrefix"])[4])

    @property
    def is_up(self):
        return self.power in ("starting", "running")

    @property
    def is_billed(self):
        return self.power not in (None, "deallocated") and self.state != "Deleted"

    @property
    def disk_id(self):
        stem = self.scale_set.id.replace("/virtualMachineScaleSets/", "/disks/")
        return f"{stem}_OsDisk_{self.number}"

    def describe(self, *, with_view):
        facts = {"provisioningState": self.state, "osProfile": {"computerName": self.computer_name}}
        disk = {"createOption": "FromImage", "managedDisk": {"id": self.disk_id}}
        facts["storageProfile"] = {"osDisk": disk}
        return {
            "id": self.id,
            "name": self.name,
            "instanceId": str(self.number),
            "type": f"{self.scale_set.kind}/virtualMachines",
            "location": self.scale_set.location,
            "tags": self.scale_set.tags,
            "sku": {"name": self.launch.size.name, "tier": "Standard"},
            "properties": facts | ({"instanceView": self.view()} if with_view else {}),
        } | {x: self.scale_set.body[x][:1] for x in ("zones",) if x in self.scale_set.body}

    def view(self):
        first = {"code": f"ProvisioningState/{self.state.lower()}", "level": "Info"}
        if self.state == "Failed":
            code = f"{first['code']}/{self.error['code']}"
            first = {"code": code, "level": "Error", "message": self.error["message"]}
        power = [{"code": f"PowerState/{self.power}", "level": "Info"}] if self.power else []
        return {"statuses": [first, *power]}

    def describe_interface(self):
        interface, address = self._network_ids()
        facts = {"primary": True, "privateIPAddress": self.private_address}
        facts["subnet"] = {"id": self.launch.subnet.id}
        if self.public_address:
            facts["publicIPAddress"] = {"id": self.describe_public_address()["id"]}
        owner = {"id": interface.partition("/networkInterfaces/")[0]}
        configurations = [{"id": address, "properties": facts}]
        properties = {"primary": True, "virtualMachine": owner, "ipConfigurations": configurations}
        return {"id": interface, "name": interface.rpartition("/")[2], "properties": properties}

    def describe_public_address(self):
        address = self._network_ids()[1]
        facts = {"ipConfiguration": {"id": address}}
        facts |= {} if self.state == "Creating" else {"ipAddress": self.public_address}
        return {"id": f"{address}/publicIPAddresses/public", "name": "public", "properties": facts}

    def _network_ids(self):
        """Providers do not agree on the case of a group's name."""
        group = self.scale_set.group
        own = self.id.replace(f"/{group}/", f"/{group.upper()}/", 1)
        asked = self.scale_set.profile["networkProfile"]["networkInterfaceConfigurations"][0]
        interface = f"{own}/networkInterfaces/{asked['name']}"
        address = asked["properties"]["ipConfigurations"][0]["name"]
        return interface, f"{interface}/ipConfigurations/{address}"
