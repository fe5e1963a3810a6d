"""The running jobs that Kueue would preempt because of an edit."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from gkenap.change.fit import Queues
from gkenap.change.jobs import LiveJob, PodSet
from gkenap.change.losses import Effect, Loss, describe
from gkenap.change.stranding import WAIT, Offer
from gkenap.install.objects import Key, dig


def preempted(jobs: Collection[LiveJob], old: Offer, new: Offer) -> Iterator[Loss]:
    yield from _reclaimed(jobs, old.queues, new.queues)
    yield from _outranked(jobs, old, new)


def _reclaimed(jobs: Collection[LiveJob], old: Queues, new: Queues) -> Iterator[Loss]:
    """The running jobs that Kueue may preempt at once, for a waiting job that only the new guarantees give a right."""
    used: Counter[tuple[str, str, str]] = Counter()
    for job in jobs:
        used.update({(job.admitted_by, *entry): amount for entry, amount in job.usage.items()})

    def spare(queues: Queues, queue: str, flavor: str, resource: str) -> int:
        """What is left of a queue's guarantee. Below zero, it borrows."""
        quota = queues.quotas(queue).get(flavor)
        return (quota.guaranteed.get(resource, 0) if quota else 0) - used[queue, flavor, resource]

    claims: set[tuple[str, str]] = set()
    for job in (job for job in jobs if job.queue and not job.admitted_by):
        queue = new.cluster_queue(job)
        if dig(new.specs["ClusterQueue"].get(queue), "preemption", "reclaimWithinCohort") in (None, "Never"):
            continue
        for pods in job.pod_sets:
            asked = {resource: amount * pods.count for resource, amount in pods.request.items()}
            for flavor, quota in new.suitable(job, pods).items():
                owed_before, owed_now = (
                    all(amount <= spare(queues, queue, flavor, resource) for resource, amount in asked.items())
                    for queues in (old, new)
                )
                if owed_now and not owed_before:
                    for resource, amount in asked.items():
                        taken = sum(n for (_, *entry), n in used.items() if entry == [flavor, resource])
                        claims |= {(flavor, resource)} if taken + amount > quota.maximum[resource] else set()
    for job in jobs:
        for flavor, resource in sorted(claims & job.usage.keys()):
            if spare(new, job.admitted_by, flavor, resource) < 0:
                yield Loss(job.key, Effect.INTERRUPTED, f"moving the guarantee of {flavor} to a team that waits", WAIT)


def _outranked(jobs: Collection[LiveJob], old: Offer, new: Offer) -> Iterator[Loss]:
    """The running jobs that a waiting job of a higher priority could preempt only after the edit."""
    values = new.profile.priorities if new.profile else {}
    before = {job.key: job.priority for job in jobs}
    after = {job.key: values.get(job.priority_class, job.priority) for job in jobs}
    for job in (job for job in jobs if job.queue and not job.admitted_by):
        if not _preemptible(job, jobs, old.queues, before):
            cause = f"letting {describe(job.key)} preempt by its priority"
            yield from (
                Loss(key, Effect.INTERRUPTED, cause, WAIT) for key in _preemptible(job, jobs, new.queues, after)
            )


def _preemptible(job: LiveJob, jobs: Collection[LiveJob], queues: Queues, priorities: Mapping[Key, int]) -> list[Key]:
    """The lower jobs that Kueue may choose from to make room; none if it has room, or would lack it even then."""
    queue = queues.cluster_queue(job)
    policy = dig(queues.specs["ClusterQueue"].get(queue), "preemption")

    def borrows(name: str, flavor: str) -> bool:
        quota = queues.quotas(name).get(flavor)
        usage = sum((one.usage for one in jobs if one.admitted_by == name), Counter[tuple[str, str]]())
        return bool(quota and any(usage[flavor, resource] > most for resource, most in quota.guaranteed.items()))

    def yields(other: LiveJob, flavor: str) -> bool:
        if priorities[other.key] >= priorities[job.key]:
            return False
        if other.admitted_by == queue:
            return dig(policy, "withinClusterQueue") not in (None, "Never")
        return dig(policy, "borrowWithinCohort", "policy") == "LowerPriority" and borrows(other.admitted_by, flavor)

    def fits(pods: PodSet, flavor: str, most: Mapping[str, int], beside: Collection[LiveJob]) -> bool:
        return all(
            amount * pods.count + sum(one.usage[flavor, resource] for one in beside) <= most.get(resource, 0)
            for resource, amount in pods.request.items()
        )

    found: list[Key] = []
    for pods in job.pod_sets:
        for flavor, quota in queues.suitable(job, pods).items():
            holders = [one for one in jobs if any(name == flavor for name, _ in one.usage)]
            lower = {one.key for one in holders if yields(one, flavor)}
            rest = [one for one in holders if one.key not in lower]
            if not fits(pods, flavor, quota.maximum, holders) and fits(pods, flavor, quota.maximum, rest):
                found += sorted(lower)
    return found
