"""The stand-in for Vertex AI, as Google's Python client and a job's replicas find it."""

import json
import tarfile

import test_fake_gcp_helpers
from fake_gcp import (
    COMPUTE_ACCOUNT,
    VERTEX_AGENT,
)
from test_fake_gcp_helpers import RCLONE, REGION, every, refused
from testbed import wait_for
from testbed.commands import write_file

PARENT = f"projects/proj/locations/{REGION}"
PREBUILT = "us-docker.pkg.dev/vertex-ai/training/pytorch-gpu.2-4.py310:latest"


fake = test_fake_gcp_helpers.fake


def job_of(script="true", workers=0, machine=None, task=None, **spec):
    pool = {"machineSpec": machine or {"machineType": "n1-standard-4"}, "replicaCount": "1"}
    pool |= task or {"containerSpec": {"imageUri": PREBUILT, "command": ["sh", "-ec", script]}}
    pools = [pool, *[pool | {"replicaCount": str(workers)}] * bool(workers)]
    return {"displayName": "job", "jobSpec": {"workerPoolSpecs": pools} | spec}


def custom_jobs(fake, **options):
    return fake.client("aiplatform", **options).projects().locations().customJobs()


def wait_for_state(job, state):
    wait_for(lambda: job.state == state or not job.is_active, f"the job to be {state}", 60)
    assert job.state == state, (job.error, job.log())


def test_custom_jobs_are_checked_listed_cancelled_and_deleted(fake):
    jobs = custom_jobs(fake, permissions=["aiplatform.*"])
    crowded = job_of()
    crowded["jobSpec"]["workerPoolSpecs"][0]["replicaCount"] = "2"
    a100 = {"acceleratorType": "NVIDIA_TESLA_A100", "acceleratorCount": 1}
    for complaint, job in {
        "should be 1": crowded,
        "not supported for machine type": job_of(machine=a100 | {"machineType": "n1-standard-8"}),
        "FLEX_START is not supported": job_of(scheduling={"strategy": "FLEX_START"}),
        "permission to act as": job_of(serviceAccount=COMPUTE_ACCOUNT),
    }.items():
        with refused(400, complaint):
            jobs.create(parent=PARENT, body=job).execute()

    job = job_of() | {"labels": {"run": "one"}}
    names = [
        jobs.create(parent=PARENT, body=each).execute()["name"] for each in (job, job, job_of())
    ]
    wait_for(lambda: {each.state for each in fake.jobs} == {"RUNNING"}, "the jobs")
    with refused(400, "FAILED_PRECONDITION"):
        jobs.delete(name=names[0]).execute()
    jobs.cancel(name=names[0], body={}).execute()
    wait_for_state(fake.jobs[0], "CANCELLED")
    assert jobs.get(name=names[0]).execute()["error"]["code"] == 1
    live = 'labels.run=one AND (state="JOB_STATE_PENDING" OR state="JOB_STATE_RUNNING")'
    assert [x["name"] for x in every(jobs, key="customJobs", parent=PARENT, filter=live)] == [
        names[1]
    ]
    assert jobs.delete(name=names[0]).execute()["done"]
    with refused(404, "NOT_FOUND"):
        jobs.get(name=names[0]).execute()
    fake.skip(7 * 86400)
    wait_for(lambda: not fake.leftovers(), "the timeout")


def test_custom_jobs_wait_or_fail_for_want_of_quota_or_capacity(fake):
    jobs, metric = custom_jobs(fake), "custom_model_training_nvidia_l4_gpus"
    l4 = {"machineType": "g2-standard-4", "acceleratorType": "NVIDIA_L4", "acceleratorCount": 1}

    def submit(**more):
        jobs.create(parent=PARENT, body=job_of(machine=l4, **more)).execute()
        return fake.jobs[-1]

    fake.quotas[REGION, metric] = 1
    service = "aiplatform.googleapis.com"
    name = f"projects/proj/services/{service}/consumerQuotaMetrics/{service}%2F{metric}"
    limits = fake.client("serviceusage").services().consumerQuotaMetrics().limits()
    buckets = limits.get(name=f"{name}/limits/%2Fproject%2Fregion").execute()["quotaBuckets"]
    assert [x["effectiveLimit"] for x in buckets if x.get("dimensions") == {"region": REGION}] == [
        "1"
    ]
    with refused(429, metric):
        submit(workers=1)
    first, second = submit(), submit()
    wait_for_state(first, "RUNNING")
    assert second.state == "QUEUED"

    fake.vertex_full.add(REGION)
    flexible = submit(scheduling={"strategy": "FLEX_START", "maxWaitDuration": "600s"})
    jobs.cancel(name=first.name, body={}).execute()
    wait_for_state(second, "FAILED")
    assert second.error["message"].startswith(f"Resources are insufficient in region: {REGION}")
    assert flexible.state == "PENDING"
    fake.skip(600)
    wait_for_state(flexible, "FAILED")


