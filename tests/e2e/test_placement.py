"""Where jobs land in a cluster with two zones, by the real scheduler and Kueue, and the stand-in NAP."""

import os
from unittest import mock

import pytest

from gkenap.cluster.target import Target
from gkenap.jobs.client import Jobs
from gkenap.jobs.spec import Job
from sandbox import Sandbox
from sandbox import labels as gke
from tests.e2e.rig import MINIMAL, Rig

ZONES = ["us-central1-a", "us-central1-b"]
LIMITS = {"g2-standard-4": 12, "a2-highgpu-4g": 4, "n2-standard-32": 2, "c4a-highmem-72": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Starts a job and returns the labels of its Pods' nodes. Jobs are left running, and the limits allow for that."""
    with Sandbox(tmp_path_factory.mktemp("placement")) as box, mock.patch.dict(os.environ, box.env):
        rig, box.nap.idle_seconds = Rig(box), 600
        cluster = MINIMAL["cluster"] | {"location": "us-central1", "zones": ZONES}
        limits = [{"autoprovisioning_machine_type": k, "autoprovisioning_max_count": n} for k, n in LIMITS.items()]
        jobs = Jobs(Target(profile=rig.stack(cluster=cluster, cluster_autoscaling={"limits": limits}).up()))

        def start(name, machine, **options):
            jobs.submit(Job(name=name, compute_type=machine, image="x", command=["sleep", "900"], **options))
            wanted = ["Running"] * options.get("num_nodes", 1)
            box.until(lambda: [pod["status"]["phase"] for pod in rig.pods(name)] == wanted, what=f"{name} to run")
            return rig.node_labels(name)

        yield start


def values(nodes, label):
    return {labels.get(label) for labels in nodes}


def test_a_gang_gets_a_compact_pool_in_one_zone(run):
    nodes = run("close", "g2-standard-4", num_nodes=2)
    assert len(values(nodes, gke.HOSTNAME)) == 2
    assert len(values(nodes, gke.ZONE)) == 1
    assert None not in values(nodes, gke.PLACEMENT_GROUP)


def test_a_gang_without_placement_is_still_in_one_zone(run):
    nodes = run("loose", "g2-standard-4", num_nodes=3, placement_policy="none", gke_nap_provisioning="spot")
    assert values(nodes, gke.PLACEMENT_GROUP) == {None}
    assert len(values(nodes, gke.ZONE)) == 1


def test_a_job_can_name_its_zone(run):
    assert values(run("pinned", "g2-standard-4", num_nodes=2, zone=ZONES[1]), gke.ZONE) == {ZONES[1]}


def test_a_job_that_names_no_capacity_keeps_off_a_reserved_node(run):
    small = {"cpu": "2", "memory": "4Gi"}
    reserved = run("reserved", "n2-standard-32", gke_nap_reservation="ours", **small)
    assert values(reserved, gke.RESERVATION + "name") == {"ours"}
    assert values(run("unreserved", "n2-standard-32", **small), gke.RESERVATION + "name") == {None}


def test_a_big_arm_machine_gets_a_node(run):
    assert values(run("arm", "c4a-highmem-72"), gke.INSTANCE_TYPE) == {"c4a-highmem-72"}


def test_jobs_with_a_few_gpus_share_a_machine(run):
    nodes = [node for index, gpus in enumerate((2, 1, 1)) for node in run(f"part-{index}", "a2-highgpu-4g", gpus=gpus)]
    assert len(values(nodes, gke.HOSTNAME)) == 1
