"""Static pools: their fast networks and placement, and what GKE would not take."""

from dataclasses import replace

import pytest

from gkenap.components import gke_args
from gkenap.plan.cloud import gpudirect_networks, planned_policies
from gkenap.plan.context import LiveCluster, LivePool
from tests.stacks import limits, plan, refusal

A, B = "us-central1-a", "us-central1-b"
DRANET = {"cloud.google.com/gke-networking-dra-driver": "true"}
THEIRS = LiveCluster(True, {"cpu": 90_000, "memory": 900_000}, "1.36.1-gke.1")
SHARED_VPC = "projects/host/global/networks/vpc"


def pool(machine_type, nodes=2, **settings):
    size = {} if "max_nodes" in settings else {"nodes": nodes}
    return {"machine_type": machine_type, **size, **settings}


H100 = pool("a3-highgpu-8g", gpudirect=True)
MEGA = pool("a3-megagpu-8g", gpudirect=True)
B200 = pool("a4-highgpu-8g", reservation="r", rdma=True)
GB200 = pool("a4x-highgpu-4g", 18, reservation="r")
GB300 = pool("a4x-maxgpu-4g-metal", 18, reservation="r")
FLEX = {"max_nodes": 2, "capacity": "flex-start"}
RDMA_CLASS = {"max_count": 8, "rdma": True, "priorities": [{"machine_type": "a4-highgpu-8g", "capacity": "spot"}]}


def planned(settings, live=None, cluster=(), others=(), **keys):
    cluster = ({"existing": True} if live else {}) | dict(cluster)
    keys = {"cluster_autoscaling": {"limits": []}} | keys
    return plan(live, cluster=cluster, node_pools={"p": settings, **dict(others)}, **keys)


def arguments(settings, live=None, **keys):
    made = planned(settings, live, **keys)
    return gke_args.static_pool_args(made, made.pools[0], "nodes@acme")


def cluster_arguments(made):
    return gke_args.cluster_args(made, "nodes@acme")


@pytest.mark.parametrize(
    ("settings", "nics"),
    [
        (pool("a3-ultragpu-8g", capacity="spot", rdma=True), 8),
        (pool("a3-ultragpu-8g", **FLEX, queued_provisioning=True, rdma=True), 8),
        (B200, 8),
        (GB200 | {"rdma": True}, 4),
        (GB300, 8),
        (pool("ct6e-standard-4t", 4, topology="4x4", rdma=True), 2),
        (pool("tpu7x-standard-4t", 2, topology="2x2x2", rdma=True), 2),
    ],
    ids=str,
)
def test_an_rdma_pool_gets_gkes_own_networks_and_its_jobs_their_nics(settings, nics):
    args, flavor = arguments(settings), planned(settings).profile.flavors["p"]
    assert args["network_config"] == {"enable_private_nodes": True, "accelerator_network_profile": "auto"}
    assert DRANET.items() <= args["node_config"]["labels"].items()
    assert (flavor.rdma_nics, flavor.quota["gkenap/rdma"]) == (nics, nics * flavor.slots)


@pytest.mark.parametrize("settings", [H100 | {"gpudirect": False}, B200 | {"rdma": False}, GB200], ids=str)
def test_a_pool_that_asks_for_no_network_gets_none(settings):
    args = arguments(settings)
    assert "network_config" not in args
    assert args["node_config"]["labels"] == {"gkenap/pool": "p"}
    assert cluster_arguments(planned(settings))["enable_multi_networking"] is None


def test_gpudirect_pools_share_one_set_of_networks():
    made = planned(H100, others={"q": MEGA})
    networks = gpudirect_networks(made)
    assert [len({getattr(each, part) for each in networks}) for part in ("name", "vpc", "cidr")] == [8] * 3
    for each, nics in zip(made.pools, (4, 8), strict=True):
        args = gke_args.static_pool_args(made, each, "nodes@acme")
        wanted = [{"network": network.vpc, "subnetwork": network.vpc} for network in networks[:nics]]
        assert args["network_config"] == {"enable_private_nodes": True, "additional_node_network_configs": wanted}
        assert args["node_config"]["gvnic"] == {"enabled": True}
    assert [made.profile.flavors[name].gpudirect for name in "pq"] == ["tcpx", "tcpxo"]
    assert cluster_arguments(made)["enable_multi_networking"] is True


def test_the_longest_cluster_name_gives_networks_that_google_takes():
    names = [each.vpc for each in gpudirect_networks(planned(MEGA, cluster={"name": "a" * 32}))]
    assert max(map(len, names)) <= 63


