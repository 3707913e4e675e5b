"""How an instance boots, and who may connect to it."""

from fake_aws.ec2_launch import user_data
from fake_aws.ec2_network import admits_ssh
from fake_aws.machines import Machines, hardware_of
from fake_cloud import guest
from fake_cloud.machines import client_rules
from testbed.network import CLIENT_ADDRESS


class Guest(guest.Guest, Machines):
    def _power_on(self, instance):
        name = f"ip-{instance.private_address.replace('.', '-')}"
        efa_count = sum(each["InterfaceType"] != "interface" for each in instance.interfaces)
        instance.disk_copy, script = self.disk_copies.get(instance.request["ImageId"]), None
        if self._is_real and (text := user_data(instance.request)):
            script = guest.interpreter_of(text), text
            assert script[0], "only a script is modelled as user data"
        self._switch_on(instance, name, hardware_of(instance.type, efa_count), script)

    def _inbound_rules(self, instance):
        is_admitted = any(admits_ssh(group, CLIENT_ADDRESS) for group in instance.groups)
        return client_rules(instance.public_address if instance.is_routed and is_admitted else None)
