"""A private Ethernet with no route out, whose links can be cut."""

import ctypes
import socket
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed.commands import run
from testbed.holder import Holder

SUBNET = "10.77.0"
CLIENT_ADDRESS = f"{SUBNET}.1"
REGISTRY_ADDRESS = f"{SUBNET}.2"


class Stack:
    """One machine's network namespace. `prefix` runs the command that follows it there."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._namespace = Holder("unshare", "--net", "sh", "-c", "echo ready; read -r _")
        self.pid = self._namespace.pid
        self.prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.ip("link set lo up")

    def ip(self, *commands: str) -> None:
        run(*self.prefix, "ip", "-batch", "-", stdin="\n".join(commands) + "\n")

    def drop(self, addresses: Iterable[str]) -> None:
        """Silently drops packets to and from these addresses or ranges, and no others."""
        inbound = "".join(f"ip saddr {address} drop; " for address in addresses)
        outbound = inbound.replace("saddr", "daddr")
        self.filter("faults", inbound, outbound)

    def filter(self, table: str, inbound: str, outbound: str = "") -> None:
        """Replaces the nft rules of one table. Each rule ends in a semicolon."""
        rules = f"""
            add table ip {table}
            delete table ip {table}
            table ip {table} {{
                chain input {{ type filter hook input priority 0; iif lo accept; {inbound}}}
                chain output {{ type filter hook output priority 0; oif lo accept; {outbound}}}
            }}
        """
        run(*self.prefix, "nft", "--file", "-", stdin=rules)

    def listen(self, address: str | None = None, port: int = 0) -> socket.socket:
        """A socket of this process that listens there: by default on a free port of its address."""
        return self._inside(lambda: socket.create_server((address or self.address, port)))

    def connect(self, address: str, port: int, timeout: float) -> socket.socket:
        """A socket of this process that is connected from there."""
        return self._inside(lambda: socket.create_connection((address, port), timeout))

    def _inside(self, make: Callable[[], socket.socket]) -> socket.socket:
        def enter_and_make() -> socket.socket:
            with Path(f"/proc/{self.pid}/ns/net").open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                    raise OSError(ctypes.get_errno(), "setns")
            return make()

        # Only the thread moves, and the socket stays where it was made.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_make).result()

    def close(self) -> None:
        self._namespace.close()


class Network:
    """A bridge in the client's own namespace. Any number of networks can exist side by side."""

    def __init__(self) -> None:
        self.client = Stack(CLIENT_ADDRESS)
        self._stacks = [self.client]
        # Left alone, a bridge changes its hardware address as ports join, and stales ARP caches.
        self.client.ip(
            "link add br0 address 02:00:00:00:00:01 type bridge",
            f"address add {CLIENT_ADDRESS}/24 dev br0",
            "link set br0 up",
        )

    def attach(self, address: str) -> Stack:
        """A new stack whose `eth0` is plugged into the bridge."""
        stack = Stack(address)
        self._stacks.append(stack)
        port = f"port{len(self._stacks)}"
        self.client.ip(
            f"link add {port} type veth peer name eth0 netns {stack.pid}",
            f"link set {port} master br0 up",
        )
        stack.ip(f"address add {address}/24 dev eth0", "link set eth0 up")
        return stack

    def close(self) -> None:
        while self._stacks:
            self._stacks.pop().close()