@pytest.mark.parametrize(
    ("live", "is_private"),
    [
        (THEIRS, True),
        (replace(THEIRS, private_nodes=False), False),
        (replace(THEIRS, pools=[LivePool("p", "a4-highgpu-8g", 2, private_nodes=False)]), False),
    ],
)
def test_nodes_in_an_existing_cluster_are_as_private_as_they_would_be_without_a_fast_network(live, is_private):
    assert arguments(B200, live)["network_config"]["enable_private_nodes"] is is_private


def test_a4x_max_needs_nothing_but_its_size_and_reservation():
    made, config = planned(GB300), arguments(GB300)["node_config"]
    assert config["labels"]["cloud.google.com/gke-dpv2-unified-cni"] == "cni-migration"
    assert config["linux_node_config"] == {"hugepages_config": {"hugepage_size2m": 4096}}
    assert cluster_arguments(made)["enable_shielded_nodes"] is False
    assert cluster_arguments(planned(GB200))["enable_shielded_nodes"] is None


@pytest.mark.parametrize(
    ("settings", "topology", "tpu_topology"),
    [(GB200, "1x72", None), (GB300, "1x72", None), (pool("tpu7x-standard-4t", 4, topology="2x2x4"), "2x2x4", "2x2x4")],
)
def test_the_stack_makes_the_workload_policy_unless_the_pool_names_one(settings, topology, tpu_topology):
    made = planned(settings, others={"q": settings})
    (policy,) = planned_policies(made)
    placement = {"type": "COMPACT", "policy_name": policy.name, "tpu_topology": tpu_topology}
    assert (policy.topology, arguments(settings)["placement_policy"]) == (topology, placement)
    assert made.profile.flavors["p"].has_placement
    own = settings | {"placement_policy": "mine"}
    assert (planned_policies(planned(own)), arguments(own)["placement_policy"]["policy_name"]) == ([], "mine")


@pytest.mark.parametrize(
    ("settings", "is_compact"),
    [
        (pool("a3-highgpu-8g"), True),
        (pool("g2-standard-8", capacity="spot"), True),
        (pool("a3-highgpu-8g", 95), True),
        (pool("a3-highgpu-8g", 96), False),
        (pool("a3-highgpu-8g", 1), False),
        (pool("a3-highgpu-8g", max_nodes=4), False),
        (pool("a3-highgpu-8g", zones=[A, B]), False),
        (pool("a3-highgpu-8g", reservation="r"), False),
        (pool("n2-standard-8"), False),
        (pool("tpu7x-standard-4t"), False),
    ],
    ids=str,
)
def test_a_fixed_gpu_pool_is_compact_where_gke_allows(settings, is_compact):
    compact = {"type": "COMPACT", "policy_name": None, "tpu_topology": None}
    assert arguments(settings).get("placement_policy") == (compact if is_compact else None)
    # One that exists may not be.
    assert not planned(settings).profile.flavors["p"].has_placement


@pytest.mark.parametrize(("machine", "driver"), [("g4-standard-48", "LATEST"), ("g2-standard-8", "DEFAULT")])
def test_a_new_pool_gets_the_driver_of_its_gpus(machine, driver):
    (gpu,) = arguments(pool(machine))["node_config"]["guest_accelerators"]
    assert gpu["gpu_driver_installation_config"] == {"gpu_driver_version": driver}


CLOSE = {"placement_policy": "close"}
ON_SHARED_VPC = {"cluster": {"network": {"name": SHARED_VPC, "subnetwork": "nodes"}}}
IN_CLASS = {"compute_class": "c"}
PLAIN_CLASS = {"compute_classes": {"c": RDMA_CLASS | {"rdma": False}}}


