"""Services on real kubelets, which pull their images from a real registry."""

import base64
from contextlib import closing
from http.client import HTTPConnection

import pytest

from fake_cloud.image_store import ImageStore
from testbed import IMAGE, require_torch, wait_for
from testbed.kubernetes import TORCH_ENV, TORCH_MOUNTS, TORCH_VOLUMES
from testbed.resources import actions, destroy
from testbed.services import BROKEN, destroying, serve, tell_a_story, under_load, versions, words


@pytest.fixture
def fields(kube_muster, cluster, podman):
    stacks = [cluster.machines.client, *(each.stack for each in cluster.machines.nodes.values())]
    kube_muster.env |= podman.env | {"PASSWORD": "a-password"}
    own = {"name": "job", "volumeMounts": TORCH_MOUNTS}
    patch = {"spec": {"volumes": TORCH_VOLUMES, "containers": [own]}}
    with (
        closing(ImageStore(kube_muster.folder, podman.env, stacks)) as store,
        destroying(kube_muster),
    ):
        yield {
            "where": "kubernetes",
            "image": IMAGE,
            "engine": "podman",
            "repository": f"{store.server}/team/served",
            "registry_auth": {"username": "me", "password_env": "PASSWORD"},
            "kubernetes": {"pod_patch": patch},
            "env": TORCH_ENV,
        }


def client_in(cluster):
    """Asks a ready pod of the Service, as kube-proxy would, which the test cluster lacks."""
    (secret,) = (x for x in cluster.get("secrets") if x["metadata"]["name"] == "muster-echo-token")
    token = base64.b64decode(secret["data"]["MUSTER_SERVICE_TOKEN"]).decode()

    def post(token=token):
        slices = cluster.get("endpointslices")
        ready = [x for each in slices for x in each["endpoints"] or () if x["conditions"]["ready"]]
        address, port = ready[0]["addresses"][0], slices[0]["ports"][0]["port"]
        with closing(HTTPConnection(address, port)) as link:
            link.sock = cluster.machines.control.stack.connect(address, port, 30)
            link.request("POST", "/predict", "hi", {"Authorization": f"Bearer {token}"})
            answer = link.getresponse()
            return f"{answer.status} {answer.read().decode()}"[:7]

    return post


@pytest.mark.timeout(300)
def test_the_quickstart_is_served_and_leaves_nothing(kube_muster, cluster, fields):
    require_torch(on_hosts=True)
    story = tell_a_story(kube_muster, **fields)
    assert (story[:10], len(story)) == ("The keeper", 210)
    assert "serving on port" in kube_muster("logs", "storyteller").stdout
    assert actions(kube_muster) == {}
    destroy(kube_muster)
    assert cluster.names("deployments,pods,services,secrets") == []


@pytest.mark.timeout(400)
def test_updates_drop_no_request_and_a_deleted_pod_is_replaced(kube_muster, cluster, fields):
    muster = kube_muster
    serve(muster, **fields)
    post = client_in(cluster)
    wait_for(lambda: any(x["endpoints"] for x in cluster.get("endpointslices")), "its endpoints")
    assert post("guess").startswith("401")
    with under_load(post, clients=1) as answers:
        refused = serve(muster, status=125, **fields, run=BROKEN).stderr
        assert "was rolled back" in refused
        assert "the weights are corrupt" in refused
        assert (
            "would get 50%" in serve(muster, word="two", canary="10%", status=125, **fields).stderr
        )
        serve(muster, word="two", canary="50%", **fields)
        assert ([x["traffic_percent"] for x in versions(muster)], actions(muster)) == ([50, 50], {})
        serve(muster, word="two", replicas="1..3", **fields)
        wait_for(lambda: len(cluster.names("pods")) == 2, "the old pods to go", 60)
    assert set(answers) == {"200 one", "200 two"}
    (autoscaler,) = cluster.get("horizontalpodautoscalers")
    assert (autoscaler["spec"]["maxReplicas"], actions(muster)) == (3, {})

    cluster.kubectl("delete", *cluster.names("pods"))
    wait_for(lambda: versions(muster)[0]["healthy"], "a new pod", 60)
    assert words(muster) == ["two"]
    cluster.kubectl("delete", "service/echo")
    destroy(muster)
    assert cluster.names("deployments,pods,secrets,horizontalpodautoscalers") == []
