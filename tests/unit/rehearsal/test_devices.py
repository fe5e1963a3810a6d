"""Which nodes offer NICs and NVLink channels, and which Pods can therefore get one."""

import json

import pytest

from sandbox import devices, runtime
from sandbox import labels as gke
from tests.unit.rehearsal.world import World, gpus, pod, policy, static

DRANET, PROFILE = {"labels": {gke.NETWORK_DRA: "true"}}, {"acceleratorNetworkProfile": "auto"}
SPOT = {"spot": True}
NICS = {"additionalNodeNetworkConfigs": [{"network": "vpc", "subnetwork": "projects/p/regions/r/subnetworks/sub"}]}
INTERFACES = {"networking.gke.io/interfaces": json.dumps([{"network": "default"}, {"network": "fast"}])}


def published(world):
    world.look()
    slices = world.api.watch("/resourceslices").all()
    return {each["metadata"]["name"].partition(".")[2]: len(each["spec"]["devices"]) for each in slices}


def add_network(world, subnet="sub"):
    world.add("/gkenetworkparamsets", "parameters", {"vpc": "vpc", "vpcSubnet": subnet, "deviceMode": "NetDevice"})
    world.add("/networks", "fast", {"type": "Device", "parametersRef": {"name": "parameters"}})


@pytest.mark.parametrize(
    ("pool", "offered"),
    [
        (
            static("a4-highgpu-8g", config=SPOT | DRANET, networkConfig=PROFILE),
            {gke.RDMA_DEVICES: 8, gke.PLAIN_NICS: 1},
        ),
        (static("ct6e-standard-4t", config=DRANET, networkConfig=PROFILE), {gke.PLAIN_NICS: 2}),
        (static("a4-highgpu-8g", config=SPOT | DRANET), {}),
        (static("a4-highgpu-8g", config=SPOT, networkConfig=PROFILE), {}),
    ],
)
def test_nics_take_both_the_profile_and_the_label(pool, offered):
    assert published(World(pools=[pool])) == offered


def test_a_device_network_puts_dranet_out_of_action():
    world = World(pools=[static("a4-highgpu-8g", config=SPOT | DRANET, networkConfig=PROFILE)])
    add_network(world)
    assert published(world) == {}
    world.api.delete("/networks/fast")
    assert gke.RDMA_DEVICES in published(world)


@pytest.mark.parametrize(
    ("nics", "subnet", "is_enabled", "fits"),
    [
        (NICS, "sub", True, True),
        (NICS, None, True, False),
        (NICS, "other", True, False),
        ({}, "sub", True, False),
        (NICS, "sub", False, False),
    ],
)
def test_a_pod_on_an_extra_network_needs_the_objects_and_a_pool_with_the_nic(nics, subnet, is_enabled, fits):
    world = World(pools=[static("a3-highgpu-8g", networkConfig=nics)], enableMultiNetworking=is_enabled)
    if subnet:
        add_network(world, subnet)
    assert (not world.wait(gpus("h100-80gb", 8), annotations=INTERFACES)) == fits
    (node,) = world.nodes()
    assert (f"{gke.NETWORKS}fast.IP" in node["status"]["allocatable"]) == fits


@pytest.mark.parametrize(
    ("classes", "tolerate", "works"),
    [
        ([devices.CHANNELS, devices.DAEMONS], [gke.GPU, gke.ARCH], True),
        ([devices.CHANNELS, devices.DAEMONS], [gke.GPU], False),
        ([devices.CHANNELS], [gke.GPU, gke.ARCH], False),
    ],
)
def test_a_channel_needs_nvidias_driver_on_the_node(classes, tolerate, works):
    world = World(policies=[policy("rack", "1x72")])
    for name in classes:
        world.add("/deviceclasses", name, {})
    plugin = pod({}, tolerate) | {"containers": [{"image": "nvcr.io/nvidia/k8s-dra-driver-gpu:v25.8.0"}]}
    world.add("/daemonsets", "plugin", {"template": {"spec": plugin}})
    domain = world.add("/computedomains", "job", {"channel": {"resourceClaimTemplate": {"name": "nvlink"}}})
    world.look()
    assert bool(world.api.find("/resourceclaimtemplates/nvlink")) == (len(classes) == 2)
    world.api.create("/resourceclaimtemplates", devices.channel_template(domain))
    selector = {gke.RESERVATION + "name": "ours", gke.PLACEMENT: "rack"}
    spec = gpus("gb200", 4, selector, [gke.ARCH], resourceClaims=[{"resourceClaimTemplateName": "nvlink"}])
    assert (f"Insufficient {devices.CHANNELS}" in world.wait(spec)) != works
    assert published(world) == ({devices.CHANNELS: 1} if works else {})


@pytest.mark.parametrize(
    ("image", "idles"), [("pkg.dev/tcpgpudmarxd-dev:v2", True), ("busybox", False), ("app:2", False)]
)
def test_a_sidecar_with_an_image_of_its_own_idles(image, idles):
    assert runtime.is_foreign({"spec": {"containers": [{"image": "app:1"}]}}, {"image": image}) == idles
