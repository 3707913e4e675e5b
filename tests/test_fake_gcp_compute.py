"""The stand-in for Compute Engine, as Google's Python client and ssh find it."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import test_fake_gcp_helpers
from fake_gcp import (
    COMPUTE_ACCOUNT,
    NUMBER,
)
from fake_gcp.project import CLOUD_PLATFORM
from test_fake_gcp_helpers import (
    HERE,
    IMAGE,
    RCLONE,
    REGION,
    ZONE,
    every,
    finish,
    launch,
    properties_of,
    refused,
)
from testbed import wait_for
from testbed.commands import run

SPOT = {"provisioningModel": "SPOT", "instanceTerminationAction": "DELETE"}
NODE_ACCOUNT = [{"email": "default", "scopes": [CLOUD_PLATFORM]}]
METADATA = "curl -fs -H Metadata-Flavor:Google http://$GCE_METADATA_HOST/computeMetadata/v1/"


fake = test_fake_gcp_helpers.fake


def test_the_catalog_and_the_project_are_described(fake):
    compute = fake.client("compute")
    fake.unoffered.add((ZONE, "a3-megagpu-8g"))
    fake.page_size = 4
    asked = {"project": "proj", "filter": 'name = "a3-megagpu-8g"'}
    types = compute.machineTypes()
    request, zones = types.aggregatedList(**asked), []
    while request:
        reply = request.execute()
        zones += [scope for scope, found in reply["items"].items() if "machineTypes" in found]
        request = types.aggregatedList_next(request, reply)
    assert [zone[-1] for zone in zones if REGION in zone] == ["b", "c", "f"]
    assert types.get(**HERE, machineType="g2-standard-48").execute()["accelerators"] == [
        {"guestAcceleratorType": "nvidia-l4", "guestAcceleratorCount": 4}
    ]
    t4 = compute.acceleratorTypes().get(**HERE, acceleratorType="nvidia-tesla-t4").execute()
    assert t4["maximumCardsPerInstance"] == 4
    images = compute.images()
    _, owner, *_, family = IMAGE.split("/")
    assert images.getFromFamily(project=owner, family=family).execute()["status"] == "READY"
    with refused(404, "notFound"):
        images.getFromFamily(project=owner, family="retired").execute()
    with refused(403, "CONSUMER_INVALID"):
        compute.projects().get(project="other").execute()

    projects = fake.client("cloudresourcemanager", ["resourcemanager.*"]).projects()
    assert projects.get(projectId="proj").execute()["projectNumber"] == NUMBER
    asked = {"permissions": ["compute.instances.create", "resourcemanager.projects.get"]}
    held = projects.testIamPermissions(resource="proj", body=asked).execute()
    assert held == {"permissions": ["resourcemanager.projects.get"]}


def test_a_bulk_insert_makes_all_or_none_within_capacity_and_quota(fake):
    compute, short = fake.client("compute"), "VM_MIN_COUNT_NOT_REACHED"
    fake.capacity[ZONE] = 2
    assert finish(compute, launch(compute, "abc")) == [short, "ZONE_RESOURCE_POOL_EXHAUSTED"]
    fake.quotas[REGION, "NVIDIA_L4_GPUS"] = 1
    assert finish(compute, launch(compute, "ab", "g2-standard-4")) == [short, "QUOTA_EXCEEDED"]
    assert fake.instances == []

    policy = {"name": "near", "groupPlacementPolicy": {"collocation": "COLLOCATED"}}
    policies, region = compute.resourcePolicies(), {"project": "proj", "region": REGION}
    assert finish(compute, policies.insert(**region, body=policy)) == []
    fake.physical_hosts = ["/block/rack/one"]
    near = {"resourcePolicies": ["near"], "labels": {"run": "one"}}
    assert finish(compute, launch(compute, "a", "g2-standard-4", **near)) == []
    assert finish(compute, launch(compute, "b")) == []
    (listed,) = every(compute.instances(), **HERE, filter='(labels.run = "one") (name != b)')
    assert (listed["status"], listed["resourceStatus"]["physicalHost"]) == (
        "RUNNING",
        "/block/rack/one",
    )
    quotas = compute.regions().get(**region).execute()["quotas"]
    assert {"metric": "NVIDIA_L4_GPUS", "limit": 1, "usage": 1} in quotas
    quotas = compute.projects().get(project="proj").execute()["quotas"]
    assert [each["usage"] for each in quotas if each["metric"] == "CPUS_ALL_REGIONS"] == [8]
    everywhere = compute.instances().aggregatedList(project="proj", filter="labels.run:*").execute()
    assert everywhere["items"][f"zones/{ZONE}"]["instances"] == [listed]

    with refused(400, "resourceInUseByAnotherResource"):
        policies.delete(**region, resourcePolicy="near").execute()
    for name in "ab":
        assert finish(compute, compute.instances().delete(**HERE, instance=name)) == []
    assert finish(compute, policies.delete(**region, resourcePolicy="near")) == []
    assert fake.leftovers() == []


@pytest.mark.parametrize(
    ("kind", "more", "complaint"),
    [
        ("g2-standard-4", {"scheduling": {}}, "live migration"),
        ("e2-standard-4", {}, "unless they are preemptible"),
        (f"zones/{ZONE}/machineTypes/n2-standard-4", {}, "Must be a name"),
        (
            "n2-standard-4",
            {"guestAccelerators": [{"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1}]},
            "not compatible",
        ),
        ("a3-highgpu-8g", {"networkInterfaces": [{"nicType": "VIRTIO_NET"}]}, "GVNIC"),
        ("a3-highgpu-8g", {"networkInterfaces": [{}, {}]}, "distinct"),
        ("a3-highgpu-8g", {"networkInterfaces": [{}] * 6}, "at most 5"),
        ("a3-ultragpu-8g", {"disk": {"diskType": "pd-ssd"}}, "pd-ssd disk type"),
        ("a3-ultragpu-8g", {}, "needs a reservation"),
        ("n2-standard-4", {"disk": {"diskSizeGb": "50"}}, "smaller than the image"),
        ("n2-standard-4", {"labels": {"run": "Upper"}}, "labels"),
        ("n2-standard-4", {"scheduling": SPOT | {"automaticRestart": True}}, "automaticRestart"),
        (
            "n2-standard-4",
            {"scheduling": {"maxRunDuration": {"seconds": "60"}}},
            "TerminationAction",
        ),
    ],
)
def test_instances_that_google_would_refuse_are_refused(fake, kind, more, complaint):
    with refused(400, complaint):
        launch(fake.client("compute"), "a", kind, **more).execute()


def test_a_launch_needs_the_permissions_for_all_that_it_uses(fake):
    verbs = "create", "setLabels", "setMetadata", "setServiceAccount"
    needed = [f"compute.instances.{verb}" for verb in verbs]
    needed += [
        "compute.disks.create",
        "compute.subnetworks.use",
        "compute.subnetworks.useExternalIp",
    ]
    compute = fake.client("compute", [*needed, "compute.zoneOperations.get"])
    (held,) = (each for email, each in fake.permissions.items() if email.startswith("tester@"))
    request = launch(compute, "a", labels={"run": "one"}, serviceAccounts=NODE_ACCOUNT)
    for permission in needed:
        held.remove(permission)
        with refused(403, f"'{permission}'"):
            request.execute()
        held.add(permission)
    assert finish(compute, request) == ["SERVICE_ACCOUNT_ACCESS_DENIED"]
    held.add("iam.serviceAccounts.actAs")
    assert finish(compute, request) == []


def test_rdma_takes_a_network_with_the_zones_profile_and_a_reservation(fake):
    compute, region = fake.client("compute"), {"project": "proj", "region": REGION}
    profile = compute.networkProfiles().get(project="proj", networkProfile=f"{ZONE}-vpc-roce")
    network = {"name": "rdma", "autoCreateSubnetworks": False, "mtu": 8896}
    network["networkProfile"] = profile.execute()["selfLink"]

    def add_subnet(name, number):
        body = {
            "name": name,
            "network": "global/networks/rdma",
            "ipCidrRange": f"10.0.{number}.0/24",
        }
        return compute.subnetworks().insert(**region, body=body)

    fake.operation_seconds = 2
    compute.networks().insert(project="proj", body=network).execute()
    with refused(400, "resourceNotReady"):
        add_subnet("early", 0).execute()
    fake.operation_seconds = 0
    wait_for(lambda: fake.existing("networks")[0].is_ready, "the network")
    assert [finish(compute, add_subnet(f"rail{n}", n)) for n in range(8)] == [[]] * 8
    with refused(400, "conflicts with"):
        add_subnet("again", 0).execute()
    with refused(400, "resourceInUseByAnotherResource"):
        compute.networks().delete(project="proj", network="rdma").execute()

    fake.add_reservation("held", ZONE, "a3-ultragpu-8g", 1)
    affinity = {"consumeReservationType": "SPECIFIC_RESERVATION", "values": ["held"]}
    affinity["key"] = "compute.googleapis.com/reservation-name"

    def ultra(name, nic):
        rails = [
            {"subnetwork": f"regions/{REGION}/subnetworks/rail{n}", "nicType": nic}
            for n in range(8)
        ]
        more = {"networkInterfaces": [{}, *rails], "reservationAffinity": affinity}
        return launch(compute, name, "a3-ultragpu-8g", **more)

    with refused(400, "only MRDMA"):
        ultra("a", "GVNIC").execute()
    assert finish(compute, ultra("a", "MRDMA")) == []
    assert finish(compute, ultra("b", "MRDMA"))[0] == "VM_MIN_COUNT_NOT_REACHED"
    reserved = compute.reservations().get(**HERE, reservation="held").execute()
    assert reserved["specificReservation"]["inUseCount"] == "1"


def test_the_platform_deletes_an_instance_at_its_deadline(fake):
    compute, end = fake.client("compute"), datetime.now(UTC) + timedelta(hours=1)
    limits = {
        "a": {"terminationTime": end.isoformat()},
        "b": {"maxRunDuration": {"seconds": "7200"}},
    }
    for name, limit in limits.items():
        scheduling = limit | {"instanceTerminationAction": "DELETE"}
        assert finish(compute, launch(compute, name, scheduling=scheduling)) == []
    for left in (["instance b"], []):
        fake.skip(3600)
        wait_for(lambda left=left: fake.leftovers() == left, "the deadline")
    assert [each.reason for each in fake.instances] == ["expired"] * 2


def test_a_resize_request_waits_for_all_of_its_machines(fake):
    compute, group = fake.client("compute"), HERE | {"instanceGroupManager": "gang"}
    groups, requests = compute.instanceGroupManagers(), compute.instanceGroupManagerResizeRequests()
    flex = {"provisioningModel": "FLEX_START", "maxRunDuration": {"seconds": "3600"}}
    flex |= {"instanceTerminationAction": "DELETE", "onHostMaintenance": "TERMINATE"}
    unreserved = {"consumeReservationType": "NO_RESERVATION"}
    properties = properties_of("a3-highgpu-1g", scheduling=flex, reservationAffinity=unreserved)
    templates = compute.instanceTemplates()
    finish(
        compute, templates.insert(project="proj", body={"name": "node", "properties": properties})
    )
    body = {"name": "gang", "baseInstanceName": "node", "targetSize": 0}
    body["instanceTemplate"] = "global/instanceTemplates/node"
    body["instanceLifecyclePolicy"] = {"defaultActionOnFailure": "DO_NOTHING"}
    finish(compute, groups.insert(**HERE, body=body))

    def states():
        return [each["state"] for each in every(requests, **group)]

    fake.capacity[ZONE] = 1
    for name in ("first", "second"):
        finish(compute, requests.insert(**group, body={"name": name, "resizeBy": 2}))
    wait_for(lambda: states() == ["ACCEPTED"] * 2, "the requests to be queued")
    finish(compute, requests.cancel(**group, resizeRequest="first"))
    assert groups.listManagedInstances(**group).execute() == {}
    fake.capacity.clear()
    wait_for(lambda: states() == ["CANCELLED", "SUCCEEDED"], "the machines")
    assert len(groups.listManagedInstances(**group).execute()["managedInstances"]) == 2
    with refused(400, "resourceInUseByAnotherResource"):
        templates.delete(project="proj", instanceTemplate="node").execute()
    finish(compute, groups.delete(**group))
    assert fake.leftovers() == ["instanceTemplate node"]


def test_hosts_enforce_the_firewall_by_priority_source_and_tag(bed, project):
    compute = project.client("compute")
    for names, tags in (("ab", ["run"]), ("c", ["other"])):
        finish(compute, launch(compute, names, tags={"items": tags}))
    a, b, c = project.instances
    wait_for(lambda: all(each.host for each in project.instances), "the hosts")

    def reach():
        """Whether SSH to `a` is open to the client, `b` and `c`."""
        scan = "ssh-keyscan -T 1 -t ed25519 {}"
        asks = [lambda: run(*bed.prefix, *scan.format(a.public_address).split(), status=None)]
        asks += [
            lambda x=x: x.host.run(scan.format(a.private_address), status=None) for x in (b, c)
        ]
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda ask: bool(ask().stdout), asks))

    def add_rule(name, priority, verdict, **source):
        body = {"name": name, "priority": priority, "targetTags": ["run"]} | source
        body[verdict] = [{"IPProtocol": "all"}]
        assert finish(compute, compute.firewalls().insert(project="proj", body=body)) == []

    wait_for(lambda: reach() == [True, True, True], "the stock rules")
    add_rule("closed", 900, "denied", sourceRanges=["0.0.0.0/0"])
    add_rule("within", 800, "allowed", sourceTags=["run"])
    add_rule("user", 800, "allowed", sourceRanges=["192.0.2.1/32"])
    wait_for(lambda: reach() == [False, True, False], "the rules of the run")
    client = run(*bed.prefix, "curl", "-fs", project.env()["MUSTER_CHECKIP_URL"]).stdout.strip()
    change = {"sourceRanges": [f"{client}/32"]}
    finish(compute, compute.firewalls().patch(project="proj", firewall="user", body=change))
    wait_for(lambda: reach() == [True, True, False], "the user's address")
    assert len(every(compute.firewalls(), project="proj", filter="name eq default-.*")) == 4


def test_an_instance_boots_with_its_metadata_and_its_accounts_token(project):
    compute = project.client("compute")
    project.add_bucket("store", files={"in": "text"})
    project.grant_on_bucket("store", COMPUTE_ACCOUNT)
    script = f"""set -e
        {RCLONE} copyto :gcs:store/in :gcs:store/$({METADATA}instance/name)
        word=$({METADATA}instance/attributes/word)
        {METADATA}instance/guest-attributes/test/word -X PUT -d $word
        nvidia-smi --query-gpu=index,uuid,name,memory.total --format=csv,noheader,nounits"""
    metadata = {"startup-script": script, "word": "first", "enable-guest-attributes": "TRUE"}
    more = {"metadata": metadata, "serviceAccounts": NODE_ACCOUNT}
    finish(compute, launch(compute, "ab", "g2-standard-4", **more))
    a, b = project.instances
    instances, first = compute.instances(), HERE | {"instance": "a"}
    wait_for(lambda: all("NVIDIA L4" in each.boot_log for each in (a, b)), "the startup scripts")
    assert "0, GPU-" in instances.getSerialPortOutput(**first).execute()["contents"]
    assert list(project.objects("store")) == ["a", "b", "in"]
    told = instances.getGuestAttributes(**first, queryPath="test/").execute()["queryValue"]
    assert told["items"] == [{"namespace": "test", "key": "word", "value": "first"}]

    change = {"items": [{"key": "word", "value": "second"}]}
    with refused(412, "fingerprint"):
        instances.setMetadata(**first, body=change).execute()
    change["fingerprint"] = instances.get(**first).execute()["metadata"]["fingerprint"]
    finish(compute, instances.setMetadata(**first, body=change))
    assert a.host.run(f"{METADATA}instance/attributes/word").stdout == "second"

    a.host.run_as_root("poweroff", status=None)
    wait_for(lambda: instances.get(**first).execute()["status"] == "TERMINATED", "the shutdown")
    delete_self = f"""token=$({METADATA}instance/service-accounts/default/token | cut -d'"' -f4)
        curl -s -X DELETE -H "Authorization: Bearer $token" \
            ${{CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE}}projects/proj/zones/{ZONE}/instances/b"""
    assert "Required 'compute.instances.delete'" in b.host.run(delete_self).stdout
    project.permissions[COMPUTE_ACCOUNT].add("compute.instances.delete")
    b.host.run(delete_self, status=None)
    wait_for(lambda: project.leftovers() == ["instance a"], "the deletion")


def test_a_spot_instance_has_notice_and_is_then_deleted(project):
    compute = project.client("compute")
    watch = f"""trap 'echo; echo terminated; exit' TERM
        echo up; {METADATA}'instance/preempted?wait_for_change=true'; touch /run/seen
        sleep 600 & wait"""
    waits = "until [ -e /run/seen ]; do sleep 0.05; done"
    metadata = {"startup-script": watch, "shutdown-script": waits}
    finish(compute, launch(compute, "a", scheduling=SPOT, metadata=metadata))
    (instance,) = project.instances
    wait_for(lambda: instance.host and instance.host.is_running("wait_for_change"), "the watch")
    assert instance.host.run(f"sleep 0.3; {METADATA}instance/preempted").stdout == "FALSE"
    project.preempt(instance)
    wait_for(lambda: not project.leftovers(), "the deletion")
    assert instance.boot_log == "up\nTRUE\nterminated\n"
    events = 'operationType="compute.instances.preempted"'
    (event,) = every(compute.zoneOperations(), **HERE, filter=events)
    assert event["targetId"] == instance.id
