"""Edits of pools' networks, and the placement, driver and policies that outlast a plan."""

from dataclasses import replace
from unittest import mock

import pytest

from gkenap.change import policies
from gkenap.change.record import Record, dumps, loads
from gkenap.plan.nodes import PoolDefaults
from tests.stacks import limits, refusal
from tests.unit.change.builders import A, B, World, job, node

pytestmark = pytest.mark.usefixtures("small_mirror")
NEW_ENOUGH = "v1.36.1-gke.1"
H100 = {"machine_type": "a3-highgpu-8g", "nodes": 2}
B200 = {"machine_type": "a4-highgpu-8g", "nodes": 2, "reservation": "r"}
G4 = {"machine_type": "g4-standard-48", "nodes": 2}


def gpus(settings=(), **more):
    return {"node_pools": {"gpus": dict(settings) | more}}


def world_with(*edits):
    world = World(*edits)
    world.version = NEW_ENOUGH
    return world.up()


def busy(world):
    """With a job's Pod on a node of the pool."""
    return world.add(*job("cpu"), node("train-0", "gpus"))


def live_pool(world):
    return next(pool for pool in world.gke["nodePools"] if pool["name"] == "gpus")


def defaults(world):
    return next(pool.defaults for pool in world.plan.pools if pool.name == "gpus")


def as_made_before_the_defaults(world):
    pool = live_pool(world)
    del pool["placementPolicy"]
    pool["config"]["accelerators"][0]["gpuDriverInstallationConfig"] = {"gpuDriverVersion": "DEFAULT"}
    world.record = replace(world.record, revision="earlier")
    return world


@pytest.mark.parametrize("was", [False, True])
@pytest.mark.parametrize(("settings", "key"), [(B200, "rdma"), (H100, "gpudirect")])
def test_switching_a_network_makes_the_pool_anew(settings, key, was):
    world = world_with(gpus(settings, **{key: was}))
    world.gke["networkConfig"]["enableMultiNetworking"] = True
    assert world.judge(gpus(**{key: not was})).unsettled.pools == ["gpus"]
    message = refusal(busy(world).judge, gpus(**{key: not was}))
    assert "changing the network of the pool gpus, which makes its nodes anew: would interrupt" in message


@pytest.mark.parametrize("settings", [B200 | {"rdma": True}, H100 | {"gpudirect": True}])
def test_a_pool_with_a_network_grows_under_its_jobs(settings):
    assert busy(world_with(gpus(settings))).judge(gpus(nodes=4)).unsettled.pools == []


def test_the_first_gpudirect_pool_waits_for_every_running_job_and_the_second_for_none():
    world = world_with().add(*job("l4"))
    assert "multi-networking" in refusal(world.judge, gpus(H100, gpudirect=True))
    assert world.up(gpus(H100, gpudirect=True), confirmed=True).verdict.steps.delete_jobs == []
    assert not world.judge({"node_pools": {"more": H100 | {"gpudirect": True}}}).steps.accepts_losses


def test_an_a4x_max_pool_without_its_nics_is_made_anew_only_when_asked():
    world = world_with(gpus(B200, machine_type="a4x-maxgpu-4g-metal"))
    del live_pool(world)["networkConfig"]
    world.record = replace(world.record, pools={})
    assert "node_pools.gpus.rdma: is left out" in refusal(world.judge, confirmed=True)
    assert world.judge(gpus(rdma=True)).unsettled.pools == ["gpus"]


def test_a_pool_that_exists_keeps_its_placement_and_driver_and_a_new_name_gets_the_defaults():
    world = world_with(gpus(G4))
    assert (defaults(world), world.record.kept_defaults) == (PoolDefaults(True, "latest"), {})
    busy(as_made_before_the_defaults(world))
    for edit in ({}, gpus(nodes=4)):
        assert (defaults(world.up(edit)), world.unsettled.pools) == (PoolDefaults(False, "default"), [])
    assert loads(Record, dumps(world.record)).kept_defaults == {"gpus": PoolDefaults()}
    assert list(world.judge({"node_pools": {"more": G4}}).record.kept_defaults) == ["gpus"]


def test_the_pools_of_a_cluster_that_is_made_anew_get_the_defaults():
    world = as_made_before_the_defaults(world_with(gpus(G4))).up()
    assert world.judge({"cluster": {"name": "other"}}, relation="replaced").record.kept_defaults == {}


@pytest.mark.parametrize("edit", [gpus(nodes=1), gpus(nodes=None, max_nodes=8), gpus(nodes=95)], ids=str)
def test_a_compact_pool_stays_so_through_other_sizes(edit):
    assert defaults(busy(world_with(gpus(H100))).up(edit)).compact


@pytest.mark.parametrize("edit", [gpus(nodes=4, zones=[A, B]), gpus(nodes=96)], ids=str)
def test_a_compact_pool_that_outgrows_its_placement_is_made_anew(edit):
    world = world_with(gpus(H100))
    assert not defaults(world_with(gpus(H100)).up(edit)).compact
    assert "changing the placement of the pool gpus" in refusal(busy(world).judge, edit)


def tpus(chips):
    return {"cluster_autoscaling": limits(("tpu7x-standard-4t", chips))}


def pool_of_nap(policy):
    return {"name": "nap-tpu7x", "autoscaling": {"autoprovisioned": True}, "placementPolicy": {"policyName": policy}}


def test_a_policy_leaves_only_after_naps_pool():
    world = world_with(tpus(32))
    policy = next(each for each in world.record.policies if each.topology == "2x2x4")
    for edit in (tpus(8), tpus(4)):
        world.gke["nodePools"].append(pool_of_nap(policy.name))
        assert world.up(edit).record.kept_policies == [policy]
    assert world.up(tpus(8)).record.kept_policies == []


def test_a_destroy_waits_for_naps_pools_with_the_stacks_policies_and_for_no_others():
    others = [pool_of_nap("theirs"), {"name": "static", "placementPolicy": {"policyName": "ours"}}]
    sights = [{"nodePools": [*others, pool_of_nap("ours")]}] * 2 + [{"nodePools": others}]
    google = mock.Mock(**{"describe_cluster.side_effect": sights})
    with mock.patch.object(policies, "_POLL_SECONDS", 0):
        policies.await_vacancy(google, ["ours"])
    assert google.describe_cluster.call_count == 3
