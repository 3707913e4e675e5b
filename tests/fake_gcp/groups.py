"""Instance templates, managed groups, and the resize requests that flex-start goes by."""

from dataclasses import dataclass, field

from fake_cloud.stand_in import digest_of
from fake_gcp.discovery import seconds_in
from fake_gcp.faults import insist, only
from fake_gcp.instances import Instances
from fake_gcp.launch import Launch
from fake_gcp.listing import if_any
from fake_gcp.project import NUMBER, region_of, serves
from fake_gcp.resources import HOME, Resource, check_name, ready

GROUP = "name description baseInstanceName instanceTemplate targetSize instanceLifecyclePolicy"
REQUESTS = "compute.instanceGroupManagerResizeRequests"
READ, UPDATE = "compute.instanceGroupManagers.get", "compute.instanceGroupManagers.update"


@dataclass(eq=False, kw_only=True)
class Group(Resource):
    launch: Launch | None = field(default=None, repr=False)
    members: list = field(default_factory=list, repr=False)
    requests: list = field(default_factory=list, repr=False)
    awaited: dict = field(default_factory=dict, repr=False)  # By name, the last attempt's errors.

    @property
    def present(self):
        return [each for each in self.members if each.status != "DELETED"]

    def describe(self):
        queued = [each for each in self.requests if each.facts["state"] == "ACCEPTED"]
        size = len(self.present) + sum(each.facts["resizeBy"] for each in queued)
        is_stable = not queued and all(each.status == "RUNNING" for each in self.present)
        return super().describe() | {"targetSize": size, "status": {"isStable": is_stable}}


class ResizeRequest(Resource):
    def describe(self):
        return super().describe() | {"kind": "compute#instanceGroupManagerResizeRequest"}


