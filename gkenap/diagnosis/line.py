"""Plays a queue forward: each job that holds quota or is ahead in line runs to its time limit."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from gkenap.diagnosis.evidence import Evidence
from gkenap.diagnosis.snapshot import Snapshot
from gkenap.diagnosis.wording import some
from gkenap.kube import labels
from gkenap.kube.fields import NEVER, mapping, number, text, when
from gkenap.kube.free_quota import BusyTree
from gkenap.kube.objects import KubeObject
from gkenap.kube.pods import Pod
from gkenap.kube.resources import Resources
from gkenap.kube.waits import is_in_line
from gkenap.kube.workloads import Workload

_USUAL_GRACE_SECONDS = 30


@dataclass(frozen=True)
class Forecast:
    """The latest time by which a job should have its quota; or NEVER, and why that cannot be known."""

    time: datetime
    ahead: int
    """The jobs before it in line."""
    doubt: str = ""


@dataclass(frozen=True)
class _Release:
    time: datetime
    cluster_queue: str
    amounts: Resources


def busy_tree(evidence: Evidence) -> BusyTree:
    """The queues in the evidence, with what their jobs hold."""
    return BusyTree(evidence.all("ClusterQueue") + evidence.all("Cohort"))


def forecast(s: Snapshot, flavor: str, need: Resources) -> Forecast:
    """When the job gets that much of the flavor, if no job restarts and no new one comes before it."""
    tree, own, now = busy_tree(s.evidence), s.cluster_queue.name, s.evidence.now
    most, others = tree.quotas(own)[flavor].maximum, tree.neighbours(own, flavor)
    reclaims = text(s.cluster_queue, "spec", "preemption", "reclaimWithinCohort") == "Any"
    is_contested = any(number(queue, "status", "pendingWorkloads") for queue in others)
    queues = {own, *(queue.name for queue in others)}
    holders = [one for one in s.evidence.workloads if one.holds_quota and one.admitted_by in queues]
    # An admission check, such as queued provisioning, may take any time, and a job's clock starts only after it.
    is_checked = s.cluster_queue.is_checked(flavor)
    releases, endless = [], []
    for holder in (one for one in holders if flavor in one.flavors):
        held = Resources({name: amount for (of, name), amount in holder.usage.items() if of == flavor})
        if (end := _latest_end(_jobs_of(s.evidence, holder), NEVER if is_checked else now)) == NEVER:
            endless.append(holder)
        else:
            releases.append(_Release(max(end, now), holder.admitted_by, held))

    def fits(amounts: Resources) -> bool:
        is_unused, is_idle = (amounts.fits_in(room(own, flavor)) for room in (tree.unused, tree.available))
        # What must be borrowed may go to another team's waiting job first.
        return (is_unused and (reclaims or is_idle)) or (is_idle and not is_contested)

    in_line = [(one, _request(_jobs_of(s.evidence, one)).only(most)) for one in _ahead(s, flavor)]
    ahead = [(one, amounts) for one, amounts in in_line if amounts.fits_in(most)]
    read = sum(map(is_in_line, _of_queue(s)))
    if read < number(s.cluster_queue, "status", "pendingWorkloads"):
        return Forecast(NEVER, len(ahead), "not all the jobs in its queue could be read")
    time = now
    for workload, amounts in [*ahead, (s.workload, need.only(most))]:
        if not amounts:
            return Forecast(NEVER, len(ahead), f"what {_name(workload)} asks for was not read")
        releases.sort(key=lambda release: release.time, reverse=True)
        while not fits(amounts):
            if not releases:
                is_unread = any(
                    any(tree.held(queue.name, flavor).values())
                    and queue.name not in {one.admitted_by for one in holders}
                    for queue in others
                )
                return Forecast(NEVER, len(ahead), _doubt(endless, is_unread=is_unread, is_contested=is_contested))
            release = releases.pop()
            time = max(time, release.time)
            tree.add(release.cluster_queue, flavor, release.amounts.scaled(-1))
        tree.add(own, flavor, amounts)
        if (end := _latest_end(_jobs_of(s.evidence, workload), NEVER if is_checked else time)) == NEVER:
            endless.append(workload)
        else:
            releases.append(_Release(end, own, amounts))
    return Forecast(time, len(ahead))


def _doubt(endless: list[Workload], *, is_unread: bool, is_contested: bool) -> str:
    doubts = [f"no time limit is running for {some(map(_name, endless))}"] if endless else []
    doubts += ["other teams hold some of the quota, and their jobs could not be read"] if is_unread else []
    doubts += ["other teams have jobs waiting, which may get what it would borrow"] if is_contested else []
    return "; ".join(doubts) or "not all the jobs that hold the quota were read"


def _name(workload: Workload) -> str:
    return f"{workload.namespace}/{text(workload.owner, 'name') or workload.name}"


def _of_queue(s: Snapshot) -> list[Workload]:
    """The Workloads of its namespace that are for the same ClusterQueue."""
    local = s.evidence.all("LocalQueue")
    queues = {one.name for one in local if text(one, "spec", "clusterQueue") == s.cluster_queue.name}
    return [one for one in s.evidence.workloads if one.namespace == s.namespace and one.queue in queues]


def _ahead(s: Snapshot, flavor: str) -> Iterator[Workload]:
    """The team's jobs that are before it in line, unless Kueue has said that they wait for other hardware."""

    def place(workload: Workload) -> tuple[int, datetime]:
        return -workload.priority, workload.created

    for one in sorted(filter(is_in_line, _of_queue(s)), key=place):
        said = one.condition("QuotaReserved", "False").message
        is_rival = "unused quota" not in said or f"in flavor {flavor}," in f"{said},"
        if is_rival and one.name != s.workload.name and place(one) <= place(s.workload):
            yield one


def _jobs_of(evidence: Evidence, workload: Workload) -> list[KubeObject]:
    return [job for job in evidence.all("Job") if workload.job_uid in (job.label(labels.JOBSET_UID), job.uid)]


def _request(jobs: list[KubeObject]) -> Resources:
    each = ((Pod(mapping(job, "spec", "template")), number(job, "spec", "parallelism", default=1)) for job in jobs)
    return sum((pod.requests.charged(count) for pod, count in each), Resources())


def _latest_end(jobs: list[KubeObject], start: datetime) -> datetime:
    """When these Jobs' Pods must have gone, if those that have not started do so at `start`; NEVER with no limit."""
    ends = []
    for job in jobs:
        if not (limit := number(job, "spec", "activeDeadlineSeconds")):
            return NEVER
        grace = number(job, "spec", "template", "spec", "terminationGracePeriodSeconds", default=_USUAL_GRACE_SECONDS)
        began = NEVER if job.holds("Suspended") else when(job, "status", "startTime")
        if began == start == NEVER:
            return NEVER
        try:
            ends.append((start if began == NEVER else began) + timedelta(seconds=limit + grace))
        except OverflowError:
            return NEVER
    return max(ends, default=NEVER)
