"""Each guide from start to end, as it is typed, against the clouds' stand-ins.

What needs a GPU, a gated model or the internet is a small program of the same name.
"""

import re
import shlex
import shutil
from contextlib import closing, contextmanager

import pytest
import yaml

import test_gke
from fake_cloud.image_store import ImageStore
from testbed import IMAGE, files_in, require_framework, require_torch, wait_for
from testbed.clouds import let_go_in
from testbed.commands import clean_environment, run, write_file
from testbed.gpus import BUSY, fit_gpus
from testbed.host import nvidia_smi_script
from testbed.kube_machines import NODES
from testbed.kubernetes import TORCH_MOUNTS, TORCH_VOLUMES
from testbed.muster import REPOSITORY
from testbed.needs import FRAMEWORKS
from testbed.services import destroying

pytestmark = pytest.mark.timeout(900)
gke = test_gke.gke

SECTIONS = (REPOSITORY / "docs/guides.md").read_text().split("\n## ")[1:]
PATIENCE = 400


class Guide:
    """The section of the guides that has `title` in its heading."""

    def __init__(self, muster, title):
        (self.text,) = (each for each in SECTIONS if title in each.partition("\n")[0])
        lines = re.findall(r"^muster (.*)", self.text, re.MULTILINE)
        self.commands = [shlex.split(line, comments=True) for line in lines]
        self._muster = muster

    def type(self, command, *more, **options):
        """Runs its next line, which must be that command, with `more` at its end."""
        own, *arguments = self.commands.pop(0)
        assert own == command
        agreement = ["--yes"] if command in ("run", "scale-test", "apply", "destroy") else []
        return self._muster(command, *agreement, *arguments, *more, timeout=PATIENCE, **options)


@contextmanager
def following(muster, title, *clouds):
    """At the end every line must have been typed, and nothing may be left in the `clouds`."""
    shutil.copytree(REPOSITORY / "examples", muster.cwd, dirs_exist_ok=True)
    guide = Guide(muster, title)
    with destroying(muster):
        yield guide
        assert guide.commands == []
        assert (muster.json("ps"), muster.json("ps", "--resources")) == ([], [])
        assert [left for cloud in clouds for left in cloud.leftovers()] == []


def build_with_podman(muster, file):
    """For the last thing in that file. Else it would be this machine's Docker, if it has one."""
    with (muster.cwd / file).open("a") as resources:
        resources.write("engine: podman\n")


def losses(log):
    return [float(figure) for figure in re.findall(r"step \S+ loss (\S+)", log)]


DEEPSPEED = """
    [ "$HF_TOKEN" = a-token-for-llama ] || exit 1
    echo "$@"
    printf 'tuned on %s GPUs' $(($(grep -c slots=8 "$2") * 8)) >"$MUSTER_OUTPUT_DIR/note"
"""
VLLM = """
    while [ $# -gt 0 ]; do
      case $1 in serve) export MUSTER_WEIGHTS_DIR="$2";; --port) export PORT="$2";; esac
      shift
    done
    WORD=llama exec python3 /usr/local/bin/server.py
"""


@pytest.fixture
def everywhere(aws_muster, account, project, subscription, bed, podman):
    """A user with an account at each cloud, and Podman."""
    aws_muster.env["AZURE_DEFAULTS_WORKSPACE"] = subscription.add_workspace().name
    aws_muster.env |= account.env() | project.env() | subscription.env() | podman.env
    podman("tag", IMAGE, "docker.io/vllm/vllm-openai:v0.11.0")
    with closing(ImageStore(aws_muster.folder, podman.env, [bed.client])) as store:
        store.admits = lambda _user, password: bool(password)
        account.image_store, account.registry_server = store, store.server
        yield aws_muster