class Groups(Instances):
    """A resize request stays ACCEPTED until there is capacity and quota for all that it asks.

    Instances that are asked for by name are made one by one, whenever there is room.
    """

    def fail_resize_request(self, request, error):
        """Ends one of `existing("resizeRequests")` with an `OperationError`."""
        with self._lock:
            request.facts |= {"state": "FAILED", "status": {"error": {"errors": error.errors}}}

    def _tick(self):
        super()._tick()
        for group in self._all("instanceGroupManagers"):
            for name in list(group.awaited) if group.is_ready else ():
                self._try_to_create(group, name)
            for request in group.requests if group.is_ready else ():
                if request.facts["state"] == "CREATING" and request.is_ready:
                    request.facts["state"] = "ACCEPTED"
                elif request.facts["state"] == "ACCEPTED":
                    self._try_to_resize(group, request.facts)

    def _try_to_create(self, group, name):
        room, error = self._room(group.launch, group.zone)
        group.awaited[name] = error.errors
        if room > 0:
            del group.awaited[name]
            group.members.append(self._make_instance(name, group.launch, group.zone))

    def _try_to_resize(self, group, request):
        room, error = self._room(group.launch, group.zone)
        if room < request["resizeBy"]:
            request["status"] = {"lastAttempt": {"error": {"errors": error.errors}}}
            return
        seconds = seconds_in(request.get("requestedRunDuration", {}))
        paths = {"created-by": group.path, "instance-template": group.uses[0].path}
        origin = {key: path.replace(HOME, f"projects/{NUMBER}", 1) for key, path in paths.items()}
        for _ in range(request["resizeBy"]):
            name = f"{group.facts['baseInstanceName']}-{digest_of(self._new_number(), 4)}"
            made = self._make_instance(
                name, group.launch, group.zone, seconds=seconds, metadata=origin
            )
            group.members.append(made)
        request |= {"state": "SUCCEEDED", "status": {}}

    @serves("compute.instanceTemplates.insert", "compute.regionInstanceTemplates.insert")
    def _insert_template(self, call):
        """What depends on the zone is checked when a group takes the template."""
        only(call.body, "name description properties")
        check_name(call.body["properties"]["machineType"], "machineType")
        for interface in call.body["properties"].get("networkInterfaces", []):
            if "subnetwork" in interface:
                self._referred(interface["subnetwork"], "subnetworks")
        return self._insert(call, call.body)

    @serves("compute.instanceGroupManagers.insert")
    def _insert_group(self, call):
        asked = call.body
        only(asked, GROUP)
        assert asked["targetSize"] == 0, "a group is modelled only as later calls fill it"
        template = self._referred(asked["instanceTemplate"], "instanceTemplates")
        is_near = template.scope in ("global", f"regions/{region_of(call.place)}")
        insist(is_near, "The instance template is in another region.")
        base = check_name(asked.get("baseInstanceName", asked["name"]), "baseInstanceName")
        insist(len(base) <= 58, "Invalid value for field 'resource.baseInstanceName'.")
        launch = self._launch_of(template.facts["properties"], call.place)
        self._need(call, "compute.instanceTemplates.useReadOnly", *launch.permissions)
        self._need(call, *["iam.serviceAccounts.actAs"] * bool(launch.account))
        facts = asked | {"instanceTemplate": template.link, "baseInstanceName": base}
        operation = self._insert(call, facts, [template], Group)
        self._find(f"{call.path}/{asked['name']}").launch = launch
        return operation

    @serves("compute.instanceGroupManagers.delete")
    def _delete_group(self, call):
        group = ready(self._find(call.path))
        group.is_ready = False
        for member in group.members:
            self._end(member, "deleted", is_doomed=True)

        def finish():
            if group.present:
                return False
            for each in (group, *group.requests):
                del self.resources[each.path]
            return True

        return self._operate(call, group.path, finish)

    @serves("compute.instanceGroupManagers.listManagedInstances", needs=READ)
    def _list_members(self, call):
        members = [
            {"instance": each.link, "name": each.name, "id": each.id, "instanceStatus": each.status}
            | {"currentAction": _action_on(each)}
            for each in self._group_of(call).present
        ]
        members += [
            {
                "name": name,
                "currentAction": "CREATING",
                "lastAttempt": {"errors": if_any("errors", errors)},
            }
            for name, errors in self._group_of(call).awaited.items()
        ]
        return if_any("managedInstances", members)

    @serves("compute.instanceGroupManagers.createInstances", needs=UPDATE)
    def _create_members(self, call):
        group = ready(self._group_of(call))
        for each in call.body["instances"]:
            only(each, "name")
            name = check_name(each["name"], "name")
            is_free = name not in (*group.awaited, *(member.name for member in group.present))
            insist(is_free, f"The instance '{name}' is already a member of the group.")
            group.awaited[name] = []
        return self._operate(call, group.path)

    @serves("compute.instanceGroupManagers.deleteInstances", needs=UPDATE)
    def _delete_members(self, call):
        group = ready(self._group_of(call))
        assert call.body["skipInstancesOnValidationError"], "strangers are modelled only as skipped"
        names = [link.rpartition("/instances/")[2] for link in call.body["instances"]]
        group.awaited = {name: why for name, why in group.awaited.items() if name not in names}
        for member in group.present:
            if member.name in names:
                self._end(member, "deleted", is_doomed=True)
        return self._operate(call, group.path)

    def _group_of(self, call):
        return self._find("/".join(call.path.split("/")[:6]))

    @serves(f"{REQUESTS}.insert", needs=UPDATE)
    def _insert_request(self, call):
        group, asked = ready(self._group_of(call)), call.body
        only(asked, "name description resizeBy requestedRunDuration")
        insist(asked.get("resizeBy", 0) > 0, "Invalid value for field 'resource.resizeBy'.")
        on_failure = group.facts.get("instanceLifecyclePolicy", {}).get("defaultActionOnFailure")
        insist(on_failure == "DO_NOTHING", "Resize requests need a group with repairs turned off.")
        launch = group.launch
        insist(launch.model != "SPOT", "Resize requests do not support spot instances.")
        assert launch.model == "FLEX_START", "resize requests are modelled only for flex-start"
        is_deleted = launch.scheduling["instanceTerminationAction"] == "DELETE"
        insist(is_deleted, "The template's instanceTerminationAction must be DELETE.")
        if "requestedRunDuration" in asked:
            self._check_flex_duration(seconds_in(asked["requestedRunDuration"]))
        operation = self._insert(call, asked | {"state": "CREATING"}, kind=ResizeRequest)
        group.requests.append(self._find(f"{call.path}/{asked['name']}"))
        return operation

    @serves(f"{REQUESTS}.get", needs=READ)
    def _get_request(self, call):
        return self._get(call)

    @serves(f"{REQUESTS}.list", needs=READ)
    def _list_requests(self, call):
        self._group_of(call)
        return self._list(call)

    @serves(f"{REQUESTS}.cancel", needs=UPDATE)
    def _cancel_request(self, call):
        request = self._find(call.path.removesuffix("/cancel"))
        message = f"A resize request that is {request.facts['state']} cannot be cancelled."
        insist(request.facts["state"] == "ACCEPTED", message, 412)
        request.facts["state"] = "CANCELLED"
        return self._operate(call, request.path)


def _action_on(instance):
    if instance.is_doomed:
        return "DELETING"
    return "CREATING" if instance.status in ("PROVISIONING", "STAGING") else "NONE"
