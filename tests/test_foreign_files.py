"""SkyPilot's, dstack's, Azure ML's and SageMaker's files, run as they are and converted."""

import json
import shutil
import socket

import pytest
import yaml

from testbed import wait_for
from testbed.muster import REPOSITORY
from testbed.services import destroying

SAMPLES = REPOSITORY / "src/fuzz/samples/foreign"
JOBS = ["skypilot-task.yaml", "dstack-task.yaml", "command-job.yaml", "training-job.json"]


@pytest.fixture
def user(muster):
    """Has a home folder of its own, in which jobs may make links."""
    home = muster.folder / "user"
    home.mkdir()
    muster.env["HOME"] = str(home)
    return muster


def words_of_nodes(result):
    """The words of each line that starts with `said`, in order."""
    return sorted(line.split("said ")[1].split() for line in result.lines if "said " in line)


def test_a_skypilot_task_gets_its_variables_folders_and_shell(user):
    (user.folder / "user/.bashrc").write_text(
        "[[ $- == *i* ]] || return\necho hi\nexport RC=read\n"
    )
    user.write("code/note", "code\n")
    user.write("sets/a b/part", "folder\n")
    user.write("one.txt", "file\n")
    user.write(
        "tasks/task.yaml",
        """
        workdir: code
        num_nodes: 2
        envs: {FLAG: true, MASTER_PORT: 1234, SET: a b}
        file_mounts:
          ~/data: sets/$SET
          conf/renamed.txt: ./one.txt
          ~/results: {name: results}
        setup: |
          false
          echo $SKYPILOT_SETUP_NODE_RANK > rank
        run: |
          false
          echo said $(cat rank) $SKYPILOT_NODE_RANK/$SKYPILOT_NUM_NODES \\
            $(echo "$SKYPILOT_NODE_IPS" | wc -l) $SKYPILOT_NUM_GPUS_PER_NODE $FLAG \\
            $MASTER_PORT $RC $(cat note ~/sky_workdir/note ~/data/part conf/renamed.txt)
          echo "$SKYPILOT_CLUSTER_INFO" > ~/results/info.json
        """,
    )
    for _ in range(2):  # The second run finds the first one's links.
        ran = user("run", "tasks/task.yaml")
        rest = ["2", "0", "True", "1234", "read", "code", "code", "folder", "file"]
        assert words_of_nodes(ran) == [["0", "0/2", *rest], ["1", "1/2", *rest]]
    assert "`~/results` is no mount" in ran.stderr
    assert "the nodes on this host share" in ran.stdout
    user("get", "task", "got")
    info = json.loads(next(user.cwd.glob("got/**/info.json")).read_text())
    assert info["cluster_name"] == user.latest()["id"]


def test_a_link_never_takes_the_place_of_the_users_own_files(user):
    own = user.folder / "user/data/own"
    own.parent.mkdir()
    own.write_text("mine")
    user.write("other/own", "theirs")
    user.write("task.yaml", "file_mounts: {~/data: other}\nrun: echo said it")
    refused = user("run", "task.yaml", status=1)
    assert "data is there already, and holds something else" in refused.stdout
    user.write("task.yaml", "file_mounts: {~/data: ~/data}\nrun: cat ~/data/own; exit 7")
    assert "mine" in user("run", "task.yaml", status=7).stdout
    assert (own.read_text(), own.parent.is_symlink()) == ("mine", False)


def test_a_link_is_not_taken_from_a_live_run(user):
    for name in "ab":
        user.write(f"{name}/note", f"{name}\n")
        user.write(f"{name}.yaml", f"file_mounts: {{~/data: {name}}}\nrun: sleep 600")
    starts = [user.start("run", "-d", f"{name}.yaml") for name in "ab"]
    for start in starts:
        start.wait()

    def states():
        return {user.json("show", name)["state"]: name for name in "ab"}

    wait_for(lambda: set(states()) == {"running", "failed"}, "one run to be refused", 60)
    live, refused = states()["running"], states()["failed"]
    assert "is using" in user("logs", refused).stdout
    assert (user.folder / "user/data/note").read_text() == f"{live}\n"
    user("cancel", live)
    assert refused in user("run", f"{refused}.yaml", "--", "sh", "-c", "cat ~/data/note").lines