def test_llama_3_is_tuned_on_one_cloud_and_served_on_another(
    everywhere, account, project, subscription
):
    def install(host):
        for name, script in {"pip": "", "deepspeed": DEEPSPEED, "vllm": VLLM}.items():
            host.add_program(name, script)
        shutil.copy(REPOSITORY / "tests/programs/server.py", host.disk / "usr/local/bin")

    muster = everywhere
    muster.env["HF_TOKEN"] = "a-token-for-llama"
    account.on_boot = subscription.on_boot = install
    with following(muster, "Llama 3", account, project, subscription) as guide:
        offers = guide.type("plan").stdout
        assert all(machine in offers for machine in ("p4de", "ND96amsr", "a2-ultragpu"))
        assert "llama.json --model meta-llama/Meta-Llama-3-8B" in guide.type("run").stdout
        assert (len(subscription.jobs), project.jobs) == (1, [])
        assert muster.latest()["usd"] > 0

        build_with_podman(muster, "deepspeed/service.yaml")
        assert "warning" not in guide.type("plan").stderr
        guide.type("apply")
        answer = guide.type("call").stdout
        assert answer.startswith("llama tuned on 32 GPUs")
        assert answer.rstrip().endswith('"prompt": "Once"}')
        assert "Cost: -$" in guide.type("destroy").stderr


def test_a_machine_stands_and_spot_machines_come_for_a_run(gcp_muster, project):
    require_torch(on_hosts=True)
    with following(gcp_muster, "GPU machine", project) as guide:
        guide.type("check")
        assert re.search(r"pool/dev .* \$0\.\d\d an hour", guide.type("apply").stderr)
        (dev,) = project.live_instances()
        assert guide.type("exec", stdin="hostname").lines == [dev.name]

        trained = guide.type("run", "--env=STEPS=20").stdout
        assert "training on 2 ranks" in trained
        assert losses(trained)[-1] < 0.8 * losses(trained)[0]
        assert [x.launch.model for x in project.live_instances() if x is not dev] == ["SPOT"] * 2
        assert re.search(r"pool/spot-gpus .* 2 machines", guide.type("ps").stdout)
        guide.type("destroy")


def test_a_package_trains_on_vertex_while_its_gpu_is_watched(gcp_muster, project):
    require_torch(on_hosts=True)
    muster = gcp_muster
    role = muster("doctor", "gcp", "--policy").json()
    muster.env |= project.env([*role["includedPermissions"], "storage.buckets.delete"])
    project.on_boot = lambda host: fit_gpus(host, BUSY | {"use": 37})
    # A test host has no index, and its Python is Debian's own.
    pip = ("NO_INDEX=1", "BREAK_SYSTEM_PACKAGES=1", "USER=1", "NO_BUILD_ISOLATION=0")
    # Outside the work folder, only the installed package can be found.
    train = "cd /; python3 -m trainer.task --steps 200; until [ -e /tmp/go ]; do sleep 0.5; done"
    with following(muster, "Vertex AI", project) as guide:
        assert "g2-standard-4" in guide.type("plan").stdout
        guide.type("apply")
        guide.type("run", *(f"--env=PIP_{each}" for each in pip), "--", "sh", "-ec", train)
        muster.wait_for_log("trainer", "step 200/200", PATIENCE)
        assert "(trainer) running on vertex/us-central1" in guide.type("top").stdout
        gpu = re.compile(r"37% +68 GiB / 80 GiB +650 W")
        wait_for(lambda: gpu.search(muster("top", "trainer").stdout), "a sample", PATIENCE)
        let_go_in(project.jobs[0])
        guide.type("wait")
        first, *_, last = losses(muster("logs", "trainer").stdout)
        assert last < first / 10

        guide.type("get")
        stored = project.objects("my-team-training")["model/model.pt"]
        assert (muster.cwd / "model/model.pt").read_bytes() == stored
        guide.type("destroy")
        assert "my-team-training" not in project.buckets


# The environment that it makes leads to the real Horovod.
UV = """#!/bin/sh
for folder; do :; done
mkdir -p "$folder/bin"
echo 'export PATH={}/horovod/bin:$PATH; pip() {{ :; }}' >"$folder/bin/activate"
"""


