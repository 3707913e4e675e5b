"""EC2's instances, from launch to termination."""

import math
import time

from fake_aws import ec2_launch
from fake_aws.account import ACCOUNT
from fake_aws.ec2_addresses import Ec2Addresses
from fake_aws.ec2_catalog import Ec2Catalog
from fake_aws.ec2_network import Ec2Network
from fake_aws.ec2_resources import check_paging
from fake_aws.faults import insist
from fake_aws.guest import Guest
from fake_aws.iam import Iam
from fake_aws.instance import Instance, check_instance_tags, market_of
from fake_aws.instance_types import TYPES
from fake_aws.listing import filtered, page
from fake_aws.policy import checks_access
from fake_aws.quotas import VCPU_QUOTAS
from fake_cloud.stand_in import SHORT_WHILE, digest_of, now

FILTERS = {
    "availability-zone": "Placement.AvailabilityZone",
    "client-token": "ClientToken",
    "instance-id": "InstanceId",
    "instance-state-name": "State.Name",
    "instance-type": "InstanceType",
}


class Ec2(Ec2Catalog, Ec2Network, Ec2Addresses, Guest, Iam):
    """`instances` holds every `Instance` there has been.

    Launches fail for want of capacity in the zones and regions in `full`, unless they are reserved.
    A new instance is unknown to other calls for `listing_lag` seconds.
    """

    def __init__(self):
        super().__init__()
        self.instances = []
        self.full = set()
        self.listing_lag = 0
        self._launches = {}  # By scope and client token.

    def live_instances(self):
        """Those that are not yet terminated."""
        return [each for each in self.instances if each.state != "terminated"]

    def give_notice(self, instance):
        """Warns it, through its metadata, that it will be reclaimed. Only `reclaim` does that."""
        moment = time.gmtime(time.time() + 120)
        instance.notice = {"action": "terminate", "time": time.strftime("%FT%TZ", moment)}

    def reclaim(self, instance):
        self._end([instance], "Server.SpotInstanceTermination")

    def terminate(self, instance):
        """As someone at the console would."""
        self._end([instance], "Client.UserInitiatedShutdown")

    def stop(self, instance):
        """Likewise."""
        self._end([instance], "Client.UserInitiatedShutdown", stays=True)

    def move(self, instance):
        """Gives it another public address, as a stop and a start would."""
        with self._lock:
            instance.public_address = self._new_address(is_public=True)

    def forget(self, instance):
        """Returns once it is terminated and no longer listed, as happens after about an hour."""
        with self._lock:
            self.terminate(instance)
            self._lock.wait_for(lambda: instance.state == "terminated")
            instance.listed_from = math.inf

    @checks_access
    def run_instances(self, caller, region, request):
        ec2_launch.check_request(request)
        name, market = request["InstanceType"], market_of(request)
        insist(name in TYPES, "InvalidParameterValue", f"Invalid value '{name}' for InstanceType.")
        kind = TYPES[name]
        kinds = ["instance", "volume", "network-interface"]
        kinds += ["spot-instances-request"] if market == "spot" else []
        tags = self._allow_creation(caller, "RunInstances", region, kinds, request)
        check_instance_tags(tags, request)

        interfaces = ec2_launch.interfaces_of(request, kind)
        placement, reservation = (
            self._placement(region, request),
            self._reservation(region, request),
        )
        links = self._links(region, request, interfaces, placement, reservation)
        zone = links[0][1].facts["AvailabilityZone"]
        # A token counts only within the zone, if the request fixes one.
        is_zonal = interfaces[0].get("SubnetId") or "AvailabilityZone" in request.get(
            "Placement", {}
        )
        token = (zone if is_zonal else region, request.get("ClientToken") or self._new_id("token"))
        if earlier := self._launches.get(token):
            return _repeat(earlier, request)

        image = self._find(region, "image", request["ImageId"])
        uses = [image, *filter(None, (placement, reservation))]
        uses += dict.fromkeys(each for _, subnet, groups in links for each in (subnet, *groups))
        for resource in uses:
            self._allow_on(caller, "RunInstances", resource)
        message = f"The architecture of {name} does not match the architecture of the AMI."
        insist(image.facts["Architecture"] == kind.architecture, "InvalidParameterValue", message)
        profile = self._profile_to_pass(caller, request.get("IamInstanceProfile"))
        count = self._grant(region, zone, request, placement, reservation)

        shared = {"region": region, "zone": zone, "request": request, "uses": uses}
        shared |= {"profile": profile, "launch_id": self._new_id("r")}
        launched = [self._launch(index, tags, links, placement, shared) for index in range(count)]
        self._launches[token] = launched
        self._later(SHORT_WHILE, lambda: _finish_starting(launched))
        return _describe_launch(launched)

    def describe_instances(self, _caller, region, parameters):
        reply = page(
            "Reservations", self._listing(region, "instance", parameters, FILTERS), parameters
        )
        launches = {}
        for each in reversed(reply["Reservations"]):  # AWS promises no order.
            launches.setdefault(self._resources[each["InstanceId"]].launch_id, []).append(each)
        reply["Reservations"] = [
            {"ReservationId": key, "OwnerId": ACCOUNT, "Instances": launches[key]}
            for key in launches
        ]
        return reply

    def describe_instance_topology(self, _caller, region, parameters):
        ids, groups = parameters.get("InstanceIds", []), parameters.get("GroupNames")
        check_paging(ids, parameters)
        insist(len(ids) <= 100, "InvalidParameterValue", "At most 100 instance ids can be given.")
        found = [
            {"InstanceId": each.id, "InstanceType": each.type.name}
            | {"NetworkNodes": each.network_nodes}
            | each.facts["Placement"]
            for each in reversed(self._all(region, "instance"))
            if each.state == "running" and each.type.has_topology and (not ids or each.id in ids)
        ]
        found = [each for each in found if not groups or each.get("GroupName") in groups]
        fields = {"availability-zone": "AvailabilityZone", "instance-type": "InstanceType"}
        found = filtered(found, parameters, fields)
        return page("Instances", found, parameters, default=100 if ids else 20)

    @checks_access
    def terminate_instances(self, caller, region, parameters):
        found = [self._find(region, "instance", each) for each in parameters["InstanceIds"]]
        for instance in found:
            self._allow_on(caller, "TerminateInstances", instance)
        changes = [
            {"InstanceId": each.id, "PreviousState": each.describe_state()} for each in found
        ]
        self._end(found, "Client.UserInitiatedShutdown")
        for change, instance in zip(changes, found, strict=True):
            change["CurrentState"] = instance.describe_state()
        return {"TerminatingInstances": changes}

    def _placement(self, region, request):
        name = request.get("Placement", {}).get("GroupName")
        return self._find(region, "placement-group", name, by="name") if name else None

    def _reservation(self, region, request):
        target = request.get("CapacityReservationSpecification", {}).get(
            "CapacityReservationTarget"
        )
        found = target and self._find(
            region, "capacity-reservation", target["CapacityReservationId"]
        )
        is_block = bool(found) and found.facts["ReservationType"] == "capacity-block"
        message = "The market type (purchasing) option is not valid."
        market = market_of(request)
        is_apt = is_block == (market == "capacity-block") and not (found and market == "spot")
        insist(is_apt, "InvalidParameterValue", message)
        is_grouped = request.get("Placement", {}).get("GroupName")
        message = "Capacity Blocks do not support placement groups."
        insist(not (is_block and is_grouped), "InvalidParameterCombination", message)
        return found

    def _links(self, region, request, interfaces, placement, reservation):
        """Each interface, with its subnet and its security groups."""
        asked = request.get("Placement", {}).get("AvailabilityZone")
        defaults = [each for each in self._all(region, "subnet") if each.facts["DefaultForAz"]]
        zones = {each.facts["AvailabilityZone"]: each for each in defaults}
        insist(asked in (None, *zones), "InvalidParameterValue", f"Invalid zone: [{asked}]")
        likely = [asked, reservation and reservation.facts["AvailabilityZone"]]
        likely += [each.zone for each in self._users_of(placement)]
        likely += [zone for zone in zones if zone not in self.full] + list(zones)
        links = []
        for each in interfaces:
            subnet_id = each.get("SubnetId") or zones[next(filter(None, likely))].id
            groups = [self._find(region, "security-group", one) for one in each.get("Groups") or []]
            groups = groups or [self._find(region, "security-group", "default", by="name")]
            links.append((each, self._find(region, "subnet", subnet_id), groups))
        used = {subnet.facts["AvailabilityZone"] for _, subnet, _ in links} | ({asked} - {None})
        insist(len(used) == 1, "InvalidParameterValue", "The subnets and the zone do not agree.")
        return links

    def _profile_to_pass(self, caller, named):
        if not named:
            return None
        profile = self._entities.get(("instance-profile", named.get("Name")))
        profile = profile or self._entity_at(named.get("Arn"))
        is_known = profile and not profile.is_fresh
        if profile:
            profile.is_fresh = False
        field, value = next(iter(named.items()))
        message = (
            f"Value ({value}) for parameter iamInstanceProfile.{field.lower()} is invalid. "
            f"Invalid IAM Instance Profile {'ARN' if field == 'Arn' else 'name'}"
        )
        insist(is_known, "InvalidParameterValue", message)
        if profile.role:
            self._pass_role(caller, profile.role.arn, "ec2", asker="ec2")
        return profile

    def _grant(self, region, zone, request, placement, reservation):
        """How many instances it gets, which is never less than its MinCount."""
        kind, least = TYPES[request["InstanceType"]], request["MinCount"]
        message = f"Your requested instance type ({kind.name}) is not supported in {zone}."
        insist((zone, kind.name) not in self.not_offered, "Unsupported", message)
        if placement and placement.facts["Strategy"] == "cluster":
            is_together = all(each.zone == zone for each in self._users_of(placement))
            insist(is_together, "InvalidParameterValue", "The placement group is in another zone.")
        if reservation:
            facts = reservation.facts
            is_match = (facts["InstanceType"], facts["AvailabilityZone"]) == (kind.name, zone)
            insist(is_match, "InvalidParameterValue", "The reservation's attributes do not match.")
            count = min(facts["AvailableInstanceCount"], request["MaxCount"])
            message = "The requested reservation does not have sufficient capacity."
            insist(count >= least, "ReservationCapacityExceeded", message)
            facts["AvailableInstanceCount"] -= count
            return count

        quota = _quota_of(request)
        used = sum(
            each.type.vcpus
            for each in self.instances
            if each.is_up and each.region == region and _quota_of(each.request) == quota
        )
        limit = self._quota(region, quota)
        count = min(int(limit - used) // kind.vcpus, request["MaxCount"])
        if market_of(request) == "spot":
            insist(
                count >= least, "MaxSpotInstanceCountExceeded", "Max spot instance count exceeded"
            )
        message = f"You have requested more vCPU capacity than your current vCPU limit of {limit}."
        insist(count >= least, "VcpuLimitExceeded", message)
        message = f"We currently do not have sufficient {kind.name} capacity in {zone}."
        insist(not {region, zone} & self.full, "InsufficientInstanceCapacity", message, 500)
        return count

    def _launch(self, index, tags, links, placement, shared):
        request, zone = shared["request"], shared["zone"]
        primary, subnet, groups = links[0]
        facts = {
            key: request[key]
            for key in ("ImageId", "InstanceType", "ClientToken")
            if key in request
        }
        facts |= {"AmiLaunchIndex": index, "LaunchTime": now()}
        facts["CpuOptions"] = TYPES[request["InstanceType"]].cpu_options
        facts["Placement"] = {"AvailabilityZone": zone}
        if placement:
            facts["Placement"]["GroupName"] = placement.name
        if market := market_of(request):
            facts["InstanceLifecycle"] = market
        if profile := shared["profile"]:
            facts["IamInstanceProfile"] = {"Arn": profile.arn}
        is_routed = subnet.facts["MapPublicIpOnLaunch"]
        is_public = len(links) == 1 and primary.get("AssociatePublicIpAddress", is_routed)
        address = self._new_address()
        # Neighbours in launch order are far apart.
        path = [zone, f"{zone} {len(self.instances) % 2}", f"{zone} {len(self.instances) % 4}."]
        instance = Instance(
            kind="instance",
            id=self._new_id("i"),
            facts=facts,
            tags=dict(tags),
            listed_from=time.monotonic() + self.listing_lag,
            private_address=address,
            public_address=self._new_address(is_public=True) if is_public else None,
            network_nodes=[f"nn-{digest_of(node, 17)}" for node in path],
            groups=groups,
            interfaces=[
                self._interface(*link, address if link is links[0] else None) for link in links
            ],
            is_routed=is_routed,
            **shared,
        )
        self._resources[instance.id] = instance
        self.instances.append(instance)
        self._power_on(instance)
        return instance

    def _interface(self, asked, subnet, groups, address):
        facts = {
            "NetworkInterfaceId": self._new_id("eni"),
            "InterfaceType": asked.get("InterfaceType", "interface"),
            "SubnetId": subnet.id,
            "VpcId": subnet.facts["VpcId"],
            "Groups": [{"GroupId": each.id, "GroupName": each.name} for each in groups],
            "Attachment": {
                "DeviceIndex": asked["DeviceIndex"],
                "NetworkCardIndex": asked.get("NetworkCardIndex", 0),
                "Status": "attached",
            },
        }
        if facts["InterfaceType"] != "efa-only":
            facts["PrivateIpAddress"] = address or self._unreachable_address()
        return facts

    def _power_off(self, instance):
        """What follows a shutdown from within. A one-time spot instance cannot be stopped."""
        behavior = instance.request.get("InstanceInitiatedShutdownBehavior", "stop")
        stays = behavior == "stop" and instance.market != "spot"
        if instance.is_up:
            self._end([instance], "Client.InstanceInitiatedShutdown", stays=stays)

    def _end(self, instances, reason, *, stays=False):
        passing, final = ("stopping", "stopped") if stays else ("shutting-down", "terminated")

        def finish():
            for instance in ending:
                self._lock.wait_for(lambda each=instance: not each.is_powered)
                if instance.state == passing:
                    instance.state = final
                    self._free(instance)

        with self._lock:
            ending = [
                each for each in instances if each.state not in ("shutting-down", "terminated")
            ]
            for instance in ending:
                instance.state, instance.reason = passing, reason
            self._lock.notify_all()
            self._later(SHORT_WHILE, finish)

    def _free(self, instance):
        if instance.state == "terminated":
            self._drop_public_address(instance)
            for resource in instance.uses:
                if resource.kind == "capacity-reservation":
                    resource.facts["AvailableInstanceCount"] += 1

    def _leftovers(self):
        own = [f"instance {each.id} in {each.region}" for each in self.live_instances()]
        return super()._leftovers() + own


def _quota_of(request):
    """None for a reserved instance, which was counted when it was reserved."""
    if "CapacityReservationTarget" in request.get("CapacityReservationSpecification", {}):
        return None
    return VCPU_QUOTAS[request["InstanceType"][0]][market_of(request) == "spot"]


def _finish_starting(instances):
    for instance in instances:
        if instance.state == "pending":
            instance.state = "running"


def _repeat(instances, request):
    message = "Arguments on this idempotent request are inconsistent with previous requests."
    insist(instances[0].request == request, "IdempotentParameterMismatch", message)
    is_alive = any(each.state != "terminated" for each in instances)
    insist(is_alive, "IdempotentInstanceTerminated", "The token's instances are terminated.")
    return _describe_launch(instances)


def _describe_launch(instances):
    described = [each.describe() for each in instances]
    return {"ReservationId": instances[0].launch_id, "OwnerId": ACCOUNT, "Instances": described}