def test_without_a_workdir_nothing_is_sent_and_a_repository_is_cloned(user):
    user.write("private", "")
    user.write("task.yaml", "envs: {}\nrun: echo said $(ls -A) end")
    assert words_of_nodes(user("run", "task.yaml")) == [["end"]]
    user.write("origin/kept", "")
    git = "git -c user.name=a -c user.email=a@example.com"
    history = (
        f"cd {user.cwd}/origin && git init -q && git add . && {git} commit -qm 1 && git tag v1"
    )
    user("run", "--", "sh", "-c", f"{history} && git rm -q kept && {git} commit -qm 2")
    user.write("task.yaml", f"workdir: {{url: {user.cwd}/origin, ref: v1}}\nrun: echo said $(ls)")
    assert words_of_nodes(user("run", "task.yaml")) == [["kept"]]


def test_a_dstack_task_gets_its_variables_folders_and_shell(user):
    user.write("note", "code\n")
    user.write("extra/part", "files\n")
    user.write(
        ".dstack.yml",
        """
        type: task
        name: tune
        nodes: 2
        working_dir: ~/app
        repos: [".:src"]
        files: ["extra:more"]
        env: [GIVEN, A=b=c, "KEY=${{ secrets.HUB }}"]
        commands:
          - sleep 600 &
          - |
            false
            export LATER=kept
          - >
            echo said $DSTACK_NODE_RANK/$DSTACK_NODES_NUM $DSTACK_RUN_NAME $DSTACK_GPUS_NUM
            $DSTACK_MASTER_NODE_IP $(echo "$DSTACK_NODES_IPS" | wc -l)
            $(wc -l < $DSTACK_MPI_HOSTFILE) $GIVEN $A ${#KEY} $LATER
            $(basename $DSTACK_WORKING_DIR) $(cat src/note more/part)
        """,
    )
    assert "`GIVEN`" in user("run", ".dstack.yml", env={"HUB": "12345678"}, status=2).stderr
    ran = user("run", ".dstack.yml", "-e", "GIVEN=flag", env={"HUB": "12345678"})
    rest = ["tune", "0", "127.0.0.1", "2", "2", "flag", "b=c", "8", "kept", "app", "code", "files"]
    assert words_of_nodes(ran) == [["0/2", *rest], ["1/2", *rest]]
    user.write("fails.yml", "type: task\ncommands: [sh -c 'exit 3', echo said more]")
    assert words_of_nodes(user("run", "fails.yml", status=3)) == []


def test_dstacks_groups_run_their_own_commands_and_find_each_other(user):
    user.write(
        "groups.yml",
        """
        type: task
        groups:
          - commands: [echo said head $DSTACK_NODE_RANK/$DSTACK_NODES_NUM]
          - nodes: 2
            commands:
              - echo said worker $DSTACK_NODE_RANK '${{ groups[0].nodes[0].IP_ADDRESS }}:1'
        """,
    )
    workers = [["worker", rank, "127.0.0.1:1"] for rank in "12"]
    assert words_of_nodes(user("run", "groups.yml")) == [["head", "0/3"], *workers]


def test_a_command_job_binds_its_inputs_and_outputs(user):
    user.write("sets/a.csv", "rows\n")
    user.write(
        "job.yml",
        """
        name: copy
        compute: local
        command: cp ${{inputs.data}} ${{outputs.model}}/${{inputs.name}} && date > outputs/when
        inputs: {name: b.csv, data: {type: uri_file, path: sets/a.csv}}
        outputs: {model: {type: uri_folder}}
        """,
    )
    user("run", "job.yml")
    user("get", "copy", "got")
    assert (user.cwd / "got/model/b.csv").read_text() == "rows\n"
    assert (user.cwd / "got/when").exists()


SERVICES = {
    "skypilot": """
        name: files
        service: {{readiness_probe: /, replicas: 1}}
        resources: {{ports: {port}}}
        run: echo $SKYPILOT_NUM_NODES > nodes; exec python3 -m http.server -b 127.0.0.1 {port}
        """,
    "dstack": """
        type: service
        name: files
        port: {port}
        commands:
          - echo $DSTACK_NODES_NUM > nodes
          - exec python3 -m http.server -b 127.0.0.1 {port}
        """,
}


