"""The stand-in for scale sets, as Microsoft's Python clients and ssh find it."""

import uuid
from datetime import UTC, datetime, timedelta

import test_fake_azure_helpers
from fake_azure import (
    HOME,
)
from fake_azure.entra import MANAGEMENT, STORAGE
from fake_azure.subscription import utc_text
from fake_azure.workflows import SCHEMA
from test_fake_azure_helpers import (
    AUTHORIZATION,
    GROUP,
    H100,
    HERE,
    SPOT,
    T4,
    assign,
    encoded,
    hurried,
    launch,
    prepare,
    refused,
    rule_of,
    send,
)
from testbed import wait_for
from testbed.commands import run
from testbed.host import make_key
from testbed.network import CLIENT_ADDRESS

DELETE_GROUP = "Microsoft.Resources/subscriptions/resourceGroups/delete"
IMDS = 'curl -fs -H Metadata:true "$AZURE_POD_IDENTITY_AUTHORITY_HOST"/metadata/'


fake = test_fake_azure_helpers.fake


def states(compute):
    listed = compute.virtual_machine_scale_set_vms.list("run", "nodes", expand="instanceView")
    return {each.instance_id: each.instance_view.statuses[-1].code for each in listed}


def test_a_scale_set_is_allocated_in_part_and_can_be_mended(fake):
    compute, network = prepare(fake), fake.client("network")
    sets, fake.capacity["eastus"], fake.page_size = compute.virtual_machine_scale_sets, 1, 1
    with refused("AllocationFailed"):
        launch(compute)
    failed = "ProvisioningState/failed/AllocationFailed"
    assert states(compute) == {"0": "PowerState/running", "1": failed}
    assert sets.get_instance_view("run", "nodes").statuses[0].code == failed

    fake.capacity.clear()
    sets.begin_delete_instances("run", "nodes", {"instance_ids": ["1"]}).result()
    assert sets.get("run", "nodes").sku.capacity == 1
    sets.begin_update("run", "nodes", {"sku": {"capacity": 2}}).result()
    assert list(states(compute)) == ["0", "2"]
    public = network.public_ip_addresses.list_virtual_machine_scale_set_public_ip_addresses
    private = network.network_interfaces.list_virtual_machine_scale_set_network_interfaces
    live = [each for each in fake.instances if each.is_up]
    assert {x.ip_address for x in public("run", "nodes")} == {x.public_address for x in live}
    found = {x.ip_configurations[0].private_ip_address for x in private("run", "nodes")}
    assert found == {each.private_address for each in live}

    with refused("InUseSubnetCannotBeDeleted"):
        network.virtual_networks.begin_delete("run", "net")
    assert "virtualMachineScaleSets nodes" in fake.leftovers()
    fake.client("resource", [DELETE_GROUP]).resource_groups.begin_delete("run").result()
    assert fake.leftovers() == []
    assert {each.state for each in fake.instances} == {"Deleted"}


def test_quotas_differ_only_in_their_message(fake):
    compute = prepare(fake)
    cases = [
        ("standardNDSH100v5Family", {}, "standardNDSH100v5Family Cores"),
        (("eastus", "cores"), {}, "Total Regional Cores"),
        ("lowPriorityCores", SPOT, "LowPriorityCores"),
    ]
    for name, profile, title in cases:
        fake.quotas = {name: 100}
        with refused("OperationNotAllowed", f"approved {title} quota"):
            launch(compute, H100, **profile)
    launch(compute, H100, 1, **SPOT)
    usage = {x.name.value: (x.current_value, x.limit) for x in compute.usage.list("eastus")}
    assert (usage["lowPriorityCores"], usage["cores"][0]) == ((96, 100), 0)
    assert [x.current_value for x in fake.client("network").usages.list("eastus")] == [1]


def test_restrictions_and_reservations(fake):
    compute = prepare(fake)
    fake.restricted.add(("eastus", H100))
    skus = {each.name: each for each in compute.resource_skus.list(filter="location eq 'eastus'")}
    assert skus[H100].restrictions[0].reason_code == "NotAvailableForSubscription"
    with refused("SkuNotAvailable"):
        launch(compute, H100)

    fake.capacity["eastus"], fake.quotas["cores"] = 0, 0
    with refused("SkuNotAvailable"):
        launch(compute, **SPOT)
    held = {"capacityReservationGroup": {"id": fake.add_reservation("eastus", T4, 2)}}
    with refused("OperationNotAllowed", "reservation"):
        launch(compute, capacityReservation=held)
    assert launch(compute, single=False, capacityReservation=held).sku.capacity == 2


