"""Evidence that several causes could claim, and how much a fix has to cover."""

from dataclasses import replace

import pytest

from gkenap import labels
from tests.unit.diagnosis import builders as b
from tests.unit.diagnosis.builders import PROFILE, gke, waiting, world
from tests.unit.diagnosis.job_cases import BACKOFF, BUSY, STOCKOUT
from tests.unit.diagnosis.node_cases import SLICE


def pool(machine, most=1, name="nap-1", **config):
    scaling = {"enabled": True, "maxNodeCount": most}
    return {"name": name, "config": {"machineType": machine, **config}, "autoscaling": scaling}


def having(*pools):
    return gke({"cpu": 999, "memory": 9999, "nvidia-l4": 4}, pools=pools)


def logged(reason):
    return b.logged_refusal(f"no.scale.up.nap.{reason}")


def pinned(cpu="1", **more):
    return waiting({labels.NODE_POOL: "nap-1"}, {"cpu": cpu}, **more)


WIDE = waiting(requests={"cpu": "48"})
N2 = pool("n2-standard-64")
AT_MOST = b.declined("1 max node group size reached")
TAINT = {"key": "team", "value": "vision", "effect": "NO_EXECUTE"}
TAINTED = having(pool("e2-standard-4", taints=[TAINT]))
CAPACITY_QUOTA = b.declined('1 exceeded quota: "CapacityQuota/l4", resources: nvidia.com/gpu')
VERDICTS = {
    "an attempt shows that a pool fits": ("stockout", world(WIDE, STOCKOUT)),
    "and so with NAP off": ("compute-quota", world(WIDE, b.failed_scale_up("GCE quota exceeded"), cluster=gke({}))),
    "an attempt long ago does not": ("too-large", world(WIDE, b.failed_scale_up("GCE out of resources", age=50))),
    "a pool fits": ("unknown", world(WIDE, cluster=having(N2))),
    "a node fits": ("unknown", world(waiting(requests={"memory": "200Gi"}), b.node("n2-custom-4", memory="256Gi"))),
    "the pool that fits is full": ("pool-full", world(WIDE, b.node("n2-standard-64"), cluster=having(N2))),
    "or is said to be": ("pool-full", world(WIDE, AT_MOST, cluster=having(N2))),
    "another pool is the full one": (
        "unknown",
        world(WIDE, AT_MOST, b.node(), cluster=having(N2 | {"name": "big"}, pool("e2-standard-4"))),
    ),
    "the pool is too small": ("too-large", world(WIDE, AT_MOST, cluster=having(pool("n2-standard-32")))),
    "the pool is for others": ("too-large", world(WIDE, cluster=having(pool("n2-standard-64", taints=[TAINT])))),
    "the pool is of another family": (
        "too-large",
        world(waiting({labels.MACHINE_FAMILY: "e2"}, {"cpu": "48"}), cluster=having(N2)),
    ),
    **{
        f"a stockout beside {reason}": ("stockout", world(b.gpu_pod(), STOCKOUT, logs=logged(reason)))
        for reason in ("disabled", "capacity.constraints", "pod.gpu.no.limit.defined", "pod.gpu.request.invalid")
    },
    "a stockout that NAP foresees": ("stockout", world(waiting(), logs=logged("pod.zonal.capacity.constraints"))),
    "NAP is off, and a pool that fits is in backoff": (
        "backoff",
        world(WIDE, b.declined(BACKOFF), cluster=gke({}, pools=[N2]), logs=logged("disabled")),
    ),
    "its pool is tainted": ("missing-toleration", world(pinned(), cluster=TAINTED)),
    "and full": ("missing-toleration", world(pinned(), b.node(), cluster=TAINTED)),
    "it tolerates its full pool": (
        "pool-full",
        world(pinned(tolerations=[TAINT | {"effect": "NoExecute"}]), b.node(), cluster=TAINTED),
    ),
    "its pool is too small": ("too-large", world(pinned("8"), b.node(), cluster=having(pool("e2-standard-4")))),
    "a CapacityQuota": ("cluster-limit", world(b.gpu_pod(), b.node(), CAPACITY_QUOTA, cluster=gke())),
    "too many nodes": (
        "cluster-limit",
        world(waiting(), b.node(), b.declined("1 max total nodes in cluster reached"), cluster=gke()),
    ),
    "a CapacityQuota that is beside the point": ("too-large", world(WIDE, b.node(), CAPACITY_QUOTA, cluster=gke())),
}


@pytest.mark.parametrize(("cause", "evidence"), VERDICTS.values(), ids=VERDICTS)
def test_the_verdict(cause, evidence):
    assert b.judged(evidence).verdict.cause == cause


def gang(pods, expected=0, **fields):
    objects = [b.jobset(pods=expected or len(pods)), b.node(), *pods]
    return world(objects, cluster=gke({"cpu": 4, "nvidia-l4": 2, "tpu-v5-lite-podslice": 8}), **fields)


THREE = [b.gpu_pod(rank=rank) for rank in range(3)]
SLICE_LEADER = waiting(SLICE, {"google.com/tpu": "4"}, tolerations=[{"operator": "Exists"}])
FIXES = {
    "one Pod": (gang(THREE[:1]), "--max-cpu=8 --max-accelerator=type=nvidia-l4,count=2"),
    "a limit that only the last Pod breaks": (gang(THREE), "--max-cpu=16 --max-accelerator=type=nvidia-l4,count=3"),
    "Pods that share a node": (
        gang([waiting({labels.INSTANCE_TYPE: "e2-standard-4"}, rank=rank) for rank in range(4)]),
        "--max-cpu=12 ",
    ),
    "Pods that differ": (gang([THREE[0], waiting({labels.INSTANCE_TYPE: "n2-standard-8"}, rank=1)]), "--max-cpu=16 "),
    "slices whose other Pods are yet to be made": (gang([SLICE_LEADER], 8), "podslice,count=32"),
    "a plan that has room": (gang(THREE, profile=PROFILE), "Restore it"),
    "a plan that has room for one": (
        gang(THREE, profile=replace(PROFILE, limits=PROFILE.limits | {"cpu": 8})),
        "raise `autoprovisioning_cpu_max` to at least 16 and run",
    ),
}


@pytest.mark.parametrize(("evidence", "fix"), FIXES.values(), ids=FIXES)
def test_a_raised_limit_holds_the_whole_job(evidence, fix):
    assert fix in b.judged(evidence).verdict.fix


def test_priority_is_said_to_reach_borrowed_quota():
    assert "or on borrowed quota" in b.judged(world(b.queued(BUSY))).verdict.fix
