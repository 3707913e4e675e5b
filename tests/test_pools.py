"""Pools of bare machines, whose instances are test hosts that run the boot script."""

import shutil
from contextlib import closing

import pytest

from testbed import Muster, scratch_folder, wait_for
from testbed.clouds import let_go, wait_for_message
from testbed.resources import FILE, actions, apply, declare, destroy, is_cut_off, outputs, writes
from testbed.runs import bring_program, host_names, story, wait_for_attempt, wait_for_checkpoint

CLOUDS = ("ec2", "gce", "azure-vm")
on_each_cloud = pytest.mark.parametrize("fleet", CLOUDS, indirect=True)
of_each_sort = pytest.mark.parametrize("fleet", [*CLOUDS, "gce group"], indirect=True)
on_ec2 = pytest.mark.parametrize("fleet", ["ec2"], indirect=True)
on_gce = pytest.mark.parametrize("fleet", ["gce"], indirect=True)


@on_each_cloud
def test_one_machine_to_work_on(fleet):
    muster, cloud = fleet.muster, fleet.cloud
    fleet.stand_up()
    (machine,) = fleet.machines()
    assert outputs(muster)["pool/dev"]["addresses"] == machine.public_address
    assert "applied, 1 machine" in muster("ps").stdout
    assert "1 machine of 1" in muster("doctor", "pool/dev").stdout
    assert muster.json("gc")["resources"] == []
    cloud.calls.clear()
    apply(muster)
    assert writes(cloud) == []

    muster("exec", "pool/dev", "--", "sh", "-c", 'echo "$1" >note', "sh", "it's $HOME")
    assert "Host dev dev-0" in muster("ssh-config", "pool/dev").stdout
    run = "cp ~/note $MUSTER_OUTPUT_DIR; echo $CUDA_VISIBLE_DEVICES"
    assert muster("run", *fleet.job(name="copy", run=run)).stdout.split()[-1] == "0"
    muster("get", "copy", "fetched")
    assert (muster.cwd / "fetched/note").read_text() == "it's $HOME\n"
    assert muster.latest()["usd"] > 0

    fleet.delete(machine)
    (change,) = muster.json("diff", FILE)["resources"][0]["changes"]
    assert (change["setting"], change["from"], change["drift"]) == ("standing", "0", True)
    assert (
        "`muster apply` makes another"
        in muster("exec", "pool/dev", "--", "true", status=125).stderr
    )
    apply(muster)
    assert len(fleet.machines()) == 1
    muster("destroy", "pool/dev", "--yes", timeout=120)
    assert cloud.leftovers() == []


@of_each_sort
def test_it_grows_by_whole_gangs_and_shrinks_with_no_controller(fleet):
    muster = fleet.muster
    fleet.stand_up(nodes="1..3", idle="10s")
    (first,) = fleet.machines()
    alone = fleet.start()
    gang = fleet.start(nodes=2, launcher="torch")
    assert host_names(muster.json("show", gang)) == ["dev-1", "dev-2"]
    queued = muster.submit(*fleet.job(nodes=3))
    wait_for_message(muster, queued, "other runs have the GPUs")
    assert "2 live runs" in destroy(muster, status=125).stderr
    muster("cancel", queued)

    muster.kill_controller()
    let_go(fleet.cloud)
    fleet.wait_for_machines(1)
    assert fleet.machines() == [first]
    for run_id in (alone, gang):
        muster("wait", run_id)
    assert muster("logs", gang).stdout.count("waiting") == 2
    muster("run", *fleet.job(nodes=2))
    assert len(fleet.cloud.instances) == 4


@of_each_sort
def test_a_gang_that_finds_no_room_leaves_none_of_itself_and_the_pool_whole(fleet):
    fleet.stand_up(nodes="1..3")
    standing = fleet.machines()
    fleet.limit_capacity()
    assert "no capacity for 2" in fleet.muster("run", *fleet.job(nodes=3), status=125).stderr
    assert fleet.machines() == standing
    fleet.restore_capacity()
    fleet.muster("run", *fleet.job(nodes=3))
    assert len(fleet.machines()) == 3


