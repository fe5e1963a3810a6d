"""The jobs that an edit leaves in place, but unable to start, restart or go on."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from gkenap import labels
from gkenap.change.fit import Queues, hardware_obstacle, queue_obstacle
from gkenap.change.jobs import JOBSET, POD, LiveJob, PodSet
from gkenap.change.live import COMPUTE_CLASS, Live, label
from gkenap.change.losses import Effect, Loss, describe
from gkenap.diagnosis.evidence import controller_home
from gkenap.diagnosis.pods import selector
from gkenap.install.objects import Json, Key, dig, each, key_of, strings
from gkenap.install.references import named_by_pod
from gkenap.profile import Profile

WAIT = "let the jobs finish, or cancel them"
_ZONE_LABELS = (labels.ZONE, "topology.gke.io/zone")
_NETWORK_ADDONS = ("nccl_gib_plugin", "asapd_lite")


@dataclass(frozen=True)
class Offer:
    """What a cluster offers to jobs, before or after the edit."""

    profile: Profile | None
    queues: Queues
    buckets: Collection[tuple[str, str, str]]
    classes: Mapping[Key, Json]

    def may_be_in(self, compute_class: str, zones: set[str]) -> bool:
        """Whether some priority of the class names one of the zones, or names none."""
        for rule in each(self.classes.get(Key(*COMPUTE_CLASS, "", compute_class)), "spec", "priorities") or [{}]:
            reserved = (zone for one in each(rule, "reservations", "specific") for zone in strings(one, "zones"))
            if not (named := {*strings(rule, "location", "zones"), *reserved}) or named & zones:
                return True
        return False


def stranded(live: Live, jobs: Collection[LiveJob], doomed: Collection[Key], old: Offer, new: Offer) -> Iterator[Loss]:
    """A job that could not start before the edit either is not the edit's doing."""
    for job in jobs:
        causes = [*_lost_objects(job, doomed), *_lost_room(live, job, old, new), *_lost_buckets(job, old, new)]
        if causes:
            yield Loss(job.key, Effect.STRANDED, causes[0], WAIT)
    yield from _lost_daemons(live, jobs, doomed)
    yield from _reclaimed(jobs, old.queues, new.queues)
    yield from _outranked(jobs, old, new)


def account_of(job: LiveJob) -> Iterator[Key]:
    for pods in job.pod_sets:
        yield Key("", "ServiceAccount", job.key.namespace, str(dig(pods.template, "spec", "serviceAccountName")))


def needed_zones(live: Live, job: LiveJob) -> Iterator[set[str]]:
    """Each set of zones that the job must be in one of, by its selectors and its volumes."""
    for pods in job.pod_sets:
        yield from ({zone} for key, zone in selector(pods.template).items() if key in _ZONE_LABELS)
        for key in named_by_pod(job.key.namespace, pods.template["spec"]):
            name = dig(live.objects.get(key), "spec", "volumeName")
            volume = live.objects.get(Key("", "PersistentVolume", "", str(name)))
            terms = each(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms")
            rules = [rule for term in terms for rule in each(term, "matchExpressions") if rule["key"] in _ZONE_LABELS]
            if rules:
                yield {zone for rule in rules for zone in strings(rule, "values")}


def _lost_objects(job: LiveJob, doomed: Collection[Key]) -> Iterator[str]:
    for addon, needed in (("jobset", job.key.type == JOBSET), ("kueue", job.queue)):
        if needed and Key("apps", "Deployment", *controller_home(addon)) in doomed:
            yield f"removing the {addon} controller"
    named = [key for pods in job.pod_sets for key in named_by_pod(job.key.namespace, pods.template["spec"])]
    yield from (f"deleting {describe(key)}" for key in [*named, *account_of(job)] if key in doomed)


def _lost_room(live: Live, job: LiveJob, old: Offer, new: Offer) -> Iterator[str]:
    if old.profile and new.profile and not hardware_obstacle(job, old.profile, old.queues):
        yield from filter(None, [hardware_obstacle(job, new.profile, new.queues)])
        for pods in job.pod_sets:
            name = selector(pods.template).get(labels.COMPUTE_CLASS, "")
            was, now = old.profile.flavors.get(name), new.profile.flavors.get(name)
            if was and now and (was.topology, was.rdma_nics) != (now.topology, now.rdma_nics if was.rdma_nics else 0):
                yield f"changing the slices or the NICs of the class {name}"
        had, has = old.profile.cluster.zones, new.profile.cluster.zones
        in_pool = any(labels.NODE_POOL in selector(pods.template) for pods in job.pod_sets)
        for zones in needed_zones(live, job) if has and not in_pool else ():
            if zones.isdisjoint(has) and not (had and zones.isdisjoint(had)):
                yield f"taking {min(zones)} out of cluster.zones"
    for name in sorted({selector(pods.template).get(labels.COMPUTE_CLASS, "") for pods in job.pod_sets} - {""}):
        for zones in needed_zones(live, job):
            if old.may_be_in(name, zones) and not new.may_be_in(name, zones):
                yield f"taking {min(zones)} out of the class {name}"
    if not queue_obstacle(job, old.queues):
        yield from filter(None, [queue_obstacle(job, new.queues)])
    # Kueue would no longer count what the job holds, and would admit others in its place.
    for flavor in sorted({flavor for flavor, _ in job.usage}):
        if flavor in old.queues.quotas(job.admitted_by) and flavor not in new.queues.quotas(job.admitted_by):
            yield f"taking {flavor} out of ClusterQueue {job.admitted_by}"


def _lost_buckets(job: LiveJob, old: Offer, new: Offer) -> Iterator[str]:
    for volume in (volume for pods in job.pod_sets for volume in each(pods.template, "spec", "volumes")):
        bucket = dig(volume, "csi", "volumeAttributes", "bucketName")
        enough = ("read", "write") if dig(volume, "csi", "readOnly") else ("write",)
        grants = {(job.key.namespace, bucket, access) for access in enough}
        if grants.intersection(old.buckets) and grants.isdisjoint(new.buckets):
            yield f"taking away the bucket {bucket}"


def _lost_daemons(live: Live, jobs: Collection[LiveJob], doomed: Collection[Key]) -> Iterator[Loss]:
    served = {
        dig(pod, "spec", "nodeName"): label(top, labels.SOURCE)
        for pod in live.of_type(POD).values()
        if key_of(top := live.top_owner(pod)) in doomed and label(top, labels.SOURCE) in _NETWORK_ADDONS
    }
    for job in jobs:
        for node in served.keys() & job.nodes.keys():
            yield Loss(job.key, Effect.INTERRUPTED, f"removing {served[node]} from their nodes", WAIT)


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
