"""The unfinished jobs of a live cluster, whatever their kind, with what each asks for and where it runs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from gkenap import labels
from gkenap.change.live import SERVICES, Live, label
from gkenap.diagnosis.pods import requests
from gkenap.install.objects import JOBSET_GROUP, KUEUE_GROUP, Json, Key, dig, each, key_of
from gkenap.jobs.status import holds
from gkenap.quantities import Resources, parse_resources

JOBSET, JOB, POD, WORKLOAD = (JOBSET_GROUP, "JobSet"), ("batch", "Job"), ("", "Pod"), (KUEUE_GROUP, "Workload")


@dataclass(frozen=True)
class PodSet:
    count: int
    template: Json

    @cached_property
    def request(self) -> Resources:
        """Of one Pod, as far as quotas and machines count it."""
        asked = requests(self.template).items()
        return {name: amount for name, amount in asked if not name.startswith(("ephemeral-storage", "hugepages-"))}


@dataclass
class LiveJob:
    body: Json
    pod_sets: list[PodSet]
    queue: str = ""
    """Its LocalQueue, if Kueue manages it."""
    admitted_by: str = ""
    """The ClusterQueue whose quota it holds."""
    usage: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By flavor and resource."""
    nodes: dict[str, Json] = field(default_factory=dict)
    priority: int = 0
    priority_class: str = ""
    """Its WorkloadPriorityClass. Kueue gives a class's new value to the jobs that are already there."""

    @cached_property
    def key(self) -> Key:
        return key_of(self.body)


def is_finished(job: Json) -> bool:
    return any(holds(job, end) for end in ("Completed", "Complete", "Failed", "Finished"))


def live_jobs(live: Live, owner: str) -> list[LiveJob]:
    """JobSets, Jobs, bare Pods and whatever else Kueue manages, less the Deployments and such that `owner` declares."""
    jobs = {
        key: LiveJob(body, list(_pod_sets(body)))
        for key, body in live.of_type(JOBSET, JOB, POD).items()
        if live.top_owner(body) is body and not is_finished(body) and not dig(body, "metadata", "deletionTimestamp")
    }
    for workload in live.of_type(WORKLOAD).values():
        top = live.top_owner(workload)
        declared_service = (top["apiVersion"], top["kind"]) in SERVICES and label(top, labels.OWNER) == owner
        if not (is_finished(workload) or is_finished(top) or declared_service):
            jobs[key_of(top)] = _queued_job(top, workload)
    for pod in live.of_type(POD).values():
        job, node = jobs.get(key_of(live.top_owner(pod))), dig(pod, "spec", "nodeName")
        if job and node and (found := live.objects.get(Key("", "Node", "", node))):
            job.nodes[node] = found
    return [jobs[key] for key in sorted(jobs)]


def _pod_sets(body: Json) -> Iterator[PodSet]:
    if key_of(body).type == POD:
        yield PodSet(1, body)
    elif key_of(body).type == JOB:
        yield PodSet(body["spec"].get("parallelism", 1), body["spec"]["template"])
    for job in each(body, "spec", "replicatedJobs"):
        spec = job["template"]["spec"]
        yield PodSet(job.get("replicas", 1) * spec.get("parallelism", 1), spec["template"])


def _queued_job(top: Json, workload: Json) -> LiveJob:
    """The Workload has the Pods as they were submitted; Kueue adds its flavor's labels to those of a running job."""
    pod_sets = [PodSet(one.get("count", 1), one["template"]) for one in each(workload, "spec", "podSets")]
    admission = dig(workload, "status", "admission") or {}
    job = LiveJob(top, pod_sets, workload["spec"].get("queueName", ""), admission.get("clusterQueue", ""))
    spec = workload["spec"]
    job.priority = spec.get("priority", 0)
    job.priority_class = dig(spec, "priorityClassRef", "name") or spec.get("priorityClassName", "")
    for assigned in each(admission, "podSetAssignments"):
        used = parse_resources(assigned.get("resourceUsage"))
        job.usage.update({(flavor, name): used.get(name, 0) for name, flavor in assigned.get("flavors", {}).items()})
    return job
