"""Jobs on EC2, whose instances are test hosts that run the boot script."""

import base64
import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from fake_aws import RefusalError
from testbed import files_in, wait_for
from testbed.clouds import BUCKET, UNTIL_TOLD, cloud_job, let_go, start_waiting, use_jump_hosts
from testbed.network import CLIENT_ADDRESS
from testbed.runs import bring_program, host_names, story, wait_for_attempt, wait_for_checkpoint


def start(muster, **fields):
    return start_waiting(muster, "ec2", **fields)


def wait_for_no_instances(account):
    wait_for(lambda: not account.live_instances(), "the instances to end", 60)


def test_a_launch_is_whole_fast_and_locked_down(aws_muster, account):
    aws_muster.env["TOKEN"] = "a-secret-word"
    run_id = start(aws_muster, instance_type="p5.48xlarge", nodes=4, secrets=["TOKEN"])
    (request,) = {json.dumps(each, sort_keys=True) for each in account.made("RunInstances")}
    request = json.loads(request)
    assert (request["MinCount"], request["MaxCount"]) == (4, 4)
    assert request["MetadataOptions"]["HttpTokens"] == "required"
    assert request["BlockDeviceMappings"][0]["Ebs"]["Encrypted"]
    assert account.made("CreatePlacementGroup")[0]["GroupName"] == request["Placement"]["GroupName"]
    cards = [
        (card["NetworkCardIndex"], card["InterfaceType"]) for card in request["NetworkInterfaces"]
    ]
    assert cards == [(0, "efa")] + [(index, "efa-only") for index in range(1, 32)]
    assert "all nodes passed the pre-flight check" in story(aws_muster, run_id)

    (group,) = account.client("ec2").describe_security_groups(
        Filters=[{"Name": "tag-key", "Values": ["muster:run"]}]
    )["SecurityGroups"]
    rules = {
        (rule.get("ToPort"), source.get("CidrIp") or source["GroupId"])
        for rule in group["IpPermissions"]
        for source in rule.get("IpRanges", []) + rule.get("UserIdGroupPairs", [])
    }
    assert rules == {(None, group["GroupId"]), (22, f"{CLIENT_ADDRESS}/32")}

    by_id = {instance.id: instance for instance in account.instances}
    paths = [by_id[name].network_nodes for name in host_names(aws_muster.json("show", run_id))]
    assert paths == sorted(paths) != [each.network_nodes for each in account.instances]

    host = account.instances[0].host
    assert (
        "mdadm --create /dev/md/muster --run --level=0 --raid-devices=8"
        in host.run("cat /run/disk-calls").stdout
    )
    assert "/nvme/muster/runs/" in aws_muster("exec", run_id, "--", "pwd", "-P").stdout
    sent = repr(account.calls) + base64.b64decode(request["UserData"]).decode()
    for secret in ("a-secret-word", aws_muster.env["AWS_SECRET_ACCESS_KEY"]):
        assert secret not in sent


def test_the_host_key_in_the_boot_script_is_trusted_only_once(aws_muster, account):
    run_id = start(aws_muster)
    host = account.instances[0].host
    entry = aws_muster.write("ssh_config", aws_muster("ssh-config", run_id).stdout)
    assert "StrictHostKeyChecking true" in entry.read_text()
    aws_muster("exec", run_id, "--", "true")
    host.run_as_root("rm /etc/ssh/ssh_host_ed25519_key*; pkill -HUP -ox sshd")
    wait_for(
        lambda: "ost key" in aws_muster("exec", run_id, "--", "true", status=None).stderr,
        "a refusal",
    )
    let_go(account)
    aws_muster("wait", run_id)


