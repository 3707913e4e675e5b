"""Fixtures for end-to-end tests. Each test gets its own, so it may break whatever it likes."""

import os
import shutil
import socket
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from fake_aws import FakeAws
from fake_azure import FakeAzure, endpoint_variables
from fake_cloud.server import Reply, Request, Server
from fake_gcp import FakeGcp
from testbed import (
    Bed,
    Cluster,
    Cues,
    Host,
    Muster,
    Podman,
    Registry,
    Slurm,
    build_image,
    require,
    require_hosts,
    require_kubernetes,
    require_podman,
    require_registry,
    require_slurm,
    scratch_folder,
    wait_for,
)
from testbed.buckets import AzureBucket
from testbed.clouds import use_jump_hosts
from testbed.kube_machines import KubeMachines
from testbed.needs import FRAMEWORKS
from testbed.pools import SERVICES, Fleet


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Sends the tests of Kubernetes to one worker, so that only one cluster is started.

    A test that asks for `cluster` only as it runs must bring this mark itself.
    """
    for item in items:
        if "cluster" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.xdist_group("cluster"))
    items.sort(key=_place_in_line)


def _place_in_line(item: pytest.Item) -> float:
    """Mixes tests that wait with tests that compute, and keeps the longest away from the end."""
    shares_servers = item.path.name == "test_buckets.py"
    place = zlib.crc32((item.path.name if shares_servers else item.nodeid).encode())
    return place * (0.7 if item.get_closest_marker("timeout") else 1)


@pytest.fixture(scope="session", autouse=True)
def _no_real_cloud(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps all that tests start from metadata servers and real logins, but under `./dev live`.

    Go's library, in rclone, has no switch for that, so it is led to a server that knows nothing.
    """
    server = Server(socket.create_server(("127.0.0.1", 0)), _know_nothing)
    with closing(server), pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("MUSTER_LIVE"):
            for name in list(os.environ):
                if name.startswith(("CLOUDSDK_", "GCE_", "GCLOUD_", "GOOGLE_", "STORAGE_EMULATOR")):
                    patch.delenv(name)
                if name.startswith(("AZURE_", "IDENTITY_", "IMDS_", "MSI_")):
                    patch.delenv(name)
            for name, url in endpoint_variables(server.url).items():
                patch.setenv(name, url)
            patch.setenv("AZURE_CONFIG_DIR", str(tmp_path_factory.mktemp("azure")))
            for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"):
                patch.setenv(name, server.url.removeprefix("http://"))
            patch.setenv("CLOUDSDK_CONFIG", str(tmp_path_factory.mktemp("gcloud")))
            patch.setenv("CLOUDSDK_CORE_CHECK_GCE_METADATA", "false")
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


def _know_nothing(request: Request) -> Reply:
    """Azure's libraries retry a 404, and take a 400 to mean that the machine has no identity."""
    return Reply(400 if request.path.startswith("/metadata/identity/") else 404)


@pytest.fixture
def muster() -> Iterator[Muster]:
    """build/muster (or $MUSTER_BIN), with an empty home and working directory and no config."""
    with scratch_folder() as folder, closing(Muster(folder)) as driver:
        yield driver


@pytest.fixture
def cues(muster: Muster) -> Cues:
    """Gives the local jobs of `muster` the programs `cue` and `await`."""
    return Cues(muster)


@pytest.fixture
def bed() -> Iterator[Bed]:
    """A private network with no hosts yet."""
    require_hosts()
    with closing(Bed()) as network:
        yield network


@pytest.fixture
def hosts(bed: Bed) -> list[Host]:
    """The hosts n1 and n2, which log in as root."""
    return [bed.add_host("n1"), bed.add_host("n2")]


@pytest.fixture
def ssh_muster(bed: Bed, hosts: list[Host]) -> Iterator[Muster]:
    """Like `muster`, but as the client of `bed`, with `hosts` as the pool `ssh/lab`.

    For other pools: `ssh_muster.write_config(bed.muster_config(big=["n1", "n2", "n3"]))`.
    """
    with scratch_folder() as folder, closing(Muster(folder, bed.prefix)) as driver:
        driver.write_config(bed.muster_config(lab=[host.name for host in hosts]))
        yield driver


@pytest.fixture
def lab(bed: Bed) -> Iterator[Muster]:
    """Like `ssh_muster`, with the hosts n1 to n3 in `bed.hosts`. They can use the frameworks."""
    for name in ("n1", "n2", "n3"):
        bed.add_host(name, sees=FRAMEWORKS if FRAMEWORKS.exists() else None)
    with scratch_folder() as folder, closing(Muster(folder, bed.prefix)) as driver:
        driver.write_config(bed.muster_config(lab=list(bed.hosts)))
        yield driver


@pytest.fixture
def slurm(bed: Bed) -> Slurm:
    """A Slurm cluster on `bed`: the host `login`, and the nodes n1 and n2 with two H100s each."""
    require_slurm()
    return Slurm(bed)


@pytest.fixture
def slurm_muster(bed: Bed, slurm: Slurm) -> Iterator[Muster]:
    """Like `muster`, as the client of `bed`, whose plain `ssh login` works.

    Once its runs are cancelled, no job may be left.
    """
    with scratch_folder() as folder, closing(Muster(folder, bed.prefix)) as driver:
        use_jump_hosts(driver, bed)
        yield driver
    wait_for(lambda: not slurm.jobs(), "Slurm's last job to end", timeout=15)


@pytest.fixture
def login_muster(slurm: Slurm) -> Iterator[Muster]:
    """Like `slurm_muster`, but on the login host, with its folders in the shared home."""
    with closing(Muster(slurm.home / "user", slurm.prefix)) as driver:
        yield driver
    wait_for(lambda: not slurm.jobs(), "Slurm's last job to end", timeout=15)


