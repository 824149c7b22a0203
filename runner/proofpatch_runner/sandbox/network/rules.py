"""Which hosts a command may reach."""

import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# Python calls these global: NAT64 and 6to4 lead back to any IPv4 address, and the last is Azure's own host.
_NOT_PUBLIC = tuple(map(ip_network, ("::/3", "2002::/16", "fec0::/10", "192.0.0.0/24", "168.63.129.16/32")))


@dataclass(frozen=True)
class Network:
    """What a command may reach. By default, nothing."""

    hosts: tuple[str, ...] = ()
    """Listed by the repository, as `name`, `name:port` or `*.name`."""
    registries: bool = False
    public: bool = False
    private_hosts: tuple[str, ...] = ()
    """Those of the above that the operator allows to have a private address."""

    def __bool__(self) -> bool:
        return bool(self.hosts) or self.registries or self.public


class Refused(Exception):
    """The message names the host and the line that would allow it."""


def admit(network: Network, host: str, port: int, is_registry: Callable[[], bool]) -> str:
    """The address to connect to. It is looked up once, so the name cannot point elsewhere after the check."""
    if not (network.public or _is_listed(host, port, network.hosts)):
        if network.registries and is_registry():
            return host
        # The name is not even looked up: a query can carry data out.
        raise Refused(f"{host} is not allowed. To allow it, add `hosts: [{host}]` to .github/proofpatch.yml.")
    if _is_listed(host, port, network.private_hosts):
        return host
    if (addresses := _resolve(host)) and all(map(is_public, addresses)):
        return str(min(addresses, key=lambda address: address.version))
    if network.registries and is_registry():
        return host
    raise Refused(
        f"{host} has no public address. If it is yours, the operator can set PROOFPATCH_PRIVATE_HOSTS={host}:{port}"
    )


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if not address.is_global or address.is_multicast or any(address in block for block in _NOT_PUBLIC):
        return False
    # This machine may have a public address of its own. Connecting a datagram socket sends nothing.
    try:
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.connect((str(address), 9))
            return ip_address(probe.getsockname()[0]) != address
    except OSError:
        return True


def _resolve(host: str) -> list[IPv4Address | IPv6Address]:
    try:
        return [ip_address(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        return []


def _is_listed(host: str, port: int, entries: Iterable[str]) -> bool:
    # People paste whole URLs.
    patterns = (entry.lower().rpartition("://")[2].partition("/")[0] for entry in entries)
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in (host, f"{host}:{port}"))
