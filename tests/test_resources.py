"""`diff`, `apply` and `destroy`, against the clouds' stand-ins."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import pytest

from fake_aws import FakeAws, Hold, RefusalError
from fake_azure import HOME, FakeAzure
from fake_gcp import FakeGcp
from testbed import Muster, scratch_folder, wait_for
from testbed.resources import (
    FILE,
    actions,
    apply,
    at_call,
    declare,
    destroy,
    is_cut_off,
    outputs,
    writes,
)

CLOUDS = ("aws", "gcp", "azure")
PLACES = {"aws": "aws/us-west-2", "gcp": "gcp/us-central1", "azure": "azure/eastus"}
OTHER_PLACES = {"aws": "aws/us-east-1", "gcp": "gcp/us-east4", "azure": "azure/westus2"}
POOL = {"kind": "pool", "name": "a100s", "where": "azureml/eastus", "workspace": "lab"}
POOL |= {"gpus": "A100-80GB:8", "nodes": "0..8"}
every_cloud = pytest.mark.parametrize("site", CLOUDS, indirect=True)
on_aws = pytest.mark.parametrize("site", ["aws"], indirect=True)
on_azure = pytest.mark.parametrize("site", ["azure"], indirect=True)


@dataclass
class Site:
    name: str
    cloud: Any
    muster: Muster

    @property
    def bucket(self):
        return {"kind": "bucket", "name": "runs", "where": PLACES[self.name]}

    @property
    def registry(self):
        return {"kind": "registry", "name": "images", "where": PLACES[self.name]}

    def declare_all(self):
        """Gives their keys."""
        resources = [self.bucket, self.registry, *[POOL] * (self.name == "azure")]
        declare(self.muster, *resources)
        return {f"{each['kind']}/{each['name']}" for each in resources}

    def existing(self):
        cloud = self.cloud
        if self.name == "azure":
            found = {
                "bucket/runs": [x for x in cloud.all("storageAccounts") if not x.is_stock],
                "registry/images": cloud.all("registries"),
                "pool/a100s": cloud.all("computes"),
            }
        else:
            registries = cloud.repositories if self.name == "gcp" else cloud.repository_tags
            found = {"bucket/runs": cloud.buckets, "registry/images": registries}
        assert all(len(each) <= 1 for each in found.values()), found
        return {key for key, each in found.items() if each}

    def account(self):
        return next(x for x in self.cloud.all("storageAccounts") if not x.is_stock)

    def fill_bucket(self):
        if self.name == "azure":
            self.cloud.put_blob(self.account().name, "runs", "weights", "1")
        elif self.name == "gcp":
            self.cloud.add_bucket("runs", files={"weights": "1", "a b/<&>+é": "2"})
        else:
            keys = ["a b/<&>+é", "bell\a", *(f"shard-{n}" for n in range(1100))]
            self.cloud.add_bucket("other", files=dict.fromkeys(keys, "1"))
            self.cloud.buckets["runs"].objects = self.cloud.buckets.pop("other").objects

    def open_bucket(self):
        if self.name == "azure":
            self.account().properties["allowBlobPublicAccess"] = True
        elif self.name == "gcp":
            access = self.cloud.buckets["runs"].facts["iamConfiguration"]
            access["publicAccessPrevention"] = "inherited"
        else:
            self.cloud.buckets["runs"].blocks = {}


@pytest.fixture
def site(request, muster):
    fake = {"aws": FakeAws, "gcp": FakeGcp, "azure": FakeAzure}[request.param]
    with closing(fake()) as cloud:
        if request.param == "azure":
            cloud.retry_after = cloud.operation_seconds = 0
            cloud.add_workspace()
        muster.env = {name: text for name, text in muster.env.items() if "AWS_" not in name}
        muster.env |= cloud.env() | {"HOME": str(muster.folder)}
        yield Site(request.param, cloud, muster)


@pytest.fixture
def colleague(site):
    """Another installation, with the same account and the same folder."""
    with scratch_folder() as folder, closing(Muster(folder)) as other:
        other.env = site.muster.env | {"MUSTER_HOME": str(other.home)}
        other.cwd = site.muster.cwd
        yield other


@every_cloud
def test_a_file_is_shown_made_kept_and_destroyed(site):
    muster, keys = site.muster, site.declare_all()
    assert actions(muster) == dict.fromkeys(keys, "create")
    assert "create  bucket/runs" in muster("diff", FILE, "--exit-code", status=1).stdout
    assert "add `--yes`" in muster("apply", FILE, status=2).stderr
    assert writes(site.cloud) == []

    made = apply(muster, "--json").json()["resources"]
    assert made[0]["outputs"]["uri"].startswith(("s3://runs", "gs://runs", "az://runs@"))
    assert site.existing() == set(outputs(muster)) == keys
    for command in ("ps", "cost"):
        assert "registry/images" in muster(command).stdout
    assert len(muster.json("cost")["resources"]) == len(keys)

    site.cloud.calls.clear()
    assert made[0]["outputs"]["uri"] in muster("apply", FILE).stdout
    muster("diff", FILE, "--exit-code")
    assert writes(site.cloud) == []

    muster("destroy", "registry/images", "--yes")
    assert actions(muster) == {"registry/images": "create"}
    destroy(muster)
    assert site.existing() == set(outputs(muster)) == set()
    assert "Nothing is to be changed" in destroy(muster).stderr


@every_cloud
@pytest.mark.timeout(600)
def test_killed_after_any_call_it_finishes_when_run_again(site):
    muster, keys = site.muster, site.declare_all()
    number, is_cut = 0, True
    while is_cut:
        number += 1
        is_cut = is_cut_off(muster, site.cloud, "apply", at_call(number))
        assert site.existing() <= set(outputs(muster)), number
        apply(muster)
        assert (site.existing(), actions(muster)) == (keys, {}), number

        is_cut |= is_cut_off(muster, site.cloud, "destroy", at_call(number))
        assert site.existing() <= set(outputs(muster)), number
        destroy(muster)
        assert site.existing() == set(outputs(muster)) == set(), number
    assert number > 10


@every_cloud
def test_an_opened_bucket_is_drift_and_is_closed_again(site):
    declare(site.muster, site.bucket)
    apply(site.muster)
    site.open_bucket()
    shown = site.muster("diff", FILE).stdout
    assert "may be public -> private  changed outside Muster" in shown
    apply(site.muster)
    assert actions(site.muster) == {}


@every_cloud
def test_a_bucket_with_data_goes_only_when_forced(site):
    muster = site.muster
    declare(muster, site.bucket, site.registry)
    apply(muster)
    site.fill_bucket()
    site.cloud.calls.clear()
    assert "bucket/runs has data in it" in destroy(muster, status=125).stderr
    declare(muster, site.registry)
    assert actions(muster) == {"bucket/runs": "delete"}
    apply(muster, status=125)
    declare(muster, site.bucket | {"where": OTHER_PLACES[site.name]}, site.registry)
    assert actions(muster) == {"bucket/runs": "replace"}
    apply(muster, status=125)
    assert writes(site.cloud) == []

    apply(muster, "--force")
    assert actions(muster) == {}
    destroy(muster)
    assert site.existing() == set()


@every_cloud
def test_another_installation_finds_all_again_once_it_is_told_the_id(site, colleague):
    keys = site.declare_all()
    apply(site.muster)
    own_id = (site.muster.home / "installation").read_text()
    site.cloud.calls.clear()
    assert f"muster adopt {own_id}" in apply(colleague, status=125).stderr
    assert "it is not ours, and stays" in destroy(colleague, "--force").stderr
    colleague("adopt", own_id, "--where", PLACES[site.name])
    assert outputs(colleague) == outputs(site.muster)
    assert (actions(colleague), writes(site.cloud)) == ({}, [])
    (site.muster.cwd / FILE).unlink()
    colleague("destroy", *keys, "--yes")
    assert site.existing() == set()


@every_cloud
def test_what_is_not_ours_is_adopted_only_on_request(site, colleague):
    keys = {"bucket/runs", "registry/images"}
    declare(site.muster, site.bucket, site.registry)
    apply(colleague)
    flags = [f"--adopt={key}" for key in keys]
    apply(site.muster, *flags[1:], status=125)
    apply(site.muster, *flags)
    assert actions(site.muster) == {}
    destroy(colleague)
    assert site.existing() == keys


@on_aws
def test_adoption_keeps_a_buckets_data_tags_and_rules(site):
    site.cloud.add_bucket("runs", "us-west-2", {"weights": "1"})
    bucket, tag = site.cloud.buckets["runs"], {"Key": "team", "Value": "R&D"}
    bucket.tags = [tag]
    rules = bucket.rules = [{"ID": "mine", "Status": "Enabled"}]
    declare(site.muster, site.bucket | {"where": "aws/us-east-1"})
    assert "Muster did not make it" in apply(site.muster, status=125).stderr
    refused = apply(site.muster, "--adopt=bucket/runs", "--force", status=125)
    assert "has the region us-west-2, which cannot be changed" in refused.stderr
    declare(site.muster, site.bucket)
    apply(site.muster, "--adopt=bucket/runs")
    assert (tag in bucket.tags, bucket.rules, list(bucket.objects)) == (True, rules, ["weights"])


@on_aws
def test_two_at_once_take_turns(site):
    site.declare_all()
    site.cloud.faults["CreateBucket"] = [hold := Hold()]
    first = site.muster.start("apply", FILE, "--yes")
    assert hold.reached.wait(30)
    # Steps that do not depend on each other run at once.
    first.wait_for_output("created registry/images")
    second = site.muster.start("apply", FILE, "--yes")
    second.wait_for_output("Waiting for another")
    hold.release()
    first.wait()
    assert "Nothing is to be changed" in second.wait().stderr
    assert len(site.cloud.made("CreateBucket")) == 1


@on_aws
def test_one_failure_leaves_the_rest_made(site):
    site.declare_all()
    site.cloud.faults["CreateBucket"] = [RefusalError("AccessDenied", 403)]
    assert "bucket/runs: AWS refused s3:CreateBucket" in apply(site.muster, status=125).stderr
    assert "unfinished" in site.muster("ps").stdout
    assert actions(site.muster) == {"bucket/runs": "create"}
    apply(site.muster)
    del site.cloud.buckets["runs"]
    assert "deleted outside Muster" in site.muster("diff", FILE).stdout


@on_aws
def test_data_that_arrives_while_the_user_thinks_is_not_lost(site):
    declare(site.muster, site.bucket)
    apply(site.muster)
    terminal = site.muster.at_terminal(*site.muster.command("destroy", FILE))
    terminal.expect_exact("Go ahead?")
    site.fill_bucket()
    terminal.sendline("y")
    terminal.expect_exact("has data in it")
    wait_for(lambda: not terminal.isalive(), "it to end")
    assert (terminal.exitstatus, site.existing()) == (125, {"bucket/runs"})


@on_aws
def test_a_file_deletes_only_what_it_declared_itself(site):
    muster = site.muster
    site.declare_all()
    apply(muster)
    shutil.move(muster.cwd / FILE, muster.cwd / "renamed.yaml")
    muster("apply", "renamed.yaml")
    declare(muster, site.bucket | {"name": "more"})
    assert actions(muster) == {"bucket/more": "create"}
    muster("destroy", "bucket/runs", "--forget", "--yes")
    assert (set(outputs(muster)), "runs" in site.cloud.buckets) == ({"registry/images"}, True)


@pytest.mark.parametrize("site", ["gcp"], indirect=True)
def test_a_new_default_project_moves_nothing(site):
    site.declare_all()
    apply(site.muster)
    site.muster.env["GOOGLE_CLOUD_PROJECT"] = "another"
    assert actions(site.muster) == {}


@on_aws
def test_another_file_cannot_move_or_destroy_a_namesake(site):
    site.declare_all()
    apply(site.muster)
    other = declare(site.muster, site.bucket | {"where": "aws/us-east-1"}, file="dev.yaml")
    for command in ("apply", "destroy"):
        assert "another bucket/runs" in site.muster(command, other, "--yes", status=2).stderr
    site.muster("destroy", "bucket/gone", "bucket/runs", "--yes")
    assert site.existing() == {"registry/images"}


@on_azure
def test_all_that_a_storage_account_may_hold_counts(site):
    declare(site.muster, site.bucket)
    apply(site.muster)
    site.account().keeps_versions = True
    assert "earlier versions" in destroy(site.muster, status=125).stderr
    site.account().shares = ["home"]
    assert "file shares" in destroy(site.muster, status=125).stderr


@on_azure
def test_a_field_that_is_dropped_goes_back_to_its_default(site):
    declare(site.muster, site.registry | {"tier": "premium"})
    apply(site.muster)
    declare(site.muster, site.registry)
    apply(site.muster)
    assert site.cloud.all("registries")[0].body["sku"] == {"name": "Basic"}


@on_azure
def test_a_compute_cluster_is_priced_resized_and_replaced(site):
    muster, cloud = site.muster, site.cloud
    declare(muster, POOL)
    eight = muster.json("diff", FILE)["change_usd_per_hour"]
    assert (eight["idle"], eight["full"] > 200) == (0, True)
    apply(muster)
    (compute,) = cloud.all("computes")
    scale = {"minNodeCount": 0, "maxNodeCount": 8, "nodeIdleTimeBeforeScaleDown": "PT600S"}
    assert (compute.size.name, compute.scale) == ("Standard_ND96amsr_A100_v4", scale)

    compute.settings["scaleSettings"] |= {"nodeIdleTimeBeforeScaleDown": "PT10M"}
    assert actions(muster) == {}
    declare(muster, POOL | {"nodes": "1..4", "idle": "1h"})
    change = muster.json("diff", FILE)["change_usd_per_hour"]
    assert change == pytest.approx({"idle": eight["full"] / 8, "full": -eight["full"] / 2})
    apply(muster)
    assert (cloud.all("computes"), compute.scale["minNodeCount"]) == ([compute], 1)

    declare(muster, POOL | {"spot": True})
    assert actions(muster) == {"pool/a100s": "replace"}
    apply(muster)
    assert cloud.all("computes")[0].is_spot


@on_azure
def test_a_cluster_that_failed_is_made_anew(site):
    site.cloud.ml_quotas["TotalDedicatedCores"] = 0
    declare(site.muster, POOL)
    assert "vCPU quota of 0" in apply(site.muster, status=125).stderr
    site.cloud.ml_quotas.clear()
    assert actions(site.muster) == {"pool/a100s": "replace"}
    apply(site.muster)
    assert site.cloud.all("computes")[0].state == "Succeeded"


def test_a_job_runs_in_a_pool_and_writes_to_a_bucket_by_their_names(azure_muster, subscription):
    muster = azure_muster
    muster.env |= subscription.env()
    small = {"instance_type": "Standard_D4s_v5", "gpus": "none", "nodes": "0..2"}
    declare(muster, POOL | small, {"kind": "bucket", "name": "runs", "where": "azure/eastus"})
    muster.write_job(
        where="pool/a100s",
        outputs={"ref": "runs", "path": "model"},
        run="echo up; until [ -e /tmp/go ]; do sleep 0.1; done; echo 1 >$MUSTER_OUTPUT_DIR/weights",
    )
    assert "has been applied" in muster("run", "job.yaml", status=2).stderr
    apply(muster)
    run_id = muster.submit("job.yaml", "--yes")
    assert "has 2 nodes at most" in muster("check", "job.yaml", "--nodes=3", status=2).stderr
    assert "only place" in muster("check", "job.yaml", "--where=local,pool/a100s", status=2).stderr
    muster.wait_for_log(run_id, "up", 60)
    assert "live runs on 1 node" in muster("destroy", "pool/a100s", status=125).stderr
    (compute,) = subscription.all("computes")
    compute.jobs[0].hosts[0].run("touch /tmp/go")
    muster("wait", run_id)
    account = outputs(muster)["bucket/runs"]["uri"].partition("@")[2]
    assert subscription.blobs(account, "runs")["model/weights"] == b"1\n"
    destroy(muster, "--force")
    del subscription.resources[f"{HOME}/resourcegroups/muster-eastus"]  # It is meant to stay.