@pytest.fixture(scope="session")
def kube_machines() -> Iterator[KubeMachines]:
    """Unlike the rest, these are too slow to start for each test. Use them through `cluster`."""
    require_kubernetes()
    with closing(KubeMachines()) as machines:
        yield machines


@pytest.fixture
def cluster(kube_machines: KubeMachines) -> Iterator[Cluster]:
    """A new namespace in a Kubernetes cluster, whose nodes n1 and n2 have `IMAGE` and no GPUs."""
    with closing(Cluster(kube_machines)) as used:
        yield used


@pytest.fixture
def kube_muster(cluster: Cluster) -> Iterator[Muster]:
    """Like `muster`, with kubectl and helm, as the admin of `cluster` by the context `lab`.

    Once its runs are cancelled, no job, service or secret may be left.
    """
    with scratch_folder() as folder, closing(Muster(folder, cluster.prefix)) as driver:
        driver.env = {name: text for name, text in driver.env.items() if "KUBE" not in name}
        driver.env |= cluster.env
        yield driver
    with suppress(TimeoutError):  # What a deleted object owned goes a moment later.
        wait_for(lambda: not cluster.names("jobs,services,secrets"), "nothing", timeout=15)
    assert cluster.names("jobs,services,secrets") == []


@pytest.fixture
def account(bed: Bed) -> Iterator[FakeAws]:
    """An AWS account whose machines are hosts of `bed`."""
    require(shutil.which("rclone") and shutil.which("curl"), "needs rclone and curl")
    with closing(FakeAws(bed=bed)) as fake:
        yield fake


@pytest.fixture
def aws_muster(bed: Bed, account: FakeAws) -> Iterator[Muster]:
    """Like `muster`, with keys to `account` that allow only what `doctor --policy` asks for.

    Once its runs are cancelled, the account must be empty.
    """
    with _cloud_user(bed) as driver:
        driver.env |= account.env(policy=driver("doctor", "aws", "--policy").json())
        yield driver
    assert account.leftovers() == []


@pytest.fixture
def project(bed: Bed) -> Iterator[FakeGcp]:
    """A Google Cloud project whose machines are hosts of `bed`."""
    require(shutil.which("rclone") and shutil.which("curl"), "needs rclone and curl")
    with closing(FakeGcp(bed=bed)) as fake:
        yield fake


@pytest.fixture
def gcp_muster(bed: Bed, project: FakeGcp) -> Iterator[Muster]:
    """Like `aws_muster`, with a service account's key to `project`."""
    with _cloud_user(bed) as driver:
        role = driver("doctor", "gcp", "--policy").json()
        driver.env |= project.env(role["includedPermissions"])
        yield driver
    assert project.leftovers() == []


@pytest.fixture
def subscription(bed: Bed) -> Iterator[FakeAzure]:
    """An Azure subscription whose machines are hosts of `bed`."""
    require(shutil.which("rclone") and shutil.which("curl"), "needs rclone and curl")
    require(AzureBucket.program.exists(), "needs Azurite, which ./dev installs")
    with closing(FakeAzure(bed=bed)) as fake:
        fake.retry_after = 0
        yield fake


@pytest.fixture
def azure_muster(bed: Bed, subscription: FakeAzure) -> Iterator[Muster]:
    """Like `aws_muster`, with a service principal's secret, and a workspace in eastus."""
    with _cloud_user(bed) as driver:
        driver.env["AZURE_DEFAULTS_WORKSPACE"] = subscription.add_workspace().name
        driver.env |= subscription.env(driver("doctor", "azure", "--policy").json())
        yield driver
    assert subscription.leftovers() == []


@pytest.fixture
def fleet(request: pytest.FixtureRequest) -> Iterator[Fleet]:
    """For the service that is its parameter, or "gce group". All that is applied is destroyed."""
    service, _, sort = request.param.partition(" ")
    user, cloud = map(request.getfixturevalue, SERVICES[service][:2])
    with closing(Fleet(service, user, cloud, {"managed_group": True} if sort else {})) as made:
        yield made


@contextmanager
def _cloud_user(bed: Bed) -> Iterator[Muster]:
    with scratch_folder() as folder, closing(Muster(folder, bed.prefix)) as driver:
        driver.env = {
            name: text for name, text in driver.env.items() if not name.startswith("AWS_")
        }
        driver.env |= {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true"}
        # Muster sends its rclone to each new bucket, and the real one has 50 MB.
        driver.add_program("rclone", f'exec {shutil.which("rclone")} "$@"')
        yield driver


@pytest.fixture(scope="session")
def image_archive(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """`IMAGE` as a file, for `Host.load_image`."""
    require_podman()
    return build_image(tmp_path_factory.mktemp("image") / "busybox.tar")


@pytest.fixture
def podman(image_archive: Path) -> Iterator[Podman]:
    """A Podman on this machine that has `IMAGE` and nothing else."""
    with scratch_folder() as folder, closing(Podman(folder)) as engine:
        engine("load", "--input", image_archive)
        yield engine


@pytest.fixture
def podman_muster(podman: Podman) -> Iterator[Muster]:
    """Like `muster`, but its local jobs with an `image` run in `podman`."""
    with scratch_folder() as folder, closing(Muster(folder)) as driver:
        driver.env |= podman.env
        yield driver


@pytest.fixture
def registry(bed: Bed, image_archive: Path) -> Registry:
    """A private registry on `bed`, from which hosts can pull `registry.image` with a password."""
    require_registry()
    return bed.add_registry(image_archive)
