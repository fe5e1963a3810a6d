"""Which ClusterQueues and Cohorts are the stack's, and which NAP limit each quota draws on."""

from gkenap.diagnosis.evidence import Evidence
from gkenap.kube import labels
from gkenap.kube.queues import QuotaEntry, QuotaHolder
from gkenap.kube.resources import GPU, TPU
from gkenap.profile import Profile


def planned_queues(evidence: Evidence, profile: Profile) -> list[QuotaHolder]:
    """The live ClusterQueues that the Profile names."""
    names = {queue.cluster_queue for team in profile.teams.values() for queue in team.queues}
    return [queue for queue in evidence.cluster_queues if queue.name in names]


def ours_and_others(evidence: Evidence, profile: Profile) -> tuple[list[QuotaHolder], list[QuotaHolder]]:
    """The ClusterQueues and Cohorts that are the stack's, and those that are not.

    The Profile names no Cohort and no queue that lacks a LocalQueue, so those are known by their owner's label.
    """
    planned = planned_queues(evidence, profile)
    owners = {queue.label(labels.OWNER) for queue in planned} - {""}
    ours: list[QuotaHolder] = []
    others: list[QuotaHolder] = []
    for holder in [*evidence.cluster_queues, *evidence.queue_tree.cohorts.values()]:
        owner = holder.label(labels.OWNER)
        is_ours = holder in planned or (owner in owners if owners else bool(owner))
        (ours if is_ours else others).append(holder)
    return ours, others


def accelerator_of(evidence: Evidence, profile: Profile, quota: QuotaEntry) -> str:
    """The NAP limit that a quota of GPUs or TPUs draws on; empty if its flavor does not settle that."""
    if quota.resource not in (GPU, TPU):
        return ""
    flavor = profile.flavors.get(quota.flavor) if profile.queueing == "generated" else None
    kinds = {profile.all_machines[name].accelerator for name in flavor.machines} if flavor else set()
    return evidence.queue_tree.accelerator_of(quota.flavor) or (kinds.pop() if len(kinds) == 1 else "")
