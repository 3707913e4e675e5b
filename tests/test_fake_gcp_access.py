"""The stand-in for Google Cloud: its logins and rights, its checks of requests, and its faults."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from google.auth import identity_pool
from google.auth.exceptions import RefreshError
from google.oauth2 import service_account
from google.oauth2.credentials import Credentials

import test_fake_gcp_helpers
from fake_gcp import (
    COMPUTE_ACCOUNT,
    LOST_REPLY,
    FakeGcp,
    Hold,
    OperationError,
    RefusalError,
)
from fake_gcp.project import CLOUD_PLATFORM, SCOPE
from test_fake_gcp_helpers import HERE, REGION, ZONE, finish, launch, refused
from testbed import wait_for

fake = test_fake_gcp_helpers.fake


def test_each_kind_of_credentials_gets_a_token(fake, tmp_path):
    def caller_with(credentials):
        fake.client("storage", credentials=credentials).buckets().list(project="proj").execute()
        return fake.calls[-1].caller

    def loaded(file):
        if file["type"] == "authorized_user":  # Its loader would ask Google itself.
            names = "refresh_token", "token_uri", "client_id", "client_secret"
            return Credentials(None, **{name: file[name] for name in names})
        if file["type"] == "external_account":  # Its loader would ask for the project's id.
            return identity_pool.Credentials.from_info(file, scopes=[CLOUD_PLATFORM])
        return service_account.Credentials.from_service_account_info(file, scopes=[CLOUD_PLATFORM])

    robot, other = fake.add_account("robot", ["*"]), fake.add_account("other", ["storage.*"])
    key, login = fake.key_credentials(robot), fake.login_credentials("ada@example.com")
    outside = fake.federated_credentials(tmp_path / "ci")
    assert caller_with(loaded(key)) == robot
    assert caller_with(loaded(login)) == "ada@example.com"
    assert caller_with(loaded(outside)).endswith("/subject/ci")
    accounts = fake.client("iamcredentials", credentials=loaded(key)).projects().serviceAccounts()
    asked = {"name": f"projects/-/serviceAccounts/{other}", "body": {"scope": [CLOUD_PLATFORM]}}
    borrowed = accounts.generateAccessToken(**asked).execute()["accessToken"]
    assert caller_with(Credentials(borrowed)) == other
    fake.permissions[robot].clear()
    with refused(403, "iam.serviceAccounts.getAccessToken"):
        accounts.generateAccessToken(**asked).execute()

    forged = rsa.generate_private_key(65537, 2048).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    with pytest.raises(RefreshError, match="Invalid JWT Signature"):
        caller_with(loaded(key | {"private_key": forged.decode()}))
    del fake.grants[login["refresh_token"]]
    with pytest.raises(RefreshError, match="expired or revoked"):
        caller_with(loaded(login))


def test_a_call_needs_a_live_token_a_scope_and_a_permission(fake):
    def make_bucket(token):
        buckets = fake.client("storage", credentials=Credentials(token)).buckets()
        return buckets.insert(project="proj", body={"name": "store"}).execute()

    admin = fake.add_account("admin", ["storage.*"])
    for token in ("ya29.made-up", fake.issue_token(admin, seconds=1e-6)):
        with refused(401, "UNAUTHENTICATED"):
            make_bucket(token)
    with refused(403, "ACCESS_TOKEN_SCOPE_INSUFFICIENT"):
        make_bucket(fake.issue_token(admin, [f"{SCOPE}devstorage.read_only"]))
    with refused(403, "storage.buckets.create"):
        make_bucket(fake.issue_token(COMPUTE_ACCOUNT))
    fake.disabled.add("storage")
    with refused(403, "SERVICE_DISABLED"):
        make_bucket(fake.issue_token(admin))
    fake.disabled.clear()
    assert make_bucket(fake.issue_token(admin))["location"] == "US"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"colour": "red"}, "has no field colour"),
        ({"count": 1}, "count must be of the type string"),
        ({"count": "one"}, "count must match"),
        ({"perInstanceProperties": {"a": {"name": "a"}}}, "name is read-only"),
        ({"instanceProperties": {"scheduling": {"provisioningModel": "CHEAP"}}}, "cannot be"),
        ({"sourceInstanceTemplate": "global/instanceTemplates/a"}, "is not modelled"),
    ],
)
def test_a_request_that_breaks_the_specification_fails_the_test(change, complaint):
    fake = FakeGcp()
    with refused(400, "malformed"):
        fake.client("compute").instances().bulkInsert(**HERE, body=change).execute()
    with pytest.raises(AssertionError, match=complaint):
        fake.close()


def test_faults_are_scripted_by_action_and_place(fake):
    compute, hold, request_id = fake.client("compute"), Hold(), str(uuid.uuid4())
    slow_down = RefusalError(403, "Rate Limit Exceeded", "rateLimitExceeded")
    fake.faults["instances.bulkInsert", ZONE] = [slow_down, OperationError("INTERNAL_ERROR")]
    fake.faults["instances.bulkInsert"] = [LOST_REPLY]
    with refused(403, "rateLimitExceeded"):
        launch(compute, ["a"]).execute()
    assert finish(compute, launch(compute, ["a"])) == ["INTERNAL_ERROR"]
    # httplib2 sends a request again when its connection is closed.
    assert finish(compute, launch(compute, ["a"], request_id=request_id)) == []
    assert (len(fake.made("instances.bulkInsert")), fake.leftovers()) == (4, ["instance a"])
    with refused(409, "alreadyExists"):
        launch(compute, ["a"], request_id=str(uuid.uuid4())).execute()

    fake.faults["instances.delete", REGION] = [hold]
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(compute.instances().delete(**HERE, instance="a").execute)
        wait_for(lambda: hold.reached.is_set() and not fake.leftovers(), "the deletion")
        assert not reply.done()
        hold.release()
    fake.outage.add("instances.list")
    with refused(503, "backendError"):
        compute.instances().list(**HERE).execute()
