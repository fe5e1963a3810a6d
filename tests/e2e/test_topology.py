"""Topology-aware scheduling on the real Kueue, through the life of one stack with a fixed pool in two zones."""

from copy import deepcopy

from sandbox.api import dig
from tests.e2e.edits.kube import Kube
from tests.e2e.rig import MINIMAL
from tests.objects import user_jobset

ZONES = ["us-central1-a", "us-central1-b"]
ZONE = "topology.kubernetes.io/zone"
CLUSTER = MINIMAL["cluster"] | {"location": "us-central1", "zones": ZONES}
# The sandbox runs Kueue 0.17.0 whatever the version, and that needs twice a queued job's quota in order to place it.
KUEUE = {"version": "v0.17.8"}
QUEUED = {"machine_type": "h4d-standard-192", "max_nodes": 4, "capacity": "flex-start", "queued_provisioning": True}


def stack(rig, **size):
    pools = {"warm": {"machine_type": "g2-standard-4", "zones": ZONES, **size}, "hpc": QUEUED | {"zones": ZONES[:1]}}
    return rig.stack(cluster=CLUSTER, node_pools=pools, kueue=KUEUE)


def submit(rig, name, nodes, pool="warm"):
    rig.submit(name, "--node-pool", pool, "--num-nodes", str(nodes), team=None)


def zones(rig, name):
    return {labels[ZONE] for labels in rig.node_labels(name)}


def pod_uids(rig, name):
    return {pod["metadata"]["uid"] for pod in rig.pods(name)}


def topology(rig):
    return dig(rig.box.get("resourceflavor", "warm"), "spec.topologyName")


def inspect(rig, name):
    return rig.run("job", "inspect", name, status=None).stdout


def mostly_finished():
    """A hand-written JobSet for the whole pool."""
    jobset = user_jobset("own", "team-default", "warm")
    jobset["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = "high"
    (quick,) = jobset["spec"]["replicatedJobs"]
    pod = quick["template"]["spec"]["template"]["spec"]
    pod["nodeSelector"]["cloud.google.com/gke-nodepool"] = "warm"
    pod |= {
        "tolerations": [{"key": key, "operator": "Exists"} for key in ("gkenap/pool", "nvidia.com/gpu")],
        "terminationGracePeriodSeconds": 1,
    }
    slow = deepcopy(quick)
    slow["template"]["spec"]["template"]["spec"]["containers"][0]["command"] = ["sleep", "600"]
    return jobset | {"spec": {"replicatedJobs": [quick | {"replicas": 3}, slow | {"name": "slow"}]}}


def test_a_pool_places_its_jobs_loses_a_node_and_changes_its_kind(rig):
    stack(rig, nodes=4).up()
    submit(rig, "mpi", 2, pool="hpc")
    # A restart would run the finished Jobs again, so their quota is not another job's to have.
    Kube(rig.box).create(mostly_finished())
    rig.box.until(lambda: len(rig.box.get("pods", "-A", "--field-selector=status.phase=Succeeded")["items"]) == 3)
    submit(rig, "one", 1)
    rig.box.until(lambda: "waits for quota" in inspect(rig, "one"), 30, "the quota to be held")
    rig.box.kubectl("delete", "jobset", "own", "--namespace=team-default")
    rig.reach("one", "Running")
    submit(rig, "pair", 2)
    rig.reach("pair", "Running")
    assert len(zones(rig, "pair")) == 1
    assert zones(rig, "pair") != zones(rig, "one")
    rig.reach("mpi", "Running")
    assert all("autoscaling.gke.io/provisioning-request" in pod["spec"]["nodeSelector"] for pod in rig.pods("mpi"))

    # The other zone has room for only one Pod, so the job restarts and waits for its node.
    first, repaired = pod_uids(rig, "pair"), rig.pods("pair")[0]["spec"]["nodeName"]
    rig.box.kubectl("drain", repaired, "--force", "--ignore-daemonsets", "--delete-emptydir-data")
    rig.box.until(lambda: not pod_uids(rig, "pair") & first, what="the old Pods to go")
    rig.box.kubectl("uncordon", repaired)
    rig.reach("pair", "Running")
    assert len(zones(rig, "pair")) == 1

    submit(rig, "next", 2)
    running = pod_uids(rig, "pair") | pod_uids(rig, "one")
    stack(rig, max_nodes=4).preview()
    stack(rig, max_nodes=4).up()
    assert not topology(rig)
    assert pod_uids(rig, "pair") | pod_uids(rig, "one") == running
    assert rig.jobs()["next"]["state"] == "Queued", "the running jobs still count against the quota"
    rig.run("job", "cancel", "pair")
    rig.reach("next", "Running")

    rig.run("job", "cancel", "next")
    stack(rig, nodes=4).up()
    assert topology(rig)
    submit(rig, "all", 3)
    rig.reach("all", "Running")
    assert pod_uids(rig, "one") < running
    assert zones(rig, "all") == set(ZONES)
