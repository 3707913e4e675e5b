"""Instances: their making, their ends, and the calls about them."""

import itertools
import math
import re
import time
from datetime import timedelta

from fake_cloud.stand_in import SHORT_WHILE, digest_of
from fake_gcp.discovery import read_time, seconds_in
from fake_gcp.faults import OperationError, insist, only
from fake_gcp.guest import Guest
from fake_gcp.instance import Instance, fingerprint_of
from fake_gcp.launch import check_metadata
from fake_gcp.listing import check_labels
from fake_gcp.networks import span_of
from fake_gcp.project import serves
from fake_gcp.resources import HOME, check_name

NEXT_STATUS = {"PROVISIONING": "STAGING", "STAGING": "RUNNING"}


class Instances(Guest):
    """`instances` holds every `Instance` that was ever made.

    `capacity` holds how many may be up at once, by zone or by (zone, machine type); any other zone
    has no end of them, but has none on spot if it is in `spot_full`. New instances take their
    places from the front of `physical_hosts`, each written "/BLOCK/SUBBLOCK/HOST".
    """

    def __init__(self):
        super().__init__()
        self.instances = []
        self.capacity = {}
        self.spot_full = set()
        self.physical_hosts = []
        self._host_numbers = itertools.count(2)

    def live_instances(self):
        """Those that nothing has begun to end."""
        return [each for each in self.instances if not each.reason]

    def terminate(self, instance):
        """As someone at the console would."""
        with self._lock:
            self._end(instance, "deleted", is_doomed=True)

    def preempt(self, instance, notice=10):
        """Its power goes within `notice` seconds, and it is then deleted or stopped, as it asked.

        If it asked for a `preemptionNoticeDuration`, its shutdown comes after another `notice`.
        """
        assert instance.launch.model == "SPOT", f"{instance.name} is not on spot"
        with self._lock:
            warning = seconds_in(instance.launch.scheduling.get("preemptionNoticeDuration", {}))
            if notice:
                instance.soft_off = time.monotonic() + min(warning, notice)
                instance.notice_end = instance.soft_off + notice
            self._terminate_instance(instance, "preempted", "compute.instances.preempted")

    def _terminate_instance(self, instance, reason, event):
        self._record(event, instance.path, instance.path)
        action = instance.launch.scheduling.get("instanceTerminationAction")
        self._end(instance, reason, is_doomed=action == "DELETE")

    def _end(self, instance, reason, *, is_doomed):
        instance.reason = instance.reason or reason
        instance.is_doomed |= is_doomed
        self._lock.notify_all()

    def _tick(self):
        for instance in self._all("instances"):
            self._age(instance, time.monotonic())
        super()._tick()

    def _age(self, instance, clock):
        status, is_due = instance.status, clock - instance.changed >= SHORT_WHILE / 3
        if instance.notice_end and clock >= instance.notice_end:
            instance.notice_end = None
        if not instance.reason and instance.deadline and self._platform_time() >= instance.deadline:
            self._terminate_instance(instance, "expired", "compute.instances.deferredDelete")
        if not instance.reason:
            status = NEXT_STATUS.get(status, status) if is_due else status
        elif instance.notice_end and clock < instance.soft_off:
            pass
        elif status not in ("STOPPING", "TERMINATED"):
            status = "STOPPING"
        elif is_due and not instance.is_powered:
            instance.notice_end = None
            status = "DELETED" if instance.is_doomed else "TERMINATED"
        if status != instance.status:
            instance.status, instance.changed = status, clock
        if status == "DELETED":
            del self.resources[instance.path]
            if not instance.properties["disks"][0].get("autoDelete"):
                self._add(instance.path.replace("/instances/", "/disks/"), {})

    def _room(self, launch, zone):
        """How many more of these there can be, and the error for any beyond that."""
        by_quota = self._quota_room(self._charges(launch, zone))
        if reserved := launch.reservation:
            free = int(reserved.facts["specificReservation"]["count"]) - len(
                self._users_of(reserved)
            )
            message = f"Specified reservations [{reserved.name}] do not have available resources."
            return min(
                by_quota, (free, OperationError("RESOURCE_EXHAUSTED", message, 429)), key=_count
            )
        up = [each for each in self.instances if each.zone == zone and each.is_up]
        alike = [each for each in up if each.launch.kind == launch.kind]
        free = min(
            self.capacity.get(zone, math.inf) - len(up),
            self.capacity.get((zone, launch.kind.name), math.inf) - len(alike),
            0 if launch.model == "SPOT" and zone in self.spot_full else math.inf,
        )
        message = (
            f"The zone '{HOME}/zones/{zone}' does not have enough resources available to fulfill "
            "the request.  Try a different zone, or try again later."
        )
        stockout = OperationError("ZONE_RESOURCE_POOL_EXHAUSTED", message)
        return min(by_quota, (max(free, 0), stockout), key=_count)

    def _make_instance(self, name, launch, zone, *, seconds=None, metadata=None):
        """`seconds`, if any, takes the place of the time limit in `launch`."""
        limit = seconds or seconds_in(launch.scheduling.get("maxRunDuration", {}))
        deadline = self._platform_time() + timedelta(seconds=limit) if limit else None
        place = digest_of(f"{name} {len(self.instances)}")
        usual = f"/{digest_of(zone, 32)}/{place[0] * 32}/{place[32:]}"
        number = next(self._host_numbers)
        is_public = launch.interfaces[0].get("accessConfigs")
        instance = self._add(
            f"{HOME}/zones/{zone}/instances/{name}",
            {},
            Instance,
            uses=launch.uses,
            launch=launch,
            metadata=_values_in(launch.properties.get("metadata", {})) | (metadata or {}),
            labels=launch.properties.get("labels", {}),
            charges=self._charges(launch, zone),
            addresses=[
                str(span[number % span.num_addresses]) for span in map(span_of, launch.subnets)
            ],
            physical_host=self.physical_hosts.pop(0) if self.physical_hosts else usual,
            deadline=deadline or read_time(launch.scheduling.get("terminationTime", "")),
            changed=time.monotonic(),
            private_address=self._new_address(),
            public_address=self._new_address(is_public=True) if is_public else None,
        )
        self.instances.append(instance)
        self._power_on(instance)
        return instance

    @serves("compute.instances.bulkInsert", needs=None)
    def _bulk_insert(self, call):
        asked, zone = call.body, call.place
        only(asked, "count minCount instanceProperties namePattern perInstanceProperties")
        launch = self._launch_of(asked["instanceProperties"], zone)
        assert launch.model != "FLEX_START", "flex-start is modelled only for resize requests"
        self._need(call, *launch.permissions)
        names = self._names_for(asked, zone)
        least = int(asked.get("minCount", len(names)))
        insist(1 <= least <= len(names), "minCount must be from 1 to count.")
        if launch.account and not self._may(call.caller, "iam.serviceAccounts.actAs"):
            message = f"The user does not have access to service account '{launch.account}'."
            return self._fail(call, OperationError("SERVICE_ACCOUNT_ACCESS_DENIED", message, 400))
        room, cause = self._room(launch, zone)
        if room < least:
            message = f"Requested minimum count of {least} VMs could not be created."
            error = OperationError("VM_MIN_COUNT_NOT_REACHED", message, cause.status)
            error.errors += cause.errors
            return self._fail(call, error)
        made = [self._make_instance(name, launch, zone) for name in names[:room]]
        return self._operate(
            call, HOME, lambda: all(each.status not in NEXT_STATUS for each in made)
        )

    def _names_for(self, asked, zone):
        taken = {each.name for each in self._in(f"{HOME}/zones/{zone}/instances")}
        given = asked.get("perInstanceProperties", {})
        count = int(asked.get("count", len(given)))
        insist(1 <= count <= 5000, "Invalid value for field 'count'.")
        if given:
            insist(len(given) == count, "perInstanceProperties must have `count` names.")
            for name, own in given.items():
                only(own, "")
                insist(name not in taken, f"The resource '{name}' already exists", 409)
            return [check_name(name, "perInstanceProperties") for name in given]
        pattern = re.fullmatch(r"([^#]+)(#{1,18})([^#]*)", asked.get("namePattern", ""))
        insist(pattern, "Either namePattern or perInstanceProperties must be set.")
        head, digits, tail = pattern.groups()
        earlier = (re.fullmatch(rf"{head}(\d{{{len(digits)}}}){tail}", name) for name in taken)
        first = 1 + max((int(each[1]) for each in earlier if each), default=0)
        names = (f"{head}{number:0{len(digits)}}{tail}" for number in range(first, first + count))
        return [check_name(name, "namePattern") for name in names]

    @serves("compute.instances.delete")
    def _delete_instance(self, call):
        instance = self._find(call.path)
        self._end(instance, "deleted", is_doomed=True)
        instance.notice_end = None
        return self._operate(call, instance.path, lambda: instance.status == "DELETED")

    @serves("compute.instances.setMetadata")
    def _set_metadata(self, call):
        instance = self._find(call.path.rpartition("/")[0])
        check_metadata(call.body)
        if instance.launch.account:
            self._need(call, "iam.serviceAccounts.actAs")
        is_current = call.body.get("fingerprint") == fingerprint_of(instance.metadata)
        insist(is_current, "Supplied fingerprint does not match current metadata fingerprint.", 412)
        instance.metadata = _values_in(call.body)
        return self._operate(call, instance.path)

    @serves("compute.instances.setLabels")
    def _set_labels(self, call):
        instance = self._find(call.path.rpartition("/")[0])
        check_labels(labels := call.body.get("labels", {}))
        is_current = call.body.get("labelFingerprint") == fingerprint_of(instance.labels)
        insist(is_current, "Labels fingerprint either invalid or resource labels have changed", 412)
        instance.labels = labels
        return self._operate(call, instance.path)

    @serves("compute.instances.getGuestAttributes")
    def _get_guest_attributes(self, call):
        instance = self._find(call.path.rpartition("/")[0])
        insist(instance.is_set("enable-guest-attributes"), "Guest attributes are disabled.", 403)
        known, key = instance.guest_attributes, call.parameters.get("variableKey")
        query = call.parameters.get("queryPath", "")
        missing = f"The resource '{key or query}' of type 'Guest Attribute' was not found."
        if key:
            insist(key in known, missing, 404)
            return {"variableKey": key, "variableValue": known[key]}
        items = [
            dict(zip(("namespace", "key", "value"), (*path.split("/"), value), strict=True))
            for path, value in known.items()
            if path == query or path.startswith(f"{query.rstrip('/')}/") or not query
        ]
        insist(items, missing, 404)
        return {"queryPath": query, "queryValue": {"items": items}}

    @serves("compute.instances.getSerialPortOutput")
    def _get_serial_output(self, call):
        instance = self._find(call.path.rpartition("/")[0])
        message = f"The resource '{instance.path}' is not ready"
        insist(instance.status in ("RUNNING", "STOPPING"), message, 400, "resourceNotReady")
        lines = instance.boot_log.splitlines(keepends=True)
        said = "".join(f"google_metadata_script_runner[901]: startup-script: {x}" for x in lines)
        text = said.encode() if call.parameters.get("port", "1") == "1" else b""
        start = slice(int(call.parameters.get("start", 0)), None).indices(len(text))[0]
        contents = text[start:].decode(errors="replace")
        return {"contents": contents, "start": str(start), "next": str(len(text))}


def _values_in(metadata):
    return {each["key"]: each.get("value", "") for each in metadata.get("items", [])}


def _count(room):
    return room[0]
