"""Topology-aware scheduling on the real Kueue, through the life of one stack with a fixed pool and a queued one."""

from gkenap.jobs.client import Jobs
from gkenap.jobs.spec import Job
from sandbox import labels as gke
from sandbox.api import dig

# The sandbox runs Kueue 0.17.0 whatever the version, and that needs twice a queued job's quota in order to place it.
KUEUE = {"version": "v0.17.8"}
RESERVED = {"machine_type": "a3-highgpu-8g", "reservation": "h100s"}
QUEUED = {"machine_type": "h4d-standard-192", "max_nodes": 4, "capacity": "flex-start", "queued_provisioning": True}


def up(rig, **size):
    """Applies the stack, and returns its jobs under the new Profile."""
    rig.stack(node_pools={"warm": RESERVED | size, "hpc": QUEUED}, kueue=KUEUE).up()
    return Jobs()


def submit(jobs, name, node_pool="warm", **size):
    return jobs.submit(Job(name, image="busybox", command="sleep 600", node_pool=node_pool, **size))


def waits(rig, job, cause):
    rig.box.until(lambda: job.inspect().verdict.cause == cause, 90, f"{job.name} to wait with {cause}")


def pod_uids(rig, *names):
    return {pod["metadata"]["uid"] for name in names for pod in rig.pods(name)}


def selects(rig, name, label):
    return {label in pod["spec"]["nodeSelector"] for pod in rig.pods(name)} == {True}


def topology(rig):
    return dig(rig.box.get("resourceflavor", "warm"), "spec.topologyName")


def test_a_pool_places_its_jobs_loses_a_node_and_changes_its_kind(rig):
    jobs = up(rig, nodes=3)
    submit(jobs, "mpi", "hpc", num_nodes=2)

    # Two nodes are left half full: there is quota for two whole nodes, and only one is free.
    halves = {}
    for name in ("stays", "filler", "blocker"):
        halves[name] = submit(jobs, name, gpus=4)
        rig.reach(name, "Running")
    halves["filler"].cancel()
    pair = submit(jobs, "pair", num_nodes=2, restarts=0)
    waits(rig, pair, "topology-full")
    assert not rig.pods("pair")
    halves["blocker"].cancel()
    rig.reach("pair", "Running")
    assert selects(rig, "pair", gke.HOSTNAME)
    rig.reach("mpi", "Running")
    assert selects(rig, "mpi", "autoscaling.gke.io/provisioning-request")

    # With no restart to spend, it outlives a node.
    first = pod_uids(rig, "pair")
    (lost,) = (pod["spec"]["nodeName"] for pod in rig.pods("pair") if pod["spec"]["hostname"].endswith("-1"))
    rig.box.nap.preempt(lost)
    rig.box.until(lambda: len(pod_uids(rig, "pair") - first) == 2, 90, "new Pods")
    rig.reach("pair", "Running")

    # It asks for a topology, which the recorder takes off once the pool has none.
    waiting = submit(jobs, "next", num_nodes=2)
    running = pod_uids(rig, "pair", "stays")
    jobs = up(rig, max_nodes=3)
    assert not topology(rig)
    rig.box.until(lambda: "waits for quota" in waiting.inspect().verdict.summary, 90, "the running jobs to be counted")
    assert pod_uids(rig, "pair", "stays") == running
    pair.cancel()
    rig.reach("next", "Running")
    assert not selects(rig, "next", gke.HOSTNAME)
    ended = pair.inspect()
    assert (ended.attempts[0].cause, ended.attempts[0].rank) == ("node-lost", "1")
    assert (ended.restarts, ended.preemptions) == (0, len(ended.attempts) - 1)

    waiting.cancel()
    whole = submit(jobs, "whole", num_nodes=3)
    up(rig, nodes=3)
    assert topology(rig)
    rig.box.until(lambda: "waits for quota" in whole.inspect().verdict.summary, 90, "the running job to be counted")
    assert pod_uids(rig, "stays") < running
    halves["stays"].cancel()
    rig.reach("whole", "Running")
    assert selects(rig, "whole", gke.HOSTNAME)
