"""The stand-in for Blob Storage, as Microsoft's Python clients and rclone find it."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import BlobServiceClient, generate_container_sas

import test_fake_azure_helpers
from fake_azure import (
    BLOB_READER,
    OWNER,
)
from fake_azure.clients import credential_of, transport
from fake_azure.signatures import make_sas
from test_fake_azure_helpers import HERE, refused
from testbed import require
from testbed.buckets import AzureBucket
from testbed.commands import clean_environment, run, write_file

fake = test_fake_azure_helpers.fake


@pytest.fixture
def _azurite():
    require(AzureBucket.program.exists() and shutil.which("rclone"), "needs Azurite and rclone")


@pytest.mark.usefixtures("_azurite")
def test_blobs_take_roles_keys_and_delegation(fake):
    fake.client("resource").resource_groups.create_or_update("kept", HERE)
    storage, url = fake.client("storage"), fake.local_url
    body = HERE | {"kind": "StorageV2", "sku": {"name": "Standard_LRS"}}
    made = storage.storage_accounts.begin_create("kept", "store", body).result()
    storage.blob_containers.create("kept", "store", "runs", {})
    assert fake.leftovers() == []

    def service(credential):
        options = {"transport": transport(url), "retry_total": 0}
        return BlobServiceClient(made.primary_endpoints.blob, credential, **options)

    owner = fake.add_user("owner", OWNER)
    by_token = service(credential_of(url, owner))
    key = storage.storage_accounts.list_keys("kept", "store").keys[0].value
    by_key = service({"account_name": "store", "account_key": key}).get_container_client("runs")
    for name in ("a/b c+d", "e"):
        by_key.upload_blob(name, b"text")
    with refused("AuthorizationPermissionMismatch"):
        by_token.get_blob_client("runs", "e").download_blob()
    fake.assign(owner, BLOB_READER, made.id)
    fake.page_size = 1
    assert list(by_token.get_container_client("runs").list_blob_names()) == ["a/b c+d", "e"]

    start = datetime.now(UTC)
    with refused("InvalidXmlNodeValue"):
        by_token.get_user_delegation_key(start, start + timedelta(days=8))
    lent = by_token.get_user_delegation_key(start, start + timedelta(days=1))
    fields = {"sr": "c", "sp": "rw", "se": lent.signed_expiry, "skoid": lent.signed_oid}
    fields |= {"skt": lent.signed_start, "ske": lent.signed_expiry}
    by_sas = service(make_sas(lent.value, fields, "store", "runs")).get_container_client("runs")
    fake.all("storageAccounts")[0].body["properties"] = {"allowSharedKeyAccess": False}
    assert by_sas.download_blob("e").readall() == b"text"
    with refused("AuthorizationPermissionMismatch"):
        by_sas.upload_blob("f", b"more than its signer may")
    with refused("KeyBasedAuthenticationNotPermitted"):
        by_key.download_blob("e")


@pytest.mark.usefixtures("_azurite")
def test_rclone_works_with_each_sas_until_it_expires(fake, tmp_path):
    account = fake.add_storage("store", "runs")
    accounts = fake.client("storage").storage_accounts
    expiry = datetime.now(UTC) + timedelta(hours=1)
    terms = {"permissions": "racwdl", "shared_access_expiry_time": expiry}
    narrow = terms | {"canonicalized_resource": "/blob/store/runs", "resource": "c"}
    narrow = accounts.list_service_sas("storage", "store", narrow).service_sas_token
    wide = terms | {"services": "b", "resource_types": "sco"}
    wide = accounts.list_account_sas("storage", "store", wide).account_sas_token
    write_file(tmp_path / "in/a b", "text")

    def rclone(url, *arguments, status=0):
        env = clean_environment() | {"RCLONE_AZUREBLOB_SAS_URL": f"{fake.local_url}/store{url}"}
        options = ("--config=/dev/null", "--retries=1", "--low-level-retries=1")
        return run("rclone", *options, *arguments, env=env, status=status)

    rclone(f"/runs?{narrow}", "copy", tmp_path / "in", ":azureblob:runs/one")
    rclone(f"?{wide}", "moveto", ":azureblob:runs/one/a b", ":azureblob:runs/two/c")
    assert fake.blobs("store", "runs") == {"two/c": b"text"}

    # Microsoft's signer is the check on ours.
    own = generate_container_sas("store", "runs", account.key, permission="rl", expiry=expiry)
    assert rclone(f"/runs?{own}", "cat", ":azureblob:runs/two/c").stdout == "text"
    fake.skip(3600)
    assert (
        "AuthenticationFailed"
        in rclone(f"/runs?{own}", "lsf", ":azureblob:runs", status=None).stderr
    )
