"""Stacks with each fast network, and the jobs that use them."""

from functools import cache

from gkenap.jobs.jobset import build_jobset
from gkenap.jobs.preflight import preflight
from gkenap.jobs.spec import Job
from tests.stacks import limits, plan

_TEAMS = {"vision": {"members": ["group:vision@example.com"]}, "speech": {"borrow": False}}


def _reserved(machine, nodes=4, **settings):
    return {"machine_type": machine, "nodes": nodes, "reservation": "r", **settings}


# GKE does not allow GPUDirect's networks and DRANET in one cluster.
STACKS = {
    "gpudirect": {
        "cluster_autoscaling": limits(("a3-megagpu-8g", 64), ("a3-highgpu-4g", 8), ("g2-standard-4", 2)),
        "gpudirect_tcpx": {"registry": "mirror.example.com/google"},
        "node_pools": {
            "high": _reserved("a3-highgpu-8g", gpudirect=True),
            "mega": _reserved("a3-megagpu-8g", gpudirect=True),
        },
    },
    "dranet": {
        "cluster_autoscaling": limits(("a4-highgpu-8g", 16), ("a3-highgpu-8g", 16), ("ct6e-standard-4t", 64)),
        "compute_classes": {
            "b200": {
                "max_count": 32,
                "rdma": True,
                "priorities": [{"machine_type": "a4-highgpu-8g", "capacity": "spot"}],
            },
            "v6e": {
                "max_count": 64,
                "rdma": True,
                "topology": "4x4",
                "priorities": [{"machine_type": "ct6e-standard-4t", "capacity": "spot"}],
            },
        },
        "node_pools": {
            "ultra": _reserved("a3-ultragpu-8g", rdma=True),
            "gb200": _reserved("a4x-highgpu-4g", 18, rdma=True),
            "gb300": _reserved("a4x-maxgpu-4g-metal", 18, rdma=True),
        },
    },
}
FAST_JOBS = {
    "high": ("gpudirect", {"node_pool": "high", "num_nodes": 2}),
    "mega": ("gpudirect", {"node_pool": "mega", "num_nodes": 2}),
    "ultra": ("dranet", {"node_pool": "ultra", "num_nodes": 2}),
    "b200": ("dranet", {"compute_class": "b200", "num_nodes": 2}),
    "gb200": ("dranet", {"node_pool": "gb200", "num_nodes": 2}),
    "gb300": ("dranet", {"node_pool": "gb300", "num_nodes": 2}),
    "v6e": ("dranet", {"compute_class": "v6e", "num_slices": 2}),
}


@cache
def profile_of(stack):
    return plan(cluster={"version": "1.36"}, teams=_TEAMS, **STACKS[stack]).profile


def placed(stack, **options):
    profile = profile_of(stack)
    job = Job(**{"name": "job", "image": "image", "command": ["train"]} | options)
    return preflight(job, profile, profile.teams["vision"])


def fast_jobset(kind, **options):
    stack, usual = FAST_JOBS[kind]
    return build_jobset(placed(stack, **usual | options), profile_of(stack), "image")