def test_nodes_reach_only_the_runs_own_data_with_their_role(aws_muster, account):
    account.add_bucket("corpus", files={"shards/a": "text", "private/b": "other"})
    read = "RCLONE_S3_ENV_AUTH=true RCLONE_S3_ENDPOINT=$AWS_ENDPOINT_URL rclone -q cat :s3:corpus"
    ran = aws_muster(
        "run",
        *cloud_job(
            aws_muster,
            "ec2",
            inputs={"data": "s3://corpus/shards"},
            run=f"cat $MUSTER_INPUT_DATA/a; {read}/shards/a; {read}/private/b; true",
        ),
    )
    assert "texttext" in ran.stdout
    assert "other" not in ran.stdout
    assert "private/b" in [each["Key"] for each in account.made("HeadObject")]
    assert {call.caller[:7] for call in account.calls if call.action == "GetObject"} == {"muster-"}


def test_a_private_subnet_is_reached_through_a_jump_host_and_nothing_named_is_deleted(
    aws_muster, account, bed
):
    bed.add_host("bastion")
    use_jump_hosts(aws_muster, bed)
    aws_muster.env |= account.env()
    own = {
        "subnet": account.add_subnet("us-east-1", "us-east-1b", public=False),
        "security_groups": [account.add_security_group("us-east-1")],
        "placement_group": account.add_placement_group("us-east-1", "mine"),
        "instance_profile": account.add_profile("trainers"),
        "ami": account.add_ami("us-east-1"),
        "bucket": account.add_bucket("my-runs"),
    }
    aws_muster.write_config({"ec2": own})
    refused = aws_muster("run", *cloud_job(aws_muster, "ec2"), status=125).stderr
    assert "seems to be private" in refused
    assert not account.instances

    job = cloud_job(
        aws_muster, "ec2", nodes=2, instance_type="p4d.24xlarge", ec2={"jump_host": "bastion"}
    )
    aws_muster("run", *job)
    assert [
        (each.zone, each.public_address, each.request["ImageId"]) for each in account.instances
    ] == [("us-east-1b", None, own["ami"])] * 2
    changes = {
        call.action
        for call in account.calls
        if call.action.startswith(("Create", "Delete", "Allocate", "Authorize"))
    }
    assert changes <= {"CreateTags", "DeleteObject", "DeleteObjects"}


def test_a_preempted_node_saves_and_is_alone_replaced(aws_muster, account):
    account.sell_spot("c6i.xlarge", "us-east-1a", 0.09)
    account.sell_spot("c6i.xlarge", "us-east-1b", 0.05)
    account.quotas["us-east-1", "L-34B43A08"] = 3 * 4  # No room beside the doomed one.
    run_id = start(
        aws_muster,
        nodes=3,
        spot=True,
        run=["python3", bring_program(aws_muster, "counter.py")],
        env={"STOP": "~/go"},
        recovery={"signal": "SIGUSR1"},
    )
    wait_for_checkpoint(aws_muster, run_id)
    before = aws_muster.json("show", run_id)
    assert before["usd_per_hour"] == pytest.approx(3 * (0.05 + 256 * 0.08 / 730 + 0.005))
    account.give_notice(
        next(each for each in account.instances if each.id == host_names(before)[1])
    )

    after = host_names(wait_for_attempt(aws_muster, run_id, 1))
    assert [each.zone for each in account.instances] == ["us-east-1b"] * 4
    assert after == [host_names(before)[0], account.instances[3].id, host_names(before)[2]]
    saved = aws_muster("logs", run_id, "--node", "1").stdout.split("saved at ")[1].split()[0]
    aws_muster.wait_for_log(run_id, f"counting on from {saved}")
    assert "has notice of preemption" in story(aws_muster, run_id)


def test_a_gang_moves_when_its_zone_has_no_replacement(aws_muster, account):
    run_id = start(aws_muster, nodes=2)
    account.full.add("us-east-1a")
    account.reclaim(account.instances[1])
    wait_for_attempt(aws_muster, run_id, 1)
    assert [each.zone for each in account.live_instances()] == ["us-east-1b"] * 2


