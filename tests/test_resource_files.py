"""What is wrong with a file of things that stay is said before any cloud is asked."""

import re

import pytest

from testbed.resources import FILE

NOWHERE = "127.0.0.1:1"
OFFLINE = dict.fromkeys(("http_proxy", "https_proxy"), f"http://{NOWHERE}")
OFFLINE |= {"no_proxy": "", "AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": NOWHERE}
BUCKET = "kind: bucket\nname: runs\nwhere: aws/us-east-1\n"
MACHINES = "kind: pool\nname: a\nwhere: ec2/us-east-1\nnodes: 1\ngpus: L4\n"
AMI = "kind: image\nname: base\nwhere: ec2/us-east-1\n"
ZONE = "us-central1/us-central1-a"
POOL = f"kind: pool\nname: a\nwhere: gke/{ZONE}\ncluster: b\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("kind: buckett", 1, "did you mean `bucket`"),
        ("run: python train.py", 1, "start it with `muster run`"),
        (BUCKET + "public: true", 4, "unknown key `public`"),
        (BUCKET.replace("runs", "My_Runs"), 2, "lower-case"),
        (BUCKET.replace("/us-east-1", ""), 3, "like aws/us-east-1"),
        (f"{BUCKET}---\n{BUCKET}", 6, "bucket/runs is declared twice"),
        ("kind: pool\nname: a\nwhere: vertex/us-east4", 3, "this release has no pool at `vertex`"),
        (MACHINES + "idle: 1s", 6, "10s"),
        (MACHINES + "subnet: $(reboot)", 6, "not valid for `subnet`"),
        (MACHINES + "image: pytorch/pytorch", 6, "a container's goes in the job"),
        (MACHINES.replace("east-1", "east-1/eu-west-1a"), 3, "a zone in it"),
        (f"{MACHINES}image: {{ref: base}}\n---\n{AMI}from: pool/a", 6, "taken from it"),
        (AMI, 1, "a `job` or a `setup`"),
        (AMI + "from: dev", 4, "pool/NAME"),
        (AMI + "from: pool/a\nsetup: make", 5, "does not take this"),
        (AMI + "job: absent.yaml", 4, "no such file"),
        (POOL + "nodes: 8..2\ngpus: T4", 5, "a number or a range"),
        (POOL + "nodes: 2\ngpus: K80", 6, "retired"),
        (POOL + "nodes: 2\ngpus: H100:7", 6, "has no such machine"),
        (POOL.replace("r: b", "r: {ref: b}"), 4, "no cluster called `b`"),
        (
            f"kind: network\nname: a\nwhere: gcp/{ZONE}\ninstance_type: n2-standard-4",
            4,
            "GPUDirect",
        ),
        ("kind: image\nname: a\nrepository: localhost/a", 1, "Dockerfile"),
        ("kind: image\nname: a\nrepository: localhost/a:1", 3, "no tag"),
        ("---\n" * 300, 201, "200 documents at most"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_pointed_at(muster, text, line, words):
    muster.write(FILE, text)
    said = muster("diff", FILE, status=2, env=OFFLINE).stderr
    assert f"{FILE}:{line}:" in said
    assert words in said


def test_an_empty_file_deletes_nothing(muster):
    muster.write(FILE, "# to be written\n---\n")
    assert "declares nothing" in muster("apply", FILE, "--yes", status=2, env=OFFLINE).stderr


def test_it_is_checked_but_not_run_as_a_job(muster):
    muster.write(FILE, BUCKET + "nodes: 2")
    assert muster("check", FILE, "--json", status=2).json()["errors"][0]["line"] == 4
    muster.write(FILE, BUCKET)
    assert muster.json("check", FILE)["valid"]
    assert "`muster apply`" in muster("run", FILE, status=2).stderr


def test_a_job_names_only_what_has_been_applied(muster):
    for fields in ({"image": {"ref": "a"}}, {"inputs": {"b": {"ref": "a"}}}, {"where": "pool/a"}):
        said = muster("check", muster.write_job(run="true", **fields), status=2).stderr
        assert re.search("no (image|bucket|pool) called `a` has been applied", said)
    muster("check", muster.write_job(run="true", where="pool/a"), "--where=local")
