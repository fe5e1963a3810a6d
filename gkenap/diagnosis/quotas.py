"""The quota that ClusterQueues and Cohorts hold, and which of them are the stack's."""

from collections.abc import Iterator
from dataclasses import dataclass

from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.fields import amounts, label, name_of
from gkenap.kube import labels
from gkenap.kube.fields import Json, mapping, mappings_at, text
from gkenap.kube.resources import GPU, TPU
from gkenap.profile import Profile


@dataclass(frozen=True)
class LiveQuota:
    """One resource of one flavor, in one ClusterQueue or Cohort."""

    holder: str
    flavor: str
    resource: str
    nominal: int
    borrowing_limit: int | None
    lendable: int


def quotas_of(holder: Json) -> Iterator[LiveQuota]:
    for flavor in (
        flavor for group in mappings_at(holder, "spec", "resourceGroups") for flavor in mappings_at(group, "flavors")
    ):
        for entry in mappings_at(flavor, "resources"):
            resource = text(entry, "name")
            nominal, borrowing, lending = (
                amounts({resource: entry.get(field)}).get(resource)
                for field in ("nominalQuota", "borrowingLimit", "lendingLimit")
            )
            lendable = nominal if lending is None else lending
            yield LiveQuota(name_of(holder), text(flavor, "name"), resource, nominal or 0, borrowing, lendable or 0)


def cohort_of(queue: Json) -> str:
    return text(queue, "spec", "cohortName") or text(queue, "spec", "cohort")


def planned_queues(evidence: Evidence, profile: Profile) -> list[Json]:
    """The live ClusterQueues that the Profile names."""
    names = {queue.cluster_queue for team in profile.teams.values() for queue in team.queues}
    return [queue for queue in evidence.all("ClusterQueue") if name_of(queue) in names]


def ours_and_others(evidence: Evidence, profile: Profile) -> tuple[list[LiveQuota], list[LiveQuota]]:
    """The Profile names no Cohort and no queue that lacks a LocalQueue, so those are known by their owner's label."""
    planned = planned_queues(evidence, profile)
    owners = {label(queue, labels.OWNER) for queue in planned} - {""}
    ours: list[LiveQuota] = []
    others: list[LiveQuota] = []
    for holder in evidence.all("ClusterQueue") + evidence.all("Cohort"):
        owner = label(holder, labels.OWNER)
        is_ours = holder in planned or (owner in owners if owners else bool(owner))
        (ours if is_ours else others).extend(quotas_of(holder))
    return ours, others


def accelerator_of(evidence: Evidence, profile: Profile, quota: LiveQuota) -> str:
    """The NAP limit that a quota of GPUs or TPUs draws on; empty if its flavor does not settle that."""
    if quota.resource not in (GPU, TPU):
        return ""
    node_labels = mapping(evidence.find("ResourceFlavor", quota.flavor), "spec", "nodeLabels")
    flavor = profile.flavors.get(quota.flavor) if profile.queueing == "generated" else None
    kinds = {profile.all_machines[name].accelerator for name in flavor.machines} if flavor else set()
    labelled = text(node_labels, labels.ACCELERATOR if quota.resource == GPU else labels.TPU_ACCELERATOR)
    return labelled or (kinds.pop() if len(kinds) == 1 else "")