@pytest.mark.parametrize("block", [None, timedelta(days=1)])
def test_a_reservation_gives_the_zone_and_needs_no_quota(aws_muster, account, block):
    account.quotas["us-east-1", "L-417A185B"] = 0
    held = account.add_reservation("us-east-1", "us-east-1c", "p4d.24xlarge", 2, block=block)
    fields = {"instance_type": "p4d.24xlarge", "ec2": {"reservation": held}}
    refused = aws_muster("run", *cloud_job(aws_muster, "ec2", nodes=3, **fields), status=125)
    assert "has room for only 2 machines" in refused.stderr
    aws_muster("run", *cloud_job(aws_muster, "ec2", nodes=2, **fields))
    assert [each.zone for each in account.instances] == ["us-east-1c"] * 2


def test_a_lost_node_of_a_full_reservation_is_replaced_in_it(aws_muster, account):
    held = account.add_reservation("us-east-1", "us-east-1c", "c6i.xlarge", 2)
    run_id = start(aws_muster, nodes=2, ec2={"reservation": held})
    account.terminate(account.instances[1])
    wait_for_attempt(aws_muster, run_id, 1)
    assert [each.is_up for each in account.instances] == [True, False, True]


def test_the_end_of_a_capacity_block_is_notice(aws_muster, account):
    held = account.add_reservation(
        "us-east-1", "us-east-1c", "c6i.xlarge", 1, block=timedelta(hours=1)
    )
    account.on_boot = lambda host: host.add_program(
        "date", '[ -e ~ubuntu/late ] && set -- --date 26min "$@"; exec /bin/date "$@"'
    )
    run_id = start(aws_muster, ec2={"reservation": held})
    account.instances[0].host.run("touch late")
    wait_for(lambda: "has notice" in story(aws_muster, run_id), "the notice")


def test_a_job_starts_in_the_images_environment_and_may_add_to_it(aws_muster, account):
    account.on_boot = lambda host: host.run_as_root(
        "mkdir -p /opt/pytorch/bin /opt/pytorch/lib\n"
        "echo 'echo hello; export VIRTUAL_ENV=/opt/pytorch' >/opt/pytorch/bin/activate"
    )
    job = cloud_job(
        aws_muster,
        "ec2",
        setup="echo added >$VIRTUAL_ENV/lib/package",
        run="cat $VIRTUAL_ENV/lib/package",
    )
    assert "added" in aws_muster("run", *job).stdout
    assert [rule["AbortIncompleteMultipartUpload"] for rule in account.buckets[BUCKET].rules] == [
        {"DaysAfterInitiation": 2}
    ]


def test_nodes_that_lack_rclone_get_it_from_the_bucket(aws_muster, account):
    aws_muster.remove_program("rclone")

    def add_programs(host):
        host.add_program("rclone", "exit 127")
        options = "--s3-env-auth --s3-endpoint=$AWS_ENDPOINT_URL"
        host.add_program(
            "aws", f'exec {shutil.which("rclone")} {options} copyto ":s3:${{4#s3://}}" "$5"'
        )

    account.on_boot = add_programs
    ran = aws_muster("run", *cloud_job(aws_muster, "ec2", nodes=2, run="rclone version"))
    assert ran.stdout.count("rclone v") == 2


def test_a_job_that_ends_with_the_laptop_shut_gives_up_its_machines_and_loses_nothing(
    aws_muster, account
):
    run_id = start(
        aws_muster,
        nodes=2,
        run=f"{UNTIL_TOLD}; echo last; echo x >$MUSTER_OUTPUT_DIR/$MUSTER_NODE_RANK",
    )
    aws_muster.kill_controller()
    let_go(account)
    wait_for_no_instances(account)
    for instance in account.instances:
        assert instance.reason == "Client.InstanceInitiatedShutdown"
        account.forget(instance)

    aws_muster("wait", run_id)
    assert aws_muster("logs", run_id).stdout.count("last") == 2
    aws_muster("get", run_id, "out")
    assert files_in(aws_muster.cwd / "out") == {"0": "x\n", "1": "x\n"}
    assert len(account.instances) == 2
    assert not [key for key in account.objects(BUCKET) if key.startswith("leases/")]


