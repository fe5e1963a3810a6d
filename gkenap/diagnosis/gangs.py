"""What `job submit` puts on a job's Pods to keep them together. Its owner wrote none of it, so advice names flags."""

import re
from dataclasses import replace

from msgspec import structs

from gkenap.diagnosis.autoscaler_reasons import Reason, failure_reasons, refusal_reasons
from gkenap.diagnosis.signs.base import Reading
from gkenap.diagnosis.signs.scheduler import NO_CLAIM, NO_NEIGHBOUR
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import mapping, mappings_at, text
from gkenap.kube.node_pools import is_own_group

_POD_AFFINITY = ("spec", "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
_OTHER_ZONES = "submit it with --zone ZONE to try another zone, or with --zone any to let it span zones"
_NO_GROUP = "submit it with `--placement-policy none`"


def _kept_together_by(s: Snapshot) -> str:
    """The node label that the Pod must share with its job's other Pods, if that is all its affinity to Pods."""
    terms = mappings_at(s.sample, *_POD_AFFINITY)
    is_own = len(terms) == 1 and mapping(terms[0], "labelSelector", "matchLabels").keys() == {labels.JOB}
    return text(terms[0], "topologyKey") if is_own else ""


def reading_for_gang(s: Snapshot, found: Reading) -> Reading:
    """The reading, or what it means where the affinity or the claim that it blames is one of ours."""
    if found.meaning == NO_NEIGHBOUR.meaning and (key := _kept_together_by(s)) in (labels.ZONE, labels.NODE_POOL):
        if key == labels.ZONE:
            where, fix = "zone", f"Cancel it, and {_OTHER_ZONES}."
        else:
            where, fix = "NVLink domain", "Cancel it and submit it again, to get another domain, or lower --num-nodes."
        return Reading(
            "kept-together", f"its first Pods chose a {where} that has no node for the rest", fix, found.quote
        )
    if found.meaning == NO_CLAIM.meaning and (domain := _missing_domain(s)):
        fix = (
            f"NVIDIA's DRA driver makes it from the job's ComputeDomain: `kubectl -n {s.namespace} get computedomain "
            f"{domain}`. If that is gone, submit the job again. If it is there, check the driver: "
            "`kubectl -n nvidia-dra-driver-gpu get pods`."
        )
        return replace(found, meaning=f"the template of its NVLink claim, {domain}, does not exist yet", fix=fix)
    return found


def _missing_domain(s: Snapshot) -> str:
    """The template of the Pod's NVLink claim, unless Kubernetes says that it is another claim that it cannot make."""
    failures = s.events(s.sample, "FailedResourceClaimCreation")
    blamed = re.match(r"PodResourceClaim (\S+):", failures[-1].message) if failures else None
    claims = (
        claim for claim in mappings_at(s.sample, "spec", "resourceClaims") if claim.get("name") == labels.NVLINK_CLAIM
    )
    return "" if blamed and blamed[1] != labels.NVLINK_CLAIM else text(next(claims, {}), "resourceClaimTemplateName")


def reason_for_gang(s: Snapshot, reason: Reason) -> Reason:
    """The autoscaler's reason, with the way out that a job has because it is kept together."""
    is_group = is_own_group(s.selector.get(labels.PLACEMENT_GROUP, ""))
    failures = failure_reasons()
    if is_group and reason in (
        failures["placement"],
        failures["placement-taken"],
        refusal_reasons()["placement-group"],
    ):
        return structs.replace(reason, fix=f"To do without a placement group, {_NO_GROUP}.")
    if reason.cause == "stockout" and is_group:
        return structs.replace(reason, fix=f"{reason.fix} Machines that are close together are scarcer: {_NO_GROUP}.")
    if reason.cause == "stockout" and _kept_together_by(s) == labels.ZONE:
        return structs.replace(reason, fix=f"{reason.fix} It is held to the zone of its first Pod: {_OTHER_ZONES}.")
    return reason