@pytest.mark.parametrize(
    ("settings", "keys", "words"),
    [
        (pool("a3-megagpu-8g", rdma=True), {}, ["p.rdma", "no RDMA NICs", "`gpudirect: true`"]),
        (pool("g2-standard-8", rdma=True), {}, ["p.rdma", "a3-ultragpu-8g", "ct6e-standard-4t"]),
        (B200 | {"gpudirect": True}, {}, ["p.gpudirect", "`rdma: true`"]),
        (pool("a3-highgpu-4g", capacity="spot", gpudirect=True), {}, ["p.gpudirect", "a3-highgpu-8g"]),
        (pool("a4-highgpu-8g", capacity="spot", rdma=True, zones=[A, B]), {}, ["p.rdma", "one zone"]),
        (B200, {"cluster": {"version": "1.33"}}, ["p.rdma", "1.34.1-gke.2037000"]),
        (GB300, {"cluster": {"version": "1.35.0-gke.1"}}, ["1.35.0-gke.2745000"]),
        (H100, {"cluster": {"version": "1.34.4-gke.1"}}, ["p.gpudirect", "TCPX needs"]),
        (H100, {"cluster": {"version": "1.35.1-gke.1"}}, ["p.gpudirect", "1.35.2-gke.1485000"]),
        (MEGA, {"cluster": {"version": "1.32.1-gke.1"}}, ["p.gpudirect", "1.32.2-gke.1489001"]),
        (B200, ON_SHARED_VPC, ["p.rdma", "Shared VPC"]),
        (H100, ON_SHARED_VPC, ["p.gpudirect", "Shared VPC"]),
        (B200, {"live": replace(THEIRS, network=SHARED_VPC)}, ["p.rdma", "Shared VPC"]),
        (B200, {"live": replace(THEIRS, dataplane_v2=False)}, ["p.rdma", "Dataplane V2"]),
        (H100, {"live": replace(THEIRS, multi_networking=False)}, ["p.gpudirect", "multi-networking"]),
        (H100, {"others": {"q": B200}}, ["p.gpudirect", "DRANET", "the pool q"]),
        (H100, {"others": {"q": GB300}}, ["p.gpudirect", "DRANET", "the pool q"]),
        (H100, {"compute_classes": {"c": RDMA_CLASS}}, ["p.gpudirect", "DRANET", "the class c"]),
        (H100, {"live": replace(THEIRS, pools=[LivePool("old", "a4-highgpu-8g", 1, True)])}, ["the live pool old"]),
        (H100 | IN_CLASS, PLAIN_CLASS, ["p.gpudirect", "out of the class"]),
        (B200 | IN_CLASS, PLAIN_CLASS, ["p.rdma", "the pool has RDMA and its class c has not"]),
        (B200 | IN_CLASS | {"rdma": False}, {"compute_classes": {"c": RDMA_CLASS}}, ["its class c has RDMA"]),
        (GB200 | {"nodes": 19}, {}, ["p.nodes", "at most 18"]),
        (pool("a4x-highgpu-4g", max_nodes=36, reservation="r"), {}, ["p.max_nodes", "at most 18"]),
        (pool("a4x-maxgpu-4g-metal", max_nodes=18, reservation="r"), {}, ["p.max_nodes", "does not autoscale"]),
        (pool("a2-highgpu-1g", zones=[A, B], **CLOSE), {}, ["p.placement_policy", "one zone"]),
        (pool("a4-highgpu-8g", **FLEX, queued_provisioning=True, **CLOSE), {}, ["p.placement_policy", "queued"]),
        (pool("a3-highgpu-8g", **FLEX, **CLOSE), {}, ["p.placement_policy", "flex-start on a3-highgpu-8g"]),
        (pool("ct5p-hightpu-4t", **FLEX, queued_provisioning=True), {}, ["p.queued_provisioning", "several machines"]),
        (pool("n2-standard-8"), {"live": replace(THEIRS, workload_identity=False)}, ["acme.svc.id.goog"]),
    ],
)
def test_what_gke_would_not_take_is_refused(settings, keys, words):
    message = refusal(planned, settings, **keys)
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        (H100, {"cluster": {"version": "1.33.1-gke.1"}}),
        (H100, {"cluster": {"version": "1.34.5-gke.1153000"}}),
        (H100, {"cluster": {"network": {"name": "projects/acme/global/networks/vpc", "subnetwork": "nodes"}}}),
        (H100, {"others": {"q": B200 | {"rdma": False}}}),
        (GB300, {"cluster": {"version": "1.34.3-gke.1318000"}}),
        (pool("a4-highgpu-8g", **FLEX, **CLOSE), {}),
        (pool("ct5p-hightpu-4t", **FLEX, topology="2x2x2", queued_provisioning=True, **CLOSE), {}),
    ],
)
def test_what_is_just_short_of_that_is_not(settings, keys):
    assert planned(settings, **keys).pools[0].name == "p"


@pytest.mark.parametrize(
    ("capacity", "asked", "repairs"), [("spot", None, True), ("flex-start", None, False), ("flex-start", True, True)]
)
def test_nap_does_not_repair_nodes_where_a_class_has_flex_start(capacity, asked, repairs):
    classes = {"c": {"max_count": 8, "priorities": [{"machine_type": "a3-highgpu-8g", "capacity": capacity}]}}
    made = plan(compute_classes=classes, cluster_autoscaling=limits(autoprovisioning_auto_repair=asked))
    defaults = cluster_arguments(made)["cluster_autoscaling"]["auto_provisioning_defaults"]
    assert defaults["management"]["auto_repair"] is repairs