@on_each_cloud
def test_a_lost_machine_is_replaced_in_its_slot(fleet):
    muster = fleet.muster
    fleet.stand_up(nodes=2)
    counter = ["python3", bring_program(muster, "counter.py")]
    run_id = fleet.start(nodes=2, run=counter, env={"STOP": "/tmp/go"})
    wait_for_checkpoint(muster, run_id)
    survivor, lost = fleet.machines()
    fleet.delete(lost)
    wait_for_attempt(muster, run_id, 1)
    assert "is the new node" in story(muster, run_id)
    assert survivor in fleet.machines()
    assert len(fleet.machines()) == 2


@on_ec2
def test_a_run_on_a_warm_machine_asks_nothing_of_the_provider(fleet):
    fleet.stand_up(nodes="0..2", instance_type="g5.12xlarge")
    assert fleet.machines() == []
    assert "has no machine now" in fleet.muster("exec", "pool/dev", status=125).stderr
    shares = [fleet.muster.submit(*fleet.job(gpus="A10G:2", run="sleep 2")) for _ in range(2)]
    fleet.muster("wait", *shares)
    assert len(fleet.cloud.instances) == 1
    fleet.cloud.calls.clear()
    fleet.muster("run", *fleet.job(where=["pool/dev", "local"], gpus="any:4"))
    assert all(call.caller.startswith("muster-pool-dev") for call in fleet.cloud.calls)


@on_ec2
def test_a_cancelled_run_takes_its_booting_machines_with_it(fleet):
    fleet.stand_up(nodes="0..2")
    fleet.cloud.boot_gate.clear()
    run_id = fleet.muster.submit(*fleet.job(nodes=2))
    wait_for_message(fleet.muster, run_id, "to boot")
    fleet.muster("cancel", run_id)
    assert fleet.machines() == []
    assert fleet.muster.json("ps", "--resources")[0]["machines"] == 0


@on_ec2
def test_its_machines_reach_only_what_its_jobs_name(fleet):
    fleet.cloud.add_bucket("corpus", files={"shards/a": "text", "private/b": "other"})
    fleet.stand_up()
    read = "RCLONE_S3_ENV_AUTH=true RCLONE_S3_ENDPOINT=$AWS_ENDPOINT_URL rclone -q cat :s3:corpus"
    run = f"{read}/shards/a; {read}/private/b || true"
    assert "text" not in fleet.muster("run", *fleet.job(run=run), status=None).stdout
    ran = fleet.muster("run", *fleet.job(run=run, inputs={"data": "s3://corpus/shards"}))
    assert "text" in ran.stdout
    assert "other" not in ran.stdout


@on_ec2
def test_a_machine_that_ended_while_idle_is_found_out_and_made_again(fleet):
    fleet.stand_up(spot=True)
    fleet.delete(fleet.machines()[0])
    fleet.muster("run", *fleet.job(), timeout=120)
    assert len(fleet.cloud.instances) == 2


@on_ec2
def test_a_stopped_machine_is_deleted_only_if_it_is_a_spare(fleet):
    fleet.stand_up(nodes="1..2")
    fleet.muster("run", *fleet.job(nodes=2))
    by_address = {each.public_address: each for each in fleet.machines()}
    standing = by_address.pop(outputs(fleet.muster)["pool/dev"]["addresses"])
    (spare,) = by_address.values()
    fleet.cloud.stop(spare)
    fleet.cloud.move(standing)
    assert "leftovers  1 -> 0" in fleet.muster("diff", FILE).stdout
    assert standing.public_address in apply(fleet.muster).stdout
    wait_for(lambda: spare.state == "terminated", "the spare's end")

    fleet.cloud.stop(standing)
    run_id = fleet.muster.submit(*fleet.job())
    wait_for_message(fleet.muster, run_id, "it has been stopped")
    fleet.muster("cancel", run_id)
    assert standing.state == "stopped"


@on_ec2
def test_a_run_elsewhere_outlasts_a_pool_among_its_places(fleet):
    fleet.stand_up(nodes="0..1")
    run_id = fleet.start(where=["local", "pool/dev"], run="sleep 600")
    destroy(fleet.muster)
    fleet.muster.kill_controller()
    assert fleet.muster.json("show", run_id)["state"] == "running"


