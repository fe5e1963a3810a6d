"""Pods with what `submit` adds to keep a job together, or apart from others."""

import pytest

from gkenap.diagnosis import sizing
from gkenap.diagnosis.offline import inspect_files
from gkenap.diagnosis.saved import save_evidence
from gkenap.diagnosis.settings import how_to_enlarge
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.pods import Pod
from tests.stacks import limits, plan
from tests.unit.cli.jobs import pod_of
from tests.unit.diagnosis import builders as b

GROUP = "gang-0123456789abcdef"
IN_GROUP = b.L4 | {labels.PLACEMENT_GROUP: GROUP}
BACKOFF = b.declined("1 in backoff after failed scale-up")
NAP_GROUP = "gke-ml-nap-g2-standard-4-gpu1-1a2b3c4d-grp"
OWN = {labels.JOB: "train"}


@pytest.fixture
def verdict(tmp_path):
    """The verdict on some objects, which saving them must not change."""

    def of(*objects, **more):
        diagnosis = b.judged(b.world(b.jobset(), *objects, **{"profile": b.PROFILE} | more))
        save_evidence(diagnosis.evidence, tmp_path / "saved.json")
        assert inspect_files([tmp_path / "saved.json"]).verdict == diagnosis.verdict
        return diagnosis.verdict

    return of


@pytest.mark.parametrize(("key", "advice"), [(labels.ZONE, "--zone ZONE"), (labels.NODE_POOL, "another domain")])
def test_our_own_affinity_is_a_wait(verdict, key, advice):
    found = verdict(b.gpu_pod(affinity=b.beside(OWN, key)), b.declined(b.NO_NEIGHBOUR))
    assert (found.kind, advice in found.fix, "podAffinity" in found.fix) == ("wait", True, False)


@pytest.mark.parametrize(
    ("group", "cause"),
    [
        (f"gke-ml-{GROUP}-1a2b3c4d-grp", "compute-quota"),
        (f"gke-a-long-cluster-name-{GROUP[:14]}-1a2b3c4d-grp", "compute-quota"),
        (f"{GROUP}-temporary-mig-1a2b3c4d", "compute-quota"),
        ("gke-ml-gang-0123456789ffffff-1a2b3c4d-grp", "backoff"),
        (NAP_GROUP, "backoff"),
    ],
)
def test_a_placement_group_has_its_own_pools_failures_alone(verdict, group, cause):
    assert verdict(b.gpu_pod(IN_GROUP), BACKOFF, b.in_backoff(group, "QUOTA_EXCEEDED")).cause == cause


@pytest.mark.parametrize(
    ("pod", "flags"),
    [
        (b.gpu_pod(IN_GROUP), ["--placement-policy none"]),
        (b.gpu_pod(affinity=b.beside(OWN)), ["--zone any"]),
        (b.gpu_pod(), []),
    ],
)
def test_a_stockout_names_the_flag_that_loosens_the_job(verdict, pod, flags):
    found = verdict(pod, b.failed_scale_up("GCE out of resources"))
    assert found.cause == "stockout"
    assert [flag for flag in ("--placement-policy none", "--zone any") if flag in found.fix] == flags


def test_a_rejected_group_is_for_the_owner_to_decline_even_in_a_class(verdict):
    pod = b.waiting(b.IN_CLASS | {labels.PLACEMENT_GROUP: GROUP})
    found = verdict(pod, b.compute_class(), b.failed_scale_up("Unsupported Compact Placement Config"))
    assert (found.who, "--placement-policy none" in found.fix) == ("job owner", True)


@pytest.mark.parametrize(("blamed", "advice"), [("", "computedomain nvlink-train"), ("nvlink", "DRA driver"), ("rdma", "--refresh")])  # fmt: skip
def test_a_missing_claim_is_laid_to_whatever_makes_its_template(verdict, blamed, advice):
    claims = [{"name": name, "resourceClaimTemplateName": f"{name}-train"} for name in ("rdma", "nvlink")]
    pod = b.gpu_pod(scheduler='0/3 nodes are available: pod "ns/train-0": ResourceClaim not created yet.', resourceClaims=claims)  # fmt: skip
    said = [b.event("FailedResourceClaimCreation", f"PodResourceClaim {blamed}: not found")] if blamed else []
    assert advice in verdict(pod, said).fix


@pytest.mark.parametrize(
    ("marks", "cause"),
    [({}, "compute-quota"), ({labels.LEASE: GROUP}, "backoff"), ({labels.RESERVATION: "r"}, "backoff")],
)
def test_the_failure_of_a_leased_or_reserved_pool_is_not_another_jobs(verdict, marks, cause):
    pool = {
        "name": "nap-g2-standard-4-gpu1",
        "instanceGroupUrls": [f"zones/a/{NAP_GROUP}"],
        "config": {"machineType": "g2-standard-4", "labels": marks},
    }
    pod = b.gpu_pod(affinity=pod_of(plan(), compute_type="g2-standard-4")["affinity"])
    assert verdict(pod, BACKOFF, b.in_backoff(NAP_GROUP, "QUOTA_EXCEEDED"), cluster=b.gke(pools=[pool])).cause == cause


@pytest.mark.parametrize(
    "flags",
    [
        {"gpus": 2},
        {"num_nodes": 2},
        {"gke_nap_provisioning": "flex-start"},
        {"gke_nap_provisioning": "reservation", "gke_nap_reservation": "r"},
    ],
)
def test_no_rule_finds_fault_with_what_submit_writes(verdict, flags):
    planned = plan(cluster_autoscaling=limits(("a3-highgpu-8g", 16)))
    pod = b.waiting(age=2)
    pod["spec"] = pod_of(planned, compute_type="a3-highgpu-8g", **flags)
    found = verdict(pod, b.declined(), profile=planned.profile, cluster=b.gke(planned.profile.limits))
    assert found.cause == "autoscaler-undecided"


def test_a_pod_with_some_of_an_n1s_gpus_is_counted_for_the_whole_machine():
    selector = {labels.INSTANCE_TYPE: "n1-standard-16", labels.ACCELERATOR: "nvidia-tesla-t4"}
    pod = Pod(b.gpu_pod(selector | {labels.ACCELERATOR_COUNT: "4"}))
    assert [one.accelerator_count for one in sizing.candidates(Snapshot(b.world(), waiting=pod))] == [4]


def test_a_pool_is_naps_by_gkes_word_whatever_its_name():
    described = [{"name": "mine", "autoscaling": {"enabled": True, "autoprovisioned": True}}, {"name": "gang-a"}]
    evidence = b.world(cluster=b.gke(pools=described))
    assert "NAP can add another" in how_to_enlarge(evidence, "mine")
    assert "node_pools.gang-a" in how_to_enlarge(evidence, "gang-a")