def test_a_workflow_deletes_its_group_at_the_deadline(fake):
    launch(prepare(fake))
    uri = f"{MANAGEMENT}{GROUP}?api-version=2024-07-01"
    inputs = {"method": "DELETE", "uri": uri, "authentication": {"type": "ManagedServiceIdentity"}}
    start = utc_text(datetime.now(UTC) + timedelta(hours=1))
    timing = {"frequency": "Minute", "interval": 10, "startTime": start}
    definition = {"$schema": SCHEMA, "actions": {"delete": {"type": "Http", "inputs": inputs}}}
    definition["triggers"] = {"deadline": {"type": "Recurrence", "recurrence": timing}}
    body = HERE | {"identity": {"type": "SystemAssigned"}, "properties": {"definition": definition}}
    made = send(fake, "PUT", f"{GROUP}/providers/Microsoft.Logic/workflows/end", body)[1]
    role, guid = {"roleName": "End", "permissions": [{"actions": [DELETE_GROUP]}]}, uuid.uuid4()
    body = {"properties": role | {"assignableScopes": [HOME]}}
    assert send(fake, "PUT", f"{HOME}/{AUTHORIZATION}/roleDefinitions/{guid}", body)[0] == 201
    assign(fake, guid, made["identity"]["principalId"], principalType="ServicePrincipal")

    (workflow,), fake.role_lag = fake.all("workflows"), 4000
    assert workflow.runs == []
    fake.skip(3600)
    wait_for(lambda: workflow.runs == [403], "a try before the role has taken effect")
    fake.skip(600)
    wait_for(lambda: not fake.leftovers(), "the group to go")
    assert workflow.runs == [403, 202]


def test_prices_come_with_their_lookalikes(fake):
    fake.sell(H100, 98.32, spot=18.17)
    fake.sell(T4, 0.526)
    fake.page_size = 3
    wanted = f"armSkuName eq '{H100}' and priceType eq 'Consumption'"
    first = send(fake, "GET", "/api/retail/prices", **{"$filter": wanted})[1]
    last = send(fake, "GET", first["NextPageLink"])[1]
    rows = [x for x in first["Items"] + last["Items"] if "Windows" not in x["productName"]]
    prices = {
        each["meterName"].removeprefix("ND96isr H100 v5"): each["retailPrice"] for each in rows
    }
    assert prices == {"": 98.32, " Spot": 18.17, " Low Priority": 10.8152}
    assert last["NextPageLink"] is None


def test_instances_boot_behind_their_security_group_and_are_evicted(bed, subscription, tmp_path):
    fake, key = hurried(subscription), tmp_path / "key"
    compute = prepare(fake)
    script = f"""#!/bin/sh
        printf '#!/bin/sh\\necho again' | install /dev/stdin /var/lib/cloud/scripts/per-boot/own
        {IMDS}'instance/compute/name?api-version=2021-02-01&format=text'
        echo " $(ls /sys/class/infiniband | wc -l) $(grep -c ndv5 /etc/nccl.conf)"
        {IMDS}'identity/oauth2/token?api-version=2018-02-01&resource={STORAGE}' | grep -c Bearer
    """
    more = {"identity": {"type": "SystemAssigned"}, "tags": {"a": "1"}}
    launch(compute, H100, 2, script, make_key(key), more=more, **SPOT)
    first, second = fake.instances
    for each in fake.instances:
        wait_for(lambda x=each: x.boot_log == f"{x.name} 8 1\n1\n", "the custom data to run")

    def reaches(host, address):
        probe = f"timeout 0.5 bash -c 'exec 3<>/dev/tcp/{address}/22'"
        done = (
            host.run(probe, status=None)
            if host
            else run(*bed.prefix, "sh", "-c", probe, status=None)
        )
        return done.status == 0

    wait_for(lambda: reaches(first.host, second.private_address), "the network to be open within")
    assert not reaches(None, first.public_address)
    rules = fake.client("network").security_rules
    rules.begin_create_or_update(
        "run", "guard", "ssh", encoded(rule_of("22", CLIENT_ADDRESS))
    ).result()
    wait_for(lambda: reaches(None, first.public_address), "the rule to take effect")
    options = ("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null")
    ssh = (*bed.prefix, "ssh", "-F", "/dev/null", "-i", key, *options)
    assert run(*ssh, f"ubuntu@{first.public_address}", "hostname").stdout == "node000000\n"

    compute.virtual_machine_scale_sets.begin_update("run", "nodes", {"tags": {"a": "2"}}).result()
    tags = first.host.run(f"{IMDS}'instance/compute/tags?api-version=2021-02-01&format=text'")
    assert tags.stdout == "a:1"
    fake.reboot(first)
    wait_for(lambda: first.boot_log == "nodes_0 8 1\n1\nagain\n", "only the per-boot script to run")
    fake.evict(second, notice=600)
    events = first.host.run(f"{IMDS}scheduledevents?api-version=2020-07-01").json()["Events"]
    assert [(x["EventType"], x["Resources"]) for x in events] == [("Preempt", ["nodes_1"])]
    fake.evict(second, notice=0)
    first.host.run_as_root("poweroff", status=None)
    wait_for(lambda: states(compute) == {"0": "PowerState/stopped"}, "both to stop")
    assert (first.is_billed, second.is_billed, second.reason) == (True, False, "evicted")
