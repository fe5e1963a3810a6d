"""The NICs and NVLink channels that a node offers, which depends on what is installed in the cluster."""

from collections import Counter
from dataclasses import dataclass, field

from sandbox import labels as gke
from sandbox.api import Json, dig
from sandbox.pools import Pool
from sandbox.runtime import image_name

CHANNELS, DAEMONS = "compute-domain-default-channel.nvidia.com", "compute-domain-daemon.nvidia.com"
_DRANET, _NVIDIA = "dra.net", "compute-domain.nvidia.com"
_NVIDIA_IMAGE = "k8s-dra-driver-gpu"
# The autoscaler's table: the RDMA NICs and the plain ones that an accelerator network profile adds.
_NICS = {
    "a3-highgpu-8g": (0, 4),
    "a3-edgegpu-8g": (0, 4),
    "a3-megagpu-8g": (0, 8),
    "a3-ultragpu-8g": (8, 1),
    "a4-highgpu-8g": (8, 1),
    "a4x-highgpu-4g": (4, 1),
    "a4x-maxgpu-4g-metal": (8, 1),
    "ct6e-standard-1t": (0, 1),
    "ct6e-standard-4t": (0, 2),
    "ct6e-standard-8t": (0, 4),
    "tpu7x-standard-4t": (0, 2),
}
# By DeviceClass: its driver, what its devices are called, and their attributes.
_DEVICES: dict[str, tuple[str, str, Json]] = {
    gke.RDMA_DEVICES: (_DRANET, "gpu{}rdma0", {"rdma": {"bool": True}}),
    gke.PLAIN_NICS: (_DRANET, "nic{}", {"rdma": {"bool": False}}),
    CHANNELS: (_NVIDIA, "channel-{}", {"type": {"string": "channel"}}),
}


@dataclass(frozen=True)
class Wiring:
    """What is installed. `networks` gives each Network of the type Device its VPC and subnet, if it has them."""

    networks: dict[str, tuple[str, str] | None] = field(default_factory=dict)
    nvidia_plugins: tuple[Json, ...] = ()  # the Pod specs of the DaemonSets of NVIDIA's DRA driver

    def claimable(self, pool: Pool, zone: str) -> Counter[str]:
        """How many devices of each DeviceClass one of the pool's nodes has."""
        found = Counter[str]()
        # DRANET does not work in a cluster that has Networks of the type Device.
        if pool.has_network_profile and pool.labels.get(gke.NETWORK_DRA) == "true" and not self.networks:
            found[gke.RDMA_DEVICES], found[gke.PLAIN_NICS] = _NICS.get(
                pool.machine.name.removesuffix("-nolssd"), (0, 0)
            )
        if pool.machine.family == "a4x":
            found[CHANNELS] = int(any(not pool.room(zone).objection(spec, Counter()) for spec in self.nvidia_plugins))
        return +found

    def network_resources(self, pool: Pool) -> Counter[str]:
        """The extended resources that stand for the pool's NICs in those Networks."""
        return Counter(
            each for name, subnet in self.networks.items() if subnet in pool.subnets for each in resources_of(name)
        )


def resources_of(network: str) -> tuple[str, str]:
    """What a Pod requests, and a node offers, for a Network of the type Device."""
    return gke.NETWORKS + network, f"{gke.NETWORKS}{network}.IP"


def wiring_of(networks: list[Json], parameter_sets: list[Json], classes: list[Json], daemon_sets: list[Json]) -> Wiring:
    subnets = {
        each["metadata"]["name"]: (dig(each, "spec.vpc"), dig(each, "spec.vpcSubnet"))
        for each in parameter_sets
        if dig(each, "spec.deviceMode")
    }
    of_devices = [network for network in networks if dig(network, "spec.type") == "Device"]
    has_classes = {CHANNELS, DAEMONS} <= {each["metadata"]["name"] for each in classes}
    specs = [each["spec"]["template"]["spec"] for each in daemon_sets if has_classes]
    return Wiring(
        {each["metadata"]["name"]: subnets.get(dig(each, "spec.parametersRef.name")) for each in of_devices},
        tuple(spec for spec in specs if _NVIDIA_IMAGE in map(image_name, spec["containers"])),
    )


def gkes_classes() -> list[Json]:
    """The DeviceClasses that every cluster has."""
    tests = {gke.RDMA_DEVICES: "", gke.PLAIN_NICS: "!"}
    expression = f'device.driver == "{_DRANET}" && {{}}device.attributes["{_DRANET}"].rdma'
    return [
        {"metadata": {"name": name}, "spec": {"selectors": [{"cel": {"expression": expression.format(test)}}]}}
        for name, test in tests.items()
    ]


def resource_slice(node: str, device_class: str, count: int) -> Json:
    driver, pattern, attributes = _DEVICES[device_class]
    name = slice_name(node, device_class)
    spec = {
        "driver": driver,
        "nodeName": node,
        "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": pattern.format(index), "attributes": attributes} for index in range(count)],
    }
    return {"metadata": {"name": name}, "spec": spec}


def slice_name(node: str, device_class: str) -> str:
    return f"{node}.{device_class}"


def channel_template(domain: Json) -> Json:
    """The ResourceClaimTemplate that NVIDIA's controller makes for a ComputeDomain, and that goes with it."""
    owner = {"apiVersion": "resource.nvidia.com/v1beta1", "kind": "ComputeDomain"}
    owner |= {key: domain["metadata"][key] for key in ("name", "uid")}
    return {
        "metadata": {"name": dig(domain, "spec.channel.resourceClaimTemplate.name"), "ownerReferences": [owner]},
        "spec": {"spec": {"devices": {"requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNELS}}]}}},
    }
