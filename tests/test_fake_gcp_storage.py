"""The stand-in for Cloud Storage, as Google's Python client and rclone find it."""

import io

from google.oauth2.credentials import Credentials
from googleapiclient.http import MediaIoBaseUpload

import test_fake_gcp_helpers
from fake_gcp import (
    COMPUTE_ACCOUNT,
)
from test_fake_gcp_helpers import (
    RCLONE,
    every,
    refused,
)
from testbed.commands import clean_environment, run, write_file

fake = test_fake_gcp_helpers.fake


def media(content, **options):
    return MediaIoBaseUpload(io.BytesIO(content), "application/octet-stream", **options)


def test_a_bucket_is_open_only_to_those_with_a_role(fake):
    buckets = fake.client("storage").buckets()
    fake.add_bucket("theirs", project="elsewhere")
    fake.add_bucket("store", files={"a": "text"})
    with refused(409, "not available"):
        buckets.insert(project="proj", body={"name": "theirs"}).execute()
    with refused(403, "storage.buckets.get"):
        buckets.get(bucket="theirs").execute()
    assert [each["name"] for each in every(buckets, project="proj")] == ["store"]

    node = Credentials(fake.issue_token(COMPUTE_ACCOUNT))
    objects = fake.client("storage", credentials=node).objects()
    with refused(403, "storage.objects.get"):
        objects.get_media(bucket="store", object="a").execute()
    policy = buckets.getIamPolicy(bucket="store").execute()
    members = [f"serviceAccount:{COMPUTE_ACCOUNT}"]
    for role in ("objectViewer", "objectCreator"):
        policy["bindings"].append({"role": f"roles/storage.{role}", "members": members})
    buckets.setIamPolicy(bucket="store", body=policy).execute()
    with refused(412, "conditionNotMet"):
        buckets.setIamPolicy(bucket="store", body=policy).execute()
    assert objects.get_media(bucket="store", object="a").execute() == b"text"
    with refused(403, "storage.objects.delete"):
        objects.insert(bucket="store", name="a", media_body=media(b"other")).execute()


def test_objects_are_written_read_listed_and_deleted(fake):
    objects, large = fake.client("storage").objects(), bytes(range(256)) * 2500
    fake.add_bucket("store")
    once = {"bucket": "store", "name": "a/b c", "ifGenerationMatch": 0}
    objects.insert(**once, media_body=media(b"0123456789")).execute()
    with refused(412, "conditionNotMet"):
        objects.insert(**once, media_body=media(b"again")).execute()
    objects.insert(bucket="store", body={"name": "empty"}, media_body=media(b"")).execute()
    chunks = media(large, resumable=True, chunksize=2**18)
    objects.insert(bucket="store", body={"name": "large"}, media_body=chunks).execute()
    assert fake.objects("store") == {"a/b c": b"0123456789", "empty": b"", "large": large}

    tail = objects.get_media(bucket="store", object="a/b c")
    tail.headers["range"] = "bytes=7-"
    assert tail.execute() == b"789"
    tail.headers["range"] = "bytes=10-"
    with refused(416, "range"):
        tail.execute()
    fake.page_size = 1
    assert every(objects, key="prefixes", bucket="store", delimiter="/") == ["a/"]
    objects.delete(bucket="store", object="large").execute()
    listed = every(objects, bucket="store", fields="nextPageToken,items(name,size)")
    assert listed == [{"name": "a/b c", "size": "10"}, {"name": "empty", "size": "0"}]


def test_rclone_signs_in_with_the_key_and_moves_files(fake, tmp_path):
    fake.add_bucket("store")
    large = bytes(17 * 2**20)  # More than one chunk.
    write_file(tmp_path / "in/large", large)
    write_file(tmp_path / "in/a b/c", "text")
    script = f"""{RCLONE} copy in :gcs:store/first
        {RCLONE} move :gcs:store/first :gcs:store/second
        {RCLONE} copy :gcs:store/second out"""
    run("sh", "-ec", script, env=clean_environment() | fake.env(), cwd=tmp_path)
    assert list(fake.objects("store")) == ["second/a b/c", "second/large"]
    assert (tmp_path / "out/large").read_bytes() == large
