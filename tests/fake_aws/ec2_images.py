"""AMIs that callers make from their instances."""

import re

from fake_aws.account import ACCOUNT
from fake_aws.ec2 import Ec2
from fake_aws.faults import insist
from fake_aws.policy import checks_access
from fake_cloud.guest import copy_disk
from fake_cloud.stand_in import SHORT_WHILE


class Ec2Images(Ec2):
    """`snapshots` holds the id of the image that each was made for."""

    def __init__(self):
        super().__init__()
        self.snapshots = []

    @checks_access
    def create_image(self, caller, region, parameters):
        assert parameters.get("NoReboot"), "a reboot is not modelled"
        instance, name = (
            self._find(region, "instance", parameters["InstanceId"]),
            parameters["Name"],
        )
        self._allow_on(caller, "CreateImage", instance)
        tags = self._allow_creation(
            caller, "CreateImage", region, ["image", "snapshot"], parameters
        )
        insist(re.fullmatch(r"[\w()\[\] ./'@-]{3,128}", name), "InvalidAMIName.Malformed", name)
        is_free = all(each.facts.get("Name") != name for each in self._all(region, "image"))
        insist(is_free, "InvalidAMIName.Duplicate", f"AMI name {name} is already in use.")
        insist(instance.state == "running", "IncorrectInstanceState", "It is not running.")
        facts = instance.uses[0].facts | {"Name": name, "OwnerId": ACCOUNT, "State": "pending"}
        image = self._add("image", region, facts, tags)
        self.disk_copies[image.id] = copy_disk(instance)
        self.snapshots.append(image.id)
        self._later(SHORT_WHILE, lambda: facts.update(State="available"))
        return {"ImageId": image.id}

    @checks_access
    def deregister_image(self, caller, region, parameters):
        image = self._find(region, "image", parameters["ImageId"])
        self._allow_on(caller, "DeregisterImage", image)
        del self._resources[image.id]
        if parameters.get("DeleteAssociatedSnapshots"):
            self.snapshots.remove(image.id)
        return {"Return": True}

    def _leftovers(self):
        return super()._leftovers() + [f"snapshot of {each}" for each in self.snapshots]
