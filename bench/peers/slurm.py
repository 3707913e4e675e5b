"""SkyPilot on the test bed's Slurm, with all that it would download already on the nodes."""

import shutil
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager

import yaml

from bench.peers.tools import SKYPILOT, Peer, confined
from fake_cloud.server import Reply, Server
from testbed import Bed, Slurm, require
from testbed.commands import SYSTEM_PATH, run, write_file
from testbed.needs import CACHE

SUPPLIES = CACHE / "skypilot-node"
SUPPLIES_ON_NODES = "/root/skypilot-node"

# Without this, managed jobs need a machine for their controller, which Slurm may not provide.
CONFIG = {"allowed_clouds": ["slurm"], "jobs": {"controller": {"consolidation_mode": True}}}

# Its controller looks at no job unless this address answers, and no setting names another.
PROBED_ADDRESS = "8.8.8.8"

UV_CONFIG = f"""\
offline = true
no-index = true
find-links = ["{SUPPLIES_ON_NODES}/wheels"]
python-downloads = "never"
"""

# Each new cluster has a new home folder, for which it pipes uv's installer from curl to sh.
CURL = f"""
    case "$*" in
        */uv/install.sh)
            echo 'mkdir -p "$UV_INSTALL_DIR"'
            echo 'ln -sf {SUPPLIES_ON_NODES}/bin/uv "$UV_INSTALL_DIR"';;
        *) echo "curl: there is no route out for: $*" >&2; exit 7;;
    esac
"""


@contextmanager
def skypilot_on_slurm(bed: Bed, slurm: Slurm) -> Iterator[Peer]:
    """It is the bed's client, and reaches Slurm by SSH to the login host."""
    require((SUPPLIES / "version.txt").exists(), f"needs {SUPPLIES}, which takes micromamba")
    require(shutil.which("rsync", path=SYSTEM_PATH), "needs rsync")
    _supply(slurm)
    with confined(SKYPILOT, bed.client) as sky:
        write_file(sky.home / ".sky/config.yaml", yaml.safe_dump(CONFIG))
        write_file(
            sky.home / ".slurm/config",
            f"Host bed\nHostName {slurm.login.address}\nUser root\nIdentityFile {bed.identity}\n",
        )
        # The server builds a wheel of itself to send to the nodes.
        sky.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(SUPPLIES / "wheels"))
        with _answering_probes(sky), sky.serving():
            sky("check slurm")
            yield sky


def _supply(slurm: Slurm) -> None:
    shutil.copytree(SUPPLIES, slurm.home / SUPPLIES.name, symlinks=True)
    for node in slurm.nodes:
        write_file(node.path("/etc/uv/uv.toml"), UV_CONFIG)
        node.add_program("curl", CURL)
        node.run(f"ln -s {SUPPLIES_ON_NODES}/bin/python3.10 /usr/local/bin")


@contextmanager
def _answering_probes(sky: Peer) -> Iterator[None]:
    """The address is put on the loopback of SkyPilot's own namespace, so no packet leaves that."""
    key, certificate = sky.home / "probe.key", sky.home / "probe.crt"
    run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=probe"),
        *("-addext", f"subjectAltName=IP:{PROBED_ADDRESS}", "-keyout", key, "-out", certificate),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    sky.env["SSL_CERT_FILE"] = str(certificate)
    sky.stack.ip(f"address add {PROBED_ADDRESS}/32 dev lo")
    with closing(Server(sky.stack.listen(PROBED_ADDRESS, 443), lambda _: Reply(200), tls)):
        yield