def test_replicas_find_their_peers_and_buckets_and_end_with_the_first(project):
    script = f"""echo "$CLUSTER_SPEC" >/gcs/store/out/$RANK
        getent hosts $MASTER_ADDR
        [ $RANK = 0 ] || exec sleep 600
        until [ -e /gcs/store/out/1 ] && [ -e /gcs/store/late ]; do sleep 0.05; done
        chmod +x /gcs/store/late; if /gcs/store/late; then exit 1; fi
        rm /gcs/store/out/old
        echo $AIP_CHECKPOINT_DIR | {RCLONE} rcat :gcs:store/direct"""
    project.add_bucket("store", files={"out/old": ""})
    output = {"outputUriPrefix": "gs://store/base"}
    body = job_of(script, workers=1, baseOutputDirectory=output)
    custom_jobs(project).create(parent=PARENT, body=body).execute()
    (job,) = project.jobs
    wait_for(lambda: "out/1" in project.objects("store") or not job.is_active, "the worker")
    project.add_bucket("store", files={"late": "#!/bin/sh\n"})
    wait_for_state(job, "SUCCEEDED")
    stored = project.objects("store")
    assert list(stored) == ["direct", "late", "out/0", "out/1"]
    assert stored["direct"] == b"gs://store/base/checkpoints/\n"
    assert project.made("objects.insert")[0].caller == VERTEX_AGENT
    layout = json.loads(stored["out/1"])
    assert layout["task"] == {"type": "workerpool1", "index": 0}
    assert layout["cluster"]["workerpool0"] == [f"{job.hosts[0].name}:2222"]
    assert job.hosts[1].processes() == []


def test_a_python_package_is_installed_and_its_failure_ends_the_job(project, tmp_path):
    setup = "from setuptools import setup; setup(name='trainer', packages=['trainer'])"
    write_file(tmp_path / "trainer/setup.py", setup)
    write_file(tmp_path / "trainer/trainer/__init__.py", "")
    write_file(tmp_path / "trainer/trainer/task.py", "import sys; print(sys.argv[1:]); sys.exit(3)")
    with tarfile.open(tmp_path / "package", "w:gz") as archive:
        archive.add(tmp_path / "trainer", "trainer")
    project.add_bucket("store", files={"trainer.tar.gz": (tmp_path / "package").read_bytes()})
    package = {"executorImageUri": PREBUILT, "packageUris": ["gs://store/trainer.tar.gz"]}
    package |= {"pythonModule": "trainer.task", "args": ["--steps", "a b"]}
    custom_jobs(project).create(
        parent=PARENT, body=job_of(task={"pythonPackageSpec": package})
    ).execute()
    (job,) = project.jobs
    wait_for_state(job, "FAILED")
    assert "['--steps', 'a b']" in job.log()
    assert "workerpool0-0 exited with a non-zero status of 3" in job.error["message"]


def test_a_spot_job_starts_again_and_a_cancelled_one_has_sigterm(project):
    jobs = custom_jobs(project)
    waits = "trap 'echo warned; exit 1' TERM; echo up; sleep 600 & wait"
    jobs.create(parent=PARENT, body=job_of(waits, scheduling={"strategy": "SPOT"})).execute()
    jobs.create(parent=PARENT, body=job_of("echo tried; exit 1")).execute()
    spot, failing = project.jobs
    wait_for(lambda: spot.log() == "up\n", "the first attempt")
    project.preempt_job(spot)
    wait_for(lambda: spot.log() == "up\nwarned\nup\n", "the second attempt")
    jobs.cancel(name=spot.name, body={}).execute()
    wait_for_state(spot, "CANCELLED")
    assert spot.log() == "up\nwarned\n" * 2
    wait_for_state(failing, "FAILED")
    assert failing.log() == "tried\n" * 2
