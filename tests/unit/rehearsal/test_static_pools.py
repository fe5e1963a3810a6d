"""The static pools that the stand-in GKE refuses, and what a class makes of the others."""

import pytest

from sandbox import labels as gke
from sandbox import pool_rules
from tests.unit.rehearsal.world import CLUSTER, ZONES, World, pod, policy, static

COMPACT, NAMED = {"type": "COMPACT"}, {"type": "COMPACT", "policyName": "close"}
RACK, CUBE = {"policyName": "rack"}, {"policyName": "cube"}
POLICIES = [policy("rack", "1x72"), policy("cube", "2x2x2")]
RESERVED = {"reservationAffinity": {"consumeReservationType": "SPECIFIC_RESERVATION", "values": ["ours"]}}
FLEX, QUEUED = {"flexStart": True}, {"enabled": True}
IDENTITY = {"workloadMetadataConfig": {"mode": "GKE_METADATA"}}


@pytest.mark.parametrize(
    ("pool", "problem"),
    [
        (static("g2-standard-4", zones=ZONES, placementPolicy=NAMED), "single zone"),
        (static("ct5lp-hightpu-4t", zones=ZONES, placementPolicy=COMPACT | {"tpuTopology": "4x4"}), "single zone"),
        (static("a4-highgpu-8g", config=FLEX, placementPolicy=NAMED, queuedProvisioning=QUEUED), "queued"),
        (static("a3-highgpu-8g", config=FLEX, placementPolicy=NAMED), "flex-start"),
        (static("e2-standard-4", placementPolicy=COMPACT), "e2 family"),
        (static("a3-highgpu-8g", placementPolicy=COMPACT, nodeCount=97), "at most 96"),
        (static("a4x-highgpu-4g", config=RESERVED), "needs a workload policy"),
        (static("a4x-highgpu-4g", config=RESERVED, placementPolicy=NAMED), "could not find"),
        (static("a4x-highgpu-4g", config=RESERVED, placementPolicy=CUBE), "topology 1x72"),
        (static("a4x-highgpu-4g", config=RESERVED, placementPolicy=RACK, nodeCount=19), "at most 18"),
        (static("tpu7x-standard-4t", placementPolicy=COMPACT | {"tpuTopology": "2x2x2"}), "needs a workload policy"),
        (
            static("a4x-maxgpu-4g-metal", config=RESERVED, placementPolicy=RACK, autoscaling={"maxNodeCount": 18}),
            "autoscaling",
        ),
        (static("ct5lp-hightpu-4t", config=FLEX, queuedProvisioning=QUEUED), "single-host"),
        (
            static("a4-highgpu-8g", "pool", ZONES, RESERVED, networkConfig={"acceleratorNetworkProfile": "auto"}),
            "single zone",
        ),
        (static("e2-standard-4", config=IDENTITY), "Workload Identity"),
    ],
)
def test_gke_refuses(pool, problem):
    with pytest.raises(ValueError, match=problem):
        pool_rules.check(pool, CLUSTER, POLICIES)


@pytest.mark.parametrize(
    ("pool", "nodes"),
    [
        (static("g2-standard-4", placementPolicy=NAMED), 1),
        (static("a4-highgpu-8g", config=FLEX, placementPolicy=COMPACT), 1),
        (static("ct5lp-hightpu-4t", config=FLEX, placementPolicy=COMPACT | {"tpuTopology": "2x4"}, nodeCount=2), 2),
        (static("a4x-maxgpu-4g-metal", config=RESERVED, placementPolicy=RACK, nodeCount=2), 2),
        (static("tpu7x-standard-4t", placementPolicy=CUBE, nodeCount=2), 2),
        (static("e2-standard-4", zones=ZONES, config=IDENTITY), 2),
    ],
)
def test_gke_accepts(pool, nodes):
    pool_rules.check(pool, CLUSTER | {"workloadIdentityConfig": {"workloadPool": "p.svc.id.goog"}}, POLICIES)
    assert len(World(pools=[pool], policies=POLICIES).nodes()) == nodes


@pytest.mark.parametrize(
    ("scaling", "faults"), [(None, ["NodePoolNotExist"]), ({"minNodeCount": 1, "maxNodeCount": 1}, [])]
)
def test_a_class_knows_only_autoscaled_pools(scaling, faults):
    taint = {"key": gke.COMPUTE_CLASS, "value": "mine", "effect": "NO_SCHEDULE"}
    config = {"labels": {gke.COMPUTE_CLASS: "mine"}, "taints": [taint]}
    world = World(pools=[static("g2-standard-4", config=config, autoscaling=scaling)])
    world.add_class({"nodepools": ["pool"]})
    assert world.class_faults() == faults


@pytest.mark.parametrize(("otherwise", "nodes"), [("DoNotScaleUp", 0), ("ScaleUpAnyway", 1)])
def test_a_class_with_no_priorities_gets_a_node_only_if_any_will_do(otherwise, nodes):
    world = World()
    world.wait(pod(world.add_class(whenUnsatisfiable=otherwise)))
    assert len(world.nodes()) == nodes
