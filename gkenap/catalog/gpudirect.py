"""The extra networks of GPUDirect-TCPX and TCPXO, by their names in Google Cloud and in Kubernetes.

A cluster has one set, which all its GPUDirect pools share. A machine with fewer NICs is on the first of them.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from gkenap.catalog.machines import Machine

MTU = 8244
"""The one that Google tunes both plugins for."""
# A node's subnets may not overlap, and its first is seldom in this block, which RFC 2544 keeps for benchmarks.
_BLOCK = "198.18"


@dataclass(frozen=True)
class ExtraNetwork:
    """The network of one GPU NIC."""

    name: str
    """Of its Network and its GKENetworkParamSet, and so what Pods call it."""
    vpc: str
    """Of its VPC, and of that VPC's one subnet and firewall rule."""
    cidr: str


def network_names(nics: int) -> list[str]:
    """The Networks of a machine with that many GPU NICs, for eth1 and those after it."""
    return [f"gpudirect-{index}" for index in range(nics)]


def extra_networks(cluster: str, location: str, machines: Iterable[Machine]) -> list[ExtraNetwork]:
    """The networks that GPUDirect pools of these machines need in the cluster of that name and location."""
    nics = max((machine.accelerator_facts.gpudirect_nics for machine in machines), default=0)
    # A VPC's name has 63 characters at most, and clusters in two locations of a project may share a name.
    prefix = f"gkenap-{cluster[:40]}-{hashlib.sha256(f'{location}/{cluster}'.encode()).hexdigest()[:6]}"
    return [
        ExtraNetwork(name, f"{prefix}-gpu{index}", f"{_BLOCK}.{16 * index}.0/20")
        for index, name in enumerate(network_names(nics))
    ]