def test_horovod_trains_and_is_timed_on_machines_from_a_baked_ami(
    aws_muster, account, bed, monkeypatch
):
    muster, make_host = aws_muster, bed.make_stranger
    env = require_framework("horovod")
    flags = [f"--env={name}={value}" for name, value in env.items() if name != "PATH"]

    def make_host_with_frameworks(*arguments):
        host = make_host(*arguments)
        write_file(host.disk / "shared", str(FRAMEWORKS))
        return host

    def furnish(host):
        """As the Deep Learning AMI, as far as the baking can tell."""
        host.run_as_root("install -d /opt/pytorch/bin; touch /opt/pytorch/bin/activate")
        host.run_as_root("chown -R ubuntu /opt/pytorch")
        write_file(host.disk / "usr/local/bin/uv", UV.format(FRAMEWORKS), executable=True)
        host.add_program("pip", "install -D /usr/local/bin/uv /tmp/uv/bin/uv")
        host.add_program("sudo", 'exec "$@"')
        host.add_program("apt-get", "")

    monkeypatch.setattr(bed, "make_stranger", make_host_with_frameworks)
    account.on_boot = furnish
    policy = muster("doctor", "aws", "--policy").json()
    baking = ["ec2:CreateImage", "ec2:DeregisterImage", "ec2:DeleteSnapshot"]
    policy["Statement"].append({"Effect": "Allow", "Action": baking, "Resource": "*"})
    muster.env |= account.env(policy=policy)
    with following(muster, "Horovod", account) as guide:
        assert "g5.xlarge" in guide.type("plan").stdout
        guide.type("apply")
        (ami,) = account.disk_copies
        assert account.live_instances() == []

        trained = guide.type("run", *flags, "--env=STEPS=50").stdout
        assert "training on 2 ranks" in trained
        assert losses(trained)[-1] < 0.8 * losses(trained)[0]
        sizes = guide.type("scale-test", *flags, "--json").json()["sizes"]
        assert [each["nodes"] for each in sizes] == [1, 2, 4]
        assert all(each["speed"] > 0 and each["usd_per_million"] > 0 for each in sizes)
        assert (muster.cwd / "horovod-scaling.svg").exists()
        assert [each.request["ImageId"] for each in account.live_instances()] == [ami] * 4
        guide.type("destroy")


MEGATRON = """
echo "rank $RANK of $WORLD_SIZE over $NCCL_NET: $*"
[ "$RANK" = 0 ] || exit 0
until [ -e /tmp/profiled ]; do sleep 0.2; done
echo 200 >"$MUSTER_CHECKPOINT_DIR/latest_checkpointed_iteration.txt"
"""
# It starts a session's command as it is, and writes that session's name as the report.
NSYS = """
case $1 in
  launch) shift; while [ "${1#--}" != "$1" ]; do shift; done; exec "$@";;
  start) echo "$2" >"${3#--output=}.nsys-rep"; touch /tmp/profiled;;
esac
"""
NGC_PROGRAMS = {
    "bin/git": 'for folder; do :; done; mkdir -p "$folder"; cp /pretrain_gpt.py "$folder"',
    "bin/make": "",
    "bin/python": 'exec sh "$@"',
    "bin/nsys": NSYS,
    "bin/nvidia-smi": nvidia_smi_script("pod", 8, "NVIDIA H100 80GB HBM3", 81559),
    "fts/entrypoint_rxdm_container.sh": "trap exit TERM; sleep 3600 & wait",
    "pretrain_gpt.py": MEGATRON,
}


