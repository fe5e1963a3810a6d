"""Edits of the Google Cloud resources, through the real engine and the stand-in provider."""

import os
import threading
from dataclasses import replace
from unittest import mock

import pulumi
import pulumi_gcp as gcp
import pytest
import urllib3
from pulumi import automation as auto

from gkenap.components import Cluster, ClusterArgs
from gkenap.components.checked_plan import CheckedPlan
from gkenap.components.existing import look_up_cluster
from gkenap.plan.build import make_plan
from sandbox import Sandbox
from sandbox.cloud import Cloud as StandIn
from sandbox.gcp_resources import NODE_POOL
from tests.program.cloud import build_cloud
from tests.stacks import plan

A, B = "us-central1-a", "us-central1-b"
CLUSTER = "v1/projects/acme/locations/us-central1/clusters/ml"
T4 = {"n1-t4": {"base": "n1-standard-8", "accelerator": "nvidia-tesla-t4", "accelerator_count": 1}}


class Cloud:
    def __init__(self, box, name):
        self.box = box
        self.stack = auto.create_stack(name, "gkenap", lambda: None)
        self.stack.set_config("gcp:project", auto.ConfigValue("acme"))

    def up(self, program=build_cloud, former_names=(), cluster=(), on_output=None, **keys):
        """Returns what was done to each Google Cloud resource that changed."""
        planned = plan(cluster={"deletion_protection": False, **dict(cluster)}, machine_types=T4, **keys)
        planned, events = replace(planned, former_names=dict(former_names)), []
        self.stack.up(program=lambda: program(planned), on_event=events.append, on_output=on_output)
        steps = [event.resource_pre_event.metadata for event in events if event.resource_pre_event]
        return {
            step.urn.rpartition("::")[2]: step.op.value
            for step in steps
            if step.type.startswith("gcp:") and step.op.value in ("create", "update", "replace", "delete")
        }

    def ask_gke(self, path="", body=None):
        url = self.box.env["CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER"] + CLUSTER + path
        headers = {"Authorization": f"Bearer {self.box.deployer_token}"}
        return urllib3.request("POST" if body else "GET", url, json=body, headers=headers).json()

    def pools(self):
        return {pool["name"]: pool for pool in self.ask_gke()["nodePools"]}

    def nodes(self, pool):
        found = self.box.get("nodes", f"--selector=cloud.google.com/gke-nodepool={pool}")["items"]
        return {node["metadata"]["name"] for node in found}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("cloud")) as box, mock.patch.dict(os.environ, box.env):
        yield box


@pytest.fixture
def cloud(box, request):
    cloud = Cloud(box, request.node.name)
    yield cloud
    box.google_api.operations = []
    cloud.stack.destroy()
    assert box.cloud_resources() == []


def test_networks_and_policies_come_before_their_pools_and_go_after_them(cloud):
    """The stand-in refuses any other order, as Google does."""
    h100, gb200 = (
        {"machine_type": "a3-highgpu-8g", "nodes": 1},
        {"machine_type": "a4x-highgpu-4g", "nodes": 1, "reservation": "r"},
    )
    cloud.up(node_pools={"h100": h100, "gb200": gb200 | {"rdma": True}})
    done = cloud.up(node_pools={"h100": h100 | {"gpudirect": True}, "gb200": gb200})
    assert [done[name] for name in ("gkenap", "gkenap-h100", "gkenap-gb200")] == ["update", "replace", "replace"]
    assert "networkConfig" not in cloud.pools()["gb200"]
    cloud.up()
    assert not [each for each in cloud.box.cloud_resources() if each["name"].startswith("gkenap-acme/")]
    assert cloud.ask_gke()["networkConfig"]["enableMultiNetworking"]


def pool(machine_type, nodes=1, **settings):
    return {"machine_type": machine_type, "nodes": nodes, **settings}


def test_new_hardware_replaces_a_pool_and_new_zones_move_none(cloud):
    before = {
        "kept": pool("n1-standard-8"),
        "cpu": pool("g2-standard-4"),
        "bare": pool("n1-t4"),
        "slice": pool("ct5lp-hightpu-4t", 4, topology="4x4"),
        "disk": pool("n2-standard-4"),
        "grown": {"machine_type": "n2-standard-4", "min_nodes": 1, "max_nodes": 4},
    }
    after = before | {
        "cpu": pool("n2-standard-4"),
        "bare": pool("n1-standard-8"),
        "slice": pool("ct5lp-hightpu-4t", 8, topology="4x8"),
        "disk": pool("n2-standard-4", disk_type="pd-ssd"),
        "grown": pool("n2-standard-4"),
    }
    cloud.box.nap.idle_seconds = 600
    cloud.up(node_pools=before)
    cloud.ask_gke("/nodePools/grown:setSize", {"nodeCount": 3})
    nodes = {name: cloud.nodes(name) for name in before}

    assert cloud.up(node_pools=after, cluster={"zones": [B, A]}) == {
        **dict.fromkeys(("gkenap-cpu", "gkenap-bare", "gkenap-slice"), "replace"),
        **dict.fromkeys(("gkenap", "gkenap-system", "gkenap-disk", "gkenap-grown"), "update"),
    }
    pools = cloud.pools()
    assert {name for name in before if nodes[name] & cloud.nodes(name)} == {"kept", "grown"}
    assert [pools[name]["locations"] for name in ("kept", "disk", "system")] == [[A], [A], [A, B]]
    assert not any("accelerators" in each["config"] for each in pools.values())
    assert (pools["slice"]["placementPolicy"]["tpuTopology"], len(cloud.nodes("slice"))) == ("4x8", 8)

    # The provider saw one node in its state and one in the inputs, and so sent no size.
    assert len(cloud.nodes("grown")) == 3
    cloud.ask_gke("/nodePools/grown:setSize", {"nodeCount": 1})
    assert len(cloud.nodes("grown")) == 1


