"""Compact placement, workload policies and queued provisioning in the stand-in autoscaler."""

import pytest

from sandbox import labels as gke
from tests.unit.rehearsal.world import A, B, World, gpus, pod, policy, static, towards, tpus

GROUP, POLICY = {gke.PLACEMENT_GROUP: "gang"}, {gke.PLACEMENT: "rack"}
FLEX, SPOT, RESERVED = {gke.FLEX_START: "true"}, {gke.SPOT: "true"}, {gke.RESERVATION + "name": "ours"}
V5E = "tpu-v5-lite-podslice"


def a4x(selector=POLICY, **spec):
    return gpus("gb200", 4, RESERVED | selector, [gke.ARCH], **spec)


def test_a_group_is_one_pool_in_one_zone_and_can_grow():
    world = World()
    assert not world.wait(gpus(selector=GROUP), 2)
    assert not world.wait(gpus(selector=GROUP), 3)
    assert (world.count(), world.count(gke.POOL)) == ({A: 3}, {"gang": 3})


@pytest.mark.parametrize("tolerate", [[], [gke.PLACEMENT_GROUP]])
def test_a_groups_nodes_are_tainted_only_if_its_pods_tolerate_that(tolerate):
    world = World()
    world.wait(gpus(selector=GROUP | {gke.ZONE: B}, tolerate=tolerate))
    assert [taint["key"] for taint in world.nodes()[0]["spec"]["taints"]] == [gke.GPU, *tolerate]
    assert world.count() == {B: 1}


def test_a_group_keeps_one_place_for_upgrades():
    world = World()
    assert world.wait(gpus("h100-80gb", 8, GROUP), 96)
    assert len(world.nodes()) == 95


def test_a_groups_name_must_be_free():
    assert "already.exists" in World(pools=[static("e2-standard-4", "gang")]).wait(gpus(selector=GROUP))
    world = World()
    world.wait(gpus(selector=GROUP))
    assert "already.exists" in world.wait(gpus("h100-80gb", 8, GROUP), job="other")


@pytest.mark.parametrize(("zones", "reason"), [([A, B], "cannot span"), ([B], ""), ([], "")])
def test_a_group_beside_a_class(zones, reason):
    world = World()
    selector = world.add_class({"machineType": "n2-standard-4", "location": {"zones": zones}})
    assert reason in world.wait(pod(selector | GROUP))
    assert world.count(gke.POOL) == ({} if reason else {"gang": 1})


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (gpus(selector={gke.PLACEMENT_GROUP: "1st"}), "group.name"),
        (gpus(selector={gke.PLACEMENT_GROUP: "g" * 41}), "group.name"),
        (pod(GROUP), "e2 family"),
        (pod(POLICY | {gke.FAMILY: "n1"}), "n1 family"),
        (tpus(V5E, "4x4", POLICY), "ct5lp family"),
        (gpus("h100-80gb", 8, GROUP | FLEX), "flex-start"),
        (a4x({}), "needs a workload policy"),
        (a4x({gke.PLACEMENT: "absent"}), "could not find"),
        (a4x({gke.PLACEMENT: "far"}), "could not find"),
        (a4x({gke.PLACEMENT: "cube"}), "topology 1x72"),
        (tpus("tpu7x", "2x2x2"), "needs a workload policy"),
        (tpus("tpu7x", "2x2x4", {gke.PLACEMENT: "cube"}), "topology 2x2x4"),
        (gpus("gb300", 4, RESERVED | POLICY | {gke.INSTANCE_TYPE: "a4x-maxgpu-4g-metal"}, [gke.ARCH]), "autoscale"),
    ],
)
def test_nap_refuses(spec, reason):
    policies = [policy("rack", "1x72"), policy("cube", "2x2x2"), policy("far", "1x72", "europe-west4")]
    assert reason in World(policies=policies).wait(spec)


@pytest.mark.parametrize(
    ("spec", "nodes"),
    [
        (gpus(selector={gke.PLACEMENT_GROUP: "g" * 40}), 1),
        (gpus("b200", 8, GROUP | FLEX), 1),
        (tpus("tpu7x", "2x2x1"), 1),
        (tpus("tpu7x", "2x2x2", {gke.PLACEMENT: "cube"}), 2),
        (a4x(), 18),
    ],
)
def test_nap_accepts(spec, nodes):
    world = World(policies=[policy("rack", "1x72"), policy("cube", "2x2x2")])
    assert not world.wait(spec)
    assert world.count() == {A: nodes}


def test_a_domain_must_fit_the_limit_whole():
    assert "exceeded quota" in World({"nvidia-gb200": 68}, policies=[policy("rack", "1x72")]).wait(a4x())


def test_a_gang_drawn_to_its_pool_gets_one_domain_which_is_topped_up():
    world = World()
    world.nap.add_policy("rack", "1x72")
    assert "pod affinity rules" in world.wait(a4x(affinity=towards(gke.POOL)), 19)
    world.nap.preempt(world.nodes()[0]["metadata"]["name"])
    world.look()
    assert list(world.count(gke.POOL).values()) == [18]


@pytest.mark.parametrize(
    ("spec", "is_known"),
    [
        (gpus(), False),
        (gpus(selector=GROUP), True),
        (gpus("h100-80gb", 8), False),
        (gpus("h100-80gb", 8, RESERVED), True),
        (gpus("b200", 8, FLEX), True),
        (gpus("b200", 8, SPOT, [gke.SPOT]), False),
        (gpus("b200", 8, SPOT | GROUP, [gke.SPOT]), True),
    ],
)
def test_only_some_nodes_know_their_place(spec, is_known):
    world = World()
    world.wait(spec | {"nodeSelector": spec["nodeSelector"] | {gke.ZONE: A}}, 2)
    places = [sorted(world.count(gke.PLACE + level).values()) for level in ("block", "subblock", "host")]
    assert places == [[2], [2], [1, 1] if is_known else [2]]
    assert (None not in world.count(gke.PLACE + "block")) == is_known


def test_a_requests_nodes_are_in_one_zone_and_carry_the_name_in_its_details():
    world, spec = World(), gpus(tolerate=[gke.QUEUED], affinity=towards(gke.ZONE))
    name = world.request(spec, 3, {"job": "job"})["provisioningClassDetails"]["ResizeRequestName"]
    assert (world.count(), world.count("autoscaling.gke.io/provisioning-request")) == ({A: 3}, {name: 3})


@pytest.mark.parametrize(
    ("spec", "count", "message"),
    [
        (tpus(V5E, "4x4"), 4, "successfully"),
        (tpus(V5E, "4x4"), 8, "max node group size"),
        (tpus(V5E, "2x2"), 1, "single-host"),
        (gpus("b200", 8, GROUP), 2, "does not support compact"),
        (gpus(affinity=towards(gke.ZONE)), 2, "pod affinity rules"),
    ],
)
def test_a_request_fits_one_node_group(spec, count, message):
    status = World().request(spec | {"tolerations": [{"key": gke.QUEUED, "operator": "Exists"}]}, count)
    assert message in status["conditions"][1]["message"]
