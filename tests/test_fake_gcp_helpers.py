"""What the tests of the stand-in for Google Cloud share. It has no tests of its own."""

from contextlib import closing, contextmanager

import pytest
from googleapiclient.errors import HttpError

from fake_gcp import FakeGcp

REGION, ZONE = "us-central1", "us-central1-a"
HERE = {"project": "proj", "zone": ZONE}
IMAGE = (
    "projects/deeplearning-platform-release/global/images/family/"
    "pytorch-2-9-cu129-ubuntu-2204-nvidia-580"
)
RCLONE = (
    "rclone --config= --retries=1 --gcs-bucket-policy-only --gcs-no-check-bucket "
    "--gcs-endpoint=$CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE"
)


@pytest.fixture
def fake():
    with closing(FakeGcp()) as gcp:
        yield gcp


@contextmanager
def refused(status, text):
    with pytest.raises(HttpError) as caught:
        yield
    assert text in caught.value.content.decode()
    assert caught.value.status_code == status


def every(collection, method="list", key="items", **parameters):
    request, found = getattr(collection, method)(**parameters), []
    while request:
        reply = request.execute()
        found += reply.get(key, [])
        request = getattr(collection, f"{method}_next")(request, reply)
    return found


def finish(compute, request):
    """Makes a request of Compute Engine, and gives the codes of its operation's errors."""
    operation = request.execute()
    scope = {
        key: operation[key].rpartition("/")[2] for key in ("zone", "region") if key in operation
    }
    operations = getattr(compute, f"{next(iter(scope), 'global')}Operations")()
    done = operations.wait(project="proj", operation=operation["name"], **scope).execute()
    assert done["status"] == "DONE"
    return [each["code"] for each in done.get("error", {}).get("errors", [])]


def properties_of(kind="n2-standard-4", disk=None, metadata=None, **more):
    boot = {"boot": True, "autoDelete": True, "initializeParams": {"sourceImage": IMAGE}}
    boot["initializeParams"] |= disk or {}
    items = [{"key": key, "value": value} for key, value in (metadata or {}).items()]
    return {
        "machineType": kind,
        "disks": [boot],
        "networkInterfaces": [{"accessConfigs": [{"type": "ONE_TO_ONE_NAT"}]}],
        "scheduling": {"onHostMaintenance": "TERMINATE"},
        "metadata": {"items": items},
    } | more


def launch(compute, names, *arguments, request_id=None, **more):
    body = {"count": str(len(names)), "perInstanceProperties": {name: {} for name in names}}
    body["instanceProperties"] = properties_of(*arguments, **more)
    return compute.instances().bulkInsert(**HERE, body=body, requestId=request_id)