def test_grants_outlast_a_new_name_for_the_team_and_another_letter_case(cloud):
    def named_by_team(planned):
        access = pulumi.ComponentResource("gkenap:index:TeamAccess", "gkenap")
        account = planned.profile.teams["speech"].service_account
        gcp.storage.BucketIAMMember(
            "gkenap-speech/data/read",
            bucket="data",
            role="roles/storage.objectViewer",
            member=f"serviceAccount:acme.svc.id.goog[team-speech/{account}]",
            opts=pulumi.ResourceOptions(parent=access),
        )

    def team(name, member):
        return {name: {"namespace": "team-speech", "members": [member], "buckets": [{"name": "data"}]}}

    cloud.up(named_by_team, teams=team("speech", "user:a@example.com"))
    upgrade = cloud.up(teams=team("audio", "user:a@example.com"), former_names={"team-speech": "speech"})
    assert set(upgrade.values()) == {"create"}
    assert not [name for name in upgrade if "/data/" in name]
    assert cloud.up(teams=team("voice", "user:A@Example.com")) == {}
    roles = {each["inputs"].get("role") for each in cloud.box.cloud_resources()}
    assert {"roles/storage.objectViewer", "roles/container.clusterViewer"} <= roles


def test_updates_wait_for_gke_and_a_plain_destroy_gives_the_real_error(cloud):
    def end_the_operation_after_a_retry(line):
        if "retrying update" in line:
            retried.set()
            cloud.box.google_api.operations = []

    retried, busy = threading.Event(), [{"name": "op", "status": "RUNNING", "targetLink": f"{CLUSTER}/nodePools/nap-1"}]
    cloud.up()
    cloud.box.google_api.operations = busy
    cloud.up(cluster={"labels": {"env": "test"}}, on_output=end_the_operation_after_a_retry)
    assert retried.is_set()
    assert cloud.ask_gke()["resourceLabels"] == {"env": "test"}

    # One that the wait cannot see stands for one that begins just after it.
    cloud.box.google_api.operations = [{"name": "late", "status": "RUNNING"}]
    with pytest.raises(auto.CommandError, match="running incompatible operation late"):
        cloud.stack.destroy()


def test_the_cluster_is_deleted_only_once_gke_is_idle(cloud):
    def end_the_operation_soon(line):
        if "Lull" in line:
            threading.Timer(2, operation.update, [{"status": "DONE"}]).start()

    operation = {"name": "op", "status": "RUNNING", "targetLink": f"{CLUSTER}/nodePools/nap-1"}
    cloud.up()
    cloud.box.google_api.operations = [operation]
    cloud.stack.destroy(on_output=end_the_operation_soon)
    assert cloud.box.cloud_resources() == []


def test_a_seeded_cluster_takes_pools_from_any_project():
    announced = []
    google = StandIn("gke.invalid", "", announced.append)
    google.seed_cluster("ml", "us-central1", {}, None)
    inputs = {"name": "extra", "cluster": "ml", "location": "us-central1", "nodeCount": 1}
    request = {"type": NODE_POOL, "name": "extra", "config": {"project": "acme"}, "preview": False}
    google.handle("create", request | {"news": inputs})
    google.set_size(CLUSTER.removeprefix("v1/"), "extra", 2)
    assert {each.name: each.minimum for each in announced[-1].pools} == {"system": 1, "extra": 6}


def test_an_existing_cluster_gets_fast_pools_unless_it_has_others_that_conflict(cloud):
    def add_pools(planned):
        live = look_up_cluster(planned.config).live
        Cluster("gkenap", ClusterArgs(CheckedPlan(make_plan(planned.config, live))))

    def up(pools, theirs):
        cloud.box.seed_cluster("theirs", "us-central1", {}, theirs)
        config = plan(cluster={"name": "theirs", "existing": True}, node_pools=pools)
        cloud.stack.up(program=lambda: add_pools(config))

    dranet = {"machineType": "n2-standard-4", "labels": {"cloud.google.com/gke-networking-dra-driver": "true"}}
    pools = {
        "h100": {"machine_type": "a3-highgpu-8g", "nodes": 1, "gpudirect": True},
        "gb200": {"machine_type": "a4x-highgpu-4g", "nodes": 1, "reservation": "r"},
    }
    with pytest.raises(Exception, match="DRANET, as in the live pool old"):
        up(pools, [{"name": "old", "nodeCount": 0, "nodeConfig": dranet}])
    up(pools, None)
    made = {each["name"]: each["inputs"] for each in cloud.box.cloud_resources()}
    assert made["gkenap-h100"]["networkConfig"]["enablePrivateNodes"] is False
    assert f"gkenap-acme/{made['gkenap-gb200']['placementPolicy']['policyName']}" in made
