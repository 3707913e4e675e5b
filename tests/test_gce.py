"""Jobs on Compute Engine, whose instances are test hosts that run the startup script."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from fake_gcp import COMPUTE_ACCOUNT, RefusalError
from testbed import files_in, wait_for
from testbed.clouds import (
    GCP_BUCKET,
    UNTIL_TOLD,
    cloud_job,
    launch,
    let_go,
    start_waiting,
    use_jump_hosts,
    wait_for_message,
)
from testbed.network import CLIENT_ADDRESS
from testbed.runs import bring_program, host_names, story, wait_for_attempt, wait_for_checkpoint

EXTRAS_USD = 256 * 0.10 / 730 + 0.005  # A machine's disk and address, by the hour.


def start(muster, **fields):
    return start_waiting(muster, "gce", **fields)


def wait_for_no_instances(project):
    wait_for(lambda: not project.live_instances(), "the instances to end", 60)


def test_a_launch_is_whole_close_and_locked_down(gcp_muster, project):
    gcp_muster.env["TOKEN"] = "a-secret-word"
    project.physical_hosts = ["/b1/s1/h1", "/b2/s3/h2", "/b1/s2/h3", "/b1/s1/h4"]
    run_id = start(gcp_muster, instance_type="a2-ultragpu-8g", nodes=4, secrets=["TOKEN"])
    (call,) = project.made("instances.bulkInsert")
    assert (call.body["minCount"], call.body["count"]) == ("4", "4")
    assert call["requestId"]
    asked = call.body["instanceProperties"]
    assert asked["resourcePolicies"] == [each.name for each in project.existing("resourcePolicies")]
    assert [each["nicType"] for each in asked["networkInterfaces"]] == ["GVNIC"]
    assert "/pytorch-" in asked["disks"][0]["initializeParams"]["sourceImage"]
    assert "all nodes passed the pre-flight check" in story(gcp_muster, run_id)

    by_name = {each.name: each for each in project.instances}
    ranked = [by_name[name] for name in host_names(gcp_muster.json("show", run_id))]
    assert [each.physical_host[-2:] for each in ranked] == ["h1", "h4", "h3", "h2"]

    host = project.instances[0].host
    assert "--level=0 --raid-devices=8" in host.run("cat /run/disk-calls").stdout
    assert "/nvme/muster/runs/" in gcp_muster("exec", run_id, "--", "pwd", "-P").stdout
    for secret in ("a-secret-word", "BEGIN PRIVATE KEY"):
        assert secret not in repr(project.calls)


def test_only_the_user_and_the_runs_own_machines_get_in(gcp_muster, project):
    start(gcp_muster, nodes=2)
    start(gcp_muster)
    first, peer, stranger = project.instances

    def reaches(source, address):
        knock = f"import socket; socket.create_connection(('{address}', 22), 1)"
        return source.host.run(f'python3 -c "{knock}"', status=None).status == 0

    assert reaches(peer, first.private_address)
    assert not reaches(stranger, first.private_address)
    assert not reaches(stranger, first.public_address)
    open_to = [
        x.facts.get("sourceRanges") for x in project.existing("firewalls") if "allowed" in x.facts
    ]
    assert {each[0] for each in open_to if each} == {f"{CLIENT_ADDRESS}/32"}


def test_gpus_are_attached_to_a_type_that_has_none(gcp_muster, project):
    job = cloud_job(
        gcp_muster,
        "gce",
        instance_type="n1-standard-16",
        gpus="T4:2",
        run="echo on $CUDA_VISIBLE_DEVICES",
    )
    assert "on 0,1" in gcp_muster("run", *job).stdout
    assert project.instances[0].properties["guestAccelerators"] == [
        {"acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 2}
    ]


@pytest.mark.parametrize(
    ("machine", "cards", "networks"),
    [
        ("a3-highgpu-8g", ["GVNIC"] * 5, 4),
        ("a3-megagpu-8g", ["GVNIC"] * 9, 8),
        ("a3-ultragpu-8g", ["GVNIC"] * 2 + ["MRDMA"] * 8, 2),
    ],
)
def test_gpudirect_gets_its_networks(gcp_muster, project, machine, cards, networks):
    project.boots = False
    image = {"boot_image": project.add_image("with-tcpx")}
    launch(gcp_muster, "gce", instance_type=machine, nodes=2, spot=True, gce=image)
    for instance in project.instances:
        assert [each["nicType"] for each in instance.properties["networkInterfaces"]] == cards
    assert [each.facts["mtu"] > 8000 for each in project.existing("networks")] == [True] * networks


def test_a3_high_on_the_default_image_says_that_it_does_without_gpudirect(gcp_muster, project):
    ran = gcp_muster("run", *cloud_job(gcp_muster, "gce", instance_type="a3-highgpu-8g", nodes=2))
    assert "so NCCL uses TCP sockets" in ran.stderr
    assert not project.made("networks.insert")


def test_an_a3_mega_host_is_set_up_and_the_job_finds_the_plugin(gcp_muster, project):
    profile = "/var/lib/tcpxo/lib64/nccl-env-profile.sh"

    def add_programs(host):
        host.add_program("modprobe", 'echo "modprobe $*" >>/run/fabric-calls')
        host.add_program(
            "docker",
            f"""echo "docker $*" >>/run/fabric-calls
            case $* in
              logs*) echo Buffer manager initialization complete;;
              *" install "*) mkdir -p $(dirname {profile})
                echo 'export NCCL_ALGO=Ring,Tree NCCL_PROTO=Simple' >{profile};;
            esac""",
        )

    project.on_boot = add_programs
    job = cloud_job(
        gcp_muster,
        "gce",
        instance_type="a3-megagpu-8g",
        nodes=2,
        env={"NCCL_PROTO": "LL128"},
        run="echo $NCCL_ALGO $NCCL_PROTO $LD_LIBRARY_PATH; cat /run/fabric-calls",
    )
    said = gcp_muster("run", *job).stdout
    assert said.count("Ring,Tree LL128 /var/lib/tcpxo/lib64") == 2
    assert "modprobe import-helper" in said
    assert "--num_nics=8" in said


def test_nodes_use_their_own_account_and_it_reaches_only_the_runs_bucket(gcp_muster, project):
    project.add_bucket("corpus", files={"shards/a": "text"})
    job = cloud_job(
        gcp_muster, "gce", inputs={"data": "gs://corpus/shards"}, run="cat $MUSTER_INPUT_DATA/a"
    )
    refused = gcp_muster("run", *job, status=125).stderr
    assert "gs://corpus" in refused
    assert "service account" in refused

    project.grant_on_bucket("corpus", COMPUTE_ACCOUNT, "roles/storage.objectViewer")
    assert "text" in gcp_muster("run", *job).stdout
    from_nodes = (x for x in project.calls if x.request.source != CLIENT_ADDRESS)
    assert {call.caller for call in from_nodes} == {COMPUTE_ACCOUNT}


def test_nodes_in_another_region_are_let_into_the_bucket_of_the_first(gcp_muster, project):
    project.quotas["us-central1", "N2_CPUS"] = 0
    places = ["gce/us-central1", "gce/europe-west4"]
    job = gcp_muster.write_job(
        where=places, instance_type="n2-standard-4", run="touch $MUSTER_OUTPUT_DIR/a"
    )
    gcp_muster("run", job, "--yes")
    assert project.instances[0].zone == "europe-west4-a"
    assert f"runs/{gcp_muster.latest()['id']}/outputs/a" in project.objects(GCP_BUCKET)


def test_a_private_subnet_is_reached_through_a_jump_host_and_nothing_named_is_changed(
    gcp_muster, project, bed
):
    bastion = bed.add_host("bastion")
    use_jump_hosts(gcp_muster, bed)
    own = {
        "boot_image": project.add_image("trainer-2", "trainer", has_gvnic=False).replace(
            "trainer-2", "family/trainer"
        ),
        "service_account": project.add_account("trainers", ["storage.objects.*"]),
        "bucket": project.add_bucket("my-runs").name,
        "network_tags": ["trainers"],
        "jump_host": bastion.name,
    }
    gcp_muster.write_config({"gce": own})
    gcp_muster("run", *cloud_job(gcp_muster, "gce"))
    (instance,) = project.instances
    assert (instance.public_address, instance.launch.image.name) == (None, "trainer-2")
    assert "trainers" in instance.tags
    changed = {x.action.partition(".")[0] for x in project.calls if x.request.method != "GET"}
    assert changed <= {"instances", "oauth2", "objects"}


def test_a_preempted_node_saves_and_is_alone_replaced(gcp_muster, project):
    project.sell_series("N2", 0.03, 0.004, spot_share=0.25)
    project.quotas["us-central1", "N2_CPUS"] = 3 * 4  # No room beside the doomed one.
    run_id = start(
        gcp_muster,
        nodes=3,
        spot=True,
        run=["python3", bring_program(gcp_muster, "counter.py")],
        env={"STOP": "~/go"},
        recovery={"signal": "SIGUSR1"},
    )
    wait_for_checkpoint(gcp_muster, run_id)
    before = gcp_muster.json("show", run_id)
    spot_usd = (4 * 0.03 + 16 * 0.004) / 4
    assert before["usd_per_hour"] == pytest.approx(3 * (spot_usd + EXTRAS_USD), abs=1e-3)
    project.preempt(next(each for each in project.instances if each.name == host_names(before)[1]))

    after = host_names(wait_for_attempt(gcp_muster, run_id, 1))
    assert after == [host_names(before)[0], project.instances[3].name, host_names(before)[2]]
    saved = gcp_muster("logs", run_id, "--node", "1").stdout.split("saved at ")[1].split()[0]
    gcp_muster.wait_for_log(run_id, f"counting on from {saved}")
    assert "has notice of preemption" in story(gcp_muster, run_id)


def test_a_run_moves_when_its_zone_has_no_replacement(gcp_muster, project):
    run_id = start(gcp_muster, spot=True)
    first = project.instances[0].zone
    project.spot_full.add(first)
    project.preempt(project.instances[0], notice=0)
    wait_for_attempt(gcp_muster, run_id, 1)
    (zone,) = {each.zone for each in project.live_instances()}
    assert zone != first
    assert "Compute Engine has preempted it" in story(gcp_muster, run_id)


def test_flex_start_waits_unbilled_for_all_its_machines(gcp_muster, project):
    project.capacity["us-central1-a"] = 1
    fields = {"instance_type": "g2-standard-4", "nodes": 2, "gce": {"flex_start": True}}
    run_id = gcp_muster.submit(*cloud_job(gcp_muster, "gce/us-central1/us-central1-a", **fields))
    shown = wait_for_message(gcp_muster, run_id, "does not have enough resources")
    assert (shown["usd"], project.instances) == (pytest.approx(0, abs=0.01), [])
    project.capacity.clear()
    gcp_muster("wait", run_id)
    assert [each.launch.model for each in project.instances] == ["FLEX_START"] * 2


def test_a_reservation_gives_the_zone_and_a_lost_node_is_replaced_in_it(gcp_muster, project):
    project.add_reservation("held", "us-central1-c", "n2-standard-4", 2)
    job = cloud_job(gcp_muster, "gce", nodes=3, gce={"reservation": "held"})
    assert "has room for only 2 machines" in gcp_muster("run", *job, status=125).stderr

    run_id = start(gcp_muster, nodes=2, gce={"reservation": "held"})
    lost = project.instances[1]
    project.client("compute").instances().delete(
        project="proj", zone=lost.zone, instance=lost.name
    ).execute()
    wait_for_attempt(gcp_muster, run_id, 1)
    assert [(each.zone, each.is_up) for each in project.instances] == [
        ("us-central1-c", is_up) for is_up in (True, False, True)
    ]


def test_nodes_that_lack_rclone_get_it_from_the_bucket(gcp_muster, project):
    gcp_muster.remove_program("rclone")
    project.on_boot = lambda host: host.add_program("rclone", "exit 127")
    ran = gcp_muster("run", *cloud_job(gcp_muster, "gce", nodes=2, run="rclone version"))
    assert ran.stdout.count("rclone v") == 2
    fetches = [x for x in project.made("objects.get") if x["object"].endswith("/rclone")]
    assert [each.caller for each in fetches].count(COMPUTE_ACCOUNT) == 2


@pytest.mark.parametrize(
    ("rights", "end"), [(["compute.instances.delete"], "deleted"), ([], "powered off")]
)
def test_a_job_that_ends_with_the_laptop_shut_gives_up_its_machines_and_loses_nothing(
    gcp_muster, project, rights, end
):
    project.permissions[COMPUTE_ACCOUNT] = set(rights)
    run = f"{UNTIL_TOLD}; echo last; echo x >$MUSTER_OUTPUT_DIR/$MUSTER_NODE_RANK"
    run_id = start(gcp_muster, nodes=2, run=run)
    gcp_muster.kill_controller()
    let_go(project)
    wait_for_no_instances(project)
    assert [each.reason for each in project.instances] == [end] * 2

    gcp_muster("wait", run_id)
    assert gcp_muster("logs", run_id).stdout.count("last") == 2
    gcp_muster("get", run_id, "out")
    assert files_in(gcp_muster.cwd / "out") == {"0": "x\n", "1": "x\n"}
    assert len(project.instances) == 2
    assert not [key for key in project.objects(GCP_BUCKET) if key.startswith("leases/")]


def test_the_platform_deletes_a_machine_when_its_budget_is_spent(gcp_muster, project):
    project.boots = False
    launch(gcp_muster, "gce", limits={"budget": 1})
    gcp_muster.kill_controller()
    (instance,) = project.instances
    hours = 1 / (0.1942 + EXTRAS_USD)
    left = instance.deadline - datetime.now(UTC)
    assert timedelta(hours=hours, minutes=-5) < left < timedelta(hours=hours)
    project.skip(hours * 3600)
    wait_for(lambda: instance.status == "DELETED", "the deletion")
    assert instance.reason == "expired"
    gcp_muster("ps")


def test_kept_machines_pass_to_the_next_run_and_give_notice_of_their_deadline(gcp_muster, project):
    first = gcp_muster.submit(*cloud_job(gcp_muster, "gce", keep="10m"))
    gcp_muster("wait", first)
    job = cloud_job(gcp_muster, "gce", run=f"{UNTIL_TOLD}; touch $MUSTER_OUTPUT_DIR/done")
    second = gcp_muster.submit(*job, "--on", first, "--keep", "off")
    gcp_muster.wait_for_state(second, "running")
    (instance,) = project.instances
    assert instance.labels["muster-run"] == second
    assert gcp_muster.json("gc")["resources"] == []

    gcp_muster("extend", second, "--time", "72h")
    wait_for(lambda: int(instance.labels["muster-expires"]) > time.time() + 71 * 3600, "its expiry")
    assert int(instance.metadata["muster-vacate-at"]) == int(instance.deadline.timestamp()) - 600
    instance.host.add_program("date", 'exec /bin/date --date 25hours "$@"')
    wait_for_attempt(gcp_muster, second, 1)
    assert project.instances[1].deadline > datetime.now(UTC) + timedelta(hours=71)
    let_go(project)
    gcp_muster("wait", second)
    assert f"runs/{second}/outputs/done" in project.objects(GCP_BUCKET)


def test_a_job_runs_on_while_google_and_the_link_are_both_silent(gcp_muster, project):
    run_id = start(gcp_muster, nodes=2)
    project.faults["instances.get"] = [RefusalError(429)] * 2 + ["<html>", "{}"]
    for instance in project.instances:
        instance.host.run_as_root("pkill -STOP -ox sshd; pkill -f '^sshd: ubuntu'")
    wait_for(lambda: not project.faults["instances.get"], "Compute Engine to be asked", 60)
    for instance in project.instances:
        instance.host.run_as_root("pkill -CONT -ox sshd")
    let_go(project)
    gcp_muster("wait", run_id)
    assert (gcp_muster.json("show", run_id)["attempts"], len(project.instances)) == (1, 2)
