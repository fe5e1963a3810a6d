"""Pods for which the autoscaler tried to get a machine, and failed."""

import re

from gkenap.diagnosis import sizing
from gkenap.diagnosis.autoscaler import groups_in_backoff
from gkenap.diagnosis.cause import Explanation, cause
from gkenap.diagnosis.rules.classes import priority_conditions
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.kube import labels
from gkenap.kube.fields import Json, text
from gkenap.kube.objects import KubeObject
from gkenap.kube.resources import GPU

# Events, the log, class conditions and the status ConfigMap each spell a failure their own way.
_SIGNS = {
    "quota": re.compile(r"quota.?exceeded|Quota '\w+' exceeded", re.IGNORECASE),
    "addresses": re.compile(r"ip.?space.?exhausted", re.IGNORECASE),
    "reservation": re.compile(r"reservation", re.IGNORECASE),
    "stockout": re.compile(r"out.?of.?resources|resource.?pool.?exhausted|stockout", re.IGNORECASE),
}
_SUSPENDED = ("ProvisioningSuspended", "ProvisioningConstrained")
# NAP starts these itself, and repairs run beside other operations.
_HARMLESS_OPERATIONS = ("AUTO_REPAIR_NODES", "SET_NODE_POOL_SIZE")


def suspended_priorities(compute_class: KubeObject) -> dict[str, str]:
    """The reason why GKE has suspended each of a class's priorities, by the priority's index."""
    return {index: one.quote for index, one in priority_conditions(compute_class) if one.type in _SUSPENDED}


def _failures(s: Snapshot) -> list[str]:
    if not s.stuck:
        return []
    current = []
    if s.scale_ups.declined or s.scale_ups.failures:
        current = [f"Priority {index}: {why}" for index, why in suspended_priorities(s.compute_class).items()]
    if s.scale_ups.in_backoff:
        # The ConfigMap covers every pool in the cluster, so only one that was tried for this Pod, or suits it, counts.
        told = " ".join(event.text for event in s.scale_ups.events)
        tried = {name: why for name, why in groups_in_backoff(s.evidence).items() if name and name in told}
        suited = {
            name: why
            for name, why in groups_in_backoff(s.evidence).items()
            if not s.scale_ups.failures and any(f"-{machine.name}-" in name for machine in sizing.candidates(s))
        }
        current += [f"{name} is in backoff: {why}" for name, why in (tried or suited).items()]
    return s.scale_ups.failures + current


def _failed_with(s: Snapshot, sign: str) -> list[str]:
    """All the failures, if the last is of this kind. Where that says too little, the standing conditions decide."""
    failures = _failures(s)
    standing = [failure for failure in failures if failure not in s.scale_ups.failures]
    return failures if failures and sign in (_kinds(s.scale_ups.last_failure) or _kinds(standing)) else []


def _kinds(failures: list[str]) -> set[str]:
    """The kinds of these failures. Pools' names are taken out first, since they can say anything."""
    causes = [re.sub(r"^\S+ is in backoff|^(log: \S+).*", r"\1", failure) for failure in failures]
    return {kind for kind, sign in _SIGNS.items() if any(map(sign.search, causes))}


@cause("Compute Engine", "fault", "project admin")
def compute_quota(s: Snapshot) -> Explanation | None:
    """The project's Compute Engine quota is used up."""
    if not (evidence := _failed_with(s, "quota")):
        return None
    accelerator = sizing.accelerator_of(s.selector) or "GPU"
    gpus = [f"the region's {accelerator} quota", "GPUS_ALL_REGIONS"] if s.requests.get(GPU) else []
    spot = "true" in (s.selector.get(labels.SPOT), s.selector.get(labels.FLEX_START))
    suspects = ", ".join([*gpus, "the region's CPUs", "in-use addresses", "disk space"])
    named = re.search(r"Quota '(\w+)' exceeded", " ".join(evidence))
    which = f"The quota is {named[1]}" if named else f"GKE does not say which. The candidates: {suspects}"
    cluster = s.evidence.profile.cluster.region if s.evidence.profile else ""
    fix = (
        f"Find it with `gcloud compute regions describe {cluster or 'REGION'}` and "
        "`gcloud compute project-info describe`, and ask Google to raise it."
    )
    preemptible = "Spot and flex-start machines draw on the PREEMPTIBLE_ quotas" if spot else ""
    summary = "The project is out of Compute Engine quota. This is no stockout, so waiting for Google will not help."
    return Explanation(summary, [*evidence, which, preemptible], fix, "Compute Engine quota exceeded")


