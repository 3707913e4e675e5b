"""Machine images, which the stand-ins make by copying a test host's files."""

import pytest

from testbed.resources import actions, apply, declare, destroy, is_cut_off, outputs, writes

on_each_cloud = pytest.mark.parametrize("fleet", ["ec2", "gce", "azure-vm"], indirect=True)
on_ec2 = pytest.mark.parametrize("fleet", ["ec2"], indirect=True)


@pytest.fixture
def owner(fleet):
    """The user of `fleet`, who may now do anything."""
    fleet.muster.env |= fleet.cloud.env()
    return fleet.muster


def baked(fleet, **fields):
    return {"kind": "image", "name": "base"} | fleet.machine | fields


@on_each_cloud
def test_a_jobs_setup_is_baked_once_and_the_job_starts_from_it(fleet, owner):
    job = {"image": {"ref": "base"}, "instance_type": fleet.machine["instance_type"]}
    job |= {"setup": '[ -e ~/tool ] || echo "$WORD $(cat wanted.txt)" >~/tool', "run": "cat ~/tool"}
    owner.write_job("train.yaml", env={"WORD": "it's"}, **job)
    owner.write("wanted.txt", "baked")
    declare(owner, baked(fleet, job="train.yaml"))
    apply(owner)
    assert fleet.machines() == []
    owner.write("train.py", "pass")
    fleet.cloud.calls.clear()
    apply(owner)
    assert writes(fleet.cloud) == []

    owner.write("wanted.txt", "changed")
    assert "it's baked" in owner("run", "train.yaml", "--yes").stdout
    assert actions(owner) == {"image/base": "replace"}
    assert "is a machine image" in owner("check", "train.yaml", "--where=local", status=2).stderr
    destroy(owner)
    assert fleet.cloud.leftovers() == []


@on_each_cloud
def test_a_machine_that_was_set_up_by_hand_becomes_a_pool_of_its_like(fleet, owner):
    fleet.stand_up()
    owner("exec", "pool/dev", "--", "touch", "by-hand")
    keys = owner("exec", "pool/dev", "--", "cat", ".ssh/authorized_keys").stdout.split()
    image = {"kind": "image", "name": "horovod", "where": fleet.where, "from": "pool/dev"}
    workers = fleet.pool(name="workers", nodes="0..2", image={"ref": "horovod"})
    declare(owner, image, workers)
    assert "before image/horovod is taken" in apply(owner, status=125).stderr
    declare(owner, fleet.pool(), image, workers)
    apply(owner)
    declare(owner, image, workers)
    assert actions(owner) == {"pool/dev": "delete"}
    apply(owner)
    declare(owner, image | {"version": 2}, workers)
    assert "no machine to take it from" in apply(owner, status=125).stderr

    run = "ls ~/by-hand; cat ~/.ssh/authorized_keys"
    said = owner("run", *fleet.job(where="pool/workers", nodes=2, run=run)).stdout
    assert said.count("by-hand") == 2
    assert keys[-1] not in said


@on_ec2
def test_a_setup_that_fails_shows_why_and_leaves_nothing(fleet, owner):
    declare(owner, baked(fleet, setup="echo no such package; false; echo went on"))
    said = apply(owner, status=125).stderr
    assert "\n  no such package\n" in said
    assert "\n  went on" not in said
    assert fleet.cloud.leftovers() == []


@on_each_cloud
def test_a_baking_that_is_cut_off_is_tidied_by_the_next(fleet, owner):
    declare(owner, baked(fleet, setup="true"))
    assert is_cut_off(owner, fleet.cloud, "apply", lambda: bool(fleet.cloud.disk_copies))
    assert outputs(owner) == {"image/base": {}}
    apply(owner)
    assert actions(owner) == {}
    assert fleet.machines() == []
    destroy(owner)
    assert fleet.cloud.leftovers() == []
