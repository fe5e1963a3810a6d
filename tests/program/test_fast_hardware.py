"""The networks, policies and grant that fast hardware stands on, and their order."""

import pytest

from gkenap.components import Cluster, ClusterArgs
from gkenap.components.checked_plan import CheckedPlan
from gkenap.plan.context import LiveCluster
from gkenap.plan.workload_policies import WorkloadPolicy
from tests.program.cloud import build_cloud, record
from tests.program.mocked import ancestors, only, run
from tests.stacks import limits, plan

MEGA = {"mega": {"machine_type": "a3-megagpu-8g", "nodes": 2, "gpudirect": True}}
GB200 = {"gb200": {"machine_type": "a4x-highgpu-4g", "nodes": 18, "reservation": "r", "rdma": True}}
THEIRS = LiveCluster(True, {"cpu": 90_000, "memory": 900_000, "tpu7x": 16, "nvidia-gb200": 72}, "1.36.1-gke.1")
TPUS = limits(("tpu7x-standard-4t", 8))


def of_type(recorded, suffix):
    return [each for each in recorded if each.type.endswith(suffix)]


def in_existing_cluster(kept=(), **keys):
    checked = CheckedPlan(plan(THEIRS, cluster={"existing": True}, **keys), kept_policies=list(kept))
    return run(lambda: Cluster("gkenap", ClusterArgs(checked)) and None)


def test_each_gpudirect_vpc_has_a_subnet_that_only_its_own_nodes_reach_before_the_pool_needs_it():
    recorded = in_existing_cluster(node_pools=MEGA, cluster_autoscaling=limits())
    vpcs, subnets, rules = (of_type(recorded, kind) for kind in ("network:Network", ":Subnetwork", ":Firewall"))
    pool = only(recorded, ":NodePool")
    assert [each.inputs["mtu"] for each in vpcs] == [8244] * 8
    ranges = {each.inputs["name"]: [each.inputs["ipCidrRange"]] for each in subnets}
    assert ranges == {each.inputs["name"]: each.inputs["sourceRanges"] for each in rules}
    assert {each["subnetwork"] for each in pool.inputs["networkConfig"]["additionalNodeNetworkConfigs"]} == set(ranges)
    assert {each.urn for each in (*vpcs, *subnets, *rules)} <= ancestors(recorded, pool)


def test_policies_and_the_agents_role_outlast_a_new_cluster_and_so_naps_pools():
    recorded = run(lambda: build_cloud(plan(node_pools=GB200, cluster_autoscaling=TPUS)))
    policies = of_type(recorded, ":ResourcePolicy")
    assert sorted(each.inputs["workloadPolicy"]["acceleratorTopology"] for each in policies) == ["1x72", "2x2x2"]
    (grant,) = [each for each in recorded if each.inputs.get("role") == "roles/compute.networkAdmin"]
    assert {each.urn for each in (*policies, grant)} <= ancestors(recorded, only(recorded, "cluster:Cluster"))
    assert not of_type(recorded, ":Vacancy")


def test_in_an_existing_cluster_a_destroy_waits_between_the_pools_and_the_policies():
    recorded = in_existing_cluster([WorkloadPolicy("kept", "4x4x4")], node_pools=GB200, cluster_autoscaling=TPUS)
    policies, vacancy = of_type(recorded, ":ResourcePolicy"), only(recorded, ":Vacancy")
    assert vacancy.inputs["policies"] == sorted(each.inputs["name"] for each in policies)
    assert (len(policies), "kept" in vacancy.inputs["policies"]) == (3, True)
    assert {each.urn for each in policies} <= ancestors(recorded, vacancy)
    assert vacancy.urn in ancestors(recorded, only(recorded, ":NodePool"))


@pytest.mark.parametrize(("pools", "ignores_multi_networking"), [(MEGA, False), ({}, True)])
def test_no_edit_switches_off_multi_networking_or_switches_shielded_nodes(pools, ignores_multi_networking):
    ignored = only(record(lambda: build_cloud(plan(node_pools=pools))), "cluster:Cluster").request.ignoreChanges
    assert ("enableMultiNetworking" in ignored, "enableShieldedNodes" in ignored) == (ignores_multi_networking, True)