@on_ec2
def test_its_bounds_change_in_place_and_all_else_replaces_it(fleet):
    muster = fleet.muster
    fleet.stand_up(nodes=2)
    for change in ({"disk": "1TB"}, {"ssh_from": ["10.0.0.0/8"]}, {"spot": True}):
        declare(muster, fleet.pool(nodes=2, **change))
        assert actions(muster) == {"pool/dev": "replace"}
    declare(muster, fleet.pool(nodes="1..2", idle="10s"))
    assert actions(muster) == {"pool/dev": "update"}
    apply(muster)
    fleet.wait_for_machines(1)
    assert actions(muster) == {}


@on_ec2
def test_kept_machines_pass_to_the_next_run_and_a_forced_end_ends_that(fleet):
    muster = fleet.muster
    fleet.stand_up()
    muster("run", *fleet.job(name="kept", keep="10m", setup="echo once >>~/setups"))
    job = fleet.job(setup="echo once >>~/setups", run="cat ~/setups; sleep 600")
    run_id = muster.submit(*job, "--on", "kept")
    muster.wait_for_log(run_id, "once")
    assert muster("logs", run_id).stdout.count("once") == 1
    assert "has 1 live run" in destroy(muster, status=125).stderr
    destroy(muster, "--force")
    assert "has been destroyed" in muster("wait", run_id, status=None, timeout=120).stderr


@on_each_cloud
def test_a_pool_whose_keys_are_lost_is_found_by_its_tags_and_deleted(fleet, bed):
    fleet.stand_up()
    fleet.muster.env |= fleet.cloud.env()  # `adopt` looks for every kind.
    owner = (fleet.muster.home / "installation").read_text()
    with scratch_folder() as folder, closing(Muster(folder, bed.prefix)) as other:
        other.env = fleet.muster.env | {"MUSTER_HOME": str(other.home)}
        shutil.copy(fleet.muster.cwd / FILE, other.cwd)
        assert f"muster adopt {owner}" in apply(other, status=125).stderr
        cloud = {"ec2": "aws", "gce": "gcp", "azure-vm": "azure"}[fleet.service]
        where = fleet.where.replace(fleet.service, cloud)
        assert [each["name"] for each in other.json("adopt", owner, "--where", where)] == ["dev"]
        assert "not known here" in destroy(other, status=125).stderr
        destroy(other, "--force")
    assert fleet.cloud.leftovers() == []
    assert "deleted outside Muster" in fleet.muster("diff", FILE).stdout


@of_each_sort
def test_a_kill_after_every_kind_of_call_makes_nothing_twice(fleet):
    muster, cloud = fleet.muster, fleet.cloud
    declare(muster, fleet.pool(nodes=2))
    seen = set()

    def is_new_call():
        made = {call.action for call in cloud.calls}
        is_new = bool(made - seen)
        seen.update(made)
        return is_new

    for command, machines in (("apply", 2), ("destroy", 0)):
        kills = 0
        seen.clear()
        cloud.calls.clear()
        while is_cut_off(muster, cloud, command, is_new_call):
            kills += 1
        assert kills > 0
        assert len(fleet.machines()) == machines
    assert len(cloud.instances) == 2
    assert cloud.leftovers() == []


@on_gce
def test_jobs_and_pools_use_a_network_that_is_kept(fleet):
    muster, project = fleet.muster, fleet.cloud
    project.boots = False
    mega = {"instance_type": "a3-megagpu-8g"}
    network = {"kind": "network", "name": "mega", "where": "gcp/us-central1/us-central1-a"} | mega
    declare(muster, network, fleet.pool(nodes="0..2", network={"ref": "mega"}, **mega))
    apply(muster)
    for place in ({"where": fleet.where, "gce": {"network": {"ref": "mega"}}} | mega, {}):
        run_id = muster.submit(*fleet.job(nodes=2, **place))
        wait_for_message(muster, run_id, "to boot")
        for machine in fleet.machines():
            names = [subnet.name for subnet in machine.launch.subnets[1:]]
            assert names == [f"mega-sub{index}" for index in range(8)]
        assert (len(fleet.machines()), len(project.existing("networks"))) == (2, 8)
        muster("cancel", run_id)
        wait_for(lambda: not project.existing("instances"), "their end")
    assert actions(muster) == {}
