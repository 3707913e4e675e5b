"""Services on the clouds' stand-ins, which start each image's entry point as their platforms do."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pytest
from botocore.eventstream import EventStreamBuffer

from fake_aws.hosting import event_of
from fake_cloud.image_store import ImageStore
from testbed import IMAGE, Muster, require_torch
from testbed.clouds import cloud_of
from testbed.resources import actions, apply, declare, destroy, is_cut_off, writes
from testbed.services import (
    BROKEN,
    destroying,
    echo,
    serve,
    tell_a_story,
    under_load,
    versions,
    words,
)

PLATFORMS = {
    "sagemaker": ("account", "g5.xlarge"),
    "vertex": ("project", "g2-standard-4"),
    "azureml": ("subscription", "Standard_NC4as_T4_v3"),
}


@dataclass
class Site:
    muster: Muster
    cloud: object
    fields: dict


@pytest.fixture(params=PLATFORMS)
def site(request, bed, podman):
    known, (stand_in, machine) = cloud_of(request.param), PLATFORMS[request.param]
    muster, cloud = map(request.getfixturevalue, (known.fixture, stand_in))
    muster.env |= cloud.env() | podman.env
    with closing(ImageStore(muster.folder, podman.env, [bed.client])) as store, destroying(muster):
        store.admits = lambda _user, password: bool(password)
        cloud.image_store, cloud.registry_server = store, store.server
        where = f"{request.param}/{known.region}"
        yield Site(
            muster,
            cloud,
            {"where": where, "instance_type": machine, "image": IMAGE, "engine": "podman"},
        )


@pytest.mark.timeout(300)
def test_the_quickstart_is_served_and_then_leaves_the_account_empty(site):
    require_torch(on_hosts=True)
    muster = site.muster
    story = tell_a_story(muster, **site.fields)
    assert (story[:10], len(story)) == ("The keeper", 210)
    assert "serving on port" in muster("logs", "storyteller").stdout
    (listed,) = muster.json("ps", "--resources")
    assert listed["usd_per_hour"]["idle"] > 0.5
    assert actions(muster) == {}
    destroy(muster)
    assert site.cloud.leftovers() == []


@pytest.mark.timeout(400)
def test_a_canary_a_rollback_and_a_promotion_drop_no_request(site):
    muster, fields = site.muster, site.fields | {"replicas": "1..3", "target_load": "50%"}
    serve(muster, **fields)
    (alone,) = muster.json("ps", "--resources")
    with under_load(lambda: words(muster)[0], clients=1) as answers:
        refused = serve(muster, status=125, **fields, run=BROKEN).stderr
        assert "was rolled back" in refused
        assert "the weights are corrupt" in refused
        assert [each["most_replicas"] for each in versions(muster)] == [3]
        serve(muster, word="two", canary="20%", **fields)
    assert (actions(muster), Counter(words(muster, 10))) == ({}, {"one": 8, "two": 2})
    (both,) = muster.json("ps", "--resources")
    assert both["usd_per_hour"]["idle"] == pytest.approx(2 * alone["usd_per_hour"]["idle"])
    with under_load(lambda: words(muster)[0], clients=1) as later:
        serve(muster, word="two", **site.fields, replicas=2)
    assert set(answers + later) == {"one", "two"}
    (only,) = versions(muster)
    assert (only["traffic_percent"], only["least_replicas"], only["most_replicas"]) == (100, 2, 2)
    assert sum(each.trouble == "" and not each.is_ended for each in site.cloud.served) == 1
    assert actions(muster) == {}


@pytest.mark.timeout(400)
def test_killed_commands_are_finished_and_a_registered_model_is_served(site):
    muster, cloud = site.muster, site.cloud
    muster.write("weights/note", "trained")
    own = echo(muster, weights="weights", **site.fields)
    declare(muster, own)
    cut_off_after_each_kind_of_write(muster, cloud, "apply")
    assert muster("call", "echo", "-d", "hi").stdout.startswith("one trained")
    assert (actions(muster), sum(not each.is_ended for each in cloud.served)) == ({}, 1)

    gap = ":" if "azureml" in own["where"] else "-"
    model = f"muster-echo{gap}{versions(muster)[0]['version']}"
    declare(muster, own, own | {"name": "other", "weights": {"model": model}})
    apply(muster)
    assert muster("call", "other", "-d", "hi").stdout.startswith("one trained")
    cut_off_after_each_kind_of_write(muster, cloud, "destroy")
    assert (cloud.leftovers(), muster.json("ps", "--resources")) == ([], [])


def cut_off_after_each_kind_of_write(muster, cloud, command):
    """Runs the command until it succeeds."""
    met = set()

    def is_new():
        (last,) = cloud.calls[-1:]
        is_due = last.action not in met and any(each is last for each in writes(cloud))
        met.add(last.action)
        return is_due

    while is_cut_off(muster, cloud, command, is_new):
        pass
    assert len(met) > 5


def test_the_stand_ins_events_are_as_botocore_reads_them():
    buffer = EventStreamBuffer()
    buffer.add_data(event_of(b"some text"))
    (event,) = buffer
    assert (event.headers[":event-type"], event.payload) == ("PayloadPart", b"some text")
