"""What EC2 has before any launch: regions, types, images and reservations."""

from fake_aws.account import ACCOUNT, REGIONS
from fake_aws.ec2_resources import Ec2Resources
from fake_aws.faults import insist
from fake_aws.instance_types import TYPES
from fake_aws.listing import filtered, page
from fake_aws.policy import checks_access
from fake_cloud.stand_in import now

ZONES = "abc"
ROOT_DEVICE = "/dev/sda1"
ROOT_GIB = 75
AMI_PARAMETER = (
    "/aws/service/deeplearning/ami/x86_64/"
    "oss-nvidia-driver-gpu-pytorch-2.12-ubuntu-{}/latest/ami-id"
)


class Ec2Catalog(Ec2Resources):
    """Every zone offers every type, but for the pairs (zone, type) in `not_offered`."""

    def __init__(self):
        super().__init__()
        self.not_offered = set()
        self._parameters = {
            (region, AMI_PARAMETER.format(version)): self.add_ami(region)
            for region in REGIONS
            for version in ("22.04", "24.04")
        }

    def add_ami(self, region, architecture="x86_64"):
        disk = {"VolumeSize": ROOT_GIB, "VolumeType": "gp3", "DeleteOnTermination": True}
        facts = {"Architecture": architecture, "State": "available", "RootDeviceType": "ebs"}
        facts["RootDeviceName"] = ROOT_DEVICE
        facts["BlockDeviceMappings"] = [
            {"DeviceName": "/dev/sdb", "VirtualName": "ephemeral0"},
            {"DeviceName": ROOT_DEVICE, "Ebs": disk},
        ]
        return self._add("image", region, facts).id

    def add_reservation(self, region, zone, type, count, block=None):
        """An active, targeted capacity reservation, or a capacity block with that time left."""
        facts = {
            "OwnerId": ACCOUNT,
            "InstanceType": type,
            "InstancePlatform": "Linux/UNIX",
            "AvailabilityZone": zone_in(region, zone),
            "TotalInstanceCount": count,
            "AvailableInstanceCount": count,
            "State": "active",
            "StartDate": now(),
            "EndDateType": "limited" if block else "unlimited",
            "InstanceMatchCriteria": "targeted",
            "ReservationType": "capacity-block" if block else "default",
        }
        if block:
            facts["EndDate"] = now() + block
        return self._add("capacity-reservation", region, facts).id

    @checks_access
    def get_parameter(self, caller, region, parameters):
        name = parameters["Name"]
        arn = f"arn:aws:ssm:{region}::parameter{name}"
        caller.need("ssm:GetParameter", arn)
        insist((region, name) in self._parameters, "ParameterNotFound", "")
        found = {"Name": name, "Type": "String", "Value": self._parameters[region, name]}
        return {"Parameter": found | {"Version": 1, "LastModifiedDate": now(), "ARN": arn}}

    def describe_regions(self, _caller, _region, _parameters):
        return {"Regions": [{"RegionName": name} for name in self.regions]}

    def describe_instance_types(self, _caller, _region, parameters):
        names = parameters.get("InstanceTypes", TYPES)
        unknown = [name for name in names if name not in TYPES]
        message = f"The following supplied instance types do not exist: [{', '.join(unknown)}]"
        insist(not unknown, "InvalidInstanceType", message)
        found = [TYPES[name].describe() for name in names]
        found = filtered(found, parameters, {"instance-type": "InstanceType"})
        return page("InstanceTypes", found, parameters)

    def describe_instance_type_offerings(self, _caller, region, parameters):
        level = parameters.get("LocationType", "region")
        assert level in ("region", "availability-zone"), level
        offers = {
            (region if level == "region" else region + zone, name)
            for zone in ZONES
            for name in TYPES
            if (region + zone, name) not in self.not_offered
        }
        found = [
            {"InstanceType": name, "LocationType": level, "Location": place}
            for place, name in sorted(offers, reverse=True)
        ]
        fields = {"instance-type": "InstanceType", "location": "Location"}
        return page("InstanceTypeOfferings", filtered(found, parameters, fields), parameters)

    def describe_images(self, _caller, region, parameters):
        fields = {"image-id": "ImageId", "state": "State", "architecture": "Architecture"}
        found = self._listing(region, "image", parameters, fields | {"name": "Name"})
        if owners := parameters.get("Owners"):
            assert owners == ["self"], "only the caller is modelled as an owner"
            found = [each for each in found if each.get("OwnerId") == ACCOUNT]
        return page("Images", found, parameters)

    def describe_capacity_reservations(self, _caller, region, parameters):
        fields = {"instance-type": "InstanceType", "availability-zone": "AvailabilityZone"}
        fields["state"] = "State"
        found = self._listing(region, "capacity-reservation", parameters, fields)
        return page("CapacityReservations", found, parameters)


def zone_in(region, zone):
    """A zone's full name, from that or from its letter."""
    return region + zone.removeprefix(region)
