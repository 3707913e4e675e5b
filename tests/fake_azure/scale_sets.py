"""Scale sets: allocation, which can succeed in part, resizing, eviction and deletion."""

import time
from collections import Counter
from functools import partial

from fake_azure.faults import OperationError, insist, json_reply, only
from fake_azure.guest import Guest
from fake_azure.instance import Instance, ScaleSet
from fake_azure.launch import PLACEMENT_GROUPS
from fake_azure.operations import ASYNC, LOCATION
from fake_azure.resources import check_name, check_tags
from fake_azure.routes import serves
from fake_cloud.server import Reply

SCALE_SETS = "Microsoft.Compute/virtualMachineScaleSets"
MEMBERS = f"{SCALE_SETS}/*/virtualMachines"
NETWORK_VERSION = "2018-10-01"  # The network's provider answers for these, in its own old version.
NO_ROOM = (
    "Allocation failed. We do not have sufficient capacity for the requested VM size in this "
    "region. Read more about improving likelihood of allocation success at "
    "http://aka.ms/allocation-guidance"
)


class ScaleSets(Guest):
    """`instances` holds every `Instance` that there has been, oldest first.

    `capacity` holds how many machines there are, by region or by (region, size). Instances beyond
    that fail, while the others run and bill. With none left, spot is refused at once.
    """

    def __init__(self):
        super().__init__()
        self.capacity = {}

    def live_instances(self):
        """Those that got a machine, and that nothing has begun to end."""
        return [each for each in self.instances if each.is_up]

    def evict(self, instance, notice=30):
        """Schedules the event Preempt. After `notice` seconds, the power goes."""
        assert instance.launch.is_spot, f"{instance.name} is not on spot"
        with self._lock:
            instance.eviction = time.time() + notice
            instance.scale_set.events += 1

    def terminate(self, instance):
        """As someone at the console would."""
        with self._lock:
            _remove(instance, "deleted")

    def reboot(self, instance):
        with self._lock:
            instance.is_reboot_due, instance.tags = True, instance.scale_set.tags

    @serves("PUT", f"{SCALE_SETS}/*")
    def _put_scale_set(self, call):
        check_name(call, r"[A-Za-z0-9]([\w.-]{0,62}\w)?")
        launch, old = self._read_launch(call), self.resources.get(call.id.lower())
        is_same = old and (old.properties, old.launch.size) == (
            call.body["properties"],
            launch.size,
        )
        assert is_same or not old, "changes to a scale set's model are not modelled"
        count = call.body["sku"]["capacity"]
        self._check_growth(call, launch, call.body, count, len(old.members) if old else 0)
        scale_set, status = self._store(call, ScaleSet, launch.uses, launch=launch)
        return self._resize(call, scale_set, count, status)

    @serves("PATCH", f"{SCALE_SETS}/*")
    def _patch_scale_set(self, call):
        only(call.body, "sku tags")
        scale_set, sku = self._find(call.id), call.body.get("sku", {})
        only(sku, "capacity name tier")
        assert sku.get("name") in (None, scale_set.launch.size.name), "resizing is not modelled"
        message = "Operation 'update' is not allowed since the scale set is marked for deletion."
        insist(scale_set.state != "Deleting", "OperationNotAllowed", message, 409)
        tags, present = call.body.get("tags", scale_set.tags), len(scale_set.members)
        check_tags(tags)
        count = sku.get("capacity", present)
        self._check_growth(call, scale_set.launch, scale_set.body, count, present)
        scale_set.body = scale_set.body | {"tags": tags}
        return self._resize(call, scale_set, count, 200)

    def _check_growth(self, call, launch, body, count, present):
        most = 100 if body["properties"].get("singlePlacementGroup", True) else 1000
        insist(0 <= count <= most, "InvalidParameter", f"The capacity must be from 0 to {most}.")
        if count <= present:
            return
        more, size = count - present, launch.size.name
        is_offered = (call.place, size) not in self.restricted
        message = (
            "The requested VM size for resource 'Following SKUs have failed for Capacity "
            f"Restrictions: {size}' is currently not available in location '{call.place}'. Please "
            "try another size or deploy to a different location or different zone. See "
            "https://aka.ms/azureskunotavailable for details."
        )
        has_room = not launch.is_spot or self._has_room(call.place, size)
        insist(is_offered and has_room, "SkuNotAvailable", message, 409)
        self._check_quota(call.place, launch.charges(more, min(more, self._reserved_room(launch))))

    def _resize(self, call, scale_set, count, status):
        for instance in scale_set.members[count:]:
            _remove(instance, "deleted")
        new = [self._allocate(call, scale_set) for _ in range(count - len(scale_set.members))]

        def finish():
            if error := next((each.error for each in new if each.error), None):
                raise OperationError(**error)

        return self._provision(
            call, scale_set, status, is_ready=lambda: _is_settled(scale_set), finish=finish
        )

    def _allocate(self, call, scale_set):
        launch = scale_set.launch
        is_reserved = self._reserved_room(launch) > 0
        error = call.fault.error if isinstance(call.fault, OperationError) else None
        if not (error or is_reserved or self._has_room(scale_set.location, launch.size.name)):
            code = "ZonalAllocationFailed" if "zones" in scale_set.body else "AllocationFailed"
            error = {"code": code, "message": NO_ROOM}
        is_public = launch.is_public and not error
        instance = Instance(
            scale_set=scale_set,
            number=next(scale_set.numbers),
            tags=scale_set.tags,
            private_address=self._new_address(),
            public_address=self._new_address(is_public=True) if is_public else None,
            is_reserved=is_reserved,
            error=error,
        )
        scale_set.instances.append(instance)
        self.instances.append(instance)
        if error:
            instance.state, instance.power = "Failed", None
        else:
            self._power_on(instance)
        return instance

    def _has_room(self, region, size):
        billed = [x for x in self.instances if x.is_billed and x.scale_set.location == region]
        billed = [each for each in billed if not each.is_reserved]
        if (region, size) in self.capacity:
            return sum(x.launch.size.name == size for x in billed) < self.capacity[region, size]
        return region not in self.capacity or len(billed) < self.capacity[region]

    def _reserved_room(self, launch):
        if not launch.reservation:
            return 0
        held = [each for each in self.instances if each.is_reserved and each.is_billed]
        taken = sum(each.launch.reservation is launch.reservation for each in held)
        return launch.reservation.body["sku"]["capacity"] - taken

    def _usage(self, region):
        """As in Azure, an instance counts until it is deleted, whatever its power."""
        used = Counter()
        for each in self.instances:
            if each.scale_set.location == region and each.state != "Deleted":
                used.update(each.launch.charges(1, each.is_reserved))
        return used

    def _tick(self):
        for each in self.instances:
            has_lasted = time.monotonic() >= each.changed + self.operation_seconds
            if each.eviction and time.time() >= each.eviction:
                _evict(each)
            elif each.state == "Creating" and has_lasted and (each.host or not each.is_powered):
                each.state, each.power = "Succeeded", "running" if each.is_up else each.power
            elif each.state == "Deleting" and has_lasted and not each.is_powered:
                each.state = "Deleted"
        super()._tick()

    def _dismantle(self, resource):
        super()._dismantle(resource)
        if isinstance(resource, ScaleSet):
            resource.state = "Deleting"
            for instance in resource.members:
                _remove(instance, "deleted")

    def _is_dismantling(self, resource):
        is_set = isinstance(resource, ScaleSet)
        return not _is_settled(resource) if is_set else super()._is_dismantling(resource)

    @serves("GET", f"{SCALE_SETS}/*")
    @serves("GET", f"{PLACEMENT_GROUPS}/*")
    def _get_scale_set(self, call):
        return self._get(call)

    @serves("GET", SCALE_SETS)
    def _list_scale_sets(self, call):
        return self._list(call)

    @serves("GET", f"{SCALE_SETS}/*/instanceView", action="virtualMachineScaleSets.instanceView")
    def _view_scale_set(self, call):
        scale_set = self._find(call.id)
        status = {"code": f"ProvisioningState/{scale_set.state.lower()}", "level": "Info"}
        if scale_set.state == "Failed":
            code = f"{status['code']}/{scale_set.error['code']}"
            status = {"code": code, "level": "Error", "message": scale_set.error["message"]}
        counts = Counter(each.view()["statuses"][0]["code"] for each in scale_set.listed)
        summary = [{"code": code, "count": count} for code, count in counts.items()]
        return {"statuses": [status], "virtualMachine": {"statusesSummary": summary}}

    @serves("DELETE", f"{SCALE_SETS}/*", query="forceDeletion")
    def _delete_scale_set(self, call):
        return self._delete(call)

    @serves("GET", MEMBERS, query="$expand")
    def _list_members(self, call):
        listed, with_view = self._find(call.id).listed, call.query.get("$expand") == "instanceView"
        return self._page(call, [each.describe(with_view=with_view) for each in listed])

    @serves("GET", f"{MEMBERS}/*", query="$expand")
    def _get_member(self, call):
        found = self._members(call, [call.name])
        insist(found, "NotFound", "The entity was not found in this Azure location.", 404)
        return found[0].describe(with_view=call.query.get("$expand") == "instanceView")

    @serves("DELETE", f"{MEMBERS}/*", query="forceDeletion")
    def _delete_member(self, call):
        found = self._members(call, [call.name])
        return self._shed(call, found) if found else Reply(204)

    @serves(
        "POST",
        f"{SCALE_SETS}/*/delete",
        action="virtualMachineScaleSets.deleteInstances",
        query="forceDeletion",
    )
    def _delete_members(self, call):
        only(call.body, "instanceIds")
        found = self._members(call, call.body["instanceIds"])
        message = (
            "The provided instanceId is not an active Virtual Machine Scale Set VM instanceId."
        )
        insist(len(found) == len(call.body["instanceIds"]), "InvalidParameter", message)
        return self._shed(call, found)

    def _members(self, call, numbers):
        return [x for x in self._find(call.target.id_of(1)).listed if str(x.number) in numbers]

    def _shed(self, call, instances):
        scale_set = self._find(call.target.id_of(1))
        for each in [] if isinstance(call.fault, OperationError) else instances:
            _remove(each, "deleted")
        is_ready = partial(_is_settled, scale_set)
        return Reply(202, "", self._operate(call, scale_set, ASYNC, LOCATION, is_ready=is_ready))

    @serves("GET", f"{SCALE_SETS}/*/networkInterfaces", version=NETWORK_VERSION)
    def _list_interfaces(self, call):
        placed = [each for each in self._find(call.id).listed if each.power]
        return self._page(call, [each.describe_interface() for each in reversed(placed)])

    @serves("GET", f"{SCALE_SETS}/*/publicIPAddresses", version=NETWORK_VERSION)
    def _list_public_addresses(self, call):
        public = [each for each in self._find(call.id).listed if each.public_address]
        return self._page(call, [each.describe_public_address() for each in reversed(public)])

    @serves("PUT", f"{PLACEMENT_GROUPS}/*")
    def _put_placement_group(self, call):
        group, status = self._store(call)
        return json_reply(group.describe(call.root), status)


def _is_settled(scale_set):
    return not any(each.state in ("Creating", "Deleting") for each in scale_set.instances)


def _remove(instance, reason):
    if instance.state not in ("Deleting", "Deleted"):
        instance.state, instance.changed = "Deleting", time.monotonic()
        instance.power, instance.eviction = instance.power and "stopped", None
        instance.reason = instance.reason or reason


def _evict(instance):
    instance.eviction = None
    instance.scale_set.events += 1
    if instance.scale_set.profile.get("evictionPolicy") == "Delete":
        _remove(instance, "evicted")
    else:
        instance.power, instance.reason, instance.public_address = "deallocated", "evicted", None
