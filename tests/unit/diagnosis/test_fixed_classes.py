"""A class whose pools have a fixed size, and so are not among its priorities."""

from dataclasses import replace

import pytest

from gkenap.diagnosis.class_pools import rules_with_fixed_pools
from gkenap.kube import labels
from gkenap.profile import StoredFlavor
from tests.unit.diagnosis import builders as b

FLAVOR = StoredFlavor("cheap", "class", "cheap", ["g2-standard-4"], 1, {}, pools=["floor", "grows"])
PROFILE = replace(b.PROFILE, flavors={"cheap": FLAVOR})
NO_RULE = "no.scale.up.nap.ccc.pod.incompatible"
CANNOT_GROW = "NapDisabledAndNoMatchingNodegroups"


def a_class(*priorities, reason="", ours=True):
    conditions = [b.cond("Health", False), b.cond("CrdMisconfigured", True, reason)] if reason else []
    meta = {"labels": {labels.OWNER: "ml"} if ours else {}}
    spec = {"priorities": list(priorities), "whenUnsatisfiable": "DoNotScaleUp"}
    return b.thing("ComputeClass", "cheap", "", *conditions, meta=meta, **spec)


@pytest.mark.parametrize(
    ("body", "is_broken"),
    [
        (a_class(reason=CANNOT_GROW), False),
        (a_class(reason=CANNOT_GROW, ours=False), True),
        (a_class({"machineFamily": "n2"}, reason=CANNOT_GROW), True),
        (a_class(reason="NapCannotBeEnabled"), True),
    ],
)
def test_doctor_passes_over_a_fixed_class_that_cannot_grow(body, is_broken):
    assert ("classes-broken" in b.cluster_findings(b.world(body, profile=PROFILE))) == is_broken


@pytest.mark.parametrize("ours", [True, False])
def test_a_job_in_a_fixed_class_is_not_told_to_switch_auto_creation_on(ours):
    pod = b.waiting({labels.COMPUTE_CLASS: "cheap"})
    evidence = b.world(b.jobset(), pod, b.declined(), a_class(ours=ours), cluster=b.gke())
    assert ("class-auto-creation-off" in b.job_findings(evidence)) != ours


def test_the_profile_supplies_the_pools_that_the_priorities_leave_out():
    evidence = b.world(a_class({"nodepools": ["grows"]}), profile=PROFILE)
    assert rules_with_fixed_pools(evidence, "cheap") == [{"nodepools": ["grows"]}, {"nodepools": ["floor"]}]


def test_a_job_that_waits_for_a_fixed_class_is_told_that_its_pool_is_full():
    mark = {labels.COMPUTE_CLASS: "cheap"}
    taints = [{"key": labels.COMPUTE_CLASS, "value": "cheap", "effect": "NO_SCHEDULE"}]
    floor = {"name": "floor", "config": {"machineType": "n2-standard-4", "labels": mark, "taints": taints}}
    pod = b.waiting(mark, tolerations=[{"key": labels.COMPUTE_CLASS, "operator": "Exists"}])
    profile = replace(PROFILE, flavors={"cheap": replace(FLAVOR, pools=["floor"])})
    facts = {"profile": profile, "cluster": b.gke(pools=[floor]), "logs": b.logged_refusal(NO_RULE)}
    verdict = b.judged(b.world(b.jobset(), pod, b.declined(), a_class(), searched=["Node"], **facts)).verdict
    assert verdict.cause == "pool-full" and "`node_pools.floor.nodes`" in verdict.fix
