"""How an instance boots, with what cloud-init and the HPC image do, and who can reach it."""

from fake_azure.launch import Launches
from fake_azure.networks import open_ports
from fake_cloud import guest
from fake_cloud.machines import OPENING
from testbed.commands import write_file
from testbed.network import CLIENT_ADDRESS

# A real one would be this machine's, if it has any, and would know nothing of the stand-in.
UNMODELLED = 'echo "$0 is not modelled" >&2; exit 127'
CLOUD_INIT = """
    for script in /var/lib/cloud/scripts/per-boot/*; do [ ! -x "$script" ] || "$script"; done
    mkdir -p /var/lib/cloud/scripts/per-boot
    mkdir /var/lib/cloud/has-run 2>/dev/null && exec "$@"
"""
TOPOLOGY = """
    mkdir -p /opt/microsoft/{0}
    echo '<system version="1"/>' >/opt/microsoft/{0}-topo.xml
    ln -s /opt/microsoft/{0}-topo.xml /opt/microsoft/{0}/topo.xml
    printf '%s\\n' NCCL_IB_PCI_RELAXED_ORDERING=1 NCCL_TOPO_FILE=/opt/microsoft/{0}/topo.xml \\
      NCCL_IGNORE_CPU_AFFINITY=1 >/etc/nccl.conf
"""


class Guest(Launches, guest.Guest):
    """Custom data runs once. After a reboot, only cloud-init's per-boot scripts do.

    A host shows its GPUs only if the image has their driver, and its InfiniBand ports only in a
    single placement group. It enforces its security groups for inbound TCP. The addresses in
    `neighbours`, such as a jump host's, count as being in every network.
    """

    def __init__(self):
        super().__init__()
        self.instances = []
        self.neighbours = []

    def _power_on(self, instance):
        launch, named = (
            instance.launch,
            instance.scale_set.profile["storageProfile"]["imageReference"],
        )
        instance.disk_copy = self.disk_copies.get(named.get("id", "").lower())
        hardware = launch.size.hardware(
            has_driver=launch.size.family.driver in launch.image.drivers,
            has_fabric=launch.has_fabric and bool(launch.image.drivers),
        )
        interpreter = guest.interpreter_of(launch.script) or ["/bin/sh"]
        script = ["/bin/sh", "-c", CLOUD_INIT, "cloud-init", *interpreter], launch.script
        self._switch_on(instance, instance.computer_name, hardware, script)

    def _furnish(self, instance, host):
        launch = instance.launch
        host.add_program("az", UNMODELLED)
        keys = write_file(host.home / ".ssh/authorized_keys", "\n".join([*launch.keys, ""]))
        keys.chmod(0o600)
        if launch.size.topology and launch.image.drivers:
            host.run_as_root(TOPOLOGY.format(launch.size.topology))

    def _inbound_rules(self, instance):
        """The client reaches only its public address, and its network only its private one."""
        launch = instance.launch
        guards = [*launch.guards, *launch.subnet.uses]
        ways = [
            (each.private_address, instance.private_address, each.subnet_address)
            for each in self.instances
            if each.is_powered and _network_of(each) == _network_of(instance)
        ]
        ways += [(each, instance.private_address, each) for each in self.neighbours]
        if instance.public_address:
            ways.append((CLIENT_ADDRESS, instance.public_address, CLIENT_ADDRESS))
        lines = [
            f"ip saddr {source} ip daddr {own} tcp dport {ports.start}-{ports.stop - 1} accept"
            for source, own, seen_as in ways
            for ports in open_ports(guards, seen_as, is_inside=source != CLIENT_ADDRESS)
        ]
        return "".join(f"{line}; " for line in [*lines, f"{OPENING} drop"])


def _network_of(instance):
    return instance.launch.subnet.id.lower().partition("/subnets/")[0]
