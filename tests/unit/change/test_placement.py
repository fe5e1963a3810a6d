"""Edits that keep a job's machine type, and take away something else that its Pods were submitted with."""

import json
from dataclasses import replace

import pytest

from gkenap.errors import Blocked
from gkenap.jobs.jobset import build_jobset
from gkenap.kube.objects import Key
from tests.objects import obj
from tests.stacks import limits
from tests.unit.change.builders import KUEUE, A, B, already_up, owned_by
from tests.unit.cli.jobs import placed

pytestmark = pytest.mark.usefixtures("small_mirror")
H100 = {"machine_type": "a3-highgpu-8g"}
FLEX = H100 | {"capacity": "flex-start"}
FIXED = H100 | {"nodes": 2, "zones": [A]}
RDMA = {"machine_type": "a3-ultragpu-8g", "nodes": 2, "zones": [A], "reservation": "r", "rdma": True}
DIRECT = FIXED | {"gpudirect": True}
NEW = {"cluster": {"version": "1.36"}}
LISTED = {"cluster_autoscaling": limits(("a3-highgpu-8g", 16))}


def in_class(*priorities, **more):
    return {"compute_classes": {"c": {"max_count": 16, "priorities": list(priorities), **more}}}


def pools(**named):
    return {"node_pools": named}


def with_job(base, **flags):
    """With a queued job, as `submit` writes it."""
    world = already_up(base, "v1.36.1-gke.1")
    placement = placed(world.plan, team="speech", name="train", **flags)
    jobset = build_jobset(placement, world.plan.profile, "image")
    group = jobset["spec"]["replicatedJobs"][0]
    job = group["template"]["spec"]
    pods = {"count": job["parallelism"] * group["replicas"], "template": job["template"]}
    asked = {"queueName": placement.queue, "podSets": [pods]}
    return world.add(jobset, obj(KUEUE, "Workload", "train", "team-speech", metadata=owned_by(jobset), spec=asked))


ONLY_POOL = in_class({"node_pool": "p"}, max_count=None) | pools(p=FIXED)
GROUP = in_class(H100), {"compute_class": "c", "num_nodes": 2}
LEASE = in_class(FLEX), {"compute_class": "c"}
ANY_ZONE = pools(p=H100 | {"max_nodes": 4, "zones": [A, B]}), {"node_pool": "p", "num_nodes": 4}
IN_A = pools(p=FIXED | {"nodes": 4}), {"node_pool": "p", "num_nodes": 4, "zone": A}
NICS = NEW | pools(p=RDMA, q=RDMA | {"reservation": "r2"}), {"node_pool": "p", "num_nodes": 2}
NETWORKS = NEW | pools(p=DIRECT, q=DIRECT), {"node_pool": "p", "num_nodes": 2}
RESERVED = LISTED, {"compute_type": "h100-8", "gke_nap_provisioning": "reservation", "gke_nap_reservation": "r"}
OWN_RESERVATION = pools(p=FIXED | {"reservation": "r"})


@pytest.mark.parametrize(
    ("job", "edit", "cause"),
    [
        (GROUP, ONLY_POOL, "leaving the class c only static pools"),
        (GROUP, in_class(H100, zones=[A, B], active_migration=True), "placement group"),
        (GROUP, in_class(FLEX), "placement group"),
        (GROUP, in_class(H100 | {"placement_policy": "near"}), "placement group"),
        (LEASE, ONLY_POOL, "leaving the class c only static pools"),
        (ANY_ZONE, pools(p={"max_nodes": None, "nodes": 4}), "room for 2 of their Pods in one zone"),
        (IN_A, pools(p={"zones": [A, B]}), f"room for 2 of their Pods in {A}"),
        (IN_A, pools(p={"zones": [B]}), f"taking {A} out of the pool p"),
        ((in_class(H100), {"compute_class": "c", "zone": A}), in_class(H100, zones=[B]), f"taking {A} out of"),
        ((LISTED, {"compute_type": "h100-8", "zone": B}), {"cluster": {"zones": [A]}} | pools(floor=None), f"taking {B} out of"),
        (NICS, pools(p={"rdma": False}), "taking `rdma` from the pool p"),
        (NETWORKS, pools(p={"gpudirect": False}), "taking `gpudirect` from the pool p"),
        (RESERVED, OWN_RESERVATION, "giving the reservation r to the pool p"),
        (RESERVED, in_class(H100 | {"reservation": "r"}, zones=[A]), "giving the reservation r to the class c"),
    ],
)  # fmt: skip
def test_an_edit_that_takes_a_jobs_placement_is_refused(job, edit, cause):
    base, flags = job
    with pytest.raises(Blocked, match=f"{cause}.*would strand JobSet team-speech/train"):
        with_job(base, **flags).judge(edit)