@pytest.mark.parametrize("tool", SERVICES)
def test_a_service_is_applied_as_it_is_and_its_conversion_changes_nothing(user, tool):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    user.write("service.yaml", SERVICES[tool].format(port=port))
    with destroying(user):
        user("apply", "service.yaml", "--yes")
        assert user.json("show", "service/files")["versions"][0]["healthy"] == 1
        user.write("service.yaml", user("convert", "service.yaml").stdout)
        user("diff", "service.yaml", "--exit-code")
        assert "is for a job" in user("diff", "service.yaml", "--where", "local", status=2).stderr
        user.write("service.yaml", SERVICES[tool].format(port=port))
        user("destroy", "service.yaml", "--yes")
        assert user.json("ps", "--resources") == []


def test_a_fleet_is_a_pool_and_no_job(user):
    fleet = SAMPLES / "seed-dstack-fleet.yaml"
    pool = yaml.safe_load(user("convert", fleet).stdout)
    assert (pool["kind"], pool["where"], pool["nodes"]) == ("pool", "gce/us-central1", "0..8")
    assert "1 resource" in user("check", fleet, env={"GOOGLE_CLOUD_PROJECT": "ours-1"}).stdout
    assert "muster apply" in user("run", fleet, status=2).stderr
    assert "muster run" in user("apply", SAMPLES / f"seed-{JOBS[1]}", status=2).stderr


def test_an_ssh_fleet_converts_to_the_config(user):
    hosts = ["a", {"hostname": "b", "internal_ip": "10.0.0.2", "blocks": 2}]
    user.write_job(type="fleet", name="lab", ssh_config={"user": "ada", "hosts": hosts})
    config = yaml.safe_load(user("convert", "job.yaml").stdout)
    lab = {"hosts": ["a", {"host": "b", "address": "10.0.0.2"}], "user": "ada"}
    assert config == {"ssh": {"pools": {"lab": lab}}}
    user.write_config(config)
    user("check", "--where", "ssh/lab", "--nodes", "2", "--", "true")
    assert "muster apply" in user("run", "job.yaml", status=2).stderr


def test_an_ssh_fleet_is_added_to_the_config_and_replaces_nothing(user):
    before = "ssh:\n  pools:\n    # The old ones.\n    spare: [c]\n"
    config = user.write("dotfiles/muster.yaml", before)
    config.write_bytes(before.replace("\n", "\r\n").encode())
    config.chmod(0o664)
    (user.home / "config.yaml").symlink_to(config)
    user.write_job(type="fleet", name="lab", ssh_config={"hosts": ["a"], "identity_file": "key"})
    assert "1 resource" in user("check", "job.yaml").stdout
    user("diff", "job.yaml", "--exit-code", status=1)
    user("apply", "job.yaml", status=2)
    assert config.read_text() == before
    assert "ssh/lab" in user("apply", "job.yaml", "--yes").stdout
    lab = {"hosts": ["a"], "identity_file": str(user.cwd / "key")}
    assert yaml.safe_load(config.read_text())["ssh"]["pools"] == {"lab": lab, "spare": ["c"]}
    assert b"# The old ones.\r\n" in config.read_bytes()
    assert config.stat().st_mode & 0o777 == 0o664
    assert "ssh/other" in user("diff", "job.yaml", "--name", "other").stdout
    assert not user.json("apply", "job.yaml")["differs"]

    after = config.read_text()
    for name, hosts, cause in (("spare", ["d"], "other settings"), ("new", ["a:b:c"], "a:b:c")):
        user.write_job(type="fleet", name=name, ssh_config={"hosts": hosts})
        assert cause in user("apply", "job.yaml", "--yes", status=2).stderr
    assert config.read_text() == after


@pytest.mark.parametrize("name", JOBS)
def test_the_converted_file_plans_the_same(user, name):
    shutil.copy(SAMPLES / f"seed-{name}", user.cwd / name)
    converted = user.folder / "converted.yaml"
    converted.write_text(user("convert", name).stdout)
    job, plan = user.json("check", name)["job"], user.json("plan", name)
    converted.replace(user.cwd / name)
    assert user.json("check", name)["job"] == job
    assert {**user.json("plan", name), "warnings": None} == {**plan, "warnings": None}


def test_errors_and_warnings_point_at_the_other_tools_lines(user):
    user.write("task.yaml", "run: x\nresources:\n  disk_tier: best\n  memory: 8\n")
    assert "task.yaml:3:3" in user("check", "task.yaml").stderr
    user.write("task.yaml", "run: x\nresources:\n  disk_tier: best\n  memory: lots\n")
    assert "task.yaml:4:11" in user("check", "task.yaml", status=2).stderr
    user.write_job(run="true")
    assert "is no file of SkyPilot" in user("convert", "job.yaml", status=2).stderr
