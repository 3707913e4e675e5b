"""What the tests of the stand-in for Azure share. It has no tests of its own."""

import base64
import json
import uuid
from contextlib import closing, contextmanager

import pytest
from azure.core.exceptions import HttpResponseError
from azure.core.rest import HttpRequest

from fake_azure import (
    HOME,
    FakeAzure,
)
from fake_azure.clients import transport
from fake_azure.routes import VERSIONS, target_of

HERE = {"location": "eastus"}
GROUP = f"{HOME}/resourceGroups/run"
NETWORK = f"{GROUP}/providers/Microsoft.Network"
AUTHORIZATION = "providers/Microsoft.Authorization"
H100, T4 = "Standard_ND96isr_H100_v5", "Standard_NC4as_T4_v3"
SPOT = {"priority": "Spot", "evictionPolicy": "Delete", "billingProfile": {"maxPrice": -1}}


def hurried(fake):
    fake.retry_after, fake.operation_seconds = 0, 0
    return fake


@pytest.fixture
def fake():
    with closing(FakeAzure()) as azure:
        yield hurried(azure)


@contextmanager
def refused(code, text=""):
    with pytest.raises(HttpResponseError) as caught:
        yield
    assert code in str(caught.value)
    assert text in str(caught.value)


def send(fake, method, path, body=None, token=None, **query):
    """Gives the status and the JSON of a request for which no client is installed."""
    if path.startswith("/subscriptions"):
        query = {"api-version": VERSIONS[target_of(path).namespace][0]} | query
        token = token or fake.issue_token(fake.add_user("admin"))
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = path if "://" in path else fake.local_url + path
    request = HttpRequest(method, url, params=query, json=body, headers=headers)
    reply = transport(fake.local_url).send(request)
    return reply.status_code, reply.json() if reply.text().startswith("{") else None


def encoded(body):
    """Clients pass bytes on as they are, whereas they would drop from a dict what they mistook."""
    return json.dumps(body).encode()


def rule_of(ports, source="*", priority=100, access="Allow"):
    facts = {"protocol": "Tcp", "direction": "Inbound", "access": access, "priority": priority}
    facts |= {"sourceAddressPrefix": source, "sourcePortRange": "*"}
    return {"properties": facts | {"destinationAddressPrefix": "*", "destinationPortRange": ports}}


def prepare(fake):
    fake.client("resource").resource_groups.create_or_update("run", HERE)
    network = fake.client("network")
    body = HERE | {"security_rules": []}
    guard = network.network_security_groups.begin_create_or_update("run", "guard", body)
    subnets = [{"name": "all", "properties": {"addressPrefix": "10.0.0.0/24"}}]
    facts = {"addressSpace": {"addressPrefixes": ["10.0.0.0/16"]}, "subnets": subnets}
    body = encoded(HERE | {"properties": facts})
    network.virtual_networks.begin_create_or_update("run", "net", body).result()
    guard.result()
    return fake.client("compute")


def scale_set_of(size=T4, count=2, script="", key="ssh-ed25519 AAAA", single=True, **profile):
    keys = [{"path": "/home/ubuntu/.ssh/authorized_keys", "keyData": key}]
    system = {"computerNamePrefix": "node", "adminUsername": "ubuntu"}
    system["linuxConfiguration"] = {"ssh": {"publicKeys": keys}}
    system["customData"] = base64.b64encode(script.encode()).decode()
    address = {"subnet": {"id": f"{NETWORK}/virtualNetworks/net/subnets/all"}}
    address["publicIPAddressConfiguration"] = {"name": "public", "sku": {"name": "Standard"}}
    interface = {"primary": True, "ipConfigurations": [{"name": "ip", "properties": address}]}
    interface["networkSecurityGroup"] = {"id": f"{NETWORK}/networkSecurityGroups/guard"}
    image = {"publisher": "microsoft-dsvm", "offer": "ubuntu-hpc", "sku": "2204"}
    profile |= {
        "osProfile": system,
        "storageProfile": {
            "imageReference": image | {"version": "latest"},
            "osDisk": {"createOption": "FromImage", "diskSizeGB": 128},
        },
        "networkProfile": {
            "networkInterfaceConfigurations": [{"name": "nic", "properties": interface}]
        },
    }
    facts = {"overprovision": False, "singlePlacementGroup": single}
    facts |= {"upgradePolicy": {"mode": "Manual"}, "virtualMachineProfile": profile}
    return HERE | {"sku": {"name": size, "capacity": count}, "properties": facts}


def launch(compute, *arguments, more=None, **options):
    body = encoded(scale_set_of(*arguments, **options) | (more or {}))
    return compute.virtual_machine_scale_sets.begin_create_or_update("run", "nodes", body).result()


def assign(fake, role, principal_id, scope=GROUP, guid=None, **more):
    facts = {"roleDefinitionId": f"{HOME}/{AUTHORIZATION}/roleDefinitions/{role}"}
    body = {"properties": facts | {"principalId": principal_id} | more}
    path = f"{scope}/{AUTHORIZATION}/roleAssignments/{guid or uuid.uuid4()}"
    return send(fake, "PUT", path, body)


def cluster_of(size=T4, priority="Dedicated"):
    settings = {"vmSize": size, "vmPriority": priority, "scaleSettings": {"maxNodeCount": 2}}
    facts = {"computeType": "AmlCompute", "properties": settings}
    return HERE | {"identity": {"type": "SystemAssigned"}, "properties": facts}


def job_of(workspace, command="true", nodes=1, **more):
    facts = {"jobType": "Command", "command": command, "resources": {"instanceCount": nodes}}
    facts["computeId"] = f"{workspace.id}/computes/gpus"
    facts["environmentId"] = f"{workspace.id}/environments/image/versions/1"
    facts["distribution"] = {"distributionType": "PyTorch", "processCountPerInstance": 1}
    return {"properties": facts | more}