@pytest.mark.parametrize(
    ("job", "edit"),
    [
        (GROUP, in_class(H100 | {"capacity": "spot"}, zones=[B])),
        ((in_class(H100), {"compute_class": "c", "num_nodes": 2, "placement_policy": "none"}), ONLY_POOL),
        (GROUP, in_class(H100, zones=[A, B])),
        (GROUP, in_class(FLEX, H100 | {"capacity": "spot"})),
        (GROUP, in_class({"machine_family": "a3", "accelerator_count": 8})),
        (LEASE, in_class(FLEX, H100)),
        (LEASE, in_class({"node_pool": "p"}, FLEX, max_count=32) | pools(p=FIXED)),
        (ANY_ZONE, pools(p={"max_nodes": None, "nodes": 8})),
        ((ANY_ZONE[0], ANY_ZONE[1] | {"zone": "any"}), pools(p={"max_nodes": None, "nodes": 4})),
        (IN_A, pools(p={"zones": [A, B], "nodes": 8})),
        (NICS, pools(q={"rdma": False})),
        ((NICS[0], {"node_pool": "p"}), pools(p={"rdma": False})),
        (NETWORKS, pools(q={"gpudirect": False})),
        (RESERVED, pools(p=FIXED | {"reservation": "other"})),
    ],
)
def test_an_edit_that_leaves_it_passes(job, edit):
    base, flags = job
    with_job(base, **flags).judge(edit)


def test_a_job_that_had_lost_its_placement_holds_no_edit_up():
    stranded = with_job(GROUP[0], **GROUP[1])
    world = already_up(in_class(FLEX), "v1.36.1-gke.1")
    world.add(*(body for key, body in stranded.objects.items() if key.name == "train"))
    world.judge(in_class(FLEX, zones=[A, B]))


def test_a_reservation_that_an_older_profile_does_not_name_is_not_newly_given():
    job = with_job(RESERVED[0], **RESERVED[1])
    world = already_up(LISTED | OWN_RESERVATION, "v1.36.1-gke.1")
    world.add(*(body for key, body in job.objects.items() if key.name == "train"))
    profile, stamp = world.plan.profile, world.objects[Key("", "ConfigMap", "gkenap-system", "gkenap-profile")]
    older = replace(profile, flavors=profile.flavors | {"p": replace(profile.flavors["p"], reservations=[])})
    world.add(stamp | {"data": stamp["data"] | {"profile.json": json.dumps(older.to_dict())}})
    assert not world.site().seen.profile.flavors["p"].reservations
    world.judge()


def test_a_workload_policy_is_not_deleted_under_a_job():
    base = NEW | {"cluster_autoscaling": limits(("a4x-highgpu-4g", 144))}
    world = with_job(base, **RESERVED[1] | {"compute_type": "a4x-highgpu-4g", "num_nodes": 2})
    (policy,) = world.record.policies
    world.judge()
    dropped = world.proposal()
    world.proposal = lambda _: replace(dropped, policies=[])
    with pytest.raises(Blocked, match=f"deleting the workload policy {policy.name}.*would strand"):
        world.judge()
    of_nap = {"name": "nap-1", "autoscaling": {"autoprovisioned": True}, "placementPolicy": {"policyName": policy.name}}
    world.gke = world.gke | {"nodePools": [*world.gke["nodePools"], of_nap]}
    assert world.judge().record.kept_policies == [policy]
