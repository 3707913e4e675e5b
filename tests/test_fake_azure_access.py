"""The stand-in for Azure: its logins and rights, its checks of requests, and its faults."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.identity import ClientSecretCredential, DefaultAzureCredential

import test_fake_azure_helpers
from fake_azure import (
    BLOB_READER,
    CONTRIBUTOR,
    HOME,
    LOGINS,
    LOST_REPLY,
    OWNER,
    TENANT,
    FakeAzure,
    Hold,
    OperationError,
    RefusalError,
    schemas,
)
from fake_azure.clients import credential_of, credential_options, secure
from fake_azure.entra import MANAGEMENT, STORAGE
from test_fake_azure_helpers import (
    AUTHORIZATION,
    GROUP,
    HERE,
    NETWORK,
    SPOT,
    assign,
    cluster_of,
    job_of,
    launch,
    prepare,
    refused,
    rule_of,
    scale_set_of,
    send,
)
from testbed import wait_for

SCALE_SET = f"{GROUP}/providers/Microsoft.Compute/virtualMachineScaleSets/nodes"


fake = test_fake_azure_helpers.fake


def code_of(answer):
    return answer[0], answer[1]["error"]["code"]


@pytest.mark.parametrize("login", LOGINS)
def test_each_login_earns_tokens_for_one_audience(fake, login, monkeypatch):
    for name, value in fake.env(login=login).items():
        monkeypatch.setenv(name, secure(value) if name == "AZURE_AUTHORITY_HOST" else value)
    chosen = {"federated": "WorkloadIdentity", "cli": "AzureCli"}.get(login, "ManagedIdentity")
    chosen = "Environment" if login in ("secret", "certificate") else chosen
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", f"{chosen}Credential")
    credential = DefaultAzureCredential(**credential_options(fake.local_url))

    assert list(fake.client("resource", credential=credential).resource_groups.list()) == []
    assert fake.made("resourceGroups.list")[0].caller == "user"
    for_blobs = credential.get_token(f"{STORAGE}/.default").token
    answer = send(fake, "GET", HOME, token=for_blobs)
    assert code_of(answer) == (401, "InvalidAuthenticationTokenAudience")


def test_bad_secrets_and_old_tokens_are_refused(fake):
    user, options = fake.add_user("user"), credential_options(fake.local_url)
    with pytest.raises(ClientAuthenticationError, match="AADSTS7000215"):
        ClientSecretCredential(TENANT, user.client_id, "x", **options).get_token(MANAGEMENT)
    with pytest.raises(ClientAuthenticationError, match="AADSTS1002012"):
        credential_of(fake.local_url, user).get_token(MANAGEMENT)
    old = fake.issue_token(user, seconds=-1)
    assert code_of(send(fake, "GET", HOME, token=old)) == (401, "ExpiredAuthenticationToken")


def test_roles_go_by_action_and_scope(fake):
    prepare(fake)
    local = fake.issue_token(fake.add_user("local", CONTRIBUTOR, GROUP))
    assert send(fake, "GET", GROUP.upper().replace("SUBSCRIPTIONS", "subscriptions"))[0] == 200
    assert send(fake, "PUT", GROUP, HERE, local)[0] == 200
    assert code_of(send(fake, "PUT", f"{GROUP}2", HERE, local)) == (403, "AuthorizationFailed")
    path = f"{GROUP}/{AUTHORIZATION}/roleAssignments/{uuid.uuid4()}"
    assert code_of(send(fake, "PUT", path, {}, local)) == (403, "AuthorizationFailed")
    (held,) = send(fake, "GET", f"{GROUP}/{AUTHORIZATION}/permissions", token=local)[1]["value"]
    assert held["actions"] == ["*"]

    with refused("LinkedAuthorizationFailed", "subnets/join/action"):
        launch(fake.client("compute", {"Actions": ["Microsoft.Compute/*"]}))
    assert list(fake.client("resource", []).resource_groups.list()) == []


def test_an_assignment_outlives_its_identity_unless_it_is_in_the_group(fake):
    prepare(fake)
    path = f"{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes"
    who, guid = send(fake, "PUT", path, HERE)[1]["properties"]["principalId"], uuid.uuid4()
    typed = {"principalType": "ServicePrincipal"}
    assert code_of(assign(fake, OWNER, who)) == (400, "PrincipalNotFound")
    assert assign(fake, OWNER, who, guid=guid, **typed)[0] == 201
    assert assign(fake, OWNER, who, guid=guid, **typed)[0] == 200
    assert code_of(assign(fake, OWNER, who, **typed)) == (409, "RoleAssignmentExists")
    account = fake.add_storage("kept")
    assign(fake, BLOB_READER, who, account.id, **typed)

    fake.client("resource").resource_groups.begin_delete("run").result()
    assert fake.leftovers() == [f"assignment of Storage Blob Data Reader on {account.id}"]


def test_groups_are_paged_filtered_and_deleted_slowly(fake):
    groups = fake.client("resource").resource_groups
    fake.page_size, fake.stalled = 2, {"resourceGroups.delete"}
    for name in "abcde":
        groups.create_or_update(name, HERE | {"tags": {"run": name} if name != "c" else {}})
    assert [each.name for each in groups.list(filter="tagName eq 'run'")] == list("abde")
    assert len(fake.made("resourceGroups.list")) == 2
    with refused("InvalidResourceGroupLocation"):
        groups.create_or_update("a", {"location": "westus"})

    deletion = groups.begin_delete("a")
    with refused("ResourceGroupBeingDeleted"):
        groups.create_or_update("a", HERE)
    fake.stalled.clear()
    deletion.result()
    with refused("ResourceGroupNotFound"):
        groups.begin_delete("a")


def test_a_provider_must_be_registered(fake):
    fake.unregistered.add("Microsoft.Network")
    with refused("MissingSubscriptionRegistration"):
        prepare(fake)
    providers = fake.client("resource").providers
    providers.register("Microsoft.Network")
    wait_for(lambda: providers.get("Microsoft.Network").registration_state == "Registered", "it")
    prepare(fake)


def test_scripted_faults(fake):
    compute, groups = prepare(fake), fake.client("resource").resource_groups
    hold, throttle = Hold(), RefusalError(429, "TooManyRequests", retry_after=7)
    fake.faults["resourceGroups.put", "eastus"] = [throttle, LOST_REPLY, hold]
    with pytest.raises(HttpResponseError) as caught:
        groups.create_or_update("a", HERE)
    assert caught.value.response.headers["Retry-After"] == "7"
    with pytest.raises(AzureError):
        groups.create_or_update("b", HERE)
    with ThreadPoolExecutor() as pool:
        pool.submit(groups.create_or_update, "c", HERE)
        assert hold.reached.wait(30)
        assert [each.name for each in fake.all("resourceGroups")] == ["run", "b", "c"]
        hold.release()

    fake.outage.add("resourceGroups.get")
    with refused("ServiceUnavailable"):
        groups.get("run")
    fake.faults["virtualMachineScaleSets.put"] = [OperationError("InternalExecutionError")]
    with refused("InternalExecutionError"):
        launch(compute)
    assert not any(each.is_billed for each in fake.instances)


@pytest.mark.parametrize("has_schemas", [True, False])
def test_bodies_are_checked_with_or_without_the_schemas(has_schemas, monkeypatch, tmp_path):
    if not has_schemas:
        monkeypatch.setattr(schemas, "FOLDER", tmp_path)
    workspace = type("Workspace", (), {"id": "/lab"})
    limits = {"jobLimitsType": "Command", "timeout": "PT1H"}
    cases = [
        ("Compute/virtualMachineScaleSets", scale_set_of(**SPOT), "evictionPolicy", "Delete"),
        ("Network/networkSecurityGroups/securityRules", rule_of("22"), "direction", "Inbound"),
        ("MachineLearningServices/workspaces/computes", cluster_of(), "vmPriority", "Dedicated"),
        (
            "MachineLearningServices/workspaces/jobs",
            job_of(workspace, limits=limits),
            "instanceCount",
            "PyTorch",
        ),
    ]
    for kind, body, name, value in cases:
        schemas.check_body(f"Microsoft.{kind}", body)
        for word in (name, value):
            misspelt = json.loads(json.dumps(body).replace(f'"{word}"', f'"{word}s"'))
            with pytest.raises(AssertionError):
                schemas.check_body(f"Microsoft.{kind}", misspelt)


@pytest.mark.parametrize(
    ("path", "body", "query", "text"),
    [
        (GROUP, HERE, {"api-version": "2019-01-01"}, "the api-version is 2019-01-01"),
        (f"{NETWORK}/loadBalancers/one", HERE, {}, "is not modelled"),
        (SCALE_SET, scale_set_of() | {"skew": 1}, {}, "skew"),
    ],
)
def test_violations_fail_the_test(path, body, query, text):
    fake = FakeAzure()
    assert send(fake, "PUT", path, body, **query)[0] == 400
    with pytest.raises(AssertionError, match=text):
        fake.close()
