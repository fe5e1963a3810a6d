"""The objects through which Pods get the extra NICs of GPUDirect pools."""

from collections.abc import Iterator

from gkenap.catalog.gpudirect import extra_networks
from gkenap.kube.fields import Json
from gkenap.kube.objects import new_object
from gkenap.profile import Profile

_GROUP, _PARAMETERS = "networking.gke.io", "GKENetworkParamSet"


def network_objects(profile: Profile) -> Iterator[Json]:
    """A Network and its parameters for each extra VPC. A Pod that names the Network takes that NIC from the node."""
    machines = [profile.machines[name] for one in profile.flavors.values() if one.gpudirect for name in one.machines]
    for network in extra_networks(profile.cluster.name, profile.cluster.location, machines):
        parameters = {"vpc": network.vpc, "vpcSubnet": network.vpc, "deviceMode": "NetDevice"}
        yield new_object(f"{_GROUP}/v1", _PARAMETERS, network.name, spec=parameters)
        reference = {"group": _GROUP, "kind": _PARAMETERS, "name": network.name}
        yield new_object(f"{_GROUP}/v1", "Network", network.name, spec={"type": "Device", "parametersRef": reference})