@cause("Compute Engine", "fault", "project admin")
def addresses_exhausted(s: Snapshot) -> Explanation | None:
    """The subnet has no addresses left for nodes or Pods."""
    if not (evidence := _failed_with(s, "addresses")):
        return None
    fix = (
        "Widen the subnet with `gcloud compute networks subnets expand-ip-range`, or add a Pod range with "
        "`gcloud container clusters update --additional-pod-ipv4-ranges`."
    )
    return Explanation("The subnet has no addresses left for a new node.", evidence, fix, "no IP addresses left")


@cause("Compute Engine", "fault", "job owner")
def reservation_unusable(s: Snapshot) -> Explanation | None:
    """The reservation is missing, full, not shared, or for other machines."""
    evidence = _failed_with(s, "reservation") or (s.scale_ups.said(r"unusable\.reservation") if s.stuck else [])
    if not evidence:
        return None
    name = s.selector.get(labels.RESERVATION, "")
    fix = (
        f"Check its machine type, free count and sharing: `gcloud compute reservations describe {name or 'NAME'}`. "
        "It must require specific targeting."
    )
    return Explanation(
        f"{f'Reservation {name}' if name else 'Its reservation'} cannot supply a machine.", evidence, fix
    )


@cause("Compute Engine", "wait", "job owner")
def stockout(s: Snapshot) -> Explanation | None:
    """Google has no such machine in the zone at present."""
    # NAP does not try for machines that Google has told it are scarce.
    foreseen = s.scale_ups.said(r"nap\.\S*capacity\.constraints") if s.stuck and not s.scale_ups.failures else []
    if not (evidence := _failed_with(s, "stockout") or foreseen):
        return None
    other = (
        f"more priorities in `compute_classes.{s.class_name}`" if s.class_name else "a --compute-class with fallbacks"
    )
    fix = f"The autoscaler keeps trying. For better odds, use {other}, more `cluster.zones`, or a reservation."
    return Explanation("Google is out of the machines that it needs, for now.", evidence, fix, "Google is out of stock")


@cause("Compute Engine", "fault", "platform admin")
def scale_up_failed(s: Snapshot) -> Explanation | None:
    """A scale-up failed for another reason, which is quoted."""
    if not (evidence := _failures(s)):
        return None
    fix = "See the instance group's errors: `gcloud compute instance-groups managed list-errors GROUP`."
    if re.search(r"service.account.(was.)?deleted", " ".join(evidence), re.IGNORECASE):
        fix = "Restore the nodes' service account: `gcloud iam service-accounts undelete ACCOUNT_ID`."
    return Explanation("A new node failed to start.", evidence, fix, "a scale-up failed")


@cause("NAP", "wait", "nobody")
def backoff(s: Snapshot) -> Explanation | None:
    """The autoscaler is pausing after a failure that is not in the evidence."""
    if not s.stuck or not s.scale_ups.in_backoff:
        return None
    fix = "It tries again within 30 minutes. Inspect it then, to see the failure itself."
    summary = "The autoscaler is pausing after a failed scale-up. The failure itself is not in the evidence."
    return Explanation(summary, s.scale_ups.said("backoff"), fix, "autoscaler in backoff")


def running_operations(s: Snapshot) -> list[Json]:
    """GKE's unfinished operations on this cluster that can hold up a new node pool."""
    name = text(s.evidence.cluster, "name") or (s.evidence.profile.cluster.name if s.evidence.profile else "")
    return [
        operation
        for operation in s.evidence.operations
        if operation.get("status") in ("PENDING", "RUNNING")
        and operation.get("operationType") not in _HARMLESS_OPERATIONS
        and (not name or f"/clusters/{name}/" in text(operation, "targetLink") + "/")
    ]


@cause("NAP", "wait", "nobody")
def operation_running(s: Snapshot) -> Explanation | None:
    """An operation on the cluster is running, which can hold up new node pools."""
    if not s.stuck or not (operations := running_operations(s)):
        return None
    first = operations[0]
    lines = [f"{text(one, 'operationType')} on {text(one, 'targetLink').rpartition('/')[2]}" for one in operations]
    location = text(first, "location") or text(first, "zone")
    wait = f"gcloud container operations wait {text(first, 'name')} --location={location}"
    return Explanation(
        "The cluster is being changed, which can hold up new node pools.", lines, f"Wait for it: `{wait}`."
    )


# This module's rules, each outranking those after it.
RANKING = (
    compute_quota,
    addresses_exhausted,
    reservation_unusable,
    stockout,
    scale_up_failed,
    backoff,
    operation_running,
)
