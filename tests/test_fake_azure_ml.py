"""The stand-in for Azure ML, as Microsoft's Python clients and a job's nodes find it."""

from azure.storage.blob import ContainerClient

import test_fake_azure_helpers
from fake_azure.clients import transport
from fake_azure.entra import STORAGE
from test_fake_azure_helpers import cluster_of, encoded, hurried, job_of, refused, send
from testbed import wait_for

fake = test_fake_azure_helpers.fake


def prepare_workspace(fake, **cluster):
    workspace, ml = fake.add_workspace(), fake.client("ml")
    image = encoded({"properties": {"image": "pytorch/pytorch"}})
    ml.environment_versions.create_or_update("ml", "lab", "image", "1", image)
    ml.compute.begin_create_or_update("ml", "lab", "gpus", encoded(cluster_of(**cluster))).result()
    return workspace, ml


def submit(ml, name, *arguments, **more):
    return ml.jobs.create_or_update("ml", "lab", name, encoded(job_of(*arguments, **more)))


def await_status(ml, name, status):
    wait_for(lambda: ml.jobs.get("ml", "lab", name).properties.status == status, status)


def failure_of(fake, ml, name):
    await_status(ml, name, "Failed")
    workspace = ml.workspaces.get("ml", "lab")
    api = send(fake, "GET", workspace.discovery_url)[1]["api"]
    url = f"{api}/history/v1.0{workspace.id}/runs/{name}/details"
    details = send(fake, "GET", url, token=fake.issue_token(fake.add_user("admin")))[1]
    return details["error"]["error"]["message"]


def test_a_cluster_needs_quota_of_its_own(fake):
    fake.ml_quotas["Standard NCASv3_T4 Family"] = 0
    with refused("ClusterMinNodesExceedCoreQuota"):
        prepare_workspace(fake)
    ml = fake.client("ml")
    rows = [each for each in ml.usages.list("eastus") if "T4" in each.name.value]
    assert [each.limit for each in rows if "/workspaces/" not in each.id] == [0, -1]
    assert fake.leftovers() == ["computes gpus"]
    ml.compute.begin_delete("ml", "lab", "gpus", "Delete").result()
    assert fake.leftovers() == []


def test_a_job_queues_and_is_preempted_cancelled_or_timed_out(fake):
    workspace, ml = prepare_workspace(fake, priority="LowPriority")
    fake.ml_full.add("eastus")
    for _ in range(2):
        submit(ml, "first", workspace, nodes=2, tags={"run": "1"})
    with refused("UserError", "exists"):
        submit(ml, "first", workspace, "false")

    def cluster():
        return ml.compute.get("ml", "lab", "gpus").properties.properties

    assert wait_for(lambda: cluster().errors, "an error")[0].error.code == "OutOfCapacity"
    fake.ml_full.clear()
    await_status(ml, "first", "Running")
    assert [each.run_id for each in ml.compute.list_nodes("ml", "lab", "gpus")] == ["first"] * 2
    (first,) = fake.jobs
    fake.preempt_job(first)
    wait_for(lambda: first.attempts == 2, "another attempt")
    fake.preempt_job(first, requeues=False)
    assert "PreemptionError" in failure_of(fake, ml, "first")

    submit(ml, "second", workspace)
    submit(ml, "third", workspace, limits={"jobLimitsType": "Command", "timeout": "PT1H"})
    submit(ml, "fourth", workspace, nodes=3)
    assert "2 maximum nodes" in failure_of(fake, ml, "fourth")
    assert [each.name for each in ml.jobs.list("ml", "lab", tag="run=1")] == ["first"]
    await_status(ml, "third", "Running")
    ml.jobs.begin_cancel("ml", "lab", "second").result()
    fake.skip(3601)
    await_status(ml, "third", "Canceled")
    fake.skip(121)
    wait_for(lambda: cluster().current_node_count == 0, "the cluster to empty")
    assert fake.leftovers() == ["computes gpus"]


def test_a_job_runs_its_code_on_every_node_with_its_data(subscription):
    fake = hurried(subscription)
    workspace, ml = prepare_workspace(fake)
    asked = {"pending_upload_type": "TemporaryBlobReference"}
    upload = ml.code_versions.create_or_get_start_pending_upload("ml", "lab", "code", "1", asked)
    place = upload.blob_reference_for_consumption
    script = f"""
        curl -fs -H "secret: $MSI_SECRET" "$MSI_ENDPOINT?api-version=2017-09-01&resource={STORAGE}"
        echo "$(cat "$1/words") $WORLD_SIZE $MASTER_ADDR" >"$2/$NODE_RANK"
        until [ -e "$2/0" ] && [ -e "$2/1" ]; do sleep 0.05; done
        [ "$NODE_RANK" = 0 ] || exit 3
    """
    folder = ContainerClient.from_container_url(
        place.credential.sas_uri, transport=transport(fake.local_url)
    )
    folder.upload_blob("src/main.sh", script)
    body = encoded({"properties": {"codeUri": f"{place.blob_uri}/src"}})
    code = ml.code_versions.create_or_update("ml", "lab", "code", "1", body)
    (store,) = (each.properties for each in ml.datastores.list("ml", "lab", is_default=True))
    assert ml.datastores.list_secrets("ml", "lab", "workspaceblobstore").key
    fake.put_blob(store.account_name, store.container_name, "in/words", "hello")

    paths = "azureml://datastores/workspaceblobstore/paths"
    ports = {
        "inputs": {"data": {"jobInputType": "uri_folder", "uri": f"{paths}/in/"}},
        "outputs": {"out": {"jobOutputType": "uri_folder", "uri": f"{paths}/out/"}},
    }
    command = "sh -e main.sh ${{inputs.data}} ${{outputs.out}}"
    submit(ml, "job", workspace, command, 2, codeId=code.id, **ports)
    assert "status code 3" in failure_of(fake, ml, "job")
    (job,) = fake.jobs
    line = f"hello 2 {job.hosts[0].address}\n".encode()
    stored = fake.blobs(store.account_name, store.container_name)
    assert stored == {"in/words": b"hello", "out/0": line, "out/1": line}
    assert job.log().count("access_token") == 2