def test_a_machine_that_no_agent_reached_ends_at_its_expiry(aws_muster, account):
    account.boot_gate.clear()
    aws_muster.submit(*cloud_job(aws_muster, "ec2", limits={"budget": 1}))
    (instance,) = wait_for(lambda: [each for each in account.instances if each.host], "a machine")
    aws_muster.kill_controller()
    price = 0.17 + 256 * 0.08 / 730 + 0.005
    left = datetime.fromisoformat(instance.tags["muster:expires"]) - datetime.now(UTC)
    assert timedelta(hours=1 / price, minutes=-3) < left < timedelta(hours=1 / price)

    account.boot_gate.set()
    soon = f"{datetime.now(UTC) + timedelta(seconds=2):%Y-%m-%dT%H:%M:%SZ}"
    account.client("ec2").create_tags(
        Resources=[instance.id], Tags=[{"Key": "muster:expires", "Value": soon}]
    )
    wait_for_no_instances(account)
    assert instance.reason == "Client.InstanceInitiatedShutdown"


def test_kept_machines_pass_to_the_next_run_and_follow_its_limits(aws_muster, account):
    first = aws_muster.submit(*cloud_job(aws_muster, "ec2", keep="10m"))
    aws_muster("wait", first)
    job = cloud_job(aws_muster, "ec2", run=f"{UNTIL_TOLD}; touch $MUSTER_OUTPUT_DIR/done")
    second = aws_muster.submit(*job, "--on", first, "--keep", "off")
    aws_muster.wait_for_state(second, "running")
    (instance,) = account.instances
    assert instance.tags["muster:run"] == second
    assert aws_muster.json("gc")["resources"] == []

    expiry = instance.tags["muster:expires"]
    aws_muster("extend", second, "--time", "72h")
    wait_for(
        lambda: instance.host.run("cat /var/lib/muster/expires").stdout.strip() > expiry,
        "a later expiry",
    )
    let_go(account)
    aws_muster("wait", second)
    assert f"runs/{second}/outputs/done" in account.objects(BUCKET)


def test_a_job_runs_on_while_ec2_and_the_link_are_both_silent(aws_muster, account):
    run_id = start(aws_muster, nodes=2)
    account.faults["DescribeInstances"] = [RefusalError("RequestLimitExceeded", 503)] * 3 + [
        "<a",
        "<DescribeInstancesResponse/>",
    ]
    for instance in account.instances:
        instance.host.run_as_root("pkill -STOP -ox sshd; pkill -f '^sshd: ubuntu'")
    wait_for(lambda: not account.faults["DescribeInstances"], "EC2 to be asked", 60)
    for instance in account.instances:
        instance.host.run_as_root("pkill -CONT -ox sshd")
    let_go(account)
    aws_muster("wait", run_id)
    assert (aws_muster.json("show", run_id)["attempts"], len(account.instances)) == (1, 2)


def test_an_image_in_ecr_is_pinned_first_and_pulled_with_the_nodes_role(aws_muster, account):
    image, digest = account.add_image("us-east-1", "team/trainer", "v1")
    refused = aws_muster("run", *cloud_job(aws_muster, "ec2", image=image + "0"), status=2)
    assert "ECR has no such image" in refused.stderr
    assert not account.made("RunInstances")

    def add_programs(host):
        host.add_program("aws", 'echo "token for $*"')
        host.add_program(
            "docker",
            '[ $1 = version ] && exit; echo "$* $(cat $DOCKER_CONFIG/config.json)" >&2; exit 1',
        )

    account.on_boot = add_programs
    said = aws_muster("run", *cloud_job(aws_muster, "ec2", image=image), status=125).stderr
    assert f"pull {image.removesuffix(':v1')}@{digest}" in said
    assert (
        base64.b64encode(b"AWS:token for ecr get-login-password --region us-east-1").decode()
        in said
    )
    assert "repository/team/trainer" in account.made("PutRolePolicy")[0]["PolicyDocument"]