@pytest.fixture
def a3_mega(kube_muster, cluster, gke, podman):
    """Makes the cluster's two nodes those of the pool, and stands in for Google's and NVIDIA's."""
    muster, machines = kube_muster, cluster.machines
    labels = {"cloud.google.com/gke-nodepool": "h100s", "topology.kubernetes.io/zone": "a"}
    labels["node.kubernetes.io/instance-type"] = "a3-megagpu-8g"
    for node in NODES:
        cluster.kubectl("label", "node", node, *map("=".join, labels.items()))
        cluster.give_gpus(node, 8)

    write_file(cluster.shared / "nccl-env-profile.sh", "export NCCL_NET=FasTrak\n")
    volumes = [each for each in TORCH_VOLUMES if each["name"].startswith("lib")]
    volumes.append({"name": "libraries", "hostPath": {"path": cluster.shared_on_nodes}})
    volumes.append({"name": "apertures", "hostPath": {"path": cluster.shared_on_nodes}})
    own = {"name": "job", "volumeMounts": [x for x in TORCH_MOUNTS if x["name"].startswith("lib")]}
    patch = {"spec": {"volumes": volumes, "containers": [own]}}
    muster.write_config({"kubernetes": {"namespace": cluster.namespace, "pod_patch": patch}})

    image = muster.folder / "ngc"
    for path, script in NGC_PROGRAMS.items():
        write_file(image / "files" / path, f"#!/bin/sh\n{script}\n", executable=True)
    shutil.copy("/bin/bash", image / "files/bin")
    write_file(image / "Dockerfile", f"FROM {IMAGE}\nCOPY files /\n")
    podman("build", "--tag=nvcr.io/nvidia/pytorch:25.11-py3", image)

    stacks = [machines.client, *(each.stack for each in machines.nodes.values())]
    routes = [f"{pods} via {node}" for node, pods in NODES.values()]  # For the bucket's replies.
    with closing(ImageStore(muster.folder, podman.env, stacks)) as store:
        store.admits = lambda _user, _password: True
        gke.registry_server, sidecar = store.server, f"{store.server}/sidecar"
        push = ("podman", "push", "nvcr.io/nvidia/pytorch:25.11-py3", sidecar)
        run(*machines.prefix, *push, env=clean_environment() | podman.env)
        facts = (REPOSITORY / "data/gcp.csv").read_text()
        for key, value in {
            "gce.gpudirect-tcpxo.manager": sidecar,
            "gke.installers": f"{muster.cwd}/",
            "gke.installer.device-injector": "installers.json",
            "gke.installer.nccl-tcpxo-installer": "installers.json",
        }.items():
            facts = re.sub(f"(?m)^{key},.*", f"{key},{value}", facts)
        data = write_file(muster.folder / "data/gcp.csv", facts).parent
        muster.env |= podman.env | {"MUSTER_DATA_DIR": str(data)}
        machines.client.ip(*(f"route add {each}" for each in routes))
        yield muster
        machines.client.ip(*(f"route delete {each}" for each in routes))


def test_megatron_runs_on_a_new_cluster_and_leaves_its_results_in_the_bucket(a3_mega, gke):
    muster = a3_mega
    with following(muster, "A3 Mega", gke) as guide:
        (tp,) = re.findall(r"Layout +tp (\d)", guide.type("plan").stdout)
        build_with_podman(muster, "infrastructure/a3-mega.yaml")
        guide.type("apply")
        assert len(gke.existing("networks")) == 8
        job = yaml.safe_load((muster.cwd / "megatron/job.yaml").read_text())
        (more,) = re.findall(r"```yaml\n(.*?)```", guide.text, re.DOTALL)
        job |= yaml.safe_load(more)
        job["profile"]["delay"] = "0s"
        muster.write_job("megatron/job.yaml", **job)

        guide.type("run")
        said = guide.type("logs").stdout
        assert "rank 15 of 16 over FasTrak" in said
        assert f"--tensor-model-parallel-size {tp} " in said
        guide.type("get")
        assert list(files_in(muster.cwd / "reports")) == ["profiles/rank-0-attempt-0.nsys-rep"]
        assert muster.latest()["checkpoint"]
        stored = gke.objects("my-team-megatron")
        assert {key.split("/")[0] for key in stored} == {"checkpoints", "outputs"}
        guide.type("destroy")
        assert "my-team-megatron" not in gke.buckets
