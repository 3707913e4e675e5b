"""Images that real Podman builds and pushes to a real registry server."""

from contextlib import closing

import pytest

from fake_aws import FakeAws
from fake_azure import FakeAzure
from fake_cloud.image_store import ImageStore
from fake_gcp import FakeGcp
from testbed import IMAGE
from testbed.resources import actions, apply, declare, destroy, outputs

DOCKERFILE = f"FROM {IMAGE}\nARG WORD\nENV WORD=$WORD\nCOPY note /note\n"


@pytest.fixture
def server(podman_muster):
    with closing(ImageStore(podman_muster.folder, podman_muster.env)) as registry:
        podman_muster.write("app/Dockerfile", DOCKERFILE)
        podman_muster.write("app/note", "first\n")
        yield registry


def image(**fields):
    return {"kind": "image", "name": "trainer", "workdir": "app", "engine": "podman"} | fields


def test_it_is_built_only_when_its_sources_change_and_a_job_runs_in_it(podman_muster, server):
    muster = podman_muster
    login = {"username": "me", "password_env": "PASSWORD"}
    own = image(repository=f"{server.server}/team/trainer", registry_auth=login)
    muster.write("app/.dockerignore", "*.log\n")
    declare(muster, own | {"build_args": {"WORD": "it's $(this)"}})
    assert "PASSWORD is not set" in apply(muster, status=2).stderr
    muster.env["PASSWORD"] = "a-password"
    apply(muster)
    job = {"image": {"ref": "trainer"}, "registry_auth": login, "run": 'echo "$WORD"; cat /note'}
    assert muster.run_job(**job).lines == ["it's $(this)", "first"]

    muster.write("app/build.log", "noise")
    apply(muster)
    assert server.pushes == 1
    muster.write("app/note", "second\n")
    assert actions(muster) == {"image/trainer": "update"}
    apply(muster)
    assert muster.run_job(**job).lines[-1] == "second"
    assert not any("a-password" in x.read_text() for x in muster.home.glob("resources/*"))

    muster.write("app/Dockerfile", DOCKERFILE + "COPY absent /\n")
    assert "absent" in apply(muster, status=125).stderr
    assert muster.run_job(**job).lines[-1] == "second"
    assert "stays as long as its registry" in destroy(muster).stderr


@pytest.mark.parametrize(
    ("fake", "where", "user"),
    [
        (FakeAws, "aws/us-east-1", "AWS"),
        (FakeGcp, "gcp/us-central1", "oauth2accesstoken"),
        (FakeAzure, "azure/eastus", "00000000-0000-0000-0000-000000000000"),
    ],
)
def test_it_goes_to_a_clouds_registry_by_the_callers_login(
    podman_muster, server, fake, where, user
):
    muster = podman_muster
    with closing(fake()) as cloud:
        cloud.registry_server, cloud.retry_after = server.server, 0
        muster.env = {name: text for name, text in muster.env.items() if "AWS_" not in name}
        muster.env |= cloud.env() | {"HOME": str(muster.folder)}
        server.admits = lambda name, password: (
            name == user and (fake is FakeAws or password.removeprefix("for ") in cloud.tokens)
        )
        registry = {"kind": "registry", "name": "images", "where": where}
        declare(muster, image(registry={"ref": "images"}), registry)
        apply(muster)
        made = outputs(muster)
        assert made["image/trainer"]["image"].startswith(made["registry/images"]["uri"])
        assert (actions(muster), server.pushes) == ({}, 1)
        refused = muster("destroy", "registry/images", status=125)
        assert "while image/trainer refers to it" in refused.stderr
        destroy(muster, "--force")
        assert [each for each in cloud.leftovers() if not each.startswith("resourceGroups")] == []
